"""The figures that concern gridsql alone. Each function returns rows, and runs in a fresh process."""

import ctypes
import gc
import os
import re
import statistics
import threading
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

import gridsql
from bench import spider, workloads
from bench.engines import Gridsql
from bench.masks.replay import steps
from gridsql.dialects import DEFAULT_SCHEMAS
from tests.vocabularies import encoder, vocabulary

TENANTS, ROLES = 1000, 5


class _Mallinfo(ctypes.Structure):
    _fields_ = (("counters", ctypes.c_size_t * 10),)


def _heap():
    """The bytes that glibc has handed out, which with PYTHONMALLOC=malloc include Python's."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _Mallinfo
    counters = mallinfo().counters
    return counters[4] + counters[7]  # hblkhd, uordblks


def _replay(engine, encode, tenant):
    start = engine.compile(tenant)
    for text in tenant.texts:
        steps(start, encode(text))
    return start


def memory(name, half):
    engine, encode, rows = Gridsql(vocabulary(name)), encoder(name), []
    for work in ("spider", "tables 1000", "tables 10000", "values 10000", "values 100000"):
        first, *tenants = workloads.tenants(work, half)
        kept = [_replay(engine, encode, first)]
        before = _heap()
        kept += [_replay(engine, encode, tenant) for tenant in tenants]
        rows.append([f"one tenant of {work}, after its replay", (_heap() - before) / len(tenants) / 1e6])
    return rows


def many_tenants(name, half):
    """Each role lacks a different column of each table, and replays a fifth of the schema's queries."""
    engine, encode, kept = Gridsql(vocabulary(name)), encoder(name), []
    tenants = [(tenant, list(map(encode, tenant.texts))) for tenant in workloads.spider_tenants(half)]
    before = _heap()
    for number in range(TENANTS):
        tenant, texts = tenants[number % len(tenants)]
        tables = [
            {**table, "columns": [*table["columns"], {"name": f"own_{number}"}]} for table in tenant.tables
        ]
        roles = {
            f"role{role}": [
                {
                    "name": table["name"],
                    "select": ["*"],
                    "except": [c["name"] for c in table["columns"][-role:][:1]],
                }
                for table in tables
            ]
            for role in range(1, ROLES + 1)
        }
        policy = gridsql.load(spider.manifests(tables, roles))
        constraints = [policy.role(role).constraint(engine.vocabulary) for role in roles]
        for index, tokens in enumerate(texts):
            matcher = constraints[index % ROLES].matcher()
            steps(partial(tuple, (partial(matcher.fill, engine.row), matcher.accept)), tokens)
        kept.append((policy, constraints))
    return [[f"{TENANTS:,} Spider tenants with {ROLES} roles each, after replays", (_heap() - before) / 1e6]]


def flatness(name):
    engine, encode = Gridsql(vocabulary(name), max_tokens=20_000), encoder(name)
    tenant = workloads.Tenant([], spider.tables("concert_singer"))
    conditions = (f"Age = {10 + number % 80} AND Name = 'x'" for number in range(2000))
    tokens = encode(f"SELECT Name FROM singer WHERE {' OR '.join(conditions)}")[:16_100]
    start = engine.compile(tenant)
    times = np.median([steps(start, tokens) for _ in range(9)], axis=0) / 1e3
    return [[f"{at:,}", float(np.median(times[at - 50 : at + 50]))] for at in (100, 1000, 4000, 16_000)]


def audit(name, half):
    """The decode thread records only tokens. Another replays them, as the server's does."""
    engine, encode = Gridsql(vocabulary(name)), encoder(name)
    runs, finished = [], []
    for tenant in workloads.spider_tenants(half):
        start, constraint = engine.compile(tenant), engine.constraint(tenant)
        for tokens in (tokens for tokens in map(encode, tenant.texts) if steps(start, tokens)):
            runs.append((start, tokens))
            finished.append(matcher := constraint.matcher())
            all(map(matcher.accept, tokens))

    def step():
        return statistics.median(ns for start, tokens in runs for ns in steps(start, tokens)) / 1e3

    def trace():
        before = time.thread_time_ns()
        count = sum(len(matcher.tokens) for matcher in finished if matcher.trace())
        return (time.thread_time_ns() - before) / count / 1e3

    cold, warm, alone, beside = trace(), trace(), [], []
    for _ in range(7):
        alone.append(step())
        tracer = threading.Thread(target=trace)
        tracer.start()
        beside.append(step())
        tracer.join()
    return [
        ["a step, p50", statistics.median(alone)],
        ["a step while another thread traces, p50", statistics.median(beside)],
        ["tracing a step on that thread, first time", cold],
        ["tracing a step on that thread, again", warm],
    ]


def classes(name):
    """Tokens with the same bytes before their first word byte are one class, and cost one test of the parser.
    Each dialect's first constraint finds what the classes may do in common statements, or loads that."""
    loaded, rows = vocabulary(name), []
    count = len({re.match(rb"[^\w$\x80-\xff]*", loaded.token(token))[0] for token in range(len(loaded))})

    def seconds(role):
        fresh, before = gridsql.Vocabulary.from_bytes(loaded.to_bytes()), time.perf_counter()
        role.constraint(fresh).matcher().allowed()
        return time.perf_counter() - before

    with TemporaryDirectory() as folder, mock.patch.dict(os.environ, GRIDSQL_CACHE=folder):
        for dialect in DEFAULT_SCHEMAS:
            schema, policy = spider.manifests([{"name": "t", "columns": [{"name": "c"}]}])
            schema["spec"]["dialect"] = dialect
            role = gridsql.load([schema, policy]).role("reader")
            times = [seconds(role), seconds(role)]
            (file,) = Path(folder).rglob(f"{dialect}-*")
            rows.append([f"{name}, {dialect}", count, *times, file.stat().st_size / 1e6])
    return rows


def check(half):
    import sqlglot
    from sqlglot.optimizer.qualify import qualify
    from sqlglot.schema import MappingSchema

    def theirs(sql, schema):
        return qualify(sqlglot.parse_one(sql, "sqlite"), schema=schema, dialect="sqlite")

    def timed(function, *arguments):
        before = time.thread_time_ns()
        function(*arguments)
        return (time.thread_time_ns() - before) / 1e3

    pairs = []
    for db, questions in spider.questions(half).items():
        tables = spider.tables(db)
        role = gridsql.load(spider.manifests(tables)).role("reader")
        columns = {table["name"]: {column["name"]: "text" for column in table["columns"]} for table in tables}
        schema = MappingSchema(columns, dialect="sqlite")
        for sql in (question["sql"].replace('"', "'") for question in questions):
            try:
                pairs.append((timed(role.check, sql), timed(theirs, sql, schema)))
            except sqlglot.errors.SqlglotError:
                continue
    ours, other = np.percentile(pairs, [50, 99], axis=0).T
    return [["role.check", *ours], ["sqlglot parse + qualify", *other], ["times faster", *other / ours]]
