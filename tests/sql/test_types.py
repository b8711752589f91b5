import itertools

from tests.databases import EngineError
from tests.sql import world
from tests.sql.roles import make_role

VALUES = ["id", "total", "status", "placed_at", "1", "NULL", "lower(status)"]
TEMPLATES = [
    "SELECT 1 FROM orders WHERE {} = {}",
    "SELECT 1 FROM orders WHERE {} IN (NULL, {})",
    "SELECT 1 FROM orders WHERE {} LIKE {}",
    "SELECT 1 FROM orders WHERE {} OR {}",
    "SELECT sum({}), avg({}) FROM orders",
]


def test_a_type_problem_is_always_one_that_postgres_raises(engines):
    database, role, found = world.create(engines, "postgres"), make_role("postgres", world.catalog()), 0
    for template, pair in itertools.product(TEMPLATES, itertools.product(VALUES, repeat=2)):
        verdict = role.check(sql := template.format(*pair))
        try:
            database.explain(sql)
        except EngineError:
            found += [problem.code for problem in verdict.problems][:1] == ["type"]
        else:
            assert verdict.allowed, sql
    assert found > 100


def test_a_type_problem_names_the_value_and_what_is_needed():
    [problem] = make_role("postgres", world.catalog()).check("SELECT sum(status) FROM orders").problems
    assert (problem.start, problem.end, problem.message) == (
        11,
        17,
        '"status" is text where a number is needed',
    )


def test_an_engine_that_converts_is_left_to_do_so():
    assert make_role("sqlite", world.catalog()).check("SELECT sum(status) FROM orders WHERE id").allowed
