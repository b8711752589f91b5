"""The cost report, and the rewrites that lower it."""

import random

import lark
import pytest

import gridsql
from gridsql.grammars import analyze, optimize
from tests.grammars.helpers import BYTES, example, random_rules, row, walk, words
from tests.vocabularies import vocabulary

RIGHT_RECURSIVE = 'start: "a" start | "b" start | "a" | "b"'
OPERATORS = """
start: sum
sum: binary | "-" sum | sum "!" | "(" sum ")" | sum "?" sum ":" sum | NAME
binary: sum ("+" | "and") sum
%import common.CNAME -> NAME
%ignore " "
"""


def test_concatenation_adds_quadratically_many_nodes_a_token():
    cost = analyze(example("concatenation"))["cost"]
    assert (cost["degree"], cost["growth"]) == (2, "Θ(t²)")
    for sample in cost["samples"]:
        # Each span of two or more has a node for each split and one for its body, and each but the last ones
        # is the first half of a longer span. Each letter has two.
        n = sample["tokens"]
        assert sample["forest_nodes"] == (n**3 - n) // 6 + n * (n - 1) + 2 * n


@pytest.mark.parametrize(
    ("grammar", "degree"),
    [
        (RIGHT_RECURSIVE, 0),
        ('start: start "a" | "a"', 0),
        ('start: "a" start "a" | "b" start "b" |', 0),
        ('start: "a" | "b" "c"', 0),
        (example("json"), 0),
        ('start: "a" start | start "a" | "a"', 1),
        (OPERATORS, 2),
        ('start: "if" start ("else" start)? | "x"', 2),
    ],
)
def test_the_degree_follows_the_ambiguity(grammar, degree):
    assert analyze(grammar)["cost"]["degree"] == degree


def test_states_and_conflicts_are_those_of_lalr():
    report = analyze('start: "if" start | "if" start "else" start | NAME\nNAME: /[a-z]+/\n%ignore " "')
    assert (report["states"], report["conflicts"], report["refusal"]) == (7, 1, None)
    assert report["conflict_examples"] == [
        'after `if a` and before "else", the parser can end `start: "if" start` or read on'
    ]
    assert report["reserved"] == ["if", "else"]
    assert analyze(RIGHT_RECURSIVE)["conflicts"] == 0


def test_a_grammar_that_gets_no_mask_is_still_analysed():
    report = analyze('start: start start? "b" | "a"')
    assert report["cost"]["degree"] == 2
    assert "cannot remove" in report["refusal"]


@pytest.mark.parametrize(
    "grammar",
    [
        example("concatenation"),
        OPERATORS,
        'start: start start | "(" start ")" |',
        'start: line+\nline: word+\nword: "a"+',
    ],
)
def test_optimize_reaches_constant_cost(grammar):
    report = optimize(grammar)
    assert (report["before"]["degree"], report["after"]["degree"]) == (2, 0)
    assert analyze(report["grammar"])["cost"]["degree"] == 0
    lark.Lark(report["grammar"])


def test_optimize_removes_delegation():
    report = optimize(example("delegation"))
    assert report["grammar"] == 'start: "a" start "b"\n     | "a" "b"\n'
    assert (
        report["after"]["samples"][-1]["nodes_per_token"] < report["before"]["samples"][-1]["nodes_per_token"]
    )


def test_optimize_factors_a_long_prefix():
    report = optimize('start: "a" "b" "c" start "x" | "a" "b" "c" start "y" | "z"')
    assert report["grammar"].count('"a" "b" "c"') == 1


def test_a_grammar_that_cannot_be_improved_comes_back_as_written():
    assert optimize(RIGHT_RECURSIVE)["grammar"] == RIGHT_RECURSIVE


def assert_equal_masks(grammars, vocab, rng, steps):
    before, after = (gridsql.grammar(grammar, vocab).matcher() for grammar in grammars)
    for _ in walk(before, vocab, rng, steps):
        assert all(map(after.accept, before.tokens[len(after.tokens) :]))
        assert row(vocab, before.fill) == row(vocab, after.fill), grammars


@pytest.mark.parametrize(
    "grammar", [OPERATORS, *map(example, ["concatenation", "delegation", "json", "xml"])], ids=range(5)
)
def test_masks_are_equal_before_and_after(grammar):
    cheaper = optimize(grammar)["grammar"]
    assert cheaper != grammar
    for seed in range(5):
        assert_equal_masks([grammar, cheaper], vocabulary("synthetic"), random.Random(seed), 30)


def test_masks_of_random_grammars_are_equal_before_and_after():
    vocab, changed = words("abc", 4), 0
    for seed in range(60):
        rng = random.Random(seed)
        grammar = random_rules(rng, ['"a"', '"b"', '"c"'])
        grammars = [grammar, optimize(grammar)["grammar"]]
        if grammars[1] != grammar and not any(analyze(text)["refusal"] for text in grammars):
            changed += 1
            assert_equal_masks(grammars, vocab, rng, 6)
    assert changed > 10


def test_the_printed_grammar_keeps_imports_priorities_and_ignored_text():
    grammar = 'start: x\nx: A "!" | WORD "?"\nA.2: /a/  // first\n%import common.WORD\n%ignore " "'
    matcher = gridsql.grammar(optimize(grammar)["grammar"], BYTES).matcher()
    assert [matcher.validate(list(text)) for text in (b"a !", b"b ?", b"a ?")] == [3, 3, 2]
