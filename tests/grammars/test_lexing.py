"""Where one terminal ends and the next begins."""

import random

import lark
import pytest

import gridsql
from tests.grammars.helpers import BYTES, accepts, example, strings, walk
from tests.vocabularies import vocabulary

STATEMENTS = """
start: ("let" NAME "=" value | NAME "=" value | "show" NAME "from" NAME) ";"
value: NAME | NAME "." NAME | "true" "!"
NAME: /[a-z]+/
%ignore " "
"""
LINES = r"""
start: (NAME "=" NAME "\n")+
NAME: /[a-z]+/
%ignore " "
%ignore /#[^\n]*/
"""


@pytest.mark.parametrize(
    ("grammar", "good", "bad"),
    [
        (STATEMENTS, ["let a=b;", "letter = b ;", "show a from b;"], ["show afrom b;", "show a fromb;"]),
        (STATEMENTS, ["a = b.true;", "let let = let;", "true = a;"], ["let = a;", "a = true.b;"]),
        ('start: A "!" | B "?"\nA.2: /a|b/\nB: /[a-z]/\n%ignore " "', ["a!", "c?"], ["a?"]),
        ('start: A "!" | B "?"\nA.2: /a/\nB: /a/\n%ignore " "', ["a!", "a?"], ["b?"]),
        ('start: t | "n" ">>" "n"\nt: "t" ["<" t ">"]\n%ignore " "', ["t<t<t>>", "n>>n"], ["n> >n"]),
        ('start: N ".." N\nN: /[0-9]+(\\.[0-9]+)?/\n%ignore " "', ["1..2", "1.5..2"], ["1.2"]),
        ('start: /[a-z]+/ "x" | "ab" "!" | /[a-z]+/ "?"', ["axx", "ab!", "ab?"], ["x"]),
        ('start: "a" "bc" | "ab" "d"', ["abc", "abd"], ["ab"]),
        ('start: /[^!]+/ "end"\n%ignore " "', ["the end", "theend"], ["end"]),
        (LINES, ["a = b # c = d\n", "a=b\n# the end"], ["a = b # c = d", "a = # b\n"]),
    ],
)
def test_the_longest_match_wins_wherever_a_space_could_part_two_terminals(grammar, good, bad):
    assert {text: accepts(grammar, text) for text in good + bad} == {
        text: text in good for text in good + bad
    }


def test_a_comment_cannot_begin_where_nothing_could_follow_it():
    def allows_comment(text):
        matcher = gridsql.grammar(LINES, BYTES).matcher()
        return matcher.validate(list(text.encode() + b"#")) > len(text)

    assert allows_comment("a = b")
    assert not allows_comment("a =")


def test_bytes_that_no_token_has_are_left_out():
    vocab = gridsql.Vocabulary([b"", b"a", b"b"], [0])
    assert gridsql.grammar('start: "ac" | "b"', vocab).matcher().allowed() == [2]
    with pytest.raises(gridsql.GridError, match="no token has"):
        gridsql.grammar('start: "ac"', vocab)


def test_only_whole_utf8_characters_are_written():
    matcher = gridsql.grammar("start: /./", BYTES).matcher()
    assert not matcher.allows(0x80)
    assert matcher.accept(0xED)
    assert matcher.allowed() == list(range(0x80, 0xA0))


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    return True


def test_the_language_lies_between_larks_lalr_parser_and_its_widest_earley_parser():
    grammar = 'start: ("ab" NAME | NAME "=" | "==")+\nNAME: /[ab]+/\n%ignore " "'
    lalr, widest = lark.Lark(grammar, parser="lalr"), lark.Lark(grammar, lexer="dynamic_complete")
    ours = {text: accepts(grammar, text) for text in strings("ab= ", 5)}
    assert sum(ours.values()) > 100
    assert all(parses(widest, text) if taken else not parses(lalr, text) for text, taken in ours.items())


@pytest.mark.parametrize(
    ("grammar", "parser"),
    [
        (STATEMENTS, "lalr"),
        (LINES, "lalr"),
        (example("json"), "lalr"),
        (example("c"), "lalr"),
        (example("xml"), "earley"),
    ],
    ids=["statements", "lines", "json", "c", "xml"],
)
def test_lark_parses_whatever_the_mask_lets_through(grammar, parser):
    vocab, rng, parser = vocabulary("synthetic"), random.Random(1), lark.Lark(grammar, parser=parser)
    for _ in range(40):
        matcher = gridsql.grammar(grammar, vocab).matcher(max_tokens=60)
        list(walk(matcher, vocab, rng, 60))
        assert matcher.finished
        parser.parse(vocab.decode(matcher.tokens).decode())
