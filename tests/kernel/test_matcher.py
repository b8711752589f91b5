import array
import ctypes
import hashlib
import random
import struct

import numpy as np
import pytest

import gridsql
from gridsql import GridError
from tests.vocabularies import encoder, vocabulary

VOCAB = vocabulary("synthetic")
EOS, OTHER_EOS = VOCAB.eos
CHOICE = gridsql.choice(["xy", "xyz", "name of orders", "status"], VOCAB)


def bits(row):
    return np.flatnonzero(np.unpackbits(np.frombuffer(row, np.uint8), bitorder="little")).tolist()


def after(text, constraint=CHOICE, max_tokens=None):
    matcher = constraint.matcher(max_tokens)
    assert all(map(matcher.accept, text))
    return matcher


def view(matcher):
    return matcher.tokens, matcher.allowed(), matcher.finished, matcher.closed_by_reserve


@pytest.mark.parametrize(
    "make",
    [
        lambda words: np.full(words, -1, np.int32),
        lambda words: np.full((3, words), 7, np.uint32)[1],
        lambda words: np.full((1, words), -1, np.int32),
        lambda words: array.array("i", [-1] * words),
        lambda words: memoryview(bytearray(b"\xff" * 4 * words)).cast("i"),
        lambda words: (ctypes.c_int32 * words)(*[-1] * words),
    ],
)
@pytest.mark.parametrize("spare", [0, 5])
def test_fill_overwrites_any_int32_buffer_and_clears_what_is_past_the_vocabulary(make, spare):
    matcher, fast, slow = after(b"xy"), make(VOCAB.words + spare), make(VOCAB.words + spare)
    matcher.fill(fast)
    matcher.fill_slowly(slow)
    assert bits(fast) == bits(slow) == [ord("z"), EOS, OTHER_EOS]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (np.zeros(VOCAB.words - 1, np.int32), "too narrow"),
        (np.zeros(100, np.float32), "must hold int32"),
        (np.zeros(100, np.int64), "must hold int32"),
        (np.zeros(100, ">i4"), "must hold int32"),
        (np.zeros(100, np.int32)[::2], "contiguous"),
        (np.frombuffer(bytes(400), np.int32), "writable"),
        (np.zeros(401, np.uint8)[1:].view(np.int32), "multiple of four"),
        (np.zeros((2, 100), np.int32), "one row"),
        ([0] * 100, "buffer"),
    ],
)
def test_a_row_that_cannot_hold_the_mask_is_refused_by_cause(row, cause):
    with pytest.raises(GridError, match=cause):
        CHOICE.matcher().fill(row)


@pytest.mark.parametrize("token", [ord("q"), EOS, 256, len(VOCAB), -1, 2**32 + ord("y")])
def test_a_refused_token_changes_nothing(token):
    matcher = after(b"x")
    assert not matcher.accept(token)
    assert view(matcher) == view(after(b"x"))
    assert matcher.accept(np.int64(ord("y")))


def test_after_an_eos_only_an_eos_is_allowed_until_it_is_rolled_back():
    matcher = after([*b"xy", OTHER_EOS, EOS])
    assert (matcher.finished, matcher.allowed(), matcher.accept(ord("z"))) == (True, VOCAB.eos, False)
    matcher.rollback(1)
    assert matcher.finished
    matcher.rollback(1)
    assert (matcher.finished, matcher.accept(ord("z"))) == (False, True)


@pytest.mark.parametrize("max_tokens", [None, 3, 6])
def test_rollback_validate_and_fork_leave_what_a_fresh_replay_gives(max_tokens):
    rng, matcher = random.Random(1), CHOICE.matcher(max_tokens)
    for _ in range(300):
        fork, token = matcher.fork(), rng.choice(matcher.allowed())
        assert matcher.validate([token, ord("q"), token]) == 1
        assert matcher.validate(run := matcher.forced()) == len(run)
        assert view(matcher) == view(fork)
        assert matcher.accept(token)
        assert len(fork.tokens) == len(matcher.tokens) - 1
        if rng.random() < 0.3:
            matcher.rollback(rng.randint(0, len(matcher.tokens)))
        assert view(matcher) == view(after(matcher.tokens, max_tokens=max_tokens))


