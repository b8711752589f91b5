"""What the mask writes and what it blocks, as statements. A `▮` marks the first byte that is blocked."""

import re

import numpy as np
import pytest

import gridsql
from tests import manifests
from tests.vocabularies import vocabulary

BYTES = gridsql.Vocabulary([bytes([byte]) for byte in range(256)] + [b""], eos=[256])
EOS = 256
TABLES = {
    "singer": "id name age salary",
    "stadium": "id name capacity",
    "concert": "id singer_id stadium_id status",
    "secret": "id code",
}
GRANTS = [
    {"name": "singer", "select": ["*"], "except": ["salary"], "update": ["age"]},
    {"name": "stadium", "select": ["*"]},
    {"name": "concert", "select": ["*"], "insert": ["id", "status"], "delete": True},
]

EVERYWHERE = """
SELECT name FROM singer
SELECT capacity FROM singer, stadium WHERE age IS NULL
SELECT capacity FROM singer ▮WHERE age > 1
SELECT capacity FROM singer▮
SELECT capacity FROM singer, (SELECT 1 AS capacity) AS d
SELECT name FROM singer JOIN ▮stadium ON 1 = 1
SELECT age FROM singer JOIN stadium ON singer.id = stadium.id WHERE na▮me = 'a'
SELECT sal▮ary FROM singer
SELECT 1 FROM s▮ecret
SELECT s.age FROM singer s
SELECT s.age FROM stadium AS s▮ WHERE 1 = 1
SELECT s.age, s.▮capacity FROM singer s
SELECT s.capacity, ▮capacity FROM stadium s
SELECT 1 FROM singer s WHERE s.▮salary > 1
SELECT 1 FROM singer s WHERE x▮.id > 1
SELECT 1 FROM singer, singer▮
SELECT (SELECT count(*) FROM concert c WHERE c.singer_id = s.id) FROM singer s
SELECT (SELECT count(*) FROM concert c WHERE c.singer_id = s.id) FROM singer▮
SELECT name FROM singer s WHERE EXISTS (SELECT s.age FROM concert)
SELECT name FROM singer s WHERE EXISTS (SELECT max(s.age) FROM concert▮)
SELECT name FROM (SELECT * FROM singer) AS d
SELECT name FROM singer, (SELECT name ▮FROM stadium) AS d
WITH old AS (SELECT name AS who FROM singer) SELECT who FROM old
WITH singer▮ AS (SELECT 1) SELECT 1
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT i FROM n
SELECT name FROM singer WHERE id IN (SELECT singer_id▮, id FROM concert)
SELECT id, name FROM singer UNION SELECT id ▮FROM stadium
SELECT id, name FROM singer UNION SELECT id, name FROM stadium ORDER BY 2
SELECT id, name FROM singer UNION SELECT id, name FROM stadium ORDER BY ▮3
SELECT name FROM singer ORDER BY 2▮
SELECT name, count(*) AS n FROM singer GROUP BY name ORDER BY n DESC LIMIT 1
SELECT name FROM singer WHERE cou▮nt(*) > 1
SELECT sum(av▮g(age)) FROM singer
SELECT rank() OVER (ORDER BY age) FROM singer
SELECT rank() ▮FROM singer
SELECT abs(age▮, 1) FROM singer
SELECT name FROM singer JOIN concert USING (id)
SELECT name FROM singer JOIN concert USING (▮age)
SELECT name FROM singer W▮H
SELECT▮name FROM singer
SELECT 1 -▮- comment
SELECT 1; ▮SELECT 2
SELECT 1 FROM concert WHERE status IN ('open', 'it''s')
SELECT 1 FROM concert WHERE status = '▮shut'
SELECT 1 FROM concert WHERE status NOT IN ('open', '▮shut')
SELECT 1 FROM singer WHERE name = 'shut ☃'
UPDATE singer SET age = lower(name) WHERE id = 1
UPDATE singer SET ▮name = 'a'
UPDATE s▮tadium SET name = 'a'
INSERT INTO concert (id, status) VALUES (1, 'open'), (2, 'open')
INSERT INTO concert (id, status) VALUES (1▮)
INSERT INTO concert (id, status) VALUES (1, '▮shut')
DELETE FROM concert WHERE id = 1
DELETE FROM ▮singer
D▮ROP TABLE singer
"""


