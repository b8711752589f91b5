"""Installs the project as a user would, outside the checkout, and runs it: `python -m e2e.install`.

A wheel, an sdist and a git URL of the last commit each go into a fresh environment, which must import a
dump, check a statement and, with the `serve` extra, answer a question. That is three kernel builds and three
starts of vLLM, so it is not part of `make test`. It needs `uv` and `maturin`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from e2e.processes import Process, free_port, responds

ROOT = Path(__file__).parents[1]
FORMS = ("wheel", "sdist", "git")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "a-key-for-this-check-alone"


class Installation:
    """One environment, and a working folder with nothing of the checkout but the example."""

    def __init__(self, folder: Path, requirement: str) -> None:
        self._folder = shutil.copytree(ROOT / "examples" / "shop", folder / "shop").parent
        self._requirement = requirement
        self._gridsql = folder / "venv" / "bin" / "gridsql"
        self._run("uv", "venv", "--python", sys.executable, "venv")

    def install(self, extras: str = "") -> set[str]:
        """Returns the names of all installed packages."""
        self._run("uv", "pip", "install", "--python", "venv", f"gridsql{extras} @ {self._requirement}")
        listed = self._run("uv", "pip", "list", "--python", "venv", "--format", "json")
        return {package["name"] for package in json.loads(listed)}

    def import_and_check(self) -> None:
        self._run(self._gridsql, "import", "shop/data.sql", "-o", "shop/schema.yaml")
        check = (self._gridsql, "check", "-f", "shop", "--role", "support", "--attr", "tenant_id=4711")
        _expect("4711" in self._run(*check, "SELECT id FROM orders"), "check did not add the row filter")
        self._run(*check, "SELECT card_last4 FROM orders", status=1)

    def serve(self) -> None:
        keys = [{"key": KEY, "user": "tester", "groups": ["analysts"]}]
        (self._folder / "keys.yaml").write_text(json.dumps(keys))
        port = free_port()
        options = f"--model {MODEL} -f shop --port {port} --store store --api-keys keys.yaml".split()
        with Process([self._gridsql, "serve", *options], self._folder / "log", cwd=self._folder) as server:
            server.wait_until(lambda: responds(f"http://127.0.0.1:{port}/readyz"), timeout=900)
            request = urllib.request.Request(
                f"http://127.0.0.1:{port}/v1/sql",
                json.dumps({"policy": "shop", "question": "How many orders are paid?"}).encode(),
                {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"},
            )
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, None, 600
            ) as reply:
                answer = json.load(reply)
        _expect(answer["status"] == "ok", f"the server answered {answer}")

    def _run(self, *command: str | Path, status: int = 0) -> str:
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True)
        _expect(done.returncode == status, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
        return done.stdout


def _expect(condition: bool, message: str) -> None:
    if not condition:
        raise SystemExit(f"failed: {message}")


def _requirement(form: str, folder: Path, profile: str) -> str:
    if form == "git":
        return f"git+{ROOT.as_uri()}"
    command = ["build", "--profile", profile] if form == "wheel" else ["sdist"]
    subprocess.run(["maturin", *command, "--out", folder], cwd=ROOT, check=True)
    return next(folder.iterdir()).as_uri()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FORMS, action="append", help="check just this form")
    parser.add_argument("--profile", default="release", help="Cargo's profile; dev builds much sooner")
    parser.add_argument("--no-serve", action="store_true", help="leave out vLLM")
    options = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    os.environ["MATURIN_PEP517_ARGS"] = f"--profile {options.profile}"
    for form in options.only or FORMS:
        with tempfile.TemporaryDirectory(prefix="gridsql-install-") as name:
            installation = Installation(Path(name), _requirement(form, Path(name, "dist"), options.profile))
            heavy = installation.install() & {"torch", "kopf", "vllm"}
            _expect(not heavy, f"the base install has {heavy}")
            installation.import_and_check()
            print(f"{form}: import and check work, with neither torch nor kopf", flush=True)
            if not options.no_serve:
                installation.install("[serve]")
                installation.serve()
                print(f"{form}: serve answers", flush=True)


if __name__ == "__main__":
    main()
