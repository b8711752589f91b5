import json

import pytest
from typer.testing import CliRunner

import gridsql
from gridsql.cli import app
from tests.grammars.helpers import EXAMPLES, example
from tests.vocabularies import SMOLLM2, vocabulary

CONCATENATION = EXAMPLES / "concatenation.lark"


def run(*arguments):
    return CliRunner().invoke(app, ["grammar", *map(str, arguments)])


def test_analyze_prints_the_cost_and_the_conflicts():
    assert "Θ(t²) a token" in run("analyze", CONCATENATION).stdout
    report = json.loads(run("analyze", CONCATENATION, "--json").stdout)
    assert (report["states"], report["conflicts"], report["cost"]["degree"]) == (5, 2, 2)


def test_analyze_counts_and_stores_a_models_classes(tmp_path):
    stored, vocab = tmp_path / "json.classes", vocabulary("smollm2")
    result = run("analyze", EXAMPLES / "json.lark", "--model", SMOLLM2, "--save-classes", stored, "--json")
    assert 100 < json.loads(result.stdout)["token_classes"] < 1000
    matcher = gridsql.grammar(example("json"), vocab, classes=stored.read_bytes()).matcher()
    assert matcher.validate(vocab.encode(b"[1]")) == len(vocab.encode(b"[1]"))


def test_optimize_prints_only_the_grammar(tmp_path):
    cheaper = tmp_path / "cheaper.lark"
    printed = run("optimize", CONCATENATION)
    assert "after: O(1)" in printed.stderr
    assert (
        json.loads(run("optimize", CONCATENATION, "-o", cheaper, "--json").stdout)["grammar"]
        == printed.stdout
    )
    assert cheaper.read_text() == printed.stdout
    assert "O(1) a token" in run("analyze", cheaper).stdout


def test_distortion_reports_each_prompt(tmp_path):
    (tmp_path / "answer.lark").write_text('start: "Yes" | "No"')
    (tmp_path / "prompts.txt").write_text("Is 8 odd?\n\n")
    arguments = ["distortion", tmp_path / "answer.lark", "--model", SMOLLM2, "--raw", "--prompt", "Is 7 odd?"]
    reports = json.loads(run(*arguments, "--prompts", tmp_path / "prompts.txt", "--json").stdout)["prompts"]
    assert [report["prompt"] for report in reports] == ["Is 7 odd?", "Is 8 odd?"]
    for report in reports:
        assert report["text"] in ("Yes", "No")
        assert 0 < report["steps"][0]["removed"] < 1
        assert 0 < report["exact"]["kl"] <= report["exact"]["kl_bound"]
    assert "total variation" in run(*arguments).stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        ('start: "a"'.encode("utf-16"), "not UTF-8"),
        (b"\nstart: x", "my.lark: line 2: x is not defined"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    file = tmp_path / "my.lark"
    if content:
        file.write_bytes(content)
    result = run("analyze", file)
    assert (result.exit_code, message in result.stderr) == (2, True)
    file.write_bytes('start: x\r\nx: "é"\r\n'.encode("utf-8-sig"))
    assert run("analyze", file).exit_code == 0
