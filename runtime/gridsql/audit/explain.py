"""Answer "what else could the model have written here?" for each step of a record.

A record keeps only the digest of each mask, so the alternatives are rebuilt, and shown only when replay
has proved that they are the recorded ones.
"""

from dataclasses import dataclass
from itertools import pairwise

from gridsql._kernel import Vocabulary
from gridsql.audit.record import Generation, Record
from gridsql.audit.replay import Replay, Replayer

END = "<end>"


@dataclass(frozen=True)
class Choice:
    """One step. What cannot be rebuilt is None."""

    token: int
    blocked: int
    text: str | None = None
    allowed: int | None = None
    alternatives: list[str] | None = None


def explain(replayer: Replayer, record: Record, limit: int) -> tuple[Replay, list[list[Choice]]]:
    """The steps of each generation, with up to `limit` alternatives to each."""
    replay = replayer.replay(record)
    if not replay.ok:
        return replay, [
            [Choice(step.token, step.blocked) for step in one.steps] for one in record.generations
        ]
    return replay, [_choices(replayer, record, one, limit) for one in record.generations]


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