@pytest.mark.parametrize("count", [3, -1])
def test_an_impossible_rollback_is_an_error_that_changes_nothing(count):
    matcher = after(b"xy")
    with pytest.raises(GridError, match="roll back"):
        matcher.rollback(count)
    assert matcher.tokens == list(b"xy")


def test_the_budget_is_blamed_only_when_it_took_a_choice_away():
    constraint = gridsql.choice(["xy", "xyz"], VOCAB)
    assert after([*b"xy", EOS], constraint, 3).closed_by_reserve
    assert not after([*b"xy", EOS], constraint, 4).closed_by_reserve
    assert not after([*b"xyz", EOS], constraint, 4).closed_by_reserve


def test_a_forced_run_stops_where_the_model_has_a_choice_of_token():
    vocab, encode = vocabulary("smollm2"), encoder("smollm2")
    matcher = gridsql.choice(["the quick brown fox runs", "the quick brown dog"], vocab).matcher()
    assert matcher.forced() == encode("the quick brown")
    assert all(map(matcher.accept, encode("the quick brown fox")))
    assert matcher.forced() == [*encode(" runs"), *vocab.eos]


def test_a_batch_step_equals_single_steps_even_when_cold_work_goes_to_threads():
    vocab, rng = vocabulary("smollm2"), random.Random(0)
    words = [vocab.token(id).decode(errors="ignore") for id in range(300, 30_000)]
    batch = [gridsql.choice(rng.sample(words, 2000), vocab).matcher() for _ in range(40)]
    singles, tokens = [matcher.fork() for matcher in batch], None
    rows = np.full((41, vocab.words + 2), -1, np.int32)
    for _ in range(5):
        accepted = gridsql.advance(batch, tokens, rows)
        pairs = zip(singles, tokens or [None] * 40, strict=True)
        assert accepted == [token is None or single.accept(token) for single, token in pairs]
        assert [bits(row) for row in rows[:40]] == [single.allowed() for single in singles]
        tokens = [None, 1, *(rng.choice(single.allowed()) for single in singles[2:])]
    assert accepted[:3] == [True, False, True]
    assert (rows[40] == -1).all()


def test_a_batch_that_does_not_add_up_is_refused_before_any_step():
    one, two, rows = CHOICE.matcher(), CHOICE.matcher(), np.zeros((2, VOCAB.words), np.int32)
    for matchers, tokens, target, cause in [
        ([one, one], b"xx", rows, "twice"),
        ([one, two], b"x", rows, "as many tokens"),
        ([one, two], b"xx", rows[:1], "as many rows"),
    ]:
        with pytest.raises(GridError, match=cause):
            gridsql.advance(matchers, list(tokens), target)
    assert one.tokens == two.tokens == gridsql.advance([], [], rows) == []


def test_the_trace_chains_the_masks_that_were_served_and_not_the_drafts():
    def blake2b(data):
        return hashlib.blake2b(data, digest_size=32).digest()

    matcher, row, served = CHOICE.matcher(4), np.zeros(VOCAB.words, "<i4"), []
    for token in [*b"xyz", EOS]:
        assert matcher.accept(matcher.allowed()[-1])
        matcher.rollback(1)
        matcher.fill(row)
        served.append((blake2b(row), token, len(VOCAB) - len(bits(row))))
        assert matcher.accept(token)
    trace, link = matcher.trace(), bytes(32)
    assert [(step[0], step[2:]) for step in trace.steps] == list(enumerate(served))
    for step in trace.steps:
        link = blake2b(link + struct.pack("<IQ32sII", *step))
    assert trace.chain == link.hex()
