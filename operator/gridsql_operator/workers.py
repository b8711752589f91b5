"""Runs jobs in child processes, under limits of time and memory.

Workers are kept between jobs, because starting one costs more than most jobs do. One that passes a limit
is ended by the kernel, and takes only its own job with it.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

from gridsql.errors import GridError

P = ParamSpec("P")
T = TypeVar("T")

_RETIRE_KILOBYTES = 150 << 10


class JobError(GridError):
    """The job's input is at fault, and would fail again."""


class LimitError(GridError):
    """The worker did not finish. On a less busy machine it might."""


class Workers:
    """Grows to as many workers as there are threads in `run`."""

    def __init__(self, seconds: int, megabytes: int) -> None:
        self._seconds = seconds
        self._megabytes = megabytes
        self._idle = [self._spawn()]

    def run(self, job: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        worker = self._take()
        assert worker.stdin
        assert worker.stdout
        try:
            pickle.dump((job, arguments, options), worker.stdin)
            worker.stdin.flush()
            result, fault, worn = pickle.load(worker.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            if _end(worker) == -signal.SIGALRM:
                raise LimitError(f"it took longer than the limit of {self._seconds} s") from None
            raise LimitError(f"its worker died, most likely at the limit of {self._megabytes} MB") from None
        if worn:
            _end(worker)
        else:
            self._idle.append(worker)
        if fault is not None:
            raise JobError(fault)
        return cast(T, result)

    def _take(self) -> subprocess.Popen[bytes]:
        with suppress(IndexError):
            while (worker := self._idle.pop()).poll() is not None:
                _end(worker)
            return worker
        return self._spawn()

    def _spawn(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-m", __name__, str(self._seconds), str(self._megabytes)]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _end(worker: subprocess.Popen[bytes]) -> int:
    with suppress(OSError):
        worker.communicate()
    return worker.wait()


def _peak_kilobytes() -> int:
    """`getrusage` would count the parent's memory at the time of the fork."""
    with suppress(OSError), open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return 0


def _serve(seconds: int, megabytes: int) -> None:
    import gridsql_operator.compiler  # noqa: F401  (before the first job, whose time it would take)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        job, arguments, options = pickle.load(sys.stdin.buffer)
        result = fault = None
        signal.alarm(seconds)
        try:
            result = job(*arguments, **options)
        except MemoryError:
            os._exit(1)
        except GridError as error:
            fault = str(error)
        except Exception as error:
            fault = f"{type(error).__name__}: {error}"
        signal.alarm(0)
        pickle.dump((result, fault, _peak_kilobytes() > _RETIRE_KILOBYTES), answers)
        answers.flush()


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
