"""What all commands share: help, errors and completion."""

import os
import subprocess
import sys

import pytest

COMMANDS = ["import", "init", "validate", "check", "access", "diff", "grants", "editor-schema"]
PROBE = """
import sys
from gridsql.cli import main
try:
    main()
finally:
    print(sorted({"pydantic", "rich", "yaml", "boto3", "torch", "gridsql._kernel"} & set(sys.modules)))
"""


def in_a_new_process(*arguments, **environment):
    command = [sys.executable, "-c", PROBE, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment).stdout


@pytest.mark.parametrize("command", [[], ["import"], ["check"], ["serve"], ["audit"]], ids=str)
def test_help_loads_no_heavy_library(command):
    output = in_a_new_process(*command, "--help")
    assert output.startswith("Usage: gridsql")
    assert output.endswith("[]\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(run, command):
    assert f"gridsql {command} " in run(command, "--help").stdout.partition("Example")[2]


def test_an_error_is_one_message_on_standard_error(run, tmp_path):
    result = run("access", "-f", tmp_path / "typo.yaml", status=2)
    assert (result.stdout, result.stderr) == ("", f"error: {tmp_path}/typo.yaml: No such file or directory\n")


def test_a_misspelt_command_gets_a_suggestion(run):
    assert "Did you mean 'validate'" in run("validat", status=2).stderr


def test_version_is_printed(run):
    assert run("--version").stdout.startswith("gridsql 0.")


@pytest.mark.parametrize(("typed", "offered"), [("gridsql va", "validate"), ("gridsql check --ro", "--role")])
def test_the_shell_completes_commands_and_options(typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert in_a_new_process(_GRIDSQL_COMPLETE="complete_bash", **words).splitlines()[0] == offered
