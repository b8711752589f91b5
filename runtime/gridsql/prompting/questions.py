"""A question with what it leans on: the turns before it, and the day on which it is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from gridsql.errors import GridError

MAX_TURNS = 8
"""A prompt has the latest turns of a history, up to this many."""


@dataclass(frozen=True)
class Turn:
    """An earlier question, and its answer's `unsecured_sql` if it had one."""

    question: str
    unsecured_sql: str | None = None


@dataclass(frozen=True)
class Spelling:
    """A value that a column does not hold, and those like it that it does."""

    column: str
    wanted: str
    held: tuple[str, ...]


@dataclass(frozen=True)
class Question:
    text: str
    history: Sequence[Turn] = ()
    time_zone: str | None = None
    """An IANA name, in place of the schema's."""
    spellings: Sequence[Spelling] = ()

    @property
    def conversation(self) -> str:
        """All that was said, for what goes by its words."""
        earlier = (text for turn in self.history for text in (turn.question, turn.unsecured_sql or ""))
        return "\n".join([*earlier, self.text, *(one.column for one in self.spellings)])

    def asked(self, meanings: Sequence[str]) -> str:
        """The text, what its words mean, and what the data has to say about its values."""
        notes = (
            f"{one.column} has no {_quoted(one.wanted)}. It has {' and '.join(map(_quoted, one.held))}."
            for one in self.spellings
        )
        return "\n".join([self.text, *meanings, *notes])


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def time_zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise GridError(f'{name!r} is not a time zone. Give an IANA name, such as "Europe/Berlin".') from None


def today(now: datetime) -> str:
    """Given the date as SQL spells it, a small model puts it into statements that need none."""
    return f"Asked on {now:%A} {now.day} {now:%B %Y}, {now.tzinfo}."
