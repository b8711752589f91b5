"""Spider's dev set (Yu et al., 2018): its databases as manifests, and results compared by execution."""

import functools
import itertools
import lzma
import sqlite3
from collections import Counter

from tests import corpora

MAX_SQLITE_STEPS = 50_000_000
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


def questions(half=None):
    """By database. In order of name, databases go in turn to the halves `tune` and `report`."""
    found = corpora.queries("spider")
    names = sorted(found, key=str.lower)
    return {db: found[db] for db in {None: names, "tune": names[::2], "report": names[1::2]}[half]}


@functools.cache
def tables(db):
    """As a GridSchema lists them."""
    connection = sqlite3.connect(":memory:")
    connection.executescript(corpora.schema("spider", db))
    found = []
    for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
        if name.startswith("sqlite_"):
            continue
        columns = connection.execute("SELECT name, type, pk FROM pragma_table_info(?)", [name]).fetchall()
        keys = connection.execute('SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)', [name])
        found.append(
            {
                "name": name,
                "columns": [{"name": column, "type": kind.lower()} for column, kind, _ in columns],
                "primaryKey": [column for column, _, primary in columns if primary],
                "foreignKeys": [
                    {"columns": [near], "references": {"table": table, "columns": [far]}}
                    for near, table, far in keys
                    if far
                ],
            }
        )
    return found


def manifests(schema, roles=None):
    """A SQLite schema of these tables, and a policy with each role's grants: by default, `reader` of all."""
    roles = roles or {"reader": [{"name": "*", "select": ["*"]}]}
    specs = {
        "GridSchema": {"dialect": "sqlite", "tables": schema},
        "GridPolicy": {
            "schemaRef": {"name": "bench"},
            "roles": [{"name": name, "tables": grants} for name, grants in roles.items()],
        },
    }
    return [
        {"apiVersion": "gridsql.dev/v1alpha1", "kind": kind, "metadata": {"name": "bench"}, "spec": spec}
        for kind, spec in specs.items()
    ]


@functools.cache
def _database(db):
    connection = sqlite3.connect(":memory:")
    connection.deserialize(
        lzma.decompress(corpora.corpus("spider", "databases", f"{db}.sqlite.xz").read_bytes())
    )
    connection.text_factory = bytes
    connection.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_OK if action in _READS else sqlite3.SQLITE_DENY
    )
    connection.set_progress_handler(lambda: True, MAX_SQLITE_STEPS)
    return connection


@functools.cache
def rows(db, sql):
    """The result of a query, or None if it is none, fails or runs on."""
    try:
        cursor = _database(db).execute(sql)
        return cursor.fetchall() if cursor.description else None
    except (sqlite3.Error, ValueError):
        return None


def is_right(question, sql):
    """Spider's rule: the gold rows, with columns in any order, and in the gold order if it has one."""
    gold, ours = rows(question["db"], question["sql"]), rows(question["db"], sql)
    if not gold or not ours:
        return gold == ours
    if (len(gold), len(gold[0])) != (len(ours), len(ours[0])):
        return False
    collect = list if "order by" in question["sql"].lower() else Counter
    columns = list(zip(*ours, strict=True))
    fitting = [
        [index for index, column in enumerate(columns) if Counter(column) == Counter(wanted)]
        for wanted in zip(*gold, strict=True)
    ]
    orders = (order for order in itertools.product(*fitting) if len(set(order)) == len(order))
    return any(collect(zip(*(columns[i] for i in order), strict=True)) == collect(gold) for order in orders)
