import asyncio
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

import gridsql
from gridsql.answering import Sampling
from gridsql.cli import app
from gridsql.local import LocalModel
from gridsql.prompting import ChatEncoder
from gridsql.tokenizer import load_tokenizer
from tests.prompting.test_tokens import PRIMED
from tests.vocabularies import SMOLLM2

SHOP = Path(__file__).parents[2] / "examples" / "shop"
SUPPORT = gridsql.load(SHOP).role("support")
QUESTION = "How many orders are there?"


@pytest.fixture(scope="module")
def smollm2():
    return LocalModel(SMOLLM2)


def ask(*options, question=QUESTION, name=SMOLLM2):
    return CliRunner().invoke(
        app, ["ask", "-f", str(SHOP), "--role", "support", "--model", name, *options, question]
    )


def test_the_command_prints_a_statement_with_the_roles_row_filter(smollm2, monkeypatch):
    monkeypatch.setattr(gridsql.local, "LocalModel", lambda *_: smollm2)
    options = ["--attr", "tenant_id=4711", "--max-tokens", "64", "--candidates", "1"]
    plain, as_json = ask(*options), ask(*options, "--json")
    assert (plain.exit_code, as_json.exit_code) == (0, 0)
    assert "4711" in plain.stdout
    assert json.loads(as_json.stdout).items() >= {"status": "ok", "sql": plain.stdout.strip()}.items()


def test_an_answer_goes_back_in_as_history(smollm2, monkeypatch, tmp_path):
    def loading(*_):
        loaded.append(True)
        return smollm2

    loaded, prompts, within = [], [], smollm2.encoder.within
    monkeypatch.setattr(gridsql.local, "LocalModel", loading)
    monkeypatch.setattr(smollm2.encoder, "within", lambda *given: prompts.append(given[0]) or within(*given))
    first = ask("--attr", "tenant_id=4711", "--json", question="how many orders are paid")
    assert (json.loads(first.stdout)["verified"], loaded) == (True, [])
    (saved := tmp_path / "first.json").write_text(first.stdout, encoding="utf-16")
    ask(
        "--attr",
        "tenant_id=4711",
        "--history",
        str(saved),
        "--max-tokens",
        "2",
        "--no-repair",
        "--candidates",
        "1",
    )
    assert prompts[0][-3]["content"].endswith("how many orders are paid")
    assert prompts[0][-2]["content"] == json.loads(first.stdout)["unsecured_sql"] + ";"
    assert ("4711" in first.stdout, "4711" in str(prompts)) == (True, False)


@pytest.mark.parametrize("text", ["", "[1]", '{"sql": "SELECT 1"}', None])
def test_a_bad_history_file_is_named(tmp_path, text):
    if text is not None:
        (tmp_path / "turns.json").write_text(text)
    result = ask("--attr", "tenant_id=1", "--history", str(tmp_path / "turns.json"))
    assert (result.exit_code, "turns.json" in result.stderr) == (2, True)


def test_with_a_source_the_command_prints_the_callers_rows(smollm2, monkeypatch, tmp_path):
    monkeypatch.setattr(gridsql.local, "LocalModel", lambda *_: smollm2)
    shutil.copytree(SHOP, shop := tmp_path / "shop")
    schema = (shop / "schema.yaml").read_text()
    (shop / "schema.yaml").write_text(schema.replace("dialect: postgres", "dialect: sqlite"))
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(
            "CREATE TABLE orders (id, tenant_id, customer_id, status, total, card_last4);"
            "INSERT INTO orders (tenant_id, status) VALUES (1, 'paid'), (1, 'paid'), (2, 'paid')"
        )

    def run(question, *options, file="shop.db"):
        caller = ["-f", str(shop), "--role", "support", "--attr", "tenant_id=1", "--model", SMOLLM2]
        return CliRunner().invoke(
            app, ["ask", *caller, f"--source=sqlite:///{tmp_path / file}", *options, question]
        )

    assert run("How many orders are paid?").stdout.split()[-1] == "2"
    written = json.loads(run(QUESTION, "--json", "--candidates=1").stdout)
    assert (written["rows"], written["verified"]) == ([[2]], False)
    monkeypatch.setattr(gridsql.local, "LocalModel", None)
    assert "cannot be reached" in run(QUESTION, file="missing.db").stderr


