"""Steps of the XML and C grammars beside xgrammar: `python -m bench.classes [VOCABULARY]`.

Each engine replays the sample documents twice. The first pass meets every configuration for the first time.
Then every mask is compared with the one found without token classes.
"""

import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import gridsql
from bench.engines import Engine, Xgrammar
from bench.masks.replay import steps
from bench.report import table
from gridsql.grammars import token_classes
from tests.vocabularies import encoder, vocabulary

EXAMPLES = Path(__file__).parents[2] / "examples" / "grammars"


class Ours(Engine):
    def __init__(self, vocabulary, classes=True):
        super().__init__(vocabulary)
        self.classes = classes

    def load(self, name):
        text = (EXAMPLES / f"{name}.lark").read_text()
        constraint = gridsql.grammar(text, self.vocabulary, classes=self.classes)

        def start():
            matcher = constraint.matcher()
            return partial(matcher.fill, self.row), matcher.accept

        return start


class Peer(Xgrammar):
    def load(self, name):
        text = (Path(__file__).parent / f"{name}.gbnf").read_text()
        return self.compile_gbnf(re.sub(r"\bws\b", lambda _: r"[ \t\n]* comments", text))


def measure(engine, name, tokens):
    before = time.perf_counter()
    start = engine.load(name)
    figures = [(time.perf_counter() - before) * 1e3]
    for _ in ("cold", "warm"):
        times = [ns / 1e3 for ns in steps(start, tokens)]
        figures += [statistics.median(times), statistics.quantiles(times, n=100)[98], statistics.mean(times)]
    return figures


def equal_masks(engines, name, tokens):
    runs, equal = [engine.load(name)() for engine in engines], 0
    for token in tokens:
        for fill, accept in runs:
            fill()
            accept(token)
        equal += len({engine.row.tobytes() for engine in engines}) == 1
    return equal


def main(vocabulary_name="qwen"):
    vocab, encode = vocabulary(vocabulary_name), encoder(vocabulary_name)
    engines = {"gridsql": Ours(vocab), "gridsql, no classes": Ours(vocab, False), "xgrammar": Peer(vocab)}
    header = [f"{run} {figure}, µs" for run in ("Cold", "Warm") for figure in ("p50", "p99", "mean")]
    for name in ("xml", "c"):
        tokens = encode((EXAMPLES / f"sample.{name}").read_text())
        rows = [[label, *measure(engine, name, tokens)] for label, engine in engines.items()]
        rows.append(
            ["xgrammar / gridsql", *(f"{b / a:,.1f}x" for a, b in zip(rows[0][1:], rows[2][1:], strict=True))]
        )
        classes = token_classes((EXAMPLES / f"{name}.lark").read_text(), vocab).count
        table(
            f"{name}: {classes:,} classes of {len(vocab):,} tokens", ["Engine", "Compile, ms", *header], rows
        )
        equal = equal_masks([engines["gridsql"], engines["gridsql, no classes"]], name, tokens)
        print(f"\nMasks with classes equal masks without at {equal} of {len(tokens)} steps.")


if __name__ == "__main__":
    main(*sys.argv[1:])
