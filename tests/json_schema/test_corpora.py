"""The official test suite and the MaskBench sample."""

import json
import random

import pytest

import gridsql
from tests.corpora import corpus
from tests.json_schema.helpers import (
    assert_exact,
    awkward,
    compiled,
    least_budget,
    maskbench,
    parse,
    takes_value,
    validator,
    walk,
)
from tests.vocabularies import encoder, vocabulary


def verdicts(groups):
    """The groups that compiled, the invalid instances taken, and the valid ones refused."""
    supported, taken, refused = [], [], []
    for name, group in groups:
        try:
            constraint = compiled(group["schema"])
        except gridsql.GridError as error:
            empty = "no JSON value is valid" in str(error)
            refused += [name for test in group["tests"] if test["valid"] and empty]
            assert empty or "cannot enforce `" in str(error), name  # noqa: PT017
            continue
        supported.append(name)
        for test in group["tests"]:
            if takes_value(constraint, test["data"]) != test["valid"]:
                (refused if test["valid"] else taken).append(name)
    return supported, taken, refused


def test_the_official_suite_has_no_invalid_instance_pass():
    groups = [
        ((path.stem, group["description"]), group)
        for path in sorted(corpus("jsonschema", "test-suite", "tests").rglob("*.json"))
        for group in json.loads(path.read_bytes())
    ]
    supported, taken, refused = verdicts(groups)
    assert taken == []
    assert len(supported) > 0.7 * len(groups)
    # The suite takes `format` as an annotation, and has a metaschema that turns validation off.
    assert {name for name in refused if name[0] not in ("format", "vocabulary")} == set()


def test_nearly_all_of_maskbench_passes_and_no_invalid_instance_does():
    supported, taken, refused = verdicts((case["id"], case) for case in maskbench())
    assert taken == []
    assert len(set(supported) - set(refused)) >= 0.97 * len(maskbench())


def usable(cases, name=None):
    for case in cases:
        try:
            yield case, compiled(case["schema"], name)
        except gridsql.GridError:
            continue


def test_random_walks_through_real_schemas_end_in_valid_instances():
    rng = random.Random(0)
    for case, constraint in usable(maskbench()):
        text = walk(constraint, awkward(), rng, least_budget(constraint) + 120)
        assert validator(case["schema"]).is_valid(parse(text)), (case["id"], text)


@pytest.mark.parametrize("name", ["qwen", "llama3"])
def test_masks_equal_the_oracle_on_a_real_vocabulary(name):
    rng, checked = random.Random(1), 0
    cases = [case for case in maskbench() if "pattern" in json.dumps(case["schema"]) and case["tests"]]
    for case, constraint in usable(rng.sample(cases, 12), name):
        tokens = encoder(name)(json.dumps(case["tests"][0]["data"], ensure_ascii=False))
        matcher, stops = constraint.matcher(), rng.choices(range(len(tokens)), k=5)
        for position, token in enumerate(tokens):
            if position in stops:
                assert_exact(matcher, vocabulary(name))
                checked += 1
            if not matcher.accept(token):
                break
    assert checked > 30
