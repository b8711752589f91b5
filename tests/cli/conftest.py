"""Runs the command line in this process."""

import pytest
from typer.testing import CliRunner

from gridsql.cli import app


@pytest.fixture
def run():
    def invoke(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
