"""The manual's examples run and print what it shows, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from gridsql.cli import app
from gridsql.resources import GridPolicy, GridSchema
from gridsql.resources.server import GridServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        block
        for page in pages
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
    ]


def commands():
    """Each of our commands with its output, except those that need a model or a store."""
    sessions = (block.replace("\\\n", "") for block in blocks("console"))
    shown = (
        part.split("\n", 1) for session in sessions for part in re.split(r"^\$ ", session, flags=re.M)[1:]
    )
    return [(line, output) for line, output in shown if re.match("gridsql (?!.*--(model|store))", line)]


@pytest.fixture(autouse=True)
def _from_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize(("line", "output"), commands(), ids=[line for line, _ in commands()])
def test_a_command_prints_the_lines_shown(line, output):
    printed = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False).output
    assert set(output.splitlines()) - {"..."} <= set(printed.splitlines())


@pytest.mark.parametrize("page", ["python.md", "grammars.md", "json-schema.md"])
def test_the_python_examples_of_a_page_run_in_turn(page):
    """A block that needs model weights is left to the tests of `gridsql.local`."""
    runnable = [
        code for code in blocks("python", [ROOT / "docs" / page]) if not re.search("LocalModel|logits", code)
    ]
    assert runnable
    names = {"sample": lambda _: names["matcher"].allowed()[0], "text": 'start: "a"'}
    for code in runnable:
        exec(code, names)


def test_each_resource_shown_is_valid():
    models = {model.__name__: model for model in (GridSchema, GridPolicy, GridServer)}
    documents = [document for block in blocks("yaml") for document in yaml.safe_load_all(block)]
    resources = [one for one in documents if isinstance(one, dict) and one.get("kind") in models]
    assert {one["kind"] for one in resources} == set(models)
    for resource in resources:
        models[resource["kind"]].model_validate(resource)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
