"""Random schemas over a few names and values, so that keywords collide, against the `jsonschema` package.

`GRIDSQL_JSON_SEEDS=5000` runs more of them.
"""

import os
import random

import pytest

import gridsql
from tests.json_schema.helpers import awkward, compiled, least_budget, parse, takes_value, validator, walk
from tests.vocabularies import vocabulary

SEEDS = int(os.environ.get("GRIDSQL_JSON_SEEDS", "600"))
NAMES = ["a", "b", "ab", "é"]
SCALARS = [None, True, False, 0, 1, 2, 3, 12, -1, 0.5, 1.5, -2.25, "", "a", "b", "ab", "aa", "abc", "é", "😀"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
# Python's `$` also matches before a last newline. With `(?!\n)` it means what ECMA's does.
PATTERNS = [
    "a",
    "^a",
    r"b$(?!\n)",
    r"^[ab]{1,2}$(?!\n)",
    r"^a+$(?!\n)",
    "^(?!ab)",
    r"^(a|é|😀)$(?!\n)",
    "^[^a]",
]


def value(rng, depth=2):
    kind = rng.random()
    if depth == 0 or kind < 0.45:
        return rng.choice(SCALARS)
    if kind < 0.7:
        return [value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {name: value(rng, depth - 1) for name in rng.sample([*NAMES, "c", "aa"], rng.randrange(4))}


def schema(rng, depth=3, nested=False):
    if depth == 0 or rng.random() < 0.08:
        return rng.choice([True, True, False, {"type": rng.choice(TYPES)}, {"$ref": "#"} if nested else {}])

    def member():
        return schema(rng, depth - 1, nested=True)

    def branch():
        return schema(rng, depth - 1, nested)

    def some(choices, most=2):
        return rng.sample(choices, rng.randint(1, most))

    def counts(*keywords):
        return dict.fromkeys(keywords, lambda: rng.randrange(4))

    bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
    families = {
        "number": dict.fromkeys(bounds, lambda: rng.choice([-2, 0, 0.5, 1, 2, 12]))
        | {"multipleOf": lambda: rng.choice([0.25, 1, 2, 3])},
        "string": counts("minLength", "maxLength") | {"pattern": lambda: rng.choice(PATTERNS)},
        "array": counts("minItems", "maxItems", "minContains", "maxContains")
        | dict.fromkeys(["items", "contains", "unevaluatedItems"], member)
        | {"prefixItems": lambda: [member() for _ in some(NAMES)], "uniqueItems": lambda: True},
        "object": counts("minProperties", "maxProperties")
        | dict.fromkeys(["additionalProperties", "propertyNames", "unevaluatedProperties"], member)
        | {
            "properties": lambda: {name: member() for name in some(NAMES, 3)},
            "patternProperties": lambda: {pattern: member() for pattern in some(PATTERNS)},
            "required": lambda: some(NAMES),
            "dependentRequired": lambda: {rng.choice(NAMES): some(NAMES)},
            "dependentSchemas": lambda: {rng.choice(NAMES): branch()},
        },
    }
    general = dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [branch() for _ in some(NAMES, 3)])
    general |= dict.fromkeys(["not", "if", "then", "else"], branch)
    general |= {"enum": lambda: [value(rng) for _ in range(4)], "type": lambda: some(TYPES, 3)}
    family = rng.choice([*families, "array", "object", "object"])
    found = {"type": family} if rng.random() < 0.6 else {}
    found |= {keyword: families[family][keyword]() for keyword in some(list(families[family]), 3)}
    return found | {keyword: general[keyword]() for keyword in rng.sample(list(general), rng.randrange(3))}


def check(seed):
    """Whether the schema compiled."""
    rng = random.Random(seed)
    drawn, values = schema(rng), [value(rng) for _ in range(60)]
    judge = validator(drawn)
    try:
        constraint = compiled(drawn)
    except gridsql.GridError as error:
        if "no JSON value is valid" in str(error):
            assert not any(map(judge.is_valid, values)), (seed, drawn)
        else:
            assert "cannot enforce" in str(error), (seed, drawn)  # noqa: PT017
        return False
    for instance in values:
        assert takes_value(constraint, instance) == judge.is_valid(instance), (seed, drawn, instance)
    for spare in (0, 25, 40, 70, 120):
        text = walk(constraint, awkward(), rng, least_budget(constraint) + spare)
        assert judge.is_valid(parse(text)), (seed, drawn, text)
    # This vocabulary has no token that holds a whole key, so its reserve is smaller.
    constraint = compiled(drawn, "synthetic")
    text = walk(constraint, vocabulary("synthetic"), rng, least_budget(constraint) + 45)
    assert judge.is_valid(parse(text)), (seed, drawn, text)
    return True


@pytest.mark.parametrize("part", range(4))
def test_the_language_is_the_validators_and_every_walk_ends_in_it(part):
    seeds = range(part, SEEDS, 4)
    assert sum(map(check, seeds)) > len(seeds) / 3
