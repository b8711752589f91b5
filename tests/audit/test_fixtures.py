"""What format version 1 wrote must stay readable. If a test here fails, fix the code and keep the fixture."""

from pathlib import Path

import pytest

from gridsql import Policy, Vocabulary
from gridsql.audit.replay import Replayer
from gridsql.store import open_store
from tests.audit.helpers import read
from tests.audit.second_verifier import is_sound


@pytest.fixture
def store():
    return open_store(Path(__file__).parent / "fixtures" / "v1")


def test_version_1_segments_verify_and_read(store):
    assert is_sound(store.root, store.root / "trust")
    assert [(record.outcome, record.statement) for record in read(store)] == [
        ("ok", "SELECT status FROM orders"),
        ("ok", "SELECT name FROM items"),
        ("denied", "SELECT card FROM orders"),
        ("denied", None),
    ]


def test_a_version_1_artifact_and_vocabulary_open_and_mean_the_same(store):
    record = read(store)[0]
    role = Policy.from_artifact(store.get_artifact(record.revision)).role("support")
    assert "= 4242" in role.check("SELECT status FROM orders", {"tenant_id": 4242}).sql
    assert not role.check("SELECT card FROM orders", {"tenant_id": 4242}).allowed
    vocabulary = Vocabulary.from_bytes(store.get_vocabulary(record.vocabulary))
    assert (
        vocabulary.decode([step.token for step in record.generations[1].steps]) == record.statement.encode()
    )


def test_version_1_records_replay_or_name_the_release_that_can(store):
    """A "different" here means that masks or secured text have changed and `SQL_VERSION` has not."""
    for record in read(store):
        result = Replayer(store).replay(record)
        assert result.ok or f"replay it with gridsql {record.release}" in result.message, result
