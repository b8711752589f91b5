"""Namespaces of our own for a kubelet to live in.

A kubelet that runs as the machine's root changes kernel settings. In here root is an ordinary user of the
machine, with a network, mounts, processes and cgroups of its own, and ending one process ends it all.

`python -m e2e.cluster.sandbox` makes one and ends it. Where it cannot, it says why and exits with status 77.
It needs only the standard library, so that it can answer before anything is installed.
"""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from e2e.processes import Process, wait_for

OWNER = 100_000
"""The machine's user that is root in the sandbox."""
GATEWAY = "10.88.0.1"

_CLONE_NEWNET = 0x40000000
_PROGRAMS = ("apt-get", "hostname", "ip", "lscpu", "mount", "nsenter", "setpriv", "unshare")
_UNSUPPORTED = 77
_SETUP = f"""
mount --make-rprivate /
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controllers in "$@"; do
    folder=/sys/fs/cgroup/${{controllers#name=}}
    mkdir $folder
    case $controllers in name=*) controllers=none,$controllers ;; esac
    mount -t cgroup -o $controllers cgroup $folder
done
for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
mount --make-rshared /
hostname node
ip link set lo up
ip link add cni0 type bridge
ip address add {GATEWAY}/24 dev cni0
ip link set cni0 up
ip route add 10.96.0.0/24 dev cni0
"""


class SandboxError(Exception):
    """This machine cannot confine a kubelet."""


class Sandbox:
    def __init__(self, init: int, cgroups: Sequence[Path]) -> None:
        self._init = init
        self._cgroups = cgroups

    def inside(self, *command: str | Path) -> list[str | Path]:
        """A command line that runs `command` as the sandbox's root."""
        namespaces = ["--user", "--mount", "--net", "--pid", "--cgroup", "--uts", "--ipc"]
        return _in_cgroups(self._cgroups, "nsenter", f"--target={self._init}", *namespaces, "--", *command)

    @contextlib.contextmanager
    def network(self) -> Iterator[None]:
        """Move this thread, and the threads and children that it starts, into the sandbox's network."""
        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{self._init}/ns/net") as theirs:
            _set_network(theirs.fileno())
            try:
                yield
            finally:
                _set_network(ours.fileno())


@contextlib.contextmanager
def sandbox(folder: Path) -> Iterator[Sandbox]:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise SandboxError("it takes root on Linux to map users into a namespace")
    if not _hierarchies():
        raise SandboxError("the sandbox needs cgroup v1, and this machine has only v2")
    if missing := [name for name in _PROGRAMS if not shutil.which(name)]:
        raise SandboxError(f"these programs are not on PATH: {', '.join(missing)}")
    with contextlib.ExitStack() as stack:
        try:
            made = _start(folder, stack)
        except OSError as error:
            detail = "\n".join([str(error), *getattr(error, "__notes__", [])])
            raise SandboxError(
                f"namespaces or cgroups are refused, as in most containers: {detail}"
            ) from None
        confined = "test ! -w /proc/sys/vm/overcommit_memory && test ! -w /proc/sys/kernel/panic"
        if subprocess.run(made.inside("sh", "-c", confined)).returncode:
            raise SandboxError("the machine's kernel settings are writable from the sandbox")
        yield made


def _start(folder: Path, stack: contextlib.ExitStack) -> Sandbox:
    hierarchies = _hierarchies()
    cgroups = [stack.enter_context(_child_cgroup(parent)) for parent in hierarchies.values()]
    command = _in_cgroups(
        cgroups,
        *("setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups", "unshare", "--user"),
        *("--mount", "--net", "--pid", "--cgroup", "--uts", "--ipc", "--fork", "--kill-child"),
        *("sh", "-c", "while :; do sleep 3600 & wait; done"),
    )
    holder = Process(command, folder / "sandbox.log", cwd="/")
    stack.callback(holder.kill)
    children = Path(f"/proc/{holder.pid}/task/{holder.pid}/children")
    holder.wait_until(children.read_text)
    init = int(children.read_text())
    for table in ("uid_map", "gid_map"):
        Path(f"/proc/{init}/{table}").write_text(f"0 {OWNER} 65536")
    made = Sandbox(init, cgroups)
    setup = made.inside("sh", "-ec", _SETUP, "setup", *hierarchies)
    if (done := subprocess.run(setup, stderr=subprocess.PIPE, text=True)).returncode:
        raise ChildProcessError(done.stderr.strip())
    return made


def _hierarchies() -> dict[str, Path]:
    """For each cgroup v1 hierarchy, the cgroup that this process is in."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {
        name: Path(f"/sys/fs/cgroup/{name.removeprefix('name=')}{path}") for _, name, path in lines if name
    }


@contextlib.contextmanager
def _child_cgroup(parent: Path) -> Iterator[Path]:
    """Below our own, so that whatever limits us limits the sandbox."""
    child = parent / f"gridsql-{os.getpid()}"
    child.mkdir()

    def removed() -> bool:
        for path, _, _ in os.walk(child, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(path)
        return not child.exists()

    try:
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (parent / setting).exists():
                (child / setting).write_text((parent / setting).read_text())
        for path in (child, child / "cgroup.procs", child / "tasks"):
            os.chown(path, OWNER, OWNER)
        yield child
    finally:
        wait_for(removed, f"the processes in {child} to end")


def _in_cgroups(cgroups: Sequence[Path], *command: str | Path) -> list[str | Path]:
    script = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs"; shift; done; shift; exec "$@"'
    return ["sh", "-ec", script, "join", *cgroups, "--", *command]


def _set_network(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
        raise SandboxError(f"cannot change network namespace: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as scratch, sandbox(Path(scratch)):
            pass
    except SandboxError as obstacle:
        print(f"This machine cannot confine a kubelet: {obstacle}.", file=sys.stderr)
        print("To test on a cluster of yours, see docs/operations.md#tests-on-real-pods.", file=sys.stderr)
        sys.exit(_UNSUPPORTED)
