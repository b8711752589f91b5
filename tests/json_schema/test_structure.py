"""Objects, arrays, whitespace and budgets."""

import json
import random

import pytest

import gridsql
from tests.json_schema.helpers import (
    assert_exact,
    awkward,
    compiled,
    least_budget,
    parse,
    takes,
    validator,
    walk,
)
from tests.vocabularies import encoder, vocabulary

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer", "minimum": 0},
        "friends": {"type": "array", "items": {"$ref": "#"}},
    },
    "required": ["name", "age"],
}


def next_bytes(schema, text):
    matcher = compiled(schema).matcher()
    assert all(map(matcher.accept, text.encode()))
    assert_exact(matcher, awkward())
    return bytes(byte for byte in range(256) if matcher.allows(byte)).strip().decode("latin-1")


def test_properties_come_in_any_order_but_only_once():
    constraint = compiled(PERSON)
    assert takes(constraint, '{"age": 1, "x": [], "name": ""}')
    assert not takes(constraint, '{"age": 1}')
    assert not takes(constraint, '{"age": 1, "name": "", "age": 1}')
    assert not takes(constraint, '{"age": 1, "name": "", "x": 1, "x": 1}')


def test_whitespace_is_free_between_lexemes_up_to_a_bound():
    constraint, instance = compiled(PERSON), {"name": "a", "age": 1, "friends": [{"name": "b", "age": 2}]}
    for layout in (
        {"indent": 4},
        {"indent": "\t"},
        {"separators": (",", ":")},
        {"separators": (" , ", " : ")},
    ):
        assert takes(constraint, " " + json.dumps(instance, **layout))
    assert takes(compiled(True), "[" + " " * 64 + "]")
    assert not takes(compiled(True), "[" + " " * 65 + "]")


def test_only_an_eos_follows_a_whole_instance():
    matcher = compiled(True).matcher()
    assert all(map(matcher.accept, b"{}"))
    assert matcher.allowed() == awkward().eos


CLOSED = {"type": "object", "additionalProperties": False}
ENDLESS = {"type": "object", "required": ["b"], "properties": {"b": {"$ref": "#/properties/b"}}}


@pytest.mark.parametrize(
    ("schema", "text", "expected"),
    [
        (
            CLOSED | {"properties": {"a": {}, "b": {"allOf": [{"type": "null"}, {"type": "array"}]}}},
            '{"',
            "a",
        ),
        (CLOSED | {"properties": {"a": {}, "b": ENDLESS}}, '{"', "a"),
        (CLOSED | {"properties": {"a": {}}}, '{"a": []', "}"),
        (CLOSED | {"patternProperties": {"^[ab]$": {}}}, '{"a": 1, "', "\\b"),
        (CLOSED | {"patternProperties": {"^[ab]$": {}}}, '{"a": 1, "b": []', "}"),
        ({"required": ["a"], "maxProperties": 2}, '{"b": 1, "', "a"),
        ({"items": {"enum": ["ab", "ac"]}, "uniqueItems": True}, '["ab", "a', "c"),
        ({"items": {"type": "boolean"}, "uniqueItems": True}, "[true, false", "]"),
        ({"contains": {"const": 7}, "maxItems": 2}, "[1,", "7"),
        ({"pattern": "^(ab)+$|^c", "minLength": 3, "maxLength": 3}, '"', "\\c"),
        (
            {"oneOf": [{"required": ["a"]}, {"required": ["b"]}], "propertyNames": {"enum": ["a", "b"]}},
            '{"a":{}',
            "}",
        ),
    ],
)
def test_a_branch_with_no_valid_end_is_never_entered(schema, text, expected):
    assert next_bytes(schema, text) == expected


def test_nested_unions_add_up_and_do_not_multiply():
    branches = [{"properties": {"a": {"$ref": "#"}}, "required": [name], "type": "object"} for name in "xyz"]
    constraint = compiled({"anyOf": branches})
    assert takes(constraint, '{"a":' * 200 + '{"x":1}' + ',"z":1}' * 200)
    assert not takes(constraint, '{"a":' * 200 + "{}" + ',"z":1}' * 200)


def test_an_instance_may_nest_without_limit():
    matcher = compiled(True).matcher(max_tokens=200_000)
    assert all(map(matcher.accept, b"[" * 50_000))
    assert all(map(matcher.accept, b"]" * 50_000))
    assert matcher.allowed() == awkward().eos


@pytest.mark.parametrize("name", ["smollm2", "synthetic"])
def test_masks_are_exact_at_every_length_of_a_string(name):
    matcher = compiled({"items": {"minLength": 3, "maxLength": 9}}, name).matcher()
    for char in '["abcdéfghi"]':
        for token in vocabulary(name).encode(char.encode()):
            assert_exact(matcher, vocabulary(name))
            assert matcher.accept(token)


def test_a_fixed_name_is_forced():
    matcher = compiled(CLOSED | {"properties": {"quantity": {}}}).matcher()
    assert all(map(matcher.accept, b'{"q'))
    assert awkward().decode(matcher.forced()).startswith(b"uantity")


def test_a_budget_too_small_for_any_instance_is_refused():
    constraint = compiled(PERSON)
    with pytest.raises(gridsql.GridError, match="max_tokens"):
        constraint.matcher(least_budget(constraint) - 1)
    text = walk(constraint, awkward(), random.Random(0), least_budget(constraint))
    assert validator(PERSON).is_valid(parse(text))


def test_a_budget_closes_a_model_that_rambles():
    vocab, encode = vocabulary("qwen"), encoder("qwen")
    matcher = compiled(PERSON, "qwen").matcher(max_tokens=100)
    taken = matcher.validate(tokens := encode('{"friends": [{"name": "' + "very " * 200))
    assert all(map(matcher.accept, tokens[:taken]))
    while not matcher.finished:
        assert matcher.accept(matcher.allowed()[0])
    assert matcher.closed_by_reserve
    assert 40 < taken < len(matcher.tokens) <= 100
    assert validator(PERSON).is_valid(parse(vocab.decode(matcher.tokens)))


def test_a_budget_with_room_leaves_the_model_alone():
    tokens = [*encoder("qwen")('{"name": "Ada Lovelace", "age": 36}'), vocabulary("qwen").eos[0]]
    matcher = compiled(PERSON, "qwen").matcher(max_tokens=len(tokens) + 50)
    assert all(map(matcher.accept, tokens))
    assert not matcher.closed_by_reserve


def test_a_trace_is_the_same_from_a_cold_constraint():
    warm, chains = compiled(PERSON), set()
    walk(warm, awkward(), random.Random(0), 200)
    for constraint in (warm, compiled(PERSON)):
        matcher = constraint.matcher()
        assert all(map(matcher.accept, b'{"age": 1, "x": "y", "name": ""}'))
        chains.add(matcher.trace().chain)
    assert len(chains) == 1
