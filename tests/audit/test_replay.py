import json
import subprocess
import sys
from dataclasses import replace

import msgspec
import pytest

import gridsql
from gridsql import _kernel
from gridsql.audit import Record, trace
from gridsql.audit.explain import explain
from gridsql.audit.record import encode
from gridsql.audit.replay import Replayer
from tests.audit.answers import Server, shop
from tests.audit.helpers import write
from tests.audit.second_verifier import step_chain
from tests.vocabularies import vocabulary

SQL = "SELECT status FROM orders WHERE orders.id = 10"


@pytest.fixture
def server(folder):
    return Server(folder, shop(), vocabulary("synthetic"))


@pytest.fixture
def record(server):
    return server.answer(server.spell(SQL))


def test_generations_of_two_revisions_replay_in_a_new_process(folder, server, rng):
    servers = [server, Server(folder, shop(hidden=("card", "status")), server.vocabulary)]
    records = [one.answer(one.wander(rng), one.wander(rng)) for one in servers * 25]
    records += [server.answer(server.spell(SQL)), server.check(SQL), server.check("SELECT card FROM orders")]
    write(folder, [*records, Record(route="/v1/sql", outcome="denied", reason="no token")])
    command = [sys.executable, "-c", "from gridsql.cli import main; main()", "audit", "replay"]
    result = subprocess.run([*command, "--store", folder.url, "--json"], capture_output=True, check=True)
    counts = json.loads(result.stdout)
    assert (counts["identical"], counts["generations"], counts["nothing_to_replay"]) == (53, 101, 1)


def test_a_callers_own_constraint_replays(folder, server):
    words = server.vocabulary
    tokens = [*words.encode(b"true"), words.eos[0]]
    generation = trace(gridsql.choice(["true", "false"], words), words, tokens, 16)
    record = Record(
        route="", outcome="ok", constraint="choice", vocabulary=words.digest, generations=[generation]
    )
    for values, status in ((b'["true", "false"]', "identical"), (b'["true", "null"]', "different")):
        assert Replayer(folder).replay(replace(record, revision=folder.put_artifact(values))).status == status


def test_the_chain_of_steps_is_as_the_format_says(record):
    (generation,) = json.loads(encode(record))["generations"]
    assert step_chain(generation["steps"]) == generation["chain"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sql": SQL}, "secured statement differs"),
        ({"attributes": {"tenant_id": 8}}, "secured statement differs"),
        ({"statement": "SELECT id FROM orders"}, "not one that the model finished"),
        ({"statement": "SELECT card FROM orders", "generations": []}, "fails the check"),
        ({"statement": None}, "no statement"),
        ({"uses": []}, "grants used differ"),
        ({"role": "admin"}, "no role"),
        ({"revision": None}, "names no artifact"),
        ({"outcome": "denied", "sql": None, "problems": [{}]}, "passes the check"),
    ],
)
def test_a_record_that_its_artifact_contradicts_does_not_replay(folder, record, change, message):
    assert Replayer(folder).replay(record).status == "identical"
    result = Replayer(folder).replay(replace(record, **change))
    assert result.status == "different"
    assert message in result.message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mask": "0" * 64}, "mask differs at step 1"),
        ({"blocked": 0}, "mask differs at step 1"),
        ({"configuration": "0" * 16}, "configuration differs at step 1"),
        ({"token": 0}, "blocks token 0 at step 1"),
        ({"token": -1}, "blocks token -1 at step 1"),
    ],
)
def test_replay_names_the_first_step_that_differs(folder, record, change, message):
    steps = record.generations[0].steps
    steps[1] = msgspec.structs.replace(steps[1], **change)
    assert message in Replayer(folder).replay(record).message


def test_a_record_of_another_version_replays_or_names_its_release(folder, record):
    old = replace(record, sql_version=_kernel.SQL_VERSION - 1, release="0.0.9")
    assert Replayer(folder).replay(old).status == "identical"
    result = Replayer(folder).replay(replace(old, sql="secured in the old way"))
    assert (result.ok, result.status) == (False, "other_version")
    assert "replay it with gridsql 0.0.9" in result.message


def test_a_missing_artifact_is_named_and_the_steps_are_still_shown(folder, record):
    folder.delete_artifact(record.revision)
    explanation = explain(Replayer(folder), record, 8)
    result, (choices,) = explanation.replay, explanation.choices
    assert (result.ok, result.status) == (False, "missing_input")
    assert record.revision in result.message
    assert [(choice.token, choice.text) for choice in choices] == [
        (step.token, None) for step in record.generations[0].steps
    ]


def test_an_explanation_shows_the_columns_that_were_allowed_and_no_other(folder, server):
    def offered(server):
        record = server.answer(server.spell("SELECT id FROM orders WHERE orders.id = 1"))
        (choices,) = explain(Replayer(folder), record, 1000).choices
        assert "".join(choice.text for choice in choices) == f"{record.statement}<end>"
        (column,) = [choice for choice in choices if choice.text == ".id"]
        return column.alternatives

    assert ".status" in offered(server)
    assert ".status" not in offered(Server(folder, shop(hidden=("status",)), server.vocabulary))
