"""Lark's syntax: each grammar with texts that it accepts and refuses, or with the error that it gets."""

import re

import lark
import pytest

import gridsql
from tests.grammars.helpers import BYTES, accepts, strings

LANGUAGES = [
    ('start: "a" "b"? ("c" | "d")* "e"+ ["f"]', ["ae", "abcdcee", "aef"], ["", "a", "abbe", "aeff"]),
    ('start: "a"~2 "b"~1..3', ["aab", "aabbb"], ["ab", "aa", "aabbbb"]),
    ('start: A\nA: ("a" | "bc")~2..3 "d"?', ["aa", "bcabcd"], ["a", "aaaa"]),
    ('start: "select"i "é"i', ["SeLeCtÉ", "selecté"], ["selec"]),
    ('start: ("a".."c")+ "\\u00e9".."\\u00ea"', ["abé", "cê"], ["dé", "aë"]),
    (r'start: "\"\\\n\t\x41\d"', ['"\\\n\tA\\d'], ['"\\nA']),
    (r"start: /[a-c]\/\d{2,}/i", ["B/12", "a/123"], ["a/1", "d/12"]),
    (r"start: /a.b/ /c.d/s", ["axbc\nd", "aébcxd"], ["a\nbcxd"]),
    ("start: /a [ ]b  # why\n  c/x", ["a bc"], ["abc", "a b c"]),
    (r"start: /[]a[&~-]+[^]x]/", ["][&~-y"], ["a]", "bz"]),
    (r"start: /a{b}c{,2}\<\0/", ["a{b}cc<\0", "a{b}<\0"], ["a{b}ccc<\0"]),
    (r"start: /\w\s\S\W/", ["é\x1fx-", "_ é "], ["- x-", "a  -", "a xa"]),
    (r'start: /".*?"/ "!"', ['"a"!', '""!'], ['"a"b"!']),
    ('?start: _x | y -> alias\n_x: "a"\n!y.2: B\nB.3: "b"', ["a", "b"], ["ab"]),
    ('start: "a" // one\n  # two\n\n  | "b" \\\n "c"\n  |', ["a", "bc", ""], ["b"]),
    ('start: list{A, ","} list{"b", ";"}\nlist{x, sep}: x (sep x)*\nA: "a"', ["a,ab;b"], ["a;ab"]),
    ('start: x\nx: "a"\n%extend x: "b"\nY: "c"\n%override Y: "d"\n%extend start: Y', ["a", "b", "d"], ["c"]),
    ("start: N WORD\n%import common.INT -> N\n%import common (WORD, WS)\n%ignore WS", [" 1 a\n"], ["1 a b"]),
    ('start: "a" "b"\n%ignore " " | "_"', ["_a _b ", "ab"], ["a-b"]),
    ('start: x\r\nx: "a"\r\n | "b"\r\n', ["a", "b"], [""]),
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("grammar", "good", "bad"), LANGUAGES)
def test_the_syntax_means_what_it_means_to_lark(grammar, good, bad):
    parser = lark.Lark(grammar, lexer="dynamic_complete")
    for text in good:
        assert accepts(grammar, text), text
        parser.parse(text)
    for text in bad:
        assert not accepts(grammar, text), text
        with pytest.raises(lark.UnexpectedInput):
            parser.parse(text)


@pytest.mark.parametrize(
    ("grammar", "good", "bad"),
    [
        ('start: /a*/ "b" /c?/', ["b", "aabc"], ["bcc"]),
        ("start: /a|ab/", ["a", "ab"], ["b"]),
        ('\ufeffstart: ("a"\n "b")', ["ab"], ["a"]),
        ('start: "s"i', ["S"], ["\u017f"]),
        ('start: "a" | x\nx: "b" x', ["a"], ["b"]),
    ],
)
def test_what_lark_refuses_or_reads_oddly_has_its_plain_meaning(grammar, good, bad):
    assert [accepts(grammar, text) for text in good + bad] == [True] * len(good) + [False] * len(bad)