def role(dialect="sqlite", grants=GRANTS):
    schema = manifests.schema(TABLES, dialect)
    schema["spec"]["tables"][2]["columns"][3] |= {"values": ["open", "it's"], "enforce": True}
    return gridsql.load([schema, manifests.policy(*grants)]).role("r")


def marked(constraint, sql):
    """The statement, with a mark where the mask first blocks it. The filled row must agree."""
    matcher, row, text = constraint.matcher(), np.zeros(BYTES.words, np.int32), sql.encode()
    for at, token in enumerate([*text, EOS]):
        matcher.fill(row)
        allowed = bool(row[token // 32] >> token % 32 & 1)
        assert matcher.accept(token) == allowed
        if not allowed:
            return f"{text[:at].decode()}▮{text[at:].decode()}"
    return sql


@pytest.fixture(scope="module", params=["postgres", "mysql", "sqlite", "duckdb"])
def reader(request):
    return role(request.param)


def test_the_mask_blocks_at_the_word_that_cannot_bind(reader):
    constraint = reader.constraint(BYTES)
    # Functions differ by dialect, so a blocked word may get a few letters further in one than in another.
    word = re.compile(r"(\w*)▮")
    expected = EVERYWHERE.strip().splitlines()
    found = [marked(constraint, line.replace("▮", "")) for line in expected]
    pairs = zip(found, expected, strict=True)
    assert [one for one, other in pairs if word.sub(r"▮\1", one) != word.sub(r"▮\1", other)] == []


def test_check_accepts_all_that_the_mask_writes(reader):
    written = [line for line in EVERYWHERE.strip().splitlines() if "▮" not in line]
    assert [sql for sql in written if not reader.check(sql).allowed] == []


def test_sqlite_takes_a_double_quoted_string_unless_a_hidden_column_captures_it():
    constraint = role().constraint(BYTES)
    for expected in [
        'SELECT 1 FROM singer WHERE name = "Joe Sharp"',
        'SELECT 1 FROM stadium WHERE name = "salary"',
        'SELECT 1 FROM singer WHERE name = "salary▮"',
        'SELECT 1 FROM singer WHERE "▮Joe" = name',
    ]:
        assert marked(constraint, expected.replace("▮", "")) == expected


def test_a_table_with_its_schema_is_no_obligation():
    sql = "SELECT (SELECT count(*) FROM public.singer)"
    assert marked(role("postgres").constraint(BYTES), sql) == sql


def test_a_role_with_no_grants_can_only_refuse():
    constraint = role(grants=[]).constraint(BYTES)
    assert marked(constraint, gridsql.REFUSAL) == gridsql.REFUSAL
    assert marked(constraint, "SELECT 1") == "▮SELECT 1"
    assert marked(role().constraint(BYTES), "SELECT 1") == "SELECT 1"


def closed(matcher, vocab):
    assert matcher.closed_by_reserve
    while not matcher.finished:
        assert matcher.accept(matcher.allowed()[0])
    return vocab.decode(matcher.tokens).decode()


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("SELECT ", "("),
        ("SELECT 1 FROM singer WHERE ", "NOT "),
        ("SELECT 1", " UNION SELECT 1"),
        ("SELECT 1 FROM singer a12, stadium a12", ""),
    ],
)
def test_a_statement_past_a_cap_is_closed_with_no_budget(reader, start, repeated):
    matcher = reader.constraint(BYTES).matcher()
    for byte in (start + repeated * 200).encode():
        if matcher.closed_by_reserve:
            break
        assert matcher.accept(byte)
    assert reader.check(closed(matcher, BYTES)).allowed


def test_the_reserve_closes_any_prefix_within_its_budget(reader):
    vocab = vocabulary("synthetic")
    constraint = reader.constraint(vocab)
    sql = "SELECT s.name, capacity, (SELECT max(c.id) FROM concert c WHERE c.singer_id = s.id) FROM singer s"
    tokens = vocab.encode(f"{sql}, (SELECT capacity FROM stadium) AS d WHERE s.id > 1".encode())
    outcomes = set()
    for budget in range(12, 400, 3):
        matcher = constraint.matcher(budget)
        for token in tokens:
            if not matcher.closed_by_reserve:
                assert matcher.accept(token)
        outcomes.add(matcher.closed_by_reserve)
        if matcher.closed_by_reserve:
            assert {problem.code for problem in reader.check(closed(matcher, vocab)).problems} <= {"type"}
            assert len(matcher.tokens) <= budget
    assert outcomes == {True, False}
