import queue
import threading
import time

from gridsql.errors import GridError
from gridsql.kube import KubeError
from gridsql_operator.kinds import Key
from gridsql_operator.workqueue import WorkQueue


def take(seen, count):
    return [str(seen.get(timeout=30)) for _ in range(count)]


def test_namespaces_take_turns_and_a_key_waits_once():
    work, seen = WorkQueue("turns"), queue.Queue()
    for key in ("big/1", "big/2", "big/1", "big/3", "small/1"):
        work.add(Key.parse(key))
    assert len(work) == 4
    work.start(seen.put)
    assert take(seen, 4) == ["big/1", "small/1", "big/2", "big/3"]


def test_a_stuck_namespace_leaves_threads_to_the_others():
    work, seen, unstuck = WorkQueue("stuck", threads=2), queue.Queue(), threading.Event()

    def reconcile(key):
        if key.namespace == "stuck":
            unstuck.wait()
        seen.put(key)

    for key in ("stuck/1", "stuck/2", "other/1", "other/2"):
        work.add(Key.parse(key))
    work.start(reconcile)
    assert take(seen, 2) == ["other/1", "other/2"]
    unstuck.set()
    assert take(seen, 2) == ["stuck/1", "stuck/2"]


def test_a_key_runs_again_after_a_failure_a_request_or_a_change_meanwhile():
    work, seen = WorkQueue("again", threads=2, per_namespace=2), queue.Queue()
    steps = iter(["fail", "ask", "change", "rest"])

    def reconcile(key):
        seen.put(step := next(steps))
        if step == "fail":
            raise GridError("the store is down")
        if step == "change":
            work.add(key)
        return 0.01 if step == "ask" else None

    work.add(Key("t", "a"))
    work.start(reconcile)
    assert take(seen, 4) == ["fail", "ask", "change", "rest"]


def test_a_timer_fires_while_another_thread_is_busy():
    work, seen, unstuck = WorkQueue("timers", threads=2), queue.Queue(), threading.Event()

    def reconcile(key):
        seen.put(key)
        unstuck.wait()

    work.start(reconcile)
    work.add(Key("stuck", "1"), 0.02)
    work.add(Key("other", "1"), 0.05)
    assert sorted(take(seen, 2)) == ["other/1", "stuck/1"]
    unstuck.set()


def test_an_api_server_that_asks_for_a_pause_gets_it():
    work, times = WorkQueue("pause"), queue.Queue()

    def reconcile(key):
        times.put(time.monotonic())
        if times.unfinished_tasks == 1:
            raise KubeError("too many requests", 429, retry_after=1)

    work.add(Key("t", "a"))
    work.start(reconcile)
    first, second = times.get(timeout=30), times.get(timeout=30)
    assert second - first >= 1
