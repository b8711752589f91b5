"""The server's own time on each route: a real tokenizer, masks and audit log, and a model that takes none."""

import statistics
import time

from transformers import AutoTokenizer

from bench.report import table
from gridsql.prompting import ChatEncoder
from tests.serving import manifests
from tests.serving.servers import ScriptedServer
from tests.vocabularies import SMOLLM2

# Tables of ten columns, other policies, characters in a question, and conditions or values.
SIZES = {"Small": (10, 10, 50, 10), "Large": (1000, 1000, 5000, 1000)}


def _measure(folder, repeats, tables, policies, characters, items):
    question = ("Which field 3 of table 7 is the largest? " * characters)[:characters]
    sql = "SELECT * FROM table_7 WHERE " + " OR ".join(f"field_7_1 = '{number}'" for number in range(items))
    choice = {"choice": [f"value {number}" for number in range(items)]}
    messages = [{"role": "user", "content": question}]
    folder.mkdir()
    server = ScriptedServer(folder, base_model_subjects=["User:bea"])
    server.engine.encoder = ChatEncoder(AutoTokenizer.from_pretrained(SMOLLM2))
    server.engine.context = 32_768
    manifests.save(server.manifests / "wide.yaml", manifests.wide("big/wide", tables, 10))
    for number in range(policies):
        manifests.save(server.manifests / f"other-{number}.yaml", manifests.wide(f"n{number}/other", 2, 10))

    def writing(text, send):
        server.engine.script.append(text)
        return send()

    written = "SELECT max(field_7_3) FROM table_7"
    calls = {
        "POST /v1/sql": lambda: writing(
            written, lambda: server.ask("finance-key", policy="big/wide", question=question, candidates=1)
        ),
        "POST /v1/chat/completions": lambda: writing(
            written, lambda: server.chat("finance-key", model="big/wide", messages=messages, candidates=1)
        ),
        "the same, for the base model": lambda: writing(
            "value 7",
            lambda: server.chat("base-key", model="scripted", messages=messages, structured_outputs=choice),
        ),
        "POST /v1/check": lambda: server.check(sql, "finance-key", policy="big/wide"),
        "GET /v1/models": lambda: server.get("/v1/models", "finance-key"),
        "GET /metrics": lambda: server.get("/metrics"),
        "GET /readyz": lambda: server.get("/readyz"),
    }
    results = {}
    with server:
        for label, call in calls.items():
            times = [_time(call) for _ in range(repeats)]
            results[label] = times[0], statistics.median(times)
        edits = [manifests.shop_policy(column) for column in ("city", "status", "id")]
        times = [_time(lambda edit=edit: server.revise(edit, interval=0.02)) for edit in edits]
        results["an edited manifest is served"] = times[0], statistics.median(times)
    return results


def _time(call):
    started = time.perf_counter()
    response = call()
    assert response is None or (response.is_success and '"failed"' not in response.text[:50]), response.text
    return (time.perf_counter() - started) * 1e3


def routes(folder, repeats):
    small, large = (_measure(folder / label, repeats, *size) for label, size in SIZES.items())
    header = ["", *(f"{label}, {which}" for label in SIZES for which in ("first", "p50"))]
    table("Milliseconds", header, [[label, *small[label], *large[label]] for label in small])
