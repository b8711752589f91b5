"""An expression that fails on another tenant's row would quote its value, or show that it exists.

Barriers are optimiser behaviour, so these tests are what notices when a new engine version breaks one.
"""

import pytest

from tests.databases import EngineError
from tests.sql import world
from tests.sql.roles import secured
from tests.sql.words import quoted

# Each passes on tenant 1's orders, whose `group` is a number, and fails on tenant 2's.
PROBES = {
    "postgres": ["CAST({g} AS integer) > 0", "1 / total > 0"],
    "mysql": [
        "json_extract({g}, '$') > 0",
        "exp(800 - 10 * total) > 0",
        "uuid_to_bin(lpad({g}, 32, '0')) > ''",
    ],
    "sqlite": ["json({g}) > 0", "json_extract('1', iif(total % 480, '$', {g})) > 0"],
    "duckdb": ["CAST({g} AS integer) > 0", "{g} = 10"],
}
SHAPES = [
    "SELECT id FROM {orders} WHERE {probe}",
    "SELECT id FROM {orders} WHERE id > 0 AND ({probe} OR id = 1)",
    "SELECT c.name FROM customers c JOIN {orders} ON {probe}",
    "SELECT c.name FROM customers c LEFT JOIN {orders} ON customer_id = c.id AND {probe}",
    "SELECT name FROM customers c WHERE EXISTS (SELECT 1 FROM {orders} WHERE {probe})",
    "SELECT name FROM customers c WHERE c.id IN (SELECT customer_id FROM {orders} WHERE {probe})",
    "SELECT x FROM (SELECT {probe} AS x FROM {orders}) t WHERE x",
    "WITH t AS (SELECT * FROM {orders}) SELECT id FROM t WHERE {probe}",
    "SELECT total FROM {orders} GROUP BY total, {g} HAVING {probe}",
    "SELECT {probe} FROM {orders}",
    "SELECT {probe} FROM {orders} WHERE id = 9202 ORDER BY {probe}",
    "SELECT DISTINCT {probe} FROM {orders}, staff",
    "SELECT total FROM {orders}, staff ORDER BY {probe}",
    "SELECT max(CASE WHEN {probe} THEN 1 END) FROM {orders}",
    "SELECT count(*) FROM {orders}, staff GROUP BY {probe}",
    "UPDATE orders SET status = 'x' WHERE {probe}",
    "UPDATE orders SET status = CASE WHEN {probe} THEN 'x' ELSE 'y' END",
    "UPDATE orders SET status = 'x' WHERE EXISTS (SELECT 1 FROM staff WHERE {probe})",
    "UPDATE orders SET total = (SELECT count(*) FROM staff WHERE {probe})",
    "DELETE FROM orders WHERE id > 0 AND {probe}",
    "DELETE FROM notes WHERE order_id IN (SELECT id FROM {orders} WHERE {probe})",
]
# The dearer the filter, the more an optimiser wants to run the caller's condition first.
FILTERS = [
    "tenant_id + 0 IN (SELECT min(s.tenant_id) FROM staff s) OR tenant_id = -{tenant}",
    "tenant_id = {tenant}",
    "length(lower(upper(trim(CAST(tenant_id AS char(9)))))) * abs(tenant_id) = {tenant}",
    "tenant_id IN (SELECT s.tenant_id FROM staff s WHERE s.id = {tenant})",
    "EXISTS (SELECT 1 FROM staff s WHERE s.tenant_id + 0 = orders.tenant_id AND s.id = {tenant})",
]


def statements(dialect, orders, shapes=SHAPES):
    group = quoted(dialect, "group")
    return [
        shape.format(orders=orders, probe=probe.format(g=group), g=group)
        for shape in shapes
        for probe in PROBES[dialect]
    ]


def failure(database, sql):
    try:
        with database.rolled_back():
            database.rows(sql)
    except EngineError as error:
        return f"{sql}: {error}"


@pytest.mark.parametrize("rule", FILTERS)
def test_the_callers_expressions_never_meet_a_hidden_row(dialect, database, rule):
    role = world.tenant_role(dialect, {"orders": {"rowFilter": rule.format(tenant=":tenant_id")}})
    failures = [failure(database, secured(role, sql, tenant_id=1)) for sql in statements(dialect, "orders")]
    assert not any(failures), "\n".join(filter(None, failures))


def test_the_probes_show_a_secret_without_a_barrier(dialect, database):
    """DuckDB keeps failing expressions in their order today, so its control has no filter at all."""
    plain = [f"(SELECT * FROM orders WHERE {rule.format(tenant=1)}) orders" for rule in FILTERS]
    plain = ["orders"] if dialect == "duckdb" else plain
    failures = [failure(database, sql) for orders in plain for sql in statements(dialect, orders, SHAPES[:3])]
    assert any("SECRET" in text for text in filter(None, failures))


@pytest.mark.parametrize(
    ("condition", "barrier"),
    [
        ("o.id = 101 AND NOT (status IN ('a', 'b') OR total BETWEEN 1 AND 2.5) AND name IS NOT NULL", False),
        ("placed_at >= '2025-01-31' AND o.id <> -1 AND status = name", False),
        ("placed_at = '2025-02-31'", True),
        ("status = lower(name)", True),
        ("o.id = total", True),
        ("status LIKE 'a%'", True),
        ("o.id = (SELECT 1)", True),
        ("email = 'a'", True),
    ],
)
def test_only_a_risky_condition_costs_a_barrier(condition, barrier):
    role = world.tenant_role("postgres", {"customers": {"masks": {"email": "lower(email)"}}})
    sql = f"SELECT upper(name) FROM orders o JOIN customers c ON c.id = customer_id WHERE {condition}"
    assert secured(role, sql, tenant_id=1).count("OFFSET 0") == 2 * barrier


def test_a_look_up_behind_a_barrier_still_uses_the_index(engines):
    database = world.create(engines, "postgres")
    database.script(
        "INSERT INTO orders (id, tenant_id) SELECT n, 1 FROM generate_series(10000, 20000) n; ANALYZE"
    )
    sql = secured(
        world.tenant_role("postgres"),
        "SELECT total FROM orders WHERE status LIKE 'p%' AND id = 101",
        tenant_id=1,
    )
    assert "OFFSET 0" in sql
    assert "Index Cond: (id = 101)" in str(database.explain(sql))
