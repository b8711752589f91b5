"""The search, over a model that holds a few statements at given probabilities."""

import pytest

from gridsql import REFUSAL
from tests.answering.models import ask, chosen

ALL, PAID = "SELECT id FROM orders", "SELECT id FROM orders WHERE status = 'paid'"
STAR = "SELECT * FROM orders"
WHICH_PAID = "Which order ids have the status 'paid'?"


def test_a_likelier_statement_is_found_behind_a_less_likely_token():
    beliefs = {f"{ALL} WHERE id > {number}": 0.2 for number in (1, 2, 3)} | {f"{ALL} WHERE id < 9": 0.4}
    assert chosen("Which order ids are there?", beliefs, candidates=1) == f"{ALL} WHERE id > 1"
    assert chosen("Which order ids are there?", beliefs) == f"{ALL} WHERE id < 9"


@pytest.mark.parametrize("end", ["", ";"])
@pytest.mark.parametrize(("doubt", "kept"), [(0.1, True), (0.4, False)])
def test_a_condition_is_dropped_only_if_the_model_doubts_that_there_is_one(end, doubt, kept):
    """It is unsure how to spell the condition, and no word of the question ties to its column."""
    spellings = {f"{ALL} WHERE total > {number}{end}": (1 - doubt) / 5 for number in range(5)}
    answer = chosen("Welche Bestellungen sind teuer?", spellings | {ALL + end: doubt})
    assert ("WHERE" in answer) == kept


@pytest.mark.parametrize(
    ("question", "better"),
    [
        (WHICH_PAID, PAID),
        ("Which order ids are paid?", PAID),
        ("Welche Bestellungen liegen über 50?", f"{ALL} WHERE total > 50"),
        ("How many order ids are there?", "SELECT count(id) FROM orders"),
    ],
)
def test_a_statement_that_omits_a_term_of_the_question_loses_to_a_less_likely_one(question, better):
    assert chosen(question, {ALL: 0.6, better: 0.4}) == better
    assert chosen("Which order ids are there?", {ALL: 0.6, better: 0.4}) == ALL


def test_a_sure_model_is_left_alone_and_costs_one_generation():
    result = ask(WHICH_PAID, {ALL: 0.95, PAID: 0.05})
    assert [attempt.generation.text for attempt in result.attempts] == [ALL]


def test_a_candidate_that_fails_the_check_is_dropped_with_no_repair():
    ungrouped = "SELECT status, count(*) FROM orders"
    result = ask("Orders by status?", {ungrouped: 0.99, f"{ungrouped} GROUP BY status": 0.01})
    assert [(attempt.status, attempt.repair) for attempt in result.attempts] == [
        ("failed", False),
        ("ok", False),
    ]


def test_no_more_generations_are_made_than_asked_for():
    beliefs = {f"{ALL} WHERE id > {number}": 1 / number for number in range(10, 30)}
    assert [len(ask(WHICH_PAID, beliefs, candidates=count).attempts) for count in (1, 2, 5)] == [1, 2, 5]


def test_a_write_is_never_traded_for_a_shorter_one():
    update = "UPDATE orders SET status = 'paid'"
    beliefs = {f"{update} WHERE id = {number}": 0.2 for number in (1, 2, 3)} | {update: 0.4}
    assert chosen("Mark it as paid.", beliefs) == f"{update} WHERE id = 1"


@pytest.mark.parametrize(("word", "ordered"), [("latest", True), ("request", False), ("at most", False)])
def test_only_a_superlative_calls_for_an_order(word, ordered):
    last = f"{ALL} ORDER BY id DESC LIMIT 1"
    assert chosen(f"Which order ids, {word}?", {ALL: 0.6, last: 0.4}) == (last if ordered else ALL)


def test_only_the_models_first_choice_decides_whether_it_refuses():
    assert chosen(WHICH_PAID, {REFUSAL: 0.6, PAID: 0.4}) == "refused"
    assert chosen(WHICH_PAID, {REFUSAL: 0.4, PAID: 0.3, ALL: 0.3}) == PAID


def test_a_refusal_may_follow_a_comment_and_a_comment_is_no_refusal():
    assert chosen(WHICH_PAID, {f"-- No such column.\n{REFUSAL}": 1}) == "refused"
    assert chosen(WHICH_PAID, {f"{PAID} -- {REFUSAL}": 1}) == f"{PAID} -- {REFUSAL}"


def test_a_statement_with_another_column_in_place_of_the_one_asked_for_is_refused():
    beliefs = {"SELECT shipper FROM orders": 0.9, "SELECT status FROM orders": 0.1}
    result = ask("Which shippers do orders have?", beliefs)
    assert (result.status, result.sql, result.problems) == ("refused", None, [])
    filler = {"SELECT id FROM the": 0.9, ALL: 0.1}
    assert chosen("Which are the order ids?", filler) == ALL
    assert chosen("Which states do orders have?", beliefs) == "SELECT status FROM orders"


def test_a_blocked_name_is_no_ground_for_a_refusal_if_the_statement_has_its_like():
    beliefs = {"SELECT totals FROM orders": 0.9, "SELECT total FROM orders": 0.1}
    assert chosen("Which totals do orders have?", beliefs) == "SELECT total FROM orders"


def test_a_refusal_says_why_in_the_same_words_for_a_hidden_name_as_for_a_missing_one():
    def reason(name, role="support"):
        beliefs = {f"SELECT {name} FROM products": 0.9, "SELECT price FROM products": 0.1}
        return ask(f"What {name} do products have?", beliefs, role).reason

    assert reason("cost", "analyst") is None
    assert reason("cost") == reason("weight").replace("weight", "cost")
    assert '"cost"' in reason("cost")
    assert "no answer" in ask("Why?", {REFUSAL: 1}).reason


