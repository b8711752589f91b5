import functools
import os
import random
import subprocess
import sys

import pytest

import gridsql
from gridsql import GridError, Vocabulary
from tests.vocabularies import encoder, vocabulary

VALUES = ["name", "names", "na", "status (id)", "orders.id", "日本", "é", "SELECTname FROM orders", ""]


def reference(vocab, values, text, left):
    """The tokens after which some value can still be finished in time, by brute force."""
    spellings = {vocab.token(id) for id in range(len(vocab))}
    prefixes = {value[:end] for value in values for end in range(len(value) + 1)}

    @functools.cache
    def fits(text, left):
        if text not in prefixes or left < 1:
            return False
        more = (p for p in prefixes if p != text and p.startswith(text) and p[len(text) :] in spellings)
        return text in values or any(fits(longer, left - 1) for longer in more)

    ordinary = [id for id in range(len(vocab)) if vocab.token(id) and fits(text + vocab.token(id), left - 1)]
    return sorted(ordinary + (vocab.eos if text in values else []))


@pytest.mark.parametrize("max_tokens", [None, 1, 2, 3, 4, 7])
@pytest.mark.parametrize("gappy", [False, True])
def test_the_mask_is_exactly_the_tokens_that_lead_to_a_value_in_time(max_tokens, gappy):
    gaps = Vocabulary([b"n", b"na", b"na", b"nam", b"m", b"mes", b"st", b"a", b""], [8])
    vocab, rng = gaps if gappy else vocabulary("synthetic"), random.Random(0)
    values, constraint = [value.encode() for value in VALUES], gridsql.choice(VALUES, vocab)
    for _ in range(8):
        matcher = constraint.matcher(max_tokens)
        while not matcher.finished:
            left = (max_tokens or 100) - len(matcher.tokens)
            expected = reference(vocab, values, vocab.decode(matcher.tokens), left)
            assert matcher.allowed() == expected == [id for id in range(len(vocab)) if matcher.allows(id)]
            assert matcher.accept(rng.choice(expected))
        assert vocab.decode(matcher.tokens) in values
        assert len(matcher.tokens) <= (max_tokens or 100)


def test_a_hundred_thousand_values_are_each_allowed_and_no_other():
    vocab, encode = vocabulary("qwen"), encoder("qwen")
    constraint = gridsql.choice((f"item {number}" for number in range(0, 200_000, 2)), vocab)
    for number in random.Random(0).sample(range(200_000), 200):
        tokens = [*encode(f"item {number}"), vocab.eos[0]]
        assert (constraint.matcher().validate(tokens) == len(tokens)) == (number % 2 == 0)


def test_a_budget_too_small_for_any_value_says_what_is_needed():
    constraint = gridsql.choice(["xyz", "wxyz"], vocabulary("synthetic"))
    assert constraint.matcher(4).allowed() == [ord("x")]
    for budget in (0, 3):
        with pytest.raises(GridError, match="at least 4"):
            constraint.matcher(budget)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([], "at least one"),
        ("abc", "not one string"),
        ([1], "strings"),
        (["\ud800"], "Unicode"),
        (["b"], "spell"),
    ],
)
def test_bad_values_name_their_cause(values, cause):
    with pytest.raises(GridError, match=cause):
        gridsql.choice(values, Vocabulary([b"a", b""], [1]))


def test_a_small_cache_evicts_and_gives_the_same_masks():
    code = """
import gridsql
vocab = gridsql.Vocabulary([bytes([byte]) for byte in range(256)], [0])
values = [str(number) for number in range(300)]
constraint, chains = gridsql.choice(values, vocab), []
for value in values:
    matcher = constraint.matcher()
    assert all(map(matcher.accept, value.encode() + b"\\0"))
    chains.append(matcher.trace().chain)
held, _, evicted = gridsql._kernel.cache_totals()
print(held <= 2 * 2000, evicted > 0, *chains)
"""

    def run(limit):
        environment = os.environ | {"GRIDSQL_CACHE_BYTES": limit}
        return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)

    small, ample = run("2000").stdout.split(), run("").stdout.split()
    assert (small[:2], ample[:2], small[2:]) == (["True"] * 2, ["False"] * 2, ample[2:])
    assert "must be a number of bytes" in run("2GB").stderr
