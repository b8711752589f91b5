"""A schema's own terms, instructions and time zone, in the prompt and in the ranking."""

import gridsql
from gridsql.prompting import Prompter, Question, Turn
from tests.answering.models import believer, put
from tests.prompting.test_prompts import within
from tests.serving.manifests import policy, resource, role, table, wide

PAID = "sum(total) FILTER (WHERE status = 'paid')"
TERMS = [
    {"name": "revenue", "synonyms": ["net sales"], "table": "orders", "sql": PAID},
    {"name": "margin", "table": "orders", "sql": "sum(total - outlay)"},
]


def reader(hidden=("outlay",), noise=(), **spec):
    columns = [{"name": name} for name in ("total", "status", "outlay")]
    tables = [*noise, table("people", "id"), {"name": "orders", "columns": columns}]
    grants = [{"name": "*", "select": ["*"]}, {"name": "orders", "select": ["*"], "except": list(hidden)}]
    schema = resource("GridSchema", "db", {"dialect": "postgres", "tables": tables, **spec})
    return gridsql.load([schema, policy("db", role("r", "g", *grants))]).role("r")


def system(role, question):
    return Prompter(role).messages(question)[0]["content"]


def test_every_question_gets_the_terms_that_the_role_may_run_and_the_instructions():
    spec = {"terms": TERMS, "instructions": "Amounts are in cents.", "timeZone": "Asia/Tokyo"}
    text = system(reader(**spec), "Who?")
    assert text == system(reader(**spec), "What is our revenue?")
    assert all(part in text for part in (PAID, '"net sales"', "Amounts are in cents.", "Asia/Tokyo"))
    assert ("margin" in text, "margin" in system(reader(hidden=(), **spec), "Who?")) == (False, True)


def test_the_terms_that_a_question_uses_follow_it():
    writer = Prompter(reader((), terms=TERMS))
    used, unused = (writer.messages(question)[-1]["content"] for question in ("Our net sales?", "Our net?"))
    assert (PAID in used, "margin" in used, PAID in unused) == (True, False, False)


def test_a_cut_schema_keeps_the_terms_that_the_question_uses_and_their_tables():
    noise = wide("db", 100, 10)[0]["spec"]["tables"]
    wider = reader((), noise, terms=TERMS, instructions="Amounts are in cents.")
    questions = "Our net sales?", Question("And now?", [Turn("Our net sales?")]), "Our net?"
    text, later, other = (
        "\n".join(turn["content"] for turn in Prompter(wider).messages(one, within(1200)))
        for one in questions
    )
    for part in (PAID, "CREATE TABLE orders", "Amounts are in cents."):
        assert (text.count(part), later.count(part)) == (1, 1)
    assert ("margin" in text, PAID in other, "CREATE TABLE orders" in other) == (False, False, False)


def test_a_term_is_no_ground_for_a_refusal_and_its_definition_ranks_first():
    right = f"SELECT {PAID} FROM orders"
    beliefs = {"SELECT revenue FROM orders": 0.5, "SELECT sum(total) FROM orders": 0.3, right: 0.2}
    without, defined = (
        put(one, believer(one, beliefs), "Our revenue?") for one in (reader(), reader(terms=TERMS))
    )
    assert (without.status, defined.unsecured_sql) == ("refused", right)
