"""Times one engine on one workload, in a process of its own."""

import gc
import statistics
import time
from dataclasses import dataclass, field

from bench import workloads
from bench.engines import OURS, PEERS
from tests.vocabularies import encoder, vocabulary

PATIENCE_SECONDS = 12
"""After this long, an engine is given no further tenant of the workload."""


@dataclass
class Replay:
    compile_ns: list[int] = field(default_factory=list)
    cold: dict[tuple[int, int], list[int] | None] = field(default_factory=dict)
    """By tenant and text: the nanoseconds of each step, or None if the engine refused the text."""
    warm: dict[tuple[int, int], list[int] | None] = field(default_factory=dict)


def steps(start, tokens):
    """A step is a fill and an accept, and includes one reading of the clock."""
    (fill, accept), now, times = start(), time.perf_counter_ns, []
    for token in tokens:
        before = now()
        fill()
        accepted = accept(token)
        times.append(now() - before)
        if not accepted:
            return None
    return times


def measure(name, vocabulary_name, work, half):
    engine, encode = (OURS | PEERS)[name](vocabulary(vocabulary_name)), encoder(vocabulary_name)
    first, *tenants = [(tenant, list(map(encode, tenant.texts))) for tenant in workloads.tenants(work, half)]
    kept = [engine.compile(first[0])]
    for tokens in first[1]:
        steps(kept[0], tokens)
    replay, deadline = Replay(), time.monotonic() + PATIENCE_SECONDS
    gc.freeze()
    for number, (tenant, texts) in enumerate(tenants):
        before = time.perf_counter_ns()
        kept.append(start := engine.compile(tenant))
        start()[0]()
        replay.compile_ns.append(time.perf_counter_ns() - before)
        for times in (replay.cold, replay.warm):
            times.update(((number, index), steps(start, tokens)) for index, tokens in enumerate(texts))
        if time.monotonic() > deadline:
            break
    return replay


def figures(replay, refused):
    """Compile in ms, then cold and warm p50 and p99 in µs, over the texts that no engine refused."""
    found = [statistics.median(replay.compile_ns) / 1e6]
    for times in (replay.cold, replay.warm):
        cuts = statistics.quantiles((ns for text in times.keys() - refused for ns in times[text]), n=100)
        found += [cuts[49] / 1e3, cuts[98] / 1e3]
    return found
