"""The binder against each engine's own, on queries made to confuse it."""

import itertools
import random

from tests.databases import EngineError
from tests.sql.roles import make_role, multiset
from tests.sql.scopes import COLUMNS, TABLES, Writer

CATALOG = [
    {"name": name, "columns": [{"name": column, "type": "integer"} for column in columns]}
    for name, columns in TABLES.items()
]


def create(engines, dialect, secret=None):
    """One row a table. With `secret`, `a.h` holds it, and so do new columns that the catalog lacks."""
    database, numbers = engines.create(dialect), itertools.count(1)
    for name, columns in TABLES.items():
        row = {column: next(numbers) for column in columns}
        if secret is not None:
            row = {column: secret for column in COLUMNS if column not in row} | row
            row["h"] = secret if name == "a" else row["h"]
        database.script(f"CREATE TABLE {name} ({', '.join(f'{column} integer' for column in row)})")
        database.script(f"INSERT INTO {name} VALUES ({', '.join(map(str, row.values()))})")
    return database


def outcome(database, sql):
    try:
        return multiset(database.rows(sql))
    except EngineError as error:
        return error


def report(faults):
    return f"{len(faults)} faults\n" + "\n".join(sorted(faults, key=len)[:20])


def test_a_secured_query_means_what_the_engine_takes_the_original_to_mean(engines, dialect, seeds):
    database, role = create(engines, dialect), make_role(dialect, CATALOG)
    equal, wrong, refused, rejected = 0, [], [], []
    for seed in seeds:
        sql = Writer(dialect, random.Random(seed)).statement()
        original, verdict = outcome(database, sql), role.check(sql)
        valid = not isinstance(original, EngineError)
        if not verdict.allowed:
            # An engine may take the first of two columns with one name, and never bind an unused CTE.
            if valid and verdict.problems[0].code != "ambiguous" and "WITH" not in sql:
                refused.append(f"{sql}\n    {verdict.problems[0]}")
        elif isinstance(result := outcome(database, verdict.sql), EngineError):
            if valid or result.kind != "other":
                rejected.append(f"{sql}\n    {verdict.sql}\n    {str(result).splitlines()[0]}")
        elif valid and result != original:
            wrong.append(f"{sql}\n    {verdict.sql}\n    {list(original)} became {list(result)}")
        else:
            equal += valid
    print(f"\n{dialect}: {equal} equal, {len(wrong)} wrong, {len(refused)} refused, {len(rejected)} rejected")
    assert not wrong, report(wrong)
    assert len(rejected) <= 1 + equal / 200, report(rejected)
    assert len(refused) <= equal / 20, report(refused)
    assert equal > len(seeds) / 4


def test_no_scoping_rule_reaches_a_hidden_or_unknown_column(engines, dialect, seeds):
    low, high = create(engines, dialect, secret=-100), create(engines, dialect, secret=100)
    role = make_role(dialect, CATALOG, [{"name": "*", "select": ["*"]}, {"name": "a", "select": ["x", "y"]}])
    faults, sensitive = [], 0
    for seed in seeds:
        sql = Writer(dialect, random.Random(seed)).statement()
        if safe := role.check(sql).sql:
            sensitive += str(outcome(low, sql)) != str(outcome(high, sql))
            if str(outcome(low, safe)) != str(outcome(high, safe)):
                faults.append(f"{sql}\n    {safe}")
    assert not faults, report(faults)
    assert sensitive > 0
