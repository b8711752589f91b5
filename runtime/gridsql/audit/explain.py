"""Why a record's statement was allowed, and what else the model could have written at each step.

A record keeps only the digest of each mask, so the alternatives are rebuilt, and shown only when replay
has proved that they are the recorded ones.
"""

from dataclasses import dataclass, field
from itertools import pairwise

from gridsql._kernel import Vocabulary
from gridsql.audit.record import Generation, Record
from gridsql.audit.replay import Replay, Replayer
from gridsql.review.access import role_access

END = "<end>"


@dataclass(frozen=True)
class Choice:
    """One step. What cannot be rebuilt is None."""

    token: int
    blocked: int
    text: str | None = None
    allowed: int | None = None
    alternatives: list[str] | None = None


@dataclass(frozen=True)
class Explanation:
    """What the policy said at the time is left out unless the record replays."""

    replay: Replay
    choices: list[list[Choice]]
    """The steps of each generation."""
    subjects: list[str] = field(default_factory=list)
    """Those of the role's subjects that the caller was."""
    restrictions: dict[str, str] = field(default_factory=dict)
    """The row filter of each table that the statement uses, and the mask of each column."""


def explain(replayer: Replayer, record: Record, limit: int) -> Explanation:
    """`limit` is the most alternatives to give for a step."""
    replay = replayer.replay(record)
    if replay.status != "identical":
        steps = [[Choice(step.token, step.blocked) for step in one.steps] for one in record.generations]
        return Explanation(replay, steps)
    choices = [_choices(replayer, record, one, limit) for one in record.generations]
    if record.constraint:
        return Explanation(replay, choices)
    access = role_access(replayer.role(record))
    caller = {f"user {record.caller}", *(f"group {name}" for name in record.groups)}
    restrictions = {}
    for use in record.uses:
        table = access.tables[use.table]
        if table.row_filter:
            restrictions[use.table] = f"rowFilter: {table.row_filter}"
        if use.verb == "select" and use.column in table.masks:
            restrictions[f"{use.table}.{use.column}"] = f"mask: {table.masks[use.column]}"
    return Explanation(replay, choices, [name for name in access.subjects if name in caller], restrictions)


def _choices(replayer: Replayer, record: Record, generation: Generation, limit: int) -> list[Choice]:
    vocabulary = replayer.vocabulary(record)
    matcher = replayer.constraint(record).matcher(generation.max_tokens)
    tables = () if record.constraint else replayer.role(record).tables
    names = {table.name.casefold() for table in tables}
    names |= {column.name.casefold() for table in tables for column in table.columns}
    choices = []
    for step in generation.steps:
        allowed = [_spell(vocabulary, token) for token in matcher.allowed()]
        text = _spell(vocabulary, step.token)
        choices.append(
            Choice(step.token, step.blocked, text, len(allowed), _sample(allowed, text, names)[:limit])
        )
        matcher.accept(step.token)
    return choices


def _sample(allowed: list[str], chosen: str, names: set[str]) -> list[str]:
    """One spelling of each word, the most telling first.

    Those are the end, then the role's tables and columns, then words that no other word continues.
    Ties stay in the order of the ids, and tokenizers give the lowest to the most common text.
    """
    spelling = {_word(text): text for text in reversed(allowed)}
    continued = {word for word, after in pairwise(sorted(spelling)) if after.startswith(word)}
    starts = {start for name in names for start in (name, name.partition("_")[0])}
    words = [word for word in dict.fromkeys(map(_word, allowed)) if word != _word(chosen)]
    words.sort(
        key=lambda word: (word != END, word.lstrip(".") not in starts, word in continued, not word.isalpha())
    )
    return [spelling[word] for word in words]


def _word(text: str) -> str:
    return text.strip().casefold()


def _spell(vocabulary: Vocabulary, token: int) -> str:
    return vocabulary.token(token).decode(errors="backslashreplace") or END
