"""Chat messages for a question, built from a role's view and nothing else.

The schema comes first and, when it fits, is the same for every question, so an engine prefills it once.
A wider schema is cut to the tables, and at last the columns, that the question is most likely to need.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Literal, TypedDict

from gridsql._kernel import REFUSAL
from gridsql.dialects import title
from gridsql.errors import GridError
from gridsql.policy import ColumnView, Problem, Role
from gridsql.policy.view import ExampleView
from gridsql.prompting.periods import Period, periods
from gridsql.prompting.questions import Question, Turn, time_zone, today
from gridsql.prompting.relevance import Index, words
from gridsql.prompting.tables import describe_table, describe_term, recall_term
from gridsql.prompting.terms import Glossary

MAX_EXAMPLES = 4
MAX_PROBLEMS = 3
MAX_PERIODS = 6
LEADING_TABLES = 3
"""How many of the best tables bring along the tables that they join to."""
MIN_TABLES = 8
"""A cut schema keeps the tables that match the question, or this many if fewer do."""

_QUOTED = re.compile(r"""((?<!\w)'[^']*'(?!\w)|"[^"]*")""")


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


Fits = Callable[[Sequence[Message]], bool]


class PromptTooLong(GridError):
    """The model's context cannot hold the question, one column and the answer."""


def repair_turns(rejected: str | None, problems: Sequence[Problem]) -> list[Message]:
    """What follows a question whose answer was rejected. One that ran on is not shown: models copy loops."""
    reasons = " ".join(_explain(problem) for problem in problems[:MAX_PROBLEMS])
    return [
        {"role": "assistant", "content": rejected or "SELECT ..."},
        {"role": "user", "content": f"Error: {reasons} Write a short, correct SQL statement."},
    ]


def _asking(question: str, earlier: Sequence[str] = ()) -> Message:
    """Given the question alone, a small model often answers it in prose, or refuses."""
    lines = [*(f"Earlier: {text}" for text in earlier), f"Write a SQL query: {question}"]
    return {"role": "user", "content": "\n".join(lines)}


def _answering(sql: str) -> Message:
    """A small model that has not seen the semicolon goes on to explain, which the mask turns to SQL."""
    return {"role": "assistant", "content": sql.rstrip("; \n") + ";"}


def _conversation(history: Sequence[Turn], question: str) -> list[Message]:
    """Templates want the turns to alternate, so a question with no statement joins the one after it."""
    messages, unanswered = list[Message](), list[str]()
    for turn in history:
        if turn.unsecured_sql:
            messages += [_asking(turn.question, unanswered), _answering(turn.unsecured_sql)]
            unanswered = []
        else:
            unanswered.append(turn.question)
    return [*messages, _asking(question, unanswered)]


def _wording(question: str) -> str:
    """Less what cannot change its meaning: spacing, the final mark, and case outside quotes."""
    parts = _QUOTED.split(" ".join(unicodedata.normalize("NFC", question).split()).rstrip(" .?!\u3002\uff1f"))
    return "".join(part if number % 2 else part.casefold() for number, part in enumerate(parts))


def _explain(problem: Problem) -> str:
    repeated = problem.suggestion is None or problem.suggestion in problem.message
    return problem.message.rstrip(".") + "." + ("" if repeated else f" Try {problem.suggestion}.")


