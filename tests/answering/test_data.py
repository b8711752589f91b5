"""What the data adds to a search: spellings of values, and results that decide between candidates."""

import json

import pytest

from tests.answering.models import believer, put
from tests.databases import EngineError
from tests.sql.roles import attributes, make_role

DDL = "CREATE TABLE people (id int, tenant int, name varchar(40), age int, senior varchar(1))"
ROWS = """
INSERT INTO people (id, tenant, name, age) VALUES (1, 1, 'SMITH', 30), (2, 1, 'Smithson', 40),
(3, 2, 'SMYTH', 50), (4, 2, 'JONES', 60),
(5, 1, 'O''Brien', 40), (6, 1, 'Store 13', 20), (7, 1, 'Johnson', 20), (8, 1, 'Acme Holdings', 20),
(9, 1, 'Smit', 20), (10, 1, 'Harbor Secret', 20), (11, 1, 'Chamber Secret', 20);
UPDATE people SET senior = CASE WHEN tenant = 2 THEN 'X' WHEN age > 30 THEN 'T' ELSE 'F' END
"""
GRANTS = [{"name": "people", "select": ["*"], "rowFilter": "tenant = :tenant", "update": ["age"]}]
NAMED = "SELECT id FROM people WHERE name = "


class World:
    def __init__(self, engines, dialect):
        self.role = make_role(dialect, DDL, GRANTS, attributes=attributes(tenant="integer"))
        collation = " COLLATE utf8mb4_bin" if dialect == "mysql" else ""
        self.database = engines.create(dialect, f"{DDL.replace('(40)', '(40)' + collation)}; {ROWS}")
        self.ran = []

    async def probe(self, statement, verdict):
        self.ran.append(statement)
        try:
            return self.database.rows(verdict.sql)
        except EngineError:
            return None

    def ask(self, beliefs, then=None, question="Which?", **options):
        """`then` is what the model writes once it has been told of a spelling."""
        self.ran.clear()
        self.model = model = believer(self.role, beliefs | ({then: 1} if then else {}))
        if then:
            told = dict([model.beliefs.popitem()])
            model.believed = lambda task: told if task.private else model.beliefs
        return put(self.role, model, question, **{"probe": self.probe, **options}).unsecured_sql

    @property
    def note(self):
        return json.loads(bytes(self.model.tasks[-1].prompt))[-1]["content"].partition("\n")[2]


@pytest.fixture(scope="module", params=["sqlite", "postgres", "mysql", "duckdb"])
def world(engines, request):
    return World(engines, request.param)


@pytest.mark.parametrize(
    ("wanted", "held"),
    [
        ("Smith", "SMITH"),
        ("Jonhson", "Johnson"),
        ("o''brien", "O''Brien"),
        ("acme", "Acme Holdings"),
        ("Harbour Secret", "Harbor Secret"),
    ],
)
def test_a_value_is_asked_for_again_as_the_data_spells_it(world, wanted, held):
    assert world.ask({f"{NAMED}'{wanted}'": 1}, f"{NAMED}'{held}'") == f"{NAMED}'{held}'"
    assert world.note == f"people.name has no '{wanted}'. It has '{held}'."
    assert [task.private for task in world.model.tasks] == [False, True]


@pytest.mark.parametrize("value", ["SMITH", "Jones", "Store 12", "Smi", "%_ x", "İ"], ids=ascii)
def test_a_value_stays_if_it_is_held_or_the_callers_rows_have_none_like_it(world, value):
    assert world.ask({f"{NAMED}'{value}'": 1}, question=f"Who is {value}?") == f"{NAMED}'{value}'"
    assert (len(world.model.tasks), len(world.ran)) == (1, 1 if value == "SMITH" else 3)


@pytest.mark.parametrize(
    ("question", "wanted", "held"),
    [("Who is senior?", "yes", "'F' and 'T'"), ("Who has it true?", "true", "'T'")],
)
def test_a_guess_at_a_code_gets_the_codes_in_the_callers_rows(world, question, wanted, held):
    coded = "SELECT id FROM people WHERE senior = "
    assert world.ask({f"{coded}'{wanted}'": 1}, f"{coded}'T'", question) == f"{coded}'T'"
    assert world.note == f"people.senior has no '{wanted}'. It has {held}."


@pytest.mark.parametrize("shown", ["id", "count(*)"])
def test_an_empty_result_is_doubted(world, shown):
    beliefs = {f"SELECT {shown} FROM people WHERE age > {age}": odds for age, odds in ((45, 6), (35, 4))}
    assert [world.ask(beliefs)[-2:], world.ask(beliefs, probe=None)[-2:]] == ["35", "45"]


def test_candidates_that_agree_outweigh_a_likelier_one(world):
    beliefs = {f"SELECT id FROM people WHERE age > {age}": odds for age, odds in ((25, 4), (35, 3), (36, 3))}
    assert [world.ask(beliefs)[-2], world.ask(beliefs, probe=None)[-2]] == ["3", "2"]


def test_a_candidate_that_the_database_fails_is_out(engines):
    world = World(engines, "postgres")
    assert world.ask({"SELECT 1 / 0 FROM people": 0.7, "SELECT 1 / 2 FROM people": 0.3}).count("2")


def test_nothing_is_run_for_a_sure_model_or_for_a_write(world):
    for beliefs in ({"SELECT id FROM people": 1}, {"UPDATE people SET age = 1 WHERE name = 'Smith'": 1}):
        assert (world.ask(beliefs), world.ran) == (*beliefs, [])


def test_each_value_of_a_list_is_looked_up(world):
    world.ask({"SELECT id FROM people WHERE name IN ('Smith', 'Johnson', 'Jonson')": 1}, f"{NAMED}'SMITH'")
    assert [line.split()[3] for line in world.note.splitlines()] == ["'Smith'.", "'Jonson'."]
