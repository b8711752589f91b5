"""A secured write must do to the caller's rows what it would do if they were alone, and touch no others."""

import pytest

from tests.databases import EngineError
from tests.sql import world
from tests.sql.roles import attributes, for_dialect, make_role, multiset, secured


def effect(database, sql):
    with database.rolled_back():
        returned = database.rows(sql)
        return multiset(returned if "RETURNING" in sql else []), world.contents(database)


def test_a_write_changes_the_callers_rows_alone(engines, dialect, database):
    role, alone = world.tenant_role(dialect), world.create(engines, dialect, world.own_rows())
    theirs = {name: [row for row in rows if row[1] == 2] for name, rows in world.contents(database).items()}
    for sql in for_dialect("writes", dialect):
        returned, mine = effect(alone, sql)
        expected = {name: rows + theirs[name] for name, rows in mine.items()}
        assert effect(database, secured(role, sql, tenant_id=1)) == (returned, expected), sql


def test_a_write_that_could_reach_another_tenant_is_denied(dialect):
    role = world.tenant_role(dialect)
    assert [
        sql for sql in for_dialect("denied_writes", dialect) if role.check(sql, {"tenant_id": 1}).allowed
    ] == []


@pytest.mark.parametrize("source", ["VALUES (14, 'a'), (15, 'b')", "SELECT id + 13, name FROM staff"])
def test_an_insert_that_leaves_out_the_filters_column_gets_the_callers_value(dialect, database, source):
    role = world.tenant_role(dialect, {"notes": {"except": ["tenant_id"]}})
    _, after = effect(database, secured(role, f"INSERT INTO notes (id, body) {source}", tenant_id=1))
    assert [row[:2] for row in after["notes"] if row[0] in (14, 15)] == [(14, 1), (15, 1)]


@pytest.mark.parametrize(
    "rule", ["tenant_id = :tenant_id OR body = 'x'", "tenant_id = :tenant_id AND id > 5"]
)
def test_a_filter_that_does_not_fix_its_columns_allows_no_insert_and_no_update_of_them(rule):
    role = world.tenant_role("postgres", {"notes": {"rowFilter": rule}})
    allowed = [
        role.check(sql, {"tenant_id": 1}).allowed
        for sql in (
            "INSERT INTO notes (id, tenant_id) VALUES (14, 1)",
            "UPDATE notes SET id = 1, body = 'y'",
            "UPDATE notes SET order_id = 1",
        )
    ]
    assert allowed == [False, False, True]


@pytest.mark.parametrize(
    ("kind", "fits", "does_not"),
    [
        ("varchar(4)", "acmé", "acme2"),
        ("char(8)", "acme", "acme "),
        ("enum('acme','zeta')", "acme", "ACME"),
        ("tinyint", "127", "300"),
        ("int unsigned", "1", "-1"),
    ],
)
def test_a_value_that_the_column_would_alter_is_not_written(kind, fits, does_not):
    tables = [{"name": "t", "columns": [{"name": "id"}, {"name": "org", "type": kind}]}]
    grants = [{"name": "t", "insert": ["*"], "rowFilter": "org = :org"}]
    role = make_role("mysql", tables, grants, attributes=attributes(org="text"))
    assert role.check("INSERT INTO t (id) VALUES (1)", {"org": fits}).allowed
    assert not role.check("INSERT INTO t (id) VALUES (1)", {"org": does_not}).allowed


@pytest.mark.parametrize("sql", ["INSERT INTO t (path) VALUES ('zeta/1')", "UPDATE t SET path = 'zeta/1'"])
@pytest.mark.parametrize("generated", [False, True])
def test_a_write_cannot_move_a_row_through_a_generated_column(sql, generated):
    tables = [{"name": "t", "columns": [{"name": "path"}, {"name": "org", "generated": generated}]}]
    grants = [{"name": "t", "insert": ["path"], "update": ["path"], "rowFilter": "org = :org"}]
    role = make_role("postgres", tables, grants, attributes=attributes(org="text"))
    assert role.check(sql, {"org": "acme"}).allowed != generated


@pytest.mark.parametrize(
    "template",
    ["UPDATE staff SET staff = {}", "DELETE FROM staff WHERE {} > 1", "DELETE FROM staff RETURNING {}"],
)
def test_a_write_cannot_read_a_masked_column_of_its_own_table(template):
    role = world.tenant_role("postgres", {"staff": {"masks": {"salary": "0"}}})
    assert role.check(template.format("id"), {"tenant_id": 1}).allowed
    assert not role.check(template.format("salary"), {"tenant_id": 1}).allowed


def test_a_write_reads_other_tables_through_their_masks(dialect, database):
    role = world.tenant_role(dialect, {"staff": {"masks": {"salary": "id * 0"}}})
    sql = secured(role, "UPDATE notes SET order_id = (SELECT max(salary) FROM staff)", tenant_id=1)
    assert [row[-1] for row in effect(database, sql)[1]["notes"]] == [0, 0, 0, 9201, 9202]


def test_the_targets_alias_cannot_capture_a_name_in_its_filter(dialect, database):
    rule = "EXISTS (SELECT 1 FROM staff s WHERE s.id = 1 AND s.tenant_id = notes.tenant_id)"
    role = world.tenant_role(dialect, {"notes": {"rowFilter": rule}})
    _, after = effect(database, secured(role, "DELETE FROM notes AS s", tenant_id=1))
    assert [row[0] for row in after["notes"]] == [9021, 9022]


@pytest.mark.parametrize("sql", ["INSERT INTO t VALUES (2, 1)", "UPDATE t SET id = 2"])
def test_sqlite_cannot_replace_another_tenants_row_by_the_tables_own_conflict_rule(engines, sql):
    ddl = "CREATE TABLE t (id integer PRIMARY KEY ON CONFLICT REPLACE, tenant_id integer);"
    database = engines.create("sqlite", ddl + "INSERT INTO t VALUES (1, 1), (2, 2)")
    grants = [{"name": "t", "insert": ["*"], "update": ["id"], "rowFilter": world.OWN_ROWS}]
    role = make_role("sqlite", ddl, grants, attributes=attributes(tenant_id="integer"))
    with pytest.raises(EngineError, match="UNIQUE"):
        database.rows(secured(role, sql, tenant_id=1))
    database.rows(sql)
    assert (2, 2) not in database.rows("SELECT * FROM t")
