from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from gridsql.prompting import Prompter, Question
from gridsql.prompting.periods import periods
from tests.answering.models import believer, put
from tests.answering.test_terms import reader
from tests.prompting.test_prompts import prompter
from tests.serving.manifests import table

SUNDAY = date(2024, 3, 31)


def days(question, today=SUNDAY):
    return [f"{one.start} {one.end or ''}".strip() for one in periods(question, today)]


@pytest.mark.parametrize(
    ("question", "meant"),
    [
        ("Today?", "2024-03-31 2024-04-01"),
        ("What were yesterday's orders?", "2024-03-30 2024-03-31"),
        ("What is due tomorrow?", "2024-04-01 2024-04-02"),
        ("Orders this week", "2024-03-25 2024-04-01"),
        ("Orders. Last week?", "2024-03-18 2024-03-25"),
        ("ORDERS LAST MONTH", "2024-02-01 2024-03-01"),
        ("What's last quarter's total?", "2023-10-01 2024-01-01"),
        ("Plans for next year", "2025-01-01 2026-01-01"),
        ("Since 30 days ago", "2024-03-01"),
        ("More than one month ago", "2024-02-29"),
        ("Before two years ago", "2022-03-31"),
    ],
)
def test_a_period_gets_its_days(question, meant):
    assert days(question) == [meant]


def test_last_month_reaches_into_the_year_before():
    meant = ["2026-12-01 2027-01-01", "2027-01-01 2027-02-01"]
    assert days("Compare last month with this month.", date(2027, 1, 4)) == meant


@pytest.mark.parametrize(
    "question",
    [
        "Orders in the last month",
        "Each employee's last year",
        "Pay in their last month",
        "Orders of the day before yesterday",
        "Stock as of today",
        "Who sang Yesterday?",
        "Who sang 'yesterday', and who \"this year\" or \u201clast week\u201d?",
        "Orders of twenty one days ago, or 1.5 years ago, or 1,200 days ago",
        "The last monthly report",
        "la\u017ft month",
    ],
)
def test_what_may_mean_something_else_is_left_to_the_model(question):
    assert days(question) == []


def test_the_days_follow_the_question_and_are_those_of_its_time_zone():
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):
        asked = Prompter(reader()).messages(Question("Orders today?", time_zone=zone))[-1]["content"]
        assert f"\n\"today\" means: >= '{datetime.now(ZoneInfo(zone)).date()}' AND < '" in asked


@pytest.mark.parametrize(
    ("spec", "kept"),
    [
        ({"instructions": "Amounts are in cents."}, ["today", "last week", "last quarter", "this year"]),
        ({"instructions": "Our year starts in February."}, ["today", "last week"]),
        (
            {"instructions": "Weeks start on Sunday. Today is the last one loaded."},
            ["last quarter", "this year"],
        ),
        (
            {"terms": [{"name": "last quarter", "table": "orders", "sql": "total > 0"}]},
            ["today", "last week", "this year"],
        ),
    ],
)
def test_a_schemas_own_calendar_is_not_contradicted(spec, kept):
    question = Question("Compare today, last week, last quarter and this year.")
    assert [one.wording for one in Prompter(reader(**spec)).periods(question)] == kept


@pytest.mark.parametrize(
    "since", [f"'{datetime.now(UTC).year}-01-01'", "to_char(now(), 'YYYY')"], ids=["day", "clock"]
)
def test_a_statement_that_omits_the_questions_period_loses(since):
    role, plain = prompter(table("orders", "id", "placed_at")).role, "SELECT id FROM orders"
    dated = f"{plain} WHERE placed_at >= {since}"
    answers = [
        put(role, believer(role, {plain: 0.7, dated: 0.3}), question).unsecured_sql
        for question in ("Which orders this year?", "Which orders?")
    ]
    assert answers == [dated, plain]
