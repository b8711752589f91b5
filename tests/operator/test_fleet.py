import json

import pytest

from gridsql.assignment import Assignment, AssignmentError, Report
from gridsql_operator.fleet import Fleet, admit, takes_requests
from gridsql_operator.kinds import Key
from gridsql_operator.policies import rollout

A, B = Key("t", "a"), Key("t", "b")
FIRST = Assignment(epoch="e").revised({"t/a": "a1", "t/b": "b1"})
SECOND = FIRST.revised({"t/a": "a2", "t/b": "b1"})


def fleet(assignment, report, **fields):
    return Fleet(assignment, {"pod": report, "starting": Report()}, frozenset({"pod"}), **fields)


def test_an_unchanged_assignment_is_written_the_same():
    assert FIRST.revised({"t/b": "b1", "t/a": "a1"}).data() == FIRST.data()


def test_an_assignment_of_a_later_version_is_refused():
    data = {name: text.replace('"version":1', '"version":2') for name, text in FIRST.data().items()}
    assert Assignment.read({"data": FIRST.data()}) == FIRST
    with pytest.raises(AssignmentError):
        Assignment.read({"metadata": {"name": "x"}, "data": data})


def test_a_pod_that_is_behind_holds_up_only_what_changed_since():
    behind = fleet(SECOND, Report(epoch="e", seen=FIRST.serial))
    assert rollout(A, "a2", behind).state == "Reconciling"
    assert rollout(B, "b1", behind).state == "Ready"


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        (Report(epoch="e", seen=3), "Served"),
        (Report(epoch="earlier", seen=99), "Progressing"),
        (Report(epoch="e", seen=3, loading={3}), "Progressing"),
        (Report(epoch="e", seen=3, failed={"ArtifactCorrupt": {3}}), "ArtifactCorrupt"),
        (Report.read("not JSON"), "Progressing"),
    ],
)
def test_a_policy_is_ready_only_on_a_pods_own_word(report, reason):
    assert rollout(A, "a2", fleet(SECOND, report)).reason == reason


def test_no_policy_is_ready_without_a_ready_pod():
    assert rollout(A, "a1", Fleet(FIRST)).reason == "NoReadyPods"


def test_a_removal_is_confirmed_only_by_a_later_report():
    removed = FIRST.revised({"t/b": "b1"})
    for seen, silent in ((FIRST.serial, ["pod"]), (removed.serial, [])):
        assert (
            fleet(removed, Report(epoch="e", seen=seen), last_removal=removed.serial).may_serve(A) == silent
        )


def test_a_full_server_still_fits_its_config_map():
    candidates = {Key(f"n{at}", "p" * 200): "f" * 64 for at in range(5000)}
    revisions, refused = admit(candidates)
    assert {outcome.reason for outcome in refused.values()} == {"ServerFull"}
    assert 900_000 < len(json.dumps(Assignment(serial=10**12).revised(revisions).data())) < 1 << 20


@pytest.mark.parametrize(
    ("deleted", "counts"), [("2999-01-01T00:00:00Z", True), ("2001-01-01T00:00:00Z", False)]
)
def test_a_terminating_pod_counts_until_its_grace_period_ends(deleted, counts):
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    assert takes_requests({"metadata": {"deletionTimestamp": deleted}, "status": status}) == counts
