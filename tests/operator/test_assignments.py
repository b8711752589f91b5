"""What stays assigned while a policy has no build of its present generation."""

import time
from types import SimpleNamespace

import pytest

from gridsql.assignment import Assignment
from gridsql.kube import CONFIG_MAP
from gridsql.store import open_store
from gridsql_operator.assignments import reconcile_assignment
from gridsql_operator.cache import Cache
from gridsql_operator.context import Context
from gridsql_operator.kinds import POLICY, SERVER, SERVER_LABEL, Key
from gridsql_operator.settings import Settings

SQL, HR, OLD = Key("platform", "sql"), Key("platform", "hr"), "a" * 64
COMPILED = {"observedGeneration": 1, "revision": OLD, "inputs": "x"}


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operator")
    settings = Settings(store=str(folder), server_namespaces=("platform",), compile_seconds=100)
    return Context(settings, SimpleNamespace(cache=None, save=lambda *_: None), open_store(folder), folder)


def assigned(context, generation, status, waited=0, **spec):
    def put(kind, key, metadata, **fields):
        common = {"uid": "u", "resourceVersion": "1", "creationTimestamp": "t"}
        context.cache.put(kind, {"metadata": key._asdict() | common | metadata, **fields})

    context.cache = Cache(("platform",))
    context.unbuilt_since = {HR: time.monotonic() - waited}
    put(SERVER, SQL, {}, spec={})
    put(POLICY, HR, {"generation": generation}, spec={"serverRef": {"name": "sql"}, **spec}, status=status)
    data = Assignment(epoch="e").revised({str(HR): OLD}).data()
    put(CONFIG_MAP, Key("platform", "sql-policies"), {"labels": {SERVER_LABEL: "sql"}}, data=data)
    reconcile_assignment(context, SQL)
    return context.fleets[SQL].revision(HR)


def test_a_change_that_is_never_compiled_takes_the_old_revision_away(context):
    assert assigned(context, 2, COMPILED) == OLD
    assert assigned(context, 2, COMPILED, waited=201) is None
    assert context.fleets[SQL].refused[HR].reason == "CompileOverdue"


def test_an_unchanged_policy_stays_however_long_a_restart_takes(context):
    assert assigned(context, 1, COMPILED, waited=201) == OLD


def test_a_suspended_policy_does_not_inherit_a_deleted_namesakes_revision(context):
    assert assigned(context, 2, COMPILED, waited=201, suspend=True) == OLD
    assert assigned(context, 1, {}, suspend=True) is None