class Prompter:
    """Writes one role's prompts. Keep it: it remembers the role's tables as text, and their index."""

    def __init__(self, role: Role) -> None:
        self.role = role

    def messages(
        self, question: Question | str, fits: Fits = lambda _: True, after: Sequence[Message] = ()
    ) -> list[Message]:
        """The fullest prompt that `fits`, with the turns of `after` following the question.

        Examples give way first, then tables and terms, then older turns, and at last columns.
        """
        question = Question(question) if isinstance(question, str) else question
        history = question.history
        named = self.glossary.used_in(question.text)
        asked = question.asked(
            [*map(recall_term, named), *(period.meaning for period in self.periods(question))]
        )
        day = today(self._now(question))
        ending = [*_conversation(history, asked), *after]
        endings = [[*examples, *ending], ending] if (examples := self._examples(question.text)) else [ending]
        for turns in endings:
            if fits(whole := [self._system([self._whole_schema], [day]), *turns]):
                return whole
        shorter = (history[count:] for count in range(1, len(history) + 1))
        endings += [[*_conversation(turns, asked), *after] for turns in shorter]
        terms = self.glossary.used_in(question.conversation)
        about = " ".join([question.conversation, *(f"{term.table or ''} {term.sql}" for term in terms)])
        earlier = (describe_term(term) for term in terms if term not in named)
        ranked, notes = self._ranked_tables(about), [*self._instructions, *earlier, day]
        for turns in endings:
            if cut := self._fewer_tables(ranked, notes, turns, fits):
                return cut
        if ranked and (cut := self._fewer_columns(ranked[0], about, notes, endings[-1], fits)):
            return cut
        raise PromptTooLong(
            "the question and the limits on tokens leave no room for a table in the model's context"
        )

    def verified(self, question: str) -> str | None:
        """The statement of the example that has this very question, unless several differ."""
        statements = self._by_wording.get(_wording(question), ()) if self._by_wording else ()
        return next(iter(statements)) if len(statements) == 1 else None

    def periods(self, question: Question) -> list[Period]:
        """Less those that the schema may define, as it would a fiscal year."""
        found = dict.fromkeys(periods(question.text, self._now(question).date()))
        if not found:
            return []
        names = (name for term in self.role.terms for name in (term.name, *term.synonyms))
        defined = words(" ".join([*self._instructions, *names]))
        return [one for one in found if defined.isdisjoint(words(one.basis))][:MAX_PERIODS]

    def _now(self, question: Question) -> datetime:
        return datetime.now(time_zone(question.time_zone or self.role.time_zone or "UTC"))

    def _system(self, tables: Sequence[str], notes: Sequence[str]) -> Message:
        dialect = title(self.role.dialect)
        task = (
            f"You translate questions into {dialect}. Reply with one statement and nothing else, "
            f"or, if the tables lack the data, with: {REFUSAL}"
        )
        return {"role": "system", "content": "\n".join([task, "", *tables, *notes])}

    @cached_property
    def names(self) -> set[str]:
        """The stems of the role's tables and columns."""
        columns = (column.name for table in self.role.tables for column in table.columns)
        return words(" ".join([*(table.name for table in self.role.tables), *columns]))

    @cached_property
    def values(self) -> set[str]:
        """The stems of the values that its columns list."""
        columns = (column for table in self.role.tables for column in table.columns)
        return words(" ".join(value for column in columns for value in column.values))

    @cached_property
    def explained(self) -> set[str]:
        """The stems of its descriptions, instructions and terms: words that the schema gives a meaning."""
        tables, terms = self.role.tables, self.role.terms
        notes = [table.description for table in tables]
        notes += [column.description for table in tables for column in table.columns]
        notes += [text for term in terms for text in (term.name, *term.synonyms, term.description)]
        return words(" ".join(filter(None, [*notes, self.role.instructions])))

    @cached_property
    def keys(self) -> dict[tuple[str, str], set[tuple[str, str]]]:
        """For each key column, by its table's label: itself and the columns that foreign keys lead it to.

        It is empty with no foreign key, since nothing then says which keys belong together.
        """
        catalog, tables = self.role.catalog, self.role.tables
        found: dict[tuple[str, str], set[tuple[str, str]]] = {}

        def place(schema: str | None, table: str, column: str) -> tuple[str, str]:
            found.setdefault(key := (catalog.label(catalog.lookup(schema, table) or 0), column), {key})
            return key

        for table in tables if any(table.foreign_keys for table in tables) else ():
            if len(table.primary_key) == 1:
                place(table.schema, table.name, *table.primary_key)
            for join in table.foreign_keys:
                for near, far in zip(join.columns, join.references, strict=True):
                    found[place(table.schema, table.name, near)].add(place(join.schema, join.table, far))
        return {key: ends.union(*map(found.__getitem__, ends)) for key, ends in found.items()}

    @cached_property
    def glossary(self) -> Glossary:
        return Glossary(self.role.terms)

    @cached_property
    def _texts(self) -> list[str]:
        return [describe_table(table, self.role.dialect) for table in self.role.tables]

    @cached_property
    def _whole_schema(self) -> str:
        return "\n".join([*self._texts, *self._instructions, *map(describe_term, self.role.terms)])

    @property
    def _instructions(self) -> list[str]:
        return [self.role.instructions.strip()] if self.role.instructions else []

    @cached_property
    def _by_wording(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for example in self.role.examples:
            found.setdefault(_wording(example.question), set()).add(example.sql.strip())
        return found

    @cached_property
    def _table_index(self) -> Index:
        return Index(
            (table.name, " ".join([table.schema or "", table.description or "", *map(_text, table.columns)]))
            for table in self.role.tables
        )

    @cached_property
    def _example_index(self) -> Index:
        return Index(("", example.question) for example in self.role.examples)

    @cached_property
    def _joined(self) -> list[list[int]]:
        """For each table, the tables that its foreign keys lead to."""
        numbers = {(table.schema, table.name): number for number, table in enumerate(self.role.tables)}
        return [[numbers[key.schema, key.table] for key in table.foreign_keys] for table in self.role.tables]

    def _examples(self, question: str) -> list[Message]:
        examples: Sequence[ExampleView] = self.role.examples
        if len(examples) > MAX_EXAMPLES:
            nearest = self._example_index.best(question, MAX_EXAMPLES)
            examples = [examples[number] for number in sorted(nearest)]
        return [turn for one in examples for turn in (_asking(one.question), _answering(one.sql))]

    def _ranked_tables(self, question: str) -> list[int]:
        matches = self._table_index.matches(question)
        leading = matches[:LEADING_TABLES]
        bridges = [table for table, ends in enumerate(self._joined) if len({*ends} & {*leading}) > 1]
        parents = [end for table in leading for end in self._joined[table]]
        filler = range(min(MIN_TABLES, len(self._texts)))
        ranked = list(dict.fromkeys([*leading, *bridges, *parents, *matches]))
        return ranked if len(ranked) >= MIN_TABLES else list(dict.fromkeys([*ranked, *filler]))[:MIN_TABLES]

    def _fewer_tables(
        self, ranked: list[int], notes: list[str], turns: list[Message], fits: Fits
    ) -> list[Message] | None:
        def prompt(count: int) -> list[Message]:
            return [self._system([self._texts[table] for table in sorted(ranked[:count])], notes), *turns]

        return _fullest(prompt, len(ranked), fits)

    def _fewer_columns(
        self, number: int, question: str, notes: list[str], turns: list[Message], fits: Fits
    ) -> list[Message] | None:
        table = self.role.tables[number]
        index = Index((column.name, _text(column)) for column in table.columns)
        ranked = index.best(question, len(table.columns))

        def prompt(count: int) -> list[Message]:
            columns = tuple(table.columns[column] for column in sorted(ranked[:count]))
            return [
                self._system([describe_table(replace(table, columns=columns), self.role.dialect)], notes),
                *turns,
            ]

        return _fullest(prompt, len(ranked), fits)


def _text(column: ColumnView) -> str:
    return " ".join([column.name, column.description or "", *column.values])


def _fullest(prompt: Callable[[int], list[Message]], most: int, fits: Fits) -> list[Message] | None:
    """The prompt with the most items, from 1 to `most`, that fits."""
    if most and fits(whole := prompt(most)):
        return whole
    count = bisect_left(range(1, most), True, key=lambda count: not fits(prompt(count)))
    return prompt(count) if count else None
