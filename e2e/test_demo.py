import sys

import psutil

from e2e.installation import ROOT
from e2e.processes import Process, wait_for


def test_the_demo_asks_revokes_verifies_and_stops_all_that_it_started(tmp_path):
    started = set()
    with Process([sys.executable, "-m", "e2e.demo"], tmp_path / "demo.log", cwd=ROOT) as demo:
        parent = psutil.Process(demo.pid)

        def finished():
            if demo.running:
                started.update(parent.children(recursive=True))
            return not demo.running

        wait_for(finished, "the demo to end", timeout=1200, interval=1)
    output = demo.log.read_text()
    assert demo.returncode == 0, output
    for line in ("  -> ", "No pod restarted.", "has its record.", "Done."):
        assert line in output
    assert len(started) > 8

    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(alive, started)), "the demo's processes to be gone", timeout=10)
