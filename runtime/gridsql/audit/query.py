"""Which records a command is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import get_args

from gridsql.audit.reader import Reader
from gridsql.audit.record import AuditError, Outcome, Record

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_time(text: str | None) -> datetime | None:
    """ISO 8601, in UTC unless it says otherwise, or an age such as `90m`."""
    if text is None:
        return None
    try:
        if age := re.fullmatch(r"([0-9]+)([smhdw])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise AuditError(f"{text!r} is not a time: write 2027-01-31, 2027-01-31T09:30Z, 90m or 7d") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class Query:
    """Every condition that is given must hold."""

    since: datetime | None = None
    until: datetime | None = None
    caller: str | None = None
    policy: str | None = None
    role: str | None = None
    table: str | None = None
    outcome: str | None = None

    def __post_init__(self) -> None:
        if self.outcome not in (None, *get_args(Outcome)):
            raise AuditError(f"{self.outcome!r} is not an outcome; they are {', '.join(get_args(Outcome))}")

    def run(self, reader: Reader) -> Iterator[Record]:
        return filter(self._matches, reader.records(self.since, self.until))

    def _matches(self, record: Record) -> bool:
        for name in ("caller", "policy", "role", "outcome"):
            if getattr(self, name) not in (None, getattr(record, name)):
                return False
        if self.table is None:
            return True
        return any(f".{use.table}".casefold().endswith(f".{self.table}".casefold()) for use in record.uses)
