"""Programs that conda-forge lacks, unpacked from Debian's packages into the cache.

Nothing is installed on the machine, so no service is started and no package database changes.
"""

import shutil
import subprocess
from pathlib import Path

from e2e.programs import ProgramError, installed

NODE = ("containerd", "containernetworking-plugins", "runc", "nftables", "busybox-static")


def debian(*packages: str) -> Path:
    """A folder laid out like `/`, with the packages and whatever they need that the machine lacks."""
    if not shutil.which("apt-get"):
        raise ProgramError(
            f"{packages[0]} is taken from Debian's or Ubuntu's packages, and there is no apt-get"
        )

    def unpack(root: Path) -> None:
        for folder in ("lists/partial", "archives/partial"):
            (root / "apt" / folder).mkdir(parents=True)
        state = [f"-oDir::State::Lists={root}/apt/lists", f"-oDir::Cache={root}/apt", "-oDebug::NoLocking=1"]
        fetch = ["install", "--yes", "--download-only", "--reinstall", "--no-install-recommends", *packages]
        for command in (["update"], fetch):
            subprocess.run(["apt-get", "-qq", *state, *command], check=True)
        for package in (root / "apt" / "archives").glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
        shutil.rmtree(root / "apt")

    return installed(" ".join(packages), "the system's package archive", unpack)
