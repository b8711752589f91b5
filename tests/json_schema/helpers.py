"""Ways to drive a JSON Schema constraint, and a second opinion on what it writes."""

import functools
import json
import lzma
from array import array
from fractions import Fraction

import jsonschema

import gridsql
from tests.corpora import corpus
from tests.vocabularies import vocabulary

_PIECES = r"""
    ": ":" ", "," "} "] "}, "], "},{" ":{" ":[ ":[{" {" [" [{ [[ ]] }} }] ]} {} [] "" "", ," :" a" a": b": a",
    a"] ab" "a "a" "a": "b": "a","a" a","a" a":1,"a" a":1,"a {"a":[ ":1, ":null, aa ab ba abc aaaaaa
    true false null nul ue, ll] 0, 1, 1] 2} 10 12 00 0.5 .5 .0 -1 1e e- e+1
    \" \\ \n \u \u00 \u0061 \u0061" \ud83d \ude00 é é" 日本 😀
"""


@functools.cache
def awkward():
    """Every byte, and tokens that cross lexemes, repeat keys, split characters or split escapes."""
    texts = [
        *_PIECES.split(),
        "  ",
        " " * 40,
        ' "',
        ' "a',
        ",\n  ",
        '": ',
        '", "',
        "\n}",
        " 1",
        " " * 63 + "1",
    ]
    split = [b"\xe6\x97", b"\xa5\xe6", b'\xa9"', b'"\xc3', b"a\xff", b"\xf0\x9f", b"\xed\xa0"]
    tokens = [*(bytes([byte]) for byte in range(256)), *(text.encode() for text in texts), *split]
    tokens += [lead + bytes([letter]) for lead in (b'"', b"a", b"a\xc3") for letter in b"abcdefgh\xa9"]
    return gridsql.Vocabulary([*tokens, b"", b"", b""], [len(tokens), len(tokens) + 2])


def compiled(schema, name=None):
    return gridsql.json_schema(schema, vocabulary(name) if name else awkward())


def takes(constraint, text):
    """Whether `text` is a whole instance, for a constraint over `awkward()`."""
    tokens = [*awkward().encode(text if isinstance(text, bytes) else text.encode()), awkward().eos[0]]
    return constraint.matcher().validate(tokens) == len(tokens)


def takes_value(constraint, value):
    return takes(constraint, json.dumps(value, ensure_ascii=False))


def assert_exact(matcher, vocab):
    fast, slow = array("i", [0] * vocab.words), array("i", [0] * vocab.words)
    matcher.fill(fast)
    matcher.fill_slowly(slow)
    if fast != slow:
        listed = set(matcher.allowed())
        wrong = [vocab.token(id) for id in range(len(vocab)) if matcher.allows(id) != (id in listed)]
        raise AssertionError(f"after {vocab.decode(matcher.tokens)!r} the mask is wrong about {wrong[:10]}")


def walk(constraint, vocab, rng, max_tokens):
    """Generates at random, with a taste for punctuation, and checks each mask against the oracle."""
    matcher = constraint.matcher(max_tokens)
    while not matcher.finished:
        assert_exact(matcher, vocab)
        allowed = matcher.allowed()
        assert allowed, f"a dead end after {vocab.decode(matcher.tokens)!r}"
        picks = rng.choices(allowed, k=rng.choice([1, 4, 30]))
        liked = (id for id in picks if set(vocab.token(id)) & set(b'"[]{},:'))
        assert matcher.accept(next(liked, next((id for id in picks if vocab.token(id).strip()), picks[0])))
        assert len(matcher.tokens) <= max_tokens, vocab.decode(matcher.tokens)
    return vocab.decode(matcher.tokens).decode()


def least_budget(constraint):
    """The smallest `max_tokens` that the constraint takes, from its own refusal."""
    try:
        constraint.matcher(1)
    except gridsql.GridError as error:
        return int(str(error).split()[-1])
    raise AssertionError("one token cannot hold an instance and an EOS")


def _exact_multiple(validator, step, instance, _schema):
    if validator.is_type(instance, "number") and Fraction(str(instance)) % Fraction(str(step)):
        yield jsonschema.ValidationError(f"{instance} is not a multiple of {step}")


def validator(schema):
    """The `jsonschema` package's, except that it divides decimals: 0.07 is a multiple of 0.01."""
    kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    return jsonschema.validators.extend(kind, {"multipleOf": _exact_multiple})(schema)


def parse(text):
    """Fails on a repeated key, which `json` would hide."""

    def unrepeated(pairs):
        assert len(dict(pairs)) == len(pairs), text
        return dict(pairs)

    return json.loads(text, object_pairs_hook=unrepeated)


@functools.cache
def maskbench():
    with lzma.open(corpus("jsonschema", "maskbench.jsonl.xz")) as lines:
        return [json.loads(line) for line in lines]
