"""Mask speed and memory beside llguidance, glrmask, xgrammar and grid-guardrail, on one thread each."""

import argparse
import multiprocessing
import os
from importlib.metadata import version
from unittest import mock

from bench.engines import OURS, PEERS
from bench.masks import ours
from bench.masks.replay import figures, measure
from bench.report import table
from tests.vocabularies import REAL

COLUMNS = ["compile, ms", "cold p50, µs", "cold p99, µs", "warm p50, µs", "warm p99, µs"]
WORKS = {"spider": "Spider schemas", "tables 1000": "1,000 tables", "values 10000": "10,000 values"}
TENFOLD = {"tables 10000": "10,000 tables", "values 100000": "100,000 values"}
SECTIONS = ["speed", "scale", "memory", "flatness", "audit", "classes", "check"]


def apart(function, *arguments, seconds=None, **environment):
    """Runs in a fresh process, so that nothing is warm or allocated by an earlier measurement."""
    threads = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
    with (
        mock.patch.dict(os.environ, threads | environment),
        multiprocessing.get_context("spawn").Pool(1) as pool,
    ):
        return pool.apply_async(function, arguments).get(seconds)


def compare(engines, vocabulary, work, title, options):
    replays, late = {}, []
    for name in engines:
        try:
            replays[name] = apart(measure, name, vocabulary, work, options.half, seconds=options.limit)
        except multiprocessing.TimeoutError:
            late.append([name, f"over {options.limit} s in all", *[""] * 4])
    refused = {text for replay in replays.values() for text, times in replay.cold.items() if times is None}
    found = {name: figures(replay, refused) for name, replay in replays.items()}
    rows = [[name, *values] for name, values in found.items()] + late
    if peers := [found[name] for name in PEERS if name in found]:
        ratios = (min(others) / own for own, *others in zip(found["gridsql"], *peers, strict=True))
        rows.append(["**best other ÷ gridsql**", *(f"**{ratio:.1f}**" for ratio in ratios)])
    count = len(replays["gridsql"].cold)
    table(f"{title}, {vocabulary} ({count - len(refused)} of {count} texts)", ["engine", *COLUMNS], rows)
    return found


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.masks", description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--vocabularies", nargs="+", choices=REAL, default=REAL)
    parser.add_argument("--half", choices=["report", "tune"], default="report", help="of the schemas")
    parser.add_argument("--limit", type=int, default=45, help="seconds for one engine on one workload")
    parser.add_argument("--plot", metavar="PNG", help="draw the first vocabulary's comparison")
    parser.add_argument("--quick", action="store_true", help="gridsql's speed alone, on the tuning half")
    options = parser.parse_args()
    first, engines = options.vocabularies[0], OURS | PEERS
    if options.quick:
        options.sections, options.vocabularies, options.half, engines = ["speed"], [first], "tune", OURS
    elif "speed" in options.sections:
        print(*(f"{name} {version(name)}" for name in {name.split()[0]: None for name in PEERS}), sep=", ")
    half = options.half

    for vocabulary in options.vocabularies if "speed" in options.sections else ():
        found = {title: compare(engines, vocabulary, work, title, options) for work, title in WORKS.items()}
        if options.plot and vocabulary == first:
            from bench.masks.plot import plot

            plot(found, COLUMNS, f"Mask speed, {vocabulary} vocabulary", options.plot)
    for work, title in TENFOLD.items() if "scale" in options.sections else ():
        compare(["gridsql"], first, work, title, options)
    if "memory" in options.sections:
        parts = (apart(part, first, half, PYTHONMALLOC="malloc") for part in (ours.memory, ours.many_tenants))
        table(f"Memory, {first}", ["of", "MB"], [row for part in parts for row in part])
    if "flatness" in options.sections:
        table(f"A long statement, {first}", ["at token", "step, µs"], apart(ours.flatness, first))
    if "audit" in options.sections:
        table(f"Audit, {first}", ["time of", "µs"], apart(ours.audit, first, half))
    if "classes" in options.sections:
        rows = [row for vocabulary in options.vocabularies for row in apart(ours.classes, vocabulary)]
        table(
            "Token classes",
            ["vocabulary, dialect", "classes", "to build, s", "to load, s", "stored, MB"],
            rows,
        )
    if "check" in options.sections:
        table("Checking a Spider query", ["by", "p50, µs", "p99, µs"], apart(ours.check, half))


if __name__ == "__main__":
    main()
