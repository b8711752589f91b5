"""MaskBench's measurement, on its sample: `python -m bench.json_schema [qwen] [llama3]`.

Each schema is compiled once, and each of its instances is replayed token by token, valid or not, until a
token is refused. Nothing is run twice, so every figure is cold. The engines take turns on each schema, so
that a change in the machine's speed falls on all of them.
"""

import gc
import json
import statistics
import sys
import time
from collections import Counter
from functools import partial

import llguidance

import gridsql
from bench.engines import Engine, Gridsql, LlguidanceTokens
from bench.report import table
from tests.json_schema.helpers import maskbench
from tests.vocabularies import encoder, vocabulary


class Ours(Gridsql):
    def __init__(self, name, max_tokens=None):
        super().__init__(gridsql.Vocabulary.from_bytes(vocabulary(name).to_bytes()), max_tokens)

    def constraint(self, schema):
        return gridsql.json_schema(schema, self.vocabulary)


class Llguidance(Engine):
    """With its own slices and limits, and the model's tokenizer for the tokens that it forces."""

    def __init__(self, name):
        super().__init__(vocabulary(name))
        source = LlguidanceTokens(self.vocabulary, self.tokens(), partial(_tokenize, name))
        self.tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(source))

    def compile(self, schema):
        grammar = json.dumps({"grammars": [{"json_schema": schema}]})
        first = llguidance.LLMatcher(self.tokenizer, grammar, log_level=0)
        if first.is_error():
            raise gridsql.GridError(first.get_error())
        address, size, matcher = self.row.ctypes.data, self.row.nbytes, first.deep_copy()

        def start():
            # A reset keeps the lexer states built so far, and a copy would not.
            nonlocal matcher
            if matcher.is_error() or not matcher.reset():
                matcher = first.deep_copy()
            return partial(matcher.unsafe_compute_mask_ptr, address, size), matcher.consume_token

        return start


ENGINES = {
    "gridsql": Ours,
    "gridsql, with a budget": partial(Ours, max_tokens=32768),
    "llguidance": Llguidance,
}


def _tokenize(name, text):
    try:
        return encoder(name)(text.decode())
    except UnicodeDecodeError:
        return vocabulary(name).encode(text)


def replay(engine, schema, instances):
    """The outcome, and the nanoseconds of the compilation and of each step: a fill and an accept."""
    now, outcome, steps = time.perf_counter_ns, "pass", []
    before = now()
    try:
        start = engine.compile(schema)
        start()
    except gridsql.GridError:
        return "declined", None, steps
    compile_ns, eos = now() - before, engine.vocabulary.eos[-1]
    for tokens, valid in instances:
        fill, accept = start()
        for token in tokens:
            before = now()
            fill()
            accepted = accept(token)
            steps.append(now() - before)
            if not accepted:
                break
        else:
            fill()
            accepted = engine.row[eos // 32] >> eos % 32 & 1
        if bool(accepted) != valid and outcome != "invalid accepted":
            outcome = "valid refused" if valid else "invalid accepted"
    return outcome, compile_ns, steps


def measure(name):
    engines, encode = {label: make(name) for label, make in ENGINES.items()}, encoder(name)
    for engine in engines.values():
        engine.compile({"type": "null"})  # whatever is built once for a vocabulary
    cases = [
        (
            case["schema"],
            [(encode(json.dumps(t["data"], ensure_ascii=False)), t["valid"]) for t in case["tests"]],
        )
        for case in maskbench()
    ]
    gc.disable()
    results = [{label: replay(engine, *case) for label, engine in engines.items()} for case in cases]
    shared = [result for result in results if all(outcome == "pass" for outcome, _, _ in result.values())]
    outcomes = ["pass", "declined", "valid refused", "invalid accepted"]
    counts = {label: Counter(result[label][0] for result in results) for label in engines}
    rows = [[label, *(counts[label][outcome] for outcome in outcomes)] for label in engines]
    table(f"{len(results)} schemas, {name}", ["Engine", *map(str.capitalize, outcomes)], rows)
    header = ["Engine", "Steps", "Mask p50, µs", "p99", "mean", "Compile p50, µs", "p99", "mean"]
    for title, chosen in (("The schemas that both pass", shared), ("All that each compiles", results)):
        table(
            f"{title}, {name}", header, [[label, *figures([r[label] for r in chosen])] for label in engines]
        )


def figures(results):
    steps = [ns for _, _, times in results for ns in times]
    found = [len(steps)]
    for times in (steps, [ns for _, ns, _ in results if ns]):
        cuts = statistics.quantiles(times, n=100)
        found += [cuts[49] / 1e3, cuts[98] / 1e3, statistics.fmean(times) / 1e3]
    return found


if __name__ == "__main__":
    for name in sys.argv[1:] or ["llama3", "qwen"]:
        measure(name)
