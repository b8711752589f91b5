"""The questions, in groups that share a role and so a prompt's prefix."""

import random
from collections import defaultdict
from dataclasses import dataclass

import gridsql
from bench import spider

HIDDEN_PER_DATABASE = 2
QUESTIONS_PER_HIDDEN = 6


@dataclass(frozen=True)
class Group:
    db: str
    role: gridsql.Role
    questions: list[dict]


def _role(db, table=None, column=None):
    grants = [{"name": "*", "select": ["*"]}]
    if table:
        grants.append({"name": table, "select": ["*"], "except": [column]})
    return gridsql.load(spider.manifests(spider.tables(db), {"reader": grants})).role("reader")


def answerable(half, rounds=3):
    """Every question that has its data. Each round takes a share of each database, so that a run which is
    stopped between rounds has a fair sample."""
    groups = [
        Group(db, _role(db), [question for question in questions if not question.get("data_missing")])
        for db, questions in spider.questions(half).items()
    ]
    for group in groups:
        random.Random(0).shuffle(group.questions)
    return [Group(g.db, g.role, g.questions[turn::rounds]) for turn in range(rounds) for g in groups]


def hidden(half):
    """For the columns that most gold queries name, keys aside: those questions, and a role without it."""
    for db, questions in spider.questions(half).items():
        reader, needing = _role(db), defaultdict(dict)
        for question in questions:
            for use in reader.check(question["sql"]).uses:
                if use.column and question["sql"][use.start : use.end].lower().endswith(use.column.lower()):
                    needing[use.table, use.column][question["id"]] = question
        for table in reader.tables:
            for key in (table.primary_key, *(join.columns for join in table.foreign_keys)):
                for column in key:
                    needing.pop((table.name, column), None)
        asked = set()
        for place in sorted(needing, key=lambda place: -len(needing[place]))[:HIDDEN_PER_DATABASE]:
            fresh = [question for name, question in needing[place].items() if name not in asked]
            chosen = random.Random(0).sample(fresh, min(QUESTIONS_PER_HIDDEN, len(fresh)))
            asked |= {question["id"] for question in chosen}
            yield Group(db, _role(db, *place), chosen)
