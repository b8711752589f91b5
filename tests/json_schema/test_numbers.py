"""Numbers: syntax, bounds and multiples, digit by digit."""

import itertools
import json
import random
from fractions import Fraction

import pytest

from tests.json_schema.helpers import awkward, compiled, least_budget, takes, validator, walk

DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({}, "0 -0 -1.50 1e-07 2.5E+30 0e0 0.00012345678901234567", "01 1. .5 +1 - 1e 1e+ 1e999 NaN"),
        ({"type": "integer"}, "0 -12 3.0 18446744073709551615", "1.5 1.01"),
        ({"type": "integer", **DRAFT_4}, "3", "3.0"),
        ({"minimum": 1, "exclusiveMinimum": True, **DRAFT_4}, "1.001 2", "1 1.0 10e-1"),
        ({"exclusiveMaximum": 1}, "0.9999999999999999 -5", "1 0.99999999999999999"),
        ({"exclusiveMinimum": 0}, "1e-300 0.1", "0 0.0 1e-999"),
        ({"type": "integer", "maximum": 2**63 - 1}, str(2**63 - 1), f"{2**63} {2**63 - 1}.0"),
        ({"maximum": 1.7976931348623157e308, "minimum": 1e-7}, "1e308 1e-07", "2e308 9e-08"),
        ({"multipleOf": 0.01}, "19.99 0.07 -3 1.100", "0.001 1e-3 712398694100012.25"),
        ({"allOf": [{"multipleOf": 4}, {"multipleOf": 6}]}, "0 12 -24", "4 6 18"),
        ({"not": {"type": "integer"}}, "0.5 -123456.789", "1 1.0 1.00000000000000001"),
        ({"enum": [1, 2.5, -30]}, "1 1.0 2.50 -30", "2 25 -3 1.5"),
    ],
)
def test_numbers_are_compared_as_exact_decimals(schema, valid, invalid):
    constraint = compiled({"type": "number", **schema})
    assert [text for text in f"{valid} {invalid}".split() if takes(constraint, text)] == valid.split()


@pytest.mark.parametrize(
    ("low", "high", "step"), [(15, 230, 1), (-42, 7, 7), (-3.5, -0.25, 0.25), (100, 100, 1)]
)
def test_a_digit_is_allowed_exactly_when_some_member_starts_so(low, high, step):
    constraint = compiled({"type": "number", "minimum": low, "maximum": high, "multipleOf": step, **DRAFT_4})
    members = [count * step for count in range(-300, 300) if low <= count * step <= high]
    texts = [f"{member:.4f}" if step < 1 else str(member) for member in members] + ["-0"] * (low < 0 <= high)
    for prefix in map("".join, itertools.product("-0123579.", repeat=3)):
        expected = max(
            length for length in range(4) if any(text.startswith(prefix[:length]) for text in texts)
        )
        assert constraint.matcher().validate(list(prefix.encode())) == expected, prefix


def test_a_model_is_not_led_out_of_range_on_the_promise_of_an_exponent():
    matcher = compiled({"type": "number", "minimum": 0, "maximum": 100}).matcher()
    assert matcher.validate(list(b"150e-1")) == 2
    assert matcher.validate(list(b"15e-1")) == 5
    assert not matcher.allows(ord("-"))


def test_random_numbers_are_in_range_both_exactly_and_as_doubles():
    rng = random.Random(0)
    for _ in range(150):
        low, high = sorted(round(rng.uniform(-1, 1), 4) * 10 ** rng.randint(-6, 12) for _ in range(2))
        schema = {
            "type": "number",
            rng.choice(["minimum", "exclusiveMinimum"]): low,
            "exclusiveMaximum": high,
        }
        constraint = compiled(schema)
        text = walk(constraint, awkward(), rng, least_budget(constraint) + rng.randrange(60))
        assert Fraction(str(low)) <= Fraction(text) < Fraction(str(high)), (schema, text)
        assert validator(schema).is_valid(json.loads(text)), (schema, text)
