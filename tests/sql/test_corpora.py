"""Gold queries of public benchmarks, as written, under a role that may read everything."""

import random
import re
from functools import cache

import pytest

from tests import corpora
from tests.databases import EngineError
from tests.sql.generation import spells
from tests.sql.roles import make_role, multiset

MASK_SHARE = {name: 0.985 if name == "spider" else 0.96 for name in corpora.SETS if "tpc" not in name}


@cache
def role(name, db):
    return make_role(corpora.SETS[name], corpora.schema(name, db), name=db.lower().replace("_", "-"))


def share(name, label, accepts):
    queries = [query for group in corpora.queries(name).values() for query in group]
    refused = [query["id"] for query in queries if not accepts(role(name, query["db"]), query["sql"])]
    print(f"\n{name}: {label} accepts {len(queries) - len(refused)} of {len(queries)}; refused:", *refused)
    return 1 - len(refused) / len(queries)


@pytest.mark.parametrize("name", corpora.SETS)
def test_check_accepts_gold_queries(name):
    assert share(name, "check", lambda role, sql: role.check(sql).allowed) >= 0.995


@pytest.mark.parametrize("name", MASK_SHARE)
def test_the_mask_accepts_gold_queries_token_by_token(name):
    accepted = share(name, "the mask", lambda role, sql: spells(role, sql))
    assert accepted >= MASK_SHARE[name]


@pytest.mark.parametrize("name", corpora.SETS)
def test_a_secured_gold_query_binds_and_gives_the_same_rows(engines, name):
    wrong = []
    for db, queries in corpora.queries(name).items():
        database = corpora.database(engines, name, db)
        database.script("BEGIN")  # Stops PostgreSQL's clock.
        if database.dialect == "mysql":
            database.script("SET timestamp = unix_timestamp()")
        for query in queries:
            if sql := role(name, db).check(query["sql"]).sql:
                if not query.get("executes"):
                    database.explain(sql)
                elif multiset(database.rows(sql)) != multiset(database.rows(query["sql"])):
                    wrong.append((query["id"], sql))
        database.close()
    assert wrong == []


def test_the_mask_blocks_every_column_swap_that_sqlite_cannot_bind(engines):
    rng, unbound, passed, controls = random.Random(0), 0, [], 0
    for db, queries in corpora.queries("spider").items():
        database = corpora.database(engines, "spider", db)
        names = {column.name.lower() for table in role("spider", db).tables for column in table.columns}
        columns = sorted(name for name in names if re.fullmatch(r"[a-z_]\w*", name))
        for query in queries:
            words = re.finditer(r"'[^']*'|\"[^\"]*\"|\w+", query["sql"])
            for word in [word for word in words if word[0].lower() in names]:
                sql = query["sql"][: word.start()] + rng.choice(columns) + query["sql"][word.end() :]
                spelt = spells(role("spider", db), sql)
                try:
                    database.explain(sql)
                    controls += spelt
                except EngineError as error:
                    unbound += error.kind == "name"
                    passed += [sql] * (spelt and error.kind == "name")
    print(f"\n{unbound} swaps do not bind and {len(passed)} of them pass; {controls} that bind pass")
    assert passed == []
    assert min(unbound, controls) > 500
