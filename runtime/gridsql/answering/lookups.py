"""Looks up a statement's text values in the data, where "Smith" may be stored as `SMITH`.

Only a value that the statement compares a column with is looked up, and only in that column. Each look-up
is a statement that the caller's own role checks and secures, so it sees no more than the caller may.
"""

import re
import unicodedata
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from gridsql.dialects import quote_name
from gridsql.policy import Role, Use
from gridsql.prompting.questions import Spelling

MAX_LOOKUPS = 4
MAX_LENGTH = 100
MAX_SPELLINGS = 3
NEAR = 0.75
"""The least share of their characters that a value and its spelling have in common."""
TIE = 0.05
"""A spelling is offered beside the nearest if it is within this of it."""
SHORT = 4
"""A shorter value is a code, which one more letter turns into another."""
FETCHED = 200
FEW = 8
"""A column with no more values than this holds codes, such as 'T' and 'F'."""

Rows = Sequence[Sequence[Any]]
Read = Callable[[str], Awaitable[Rows | None]]
"""Checks, secures and runs a statement. It gives None if any of that fails."""

_STRING = r"'(?:[^'\\]|'')*+'"
_LIST = rf"{_STRING}(?:\s*,\s*{_STRING})*+"
_COMPARED = re.compile(rf"(?i)\s*(?:(?:=|<>|!=)\s*({_STRING})|(?:not\s+)?in\s*\(\s*({_LIST})\s*\))")
_NOT_TEXT = re.compile(r"(?i)date|time|bool|uuid|json|inet|\w*int\w*\b|numeric|decimal")


@dataclass(frozen=True)
class _Comparison:
    table: str
    column: str
    literal: str


async def misspelt(role: Role, said: str, sql: str, uses: list[Use], read: Read) -> list[Spelling]:
    """The values that their column does not hold, for which it holds some that are near. `said` is the
    conversation."""
    found = []
    for one in list(dict.fromkeys(_comparisons(sql, uses)))[:MAX_LOOKUPS]:
        number = role.catalog.labelled[one.table]
        columns = role.catalog.tables[number]["columns"]
        if _NOT_TEXT.match(
            next(column.get("type", "") for column in columns if column["name"] == one.column)
        ):
            continue
        table = role.catalog.sql_name(number)
        column, value = quote_name(role.dialect, one.column), one.literal[1:-1].replace("''", "'")
        held = await read(f"SELECT 1 FROM {table} WHERE {column} = {one.literal} LIMIT 1")
        if held is None or held:
            continue
        rows = await read(_search(table, column, one.literal, value)) or ()
        if not (near := _nearest(value, _texts(rows))):
            rows = await read(f"SELECT DISTINCT {column} FROM {table} LIMIT {FEW + 1}") or ()
            near = _codes(value, _texts(rows), said) if len(rows) <= FEW else ()
        if near:
            found.append(Spelling(f"{one.table}.{one.column}", value, near))
    return found


def _comparisons(sql: str, uses: list[Use]) -> Iterator[_Comparison]:
    for use in uses:
        if use.column and not use.masked and (found := _COMPARED.match(sql, use.end)):
            for literal in re.findall(_STRING, found[1] or found[2]):
                if len(literal) <= MAX_LENGTH and any(map(str.isalpha, literal)):
                    yield _Comparison(use.table, use.column, literal)


def _search(table: str, column: str, literal: str, value: str) -> str:
    """One slip leaves a value's start or its end intact. Only letters and digits go into a pattern."""
    words = re.findall(r"[^\W_]+", value.lower())
    size = max(2, min(6, (len(value) - 1) // 2))
    same = f"lower({column}) = lower({literal})"
    like = " OR ".join(f"lower({column}) LIKE '%{part}%'" for part in (words[0][:size], words[-1][-size:]))
    order = f"CASE WHEN {same} THEN 0 ELSE 1 END, abs(length({column}) - {len(value)})"
    found = f"SELECT {column} FROM {table} WHERE {same} OR {like} GROUP BY {column}"
    return f"{found} ORDER BY {order} LIMIT {FETCHED}"


def _texts(rows: Rows) -> list[str]:
    texts = (row[0] for row in rows if isinstance(row[0], str))
    return [text for text in texts if len(text) <= MAX_LENGTH and text.isprintable()]


def _codes(value: str, held: list[str], said: str) -> tuple[str, ...]:
    """All of them if the model guessed the value. One that the caller gave may rightly match no row, so it
    gets only its initial, as 'F' for "female"."""
    plain = _plain(value)
    guessed = f" {plain}" not in f" {_plain(said)}"
    return tuple(sorted(one for one in held if guessed or one.casefold() == plain[:1]))


def _nearest(value: str, held: list[str]) -> tuple[str, ...]:
    """Those that differ only in case, accents or punctuation, and failing those the most alike."""
    plain = _plain(value)
    likeness = {one: _likeness(plain, _plain(one)) for one in held}
    best = max(likeness.values(), default=0)
    least = 1 if best == 1 or len(plain) < SHORT else max(NEAR, best - TIE)
    near = sorted((one for one in likeness if likeness[one] >= least), key=lambda one: -likeness[one])
    return tuple(near[:MAX_SPELLINGS])


def _likeness(value: str, held: str) -> float:
    # Numbers that differ name different things: "Store 12" is no slip for "Store 13".
    if re.findall(r"\d+", value) != re.findall(r"\d+", held):
        return 0
    part = NEAR if f" {value} " in f" {held} " else 0
    return max(part, SequenceMatcher(None, value, held).ratio())


def _plain(text: str) -> str:
    bare = "".join(one for one in unicodedata.normalize("NFKD", text) if not unicodedata.combining(one))
    return " ".join(re.findall(r"[^\W_]+", bare.casefold()))