@pytest.mark.parametrize(
    ("names", "alphabet"),
    [
        ("INT SIGNED_INT DECIMAL FLOAT SIGNED_FLOAT NUMBER SIGNED_NUMBER", "1.e-"),
        ("DIGIT HEXDIGIT LETTER LCASE_LETTER UCASE_LETTER WORD CNAME", "1fG_"),
        ("WS WS_INLINE CR LF NEWLINE", " \r\n\f"),
        ("ESCAPED_STRING", '"\\a\n'),
        ("C_COMMENT CPP_COMMENT", "/*\n"),
        ("SH_COMMENT SQL_COMMENT", "#-\n"),
    ],
)
def test_the_common_terminals_equal_larks(names, alphabet):
    for name in names.split():
        grammar = f"start: {name}\n%import common.{name}"
        pattern = re.compile(lark.Lark(grammar).get_terminal(name).pattern.to_regexp())
        for text in strings(alphabet, 9 - len(alphabet)):
            match = pattern.match(text)
            assert accepts(grammar, text) == bool(match and match.end() == len(text)), (name, text)


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        ("", "no rule named `start`"),
        ("start: x\n\nx: y", "line 3: y is not defined"),
        ("start: INT", "add `%import common.INT`"),
        ('start: "a"\nstart: "b"', "line 2: start is already defined on line 1"),
        ('start: "a', 'line 1: this " is not closed'),
        ('start: ("a"\nx: "b"', "line 1: this `(` is never closed"),
        ("start: 'a'", "double quotes"),
        ('start: ""', "cannot be empty"),
        ('root ::= "a"', "not Lark's syntax"),
        ('start: "a" )', "expected the end of the line, found `)`"),
        ("start: Name", "mixes cases"),
        ('start: "a"~3..2', "runs backwards"),
        ('start: "z".."a"', "the lower one first"),
        (r'start: "\ud800"', "hexadecimal digits of a character"),
        ("start: A\nA: /(?!a)b/", "line 2: cannot use /(?!a)b/: look-ahead"),
        (r"start: /a\b/", "not supported"),
        (r"start: /(a)\1/", "backreferences"),
        ("start: /[a/", "unclosed character class"),
        ('start: A\nA: "a" A?', "line 2: this terminal nests"),
        ("start: A\nA: start", "start is a rule"),
        ("%declare A\nstart: A", "line 1: %declare is not supported"),
        ("%import python.NAME", "only `common`"),
        ("%import common.NAME", "common has no NAME"),
        ("%left A", "not a directive"),
        ('start: t{"a"}\nt{x, y}: x y', "takes 2 template arguments, not 1"),
        ('start: "a" start', "no sentence"),
        (b'start: "a"', "not as bytes"),
        ('start: "\ud800"', "not Unicode"),
    ],
)
def test_a_mistake_is_named_with_its_line(grammar, message):
    with pytest.raises(gridsql.GridError, match=re.escape(message)):
        gridsql.grammar(grammar, BYTES)


def doubling(name, last, levels):
    rules = (f"{name}{n}: {name}{n + 1} {name}{n + 1}\n" for n in range(levels))
    return f"start: {name}0\n{''.join(rules)}{name}{levels}: {last}"


@pytest.mark.parametrize(
    ("small", "large", "message"),
    [
        ("start: /[ab]*a[ab]{5}/", "start: /[ab]*a[ab]{40}/", "too many states"),
        ("start: /(a{9}){9}/", "start: /((a{999}){999}){999}/", "too large"),
        ('start: "a"~0..500', 'start: "a"~0..4000000000', "million symbols"),
        (doubling("T", '"a"', 5), doubling("T", '"a"', 30), "million symbols"),
        (doubling("r", '"a"', 5), doubling("r", '"a"', 60), "no text under"),
        ('start: t{"a"}\nt{x}: x | x t{x}', 'start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x', "million symbols"),
        ("start: /" + r"\w" * 5 + "/i", "start: /" + r"\w" * 100_000 + "/i", "Unicode classes"),
        ("start: " + "(" * 20 + '"a"' + ")" * 20, "start: " + "(" * 100_000, "nest more than"),
        ('start: "a"' + " " * 1000, 'start: "a"' + " " * 2_000_000, "the limit is"),
    ],
    ids=["states", "nfa", "repeats", "terminals", "sentence", "templates", "classes", "brackets", "text"],
)
def test_compilation_ends_at_its_budget(small, large, message):
    assert gridsql.grammar(small, BYTES).matcher().allowed()
    with pytest.raises(gridsql.GridError, match=message):
        gridsql.grammar(large, BYTES)