def test_candidates_differ_and_each_starts_as_an_earlier_one_does(smollm2):
    question = "Which different statuses do orders over 50 have?"
    answer = asyncio.run(
        smollm2.ask(SUPPORT, question, {"tenant_id": 1}, max_tokens=30, candidates=4, repair=False)
    )
    first, *others = written = [tuple(step.token for step in one.generation.steps) for one in answer.attempts]
    assert len(set(written)) == 4
    assert {other[0] for other in others} == {first[0]}


def test_drafts_change_no_candidate_and_spare_a_third_of_the_passes(monkeypatch):
    """It runs in float32, since bfloat16 rounds close scores into ties that the size of a pass decides."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict, raising=False)
    smollm2 = LocalModel(SMOLLM2, "cpu")

    def candidates(drafts):
        smollm2.drafts = drafts
        smollm2.decoder.forget()
        before = smollm2.decoder.passes
        question = "Which orders have the status shipped?"
        answer = asyncio.run(smollm2.ask(SUPPORT, question, {"tenant_id": 1}, max_tokens=24, candidates=2))
        return [one.generation.text for one in answer.attempts], smollm2.decoder.passes - before

    (drafted, few), (plain, many) = candidates(True), candidates(False)
    assert drafted == plain
    assert few < many * 2 / 3


@pytest.mark.parametrize(("has", "dtype"), [("avx2", torch.float32), ("avx512_bf16", torch.bfloat16)])
def test_a_cpu_runs_in_bfloat16_only_if_it_has_the_instructions(monkeypatch, has, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {has: True}, raising=False)
    model = LocalModel(SMOLLM2, "cpu")
    vocab = model.vocabulary
    matcher = gridsql.choice([" Paris", " Rome"], vocab).matcher()
    asyncio.run(model.decoder.decode(vocab.encode(b"The capital of Italy is"), matcher, Sampling(), 1))
    assert (model.decoder._tree._model.dtype, vocab.decode(matcher.tokens)) == (dtype, b" Rome")


def test_what_would_deny_any_answer_is_reported_before_a_model_loads(tmp_path):
    bad_attribute, missing_model = (
        ask("--attr", "tenant_id=one", name=str(tmp_path)),
        ask("--attr", "tenant_id=1", name=str(tmp_path)),
    )
    assert (bad_attribute.exit_code, missing_model.exit_code) == (2, 2)
    assert "tenant_id" in bad_attribute.stderr
    assert "tokenizer.json" in missing_model.stderr


def test_without_torch_the_error_names_the_extra(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gridsql.local")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "gridsql[ask]" in ask("--attr", "tenant_id=1").stderr


def test_a_model_thinks_unmasked_within_its_budget_and_then_writes_under_the_mask(smollm2, monkeypatch):
    tokenizer, prompts, decode = load_tokenizer(SMOLLM2), [], smollm2.decoder.decode
    tokenizer.chat_template = PRIMED
    monkeypatch.setattr(smollm2, "encoder", ChatEncoder(tokenizer))
    monkeypatch.setattr(smollm2.decoder, "decode", lambda *given: prompts.append(given[0]) or decode(*given))
    limits = {"max_thought_tokens": 5, "max_tokens": 3, "candidates": 1, "repair": False}
    answer = asyncio.run(smollm2.ask(SUPPORT, "Say hello.", {"tenant_id": 1}, **limits))
    before, after = (tokenizer.decode(prompt) for prompt in prompts[:2])
    thought, closing = after.removeprefix(before).split("\n</think>")
    assert (before.endswith("<think>\nThe user wants"), closing) == (True, "\n\n")
    assert 0 < len(tokenizer.encode(thought)) <= 5
    assert thought not in answer.chosen.generation.text