def test_after_a_generation_that_was_overruled_and_ran_on_only_a_good_fit_is_released():
    endless = ALL + " WHERE id > 0" + " AND id > 0" * 99
    beliefs = {"SELECT nothing FROM orders": 0.5, endless: 0.3, ALL: 0.2}
    assert chosen("Which order ids are there?", beliefs) == ALL
    assert "does not fit" in ask(WHICH_PAID, beliefs).reason
    assert chosen("List all orders.", {"SELECT nothing FROM orders": 0.5, endless: 0.3, STAR: 0.2}) == STAR


def test_a_name_that_the_role_has_in_another_table_is_no_ground_for_a_refusal():
    beliefs = {"SELECT id FROM orders WHERE price > 1": 0.9, "SELECT id FROM orders WHERE total > 1": 0.1}
    assert chosen("Which orders have a price over 1?", beliefs) == "SELECT id FROM orders WHERE total > 1"


def test_a_long_statement_does_not_lose_to_its_own_beginning():
    """At each condition the model has a doubt of 5%, and the shorter statements use fewer columns."""
    conditions = [f" AND {column} > {number}" for number in range(30) for column in ("total", "customer_id")]
    whole = PAID + "".join(conditions)
    beliefs = {PAID + "".join(conditions[:count]): 0.05 * 0.95**count for count in range(60)}
    assert chosen(WHICH_PAID, beliefs | {whole: 0.95**60}) == whole


def test_a_read_is_never_traded_for_a_write():
    update = "UPDATE orders SET status = 'paid' WHERE id = 1"
    assert chosen(WHICH_PAID, {f"\n{ALL}": 0.6, f"\n{update}": 0.4}).strip() == ALL
    assert chosen(WHICH_PAID, {f"\n{ALL}": 0.4, f"\n{update}": 0.6}).strip() == update


def test_an_answer_says_where_the_mask_overruled_the_model():
    result = ask(
        "Which are paid?", {"\nSELECT 'é', id FROM purchases": 0.9, "\nSELECT 'é', id FROM orders": 0.1}
    )
    [(start, end, wanted)] = result.overruled
    assert (result.unsecured_sql[start:end], wanted) == (" orders", " purchases")
    assert "tenant_id" in result.sql
    assert "tenant_id" not in result.unsecured_sql


@pytest.mark.parametrize(
    "restyled",
    [
        "SELECT count(*) AS n FROM orders JOIN customers USING (id) ORDER BY 1",
        "SELECT count(*)\nFROM orders JOIN customers USING (id) ORDER BY 1",
        "SELECT count(*) FROM orders INNER JOIN customers USING (id) ORDER BY 1",
        "SELECT count(*) FROM orders JOIN customers USING (id) ORDER BY 1 ASC",
    ],
)
def test_a_choice_that_changes_no_row_costs_neither_a_generation_nor_confidence(restyled):
    plain = "SELECT count(*) FROM orders JOIN customers USING (id) ORDER BY 1"
    sure = ask("Which 5?", {plain: 1}).confidence
    for odds in (0.4, 0.6):
        result = ask("Which 5?", {plain: odds, restyled: 1 - odds})
        assert (len(result.attempts), result.confidence) == (1, sure)
    assert len(ask("Which 5?", {plain: 0.6, f"{plain} DESC": 0.4}).attempts) == 2


def test_a_join_along_a_foreign_key_beats_a_likelier_one_of_unrelated_keys():
    joined = "SELECT email FROM orders JOIN customers ON customers.id = orders."
    assert (
        chosen("Emails of orders?", {f"{joined}id": 0.7, f"{joined}customer_id": 0.3})
        == f"{joined}customer_id"
    )


def test_a_table_that_is_only_joined_must_be_asked_for():
    alone = "SELECT email FROM customers"
    beliefs = {f"{alone} JOIN orders ON customers.id = orders.customer_id": 0.6, alone: 0.4}
    assert [chosen(question, beliefs) for question in ("Emails with orders?", "Emails?")] == [*beliefs]


def test_a_generation_that_ran_on_for_a_name_is_no_ground_if_the_best_statement_has_that_name():
    start = "SELECT id FROM orders WHERE"
    endless = f"{start} id > 0" + " AND id > 0" * 99
    found = "SELECT id, status FROM orders WHERE customer_id IN (SELECT id FROM customers WHERE email = 'a')"
    beliefs = {f"{start} email = 'a'": 0.5, endless: 0.3, found: 0.2}
    assert chosen("Which order ids has a?", beliefs) == found
    beliefs[found.replace("email", "name")] = beliefs.pop(found)
    assert chosen("Which order ids has a?", beliefs) == "refused"


def test_a_name_does_not_count_as_found_because_its_stand_in_has_it_as_an_alias():
    beliefs = {"SELECT shipper FROM orders": 0.9, "SELECT status AS shipper FROM orders": 0.1}
    assert '"shippers"' in ask("Which shippers do orders have?", beliefs).reason


def test_confidence_falls_with_the_models_doubt_and_with_a_poor_fit():
    def confidence(question, odds):
        return ask(
            question, {ALL: odds} | {f"{ALL} LIMIT {n}": (1 - odds) / 9 for n in range(1, 10)}
        ).confidence

    fitting = "Which order ids are there?"
    assert 1 > confidence(fitting, 0.95) > confidence(fitting, 0.6) > confidence(WHICH_PAID, 0.6) > 0
    assert ask(fitting, {REFUSAL: 1}).confidence is None
