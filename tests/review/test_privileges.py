"""The output of `gridsql grants`, applied to real databases."""

import contextlib

import pymysql
import pytest

import gridsql
from gridsql.review.privileges import grant_script
from tests.databases import EngineError
from tests.manifests import policy, resource, schema
from tests.sql.test_conformance import CASES, POLICY, role, script

SERVERS = ["postgres", "mysql"]
DDL = """
CREATE TABLE teams (id integer, tenant_id integer, budget integer);
CREATE TABLE notes (id serial, team integer, author text, body text, secret text);
INSERT INTO teams VALUES (1, 1, 10), (2, 2, 20);
INSERT INTO notes (team, author, body) VALUES (1, 'ann', 'ours'), (2, 'bob', 'theirs');
"""


def apply(database, roles, prefix):
    for statement in grant_script(roles[0].catalog, roles, prefix):
        database.script(statement)


@contextlib.contextmanager
def acting_as(database, name):
    """Yields a function that runs one statement with the role's privileges alone, and undoes it."""
    if database.dialect == "postgres":
        with database.rolled_back():
            database.rows("SELECT set_config('role', $r$" + name + "$r$, true)")
            yield database.rows
        return
    database.script(f"CREATE USER IF NOT EXISTS member; GRANT `{name}` TO member")
    database.script(f"SET DEFAULT ROLE `{name}` TO member")
    admin = database.connection
    database.connection = pymysql.connect(host=admin.host, port=admin.port, user="member", database=admin.db)
    try:
        yield database.rows
    finally:
        database.connection.close()
        database.connection = admin


@pytest.mark.parametrize("dialect", SERVERS)
def test_every_allowed_case_runs_as_its_role_and_a_hidden_column_is_denied(engines, dialect):
    database = engines.create(dialect, script("schema", dialect) + script("data", dialect))
    for name in POLICY["roles"]:
        compiled = role(name, dialect)
        apply(database, [compiled], f"{name}_")
        cases = [c for c in CASES if (c["role"], c["dialect"], c["verdict"]) == (name, dialect, "allow")]
        assert cases or dialect == "mysql"
        for case in cases:
            with acting_as(database, f"{name}_{compiled.name}") as run:
                run(compiled.check(case["sql"], {"tenant_id": 1}).sql)
    with acting_as(database, f"support_{compiled.name}") as run:
        assert run("SELECT status FROM orders")
        with pytest.raises(EngineError, match="denied"):
            run("SELECT card_last4 FROM orders")


@pytest.mark.parametrize("dialect", SERVERS)
def test_a_role_holds_what_its_filter_and_masks_read_until_that_is_revoked(engines, dialect):
    def compile_role(**entry):
        spec = resource("GridSchema", {"dialect": dialect, "ddl": DDL})
        return gridsql.load([spec, policy({"name": "notes", **entry})]).role("r")

    database, prefix = engines.create(dialect, DDL), "it's $$ "
    reader = compile_role(
        select=["body", "secret"],
        masks={"secret": "upper(author)"},
        rowFilter="team IN (SELECT id FROM teams WHERE tenant_id = :tenant_id)",
    )
    apply(database, [reader], prefix)
    with acting_as(database, f"{prefix}r") as run:
        assert run(reader.check("SELECT * FROM notes", {"tenant_id": 1}).sql) == [("ours", "ANN")]
    for sql in ("SELECT budget FROM teams", "SELECT secret FROM notes"):
        with acting_as(database, f"{prefix}r") as run, pytest.raises(EngineError, match="denied"):
            run(sql)

    writer = compile_role(insert=["body"], rowFilter="team = :tenant_id")
    apply(database, [writer], prefix)
    with acting_as(database, f"{prefix}r") as run:
        run(writer.check("INSERT INTO notes (body) VALUES ('new')", {"tenant_id": 1}).sql)
        with pytest.raises(EngineError, match="denied"):
            run("SELECT body FROM notes")


@pytest.mark.parametrize("dialect", SERVERS)
def test_a_role_that_the_database_uses_for_something_else_keeps_its_privileges(engines, dialect):
    database = engines.create(dialect, f"{DDL} CREATE ROLE theirs; GRANT SELECT ON teams TO theirs")
    spec = resource("GridSchema", {"dialect": dialect, "ddl": DDL})
    ours = gridsql.load([spec, policy({"name": "notes", "select": ["body"]}, name="theirs")]).role("theirs")
    with pytest.raises(EngineError, match="pass --prefix"):
        apply(database, [ours], "")
    if dialect == "postgres":
        database.script("ROLLBACK")
    apply(database, [ours], "not_")
    with acting_as(database, "theirs") as run:
        assert run("SELECT budget FROM teams")


@pytest.mark.parametrize(
    ("dialect", "name", "message"),
    [
        ("postgres", "public", "--prefix"),
        ("postgres", "x" * 64, "longer than 63"),
        ("sqlite", "r", "no grants"),
    ],
)
def test_a_script_that_would_grant_to_the_wrong_role_is_refused(dialect, name, message):
    compiled = gridsql.load([schema(dialect=dialect), policy(name=name)])
    with pytest.raises(gridsql.GridError, match=message):
        grant_script(compiled.catalog, [compiled.role(name)], "")
