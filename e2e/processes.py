"""Start, wait for and stop child processes.

A child leads its own process group, so stopping it takes its descendants too and nothing else. Its
output goes to a file, whose end is quoted when it fails to come up.
"""

import atexit
import contextlib
import os
import random
import signal
import socket
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")

# Below the range that the kernel gives to outgoing connections, which could take a port between our
# choosing it and the child binding it.
_ports = iter(random.SystemRandom().sample(range(20000, 32000), 12000))


def free_port() -> int:
    """A loopback port that nothing listens on, and that this process has not been given before."""
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("no free port is left on loopback")


def listening(port: int, host: str = "127.0.0.1") -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((host, port)) == 0


def responds(url: str, context: ssl.SSLContext | None = None) -> bool:
    """Whether a GET succeeds. Proxies in the environment are ignored."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), *([urllib.request.HTTPSHandler(context=context)] if context else [])
    )
    try:
        with opener.open(url, timeout=5):
            return True
    except OSError:
        return False


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 60, interval: float = 0.05) -> T:
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return result


class Process:
    """A running child. `env` is added to ours; other options go to `subprocess.Popen`."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        self.name = Path(command[0]).name
        self.log = log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )
        self.pid = self._child.pid
        self._stopped = False
        atexit.register(self.kill)

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    @property
    def returncode(self) -> int | None:
        return self._child.poll()

    def tail(self, lines: int = 30) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])

    def wait_until(self, ready: Callable[[], object], timeout: float = 120) -> Self:
        """Wait for `ready`. If the child exits or time runs out, stop it and raise with its last output."""
        try:
            wait_for(lambda: not self.running or ready(), f"{self.name} to start", timeout, interval=0.1)
            if not self.running:
                raise ChildProcessError(f"{self.name} exited with status {self.returncode}")
        except BaseException as error:
            self.kill()
            error.add_note(f"The end of {self.log}:\n{self.tail()}")
            raise
        return self

    def send(self, number: signal.Signals) -> None:
        """Signal the child and its descendants."""
        if not self._stopped:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def stop(self, grace: float = 10, first: signal.Signals = signal.SIGTERM) -> None:
        """Ask the child to stop, and kill whatever is left after `grace` seconds."""
        self._child.send_signal(first)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self.kill()

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self._child.wait()
        self._stopped = True
        atexit.unregister(self.kill)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
