"""Which records a command is about."""

import re
from collections.abc import Iterable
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
    text: str | None = None
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.outcome not in (None, *get_args(Outcome)):
            raise AuditError(f"{self.outcome!r} is not an outcome; they are {', '.join(get_args(Outcome))}")
        if self.since and self.until and self.since >= self.until:
            raise AuditError(f"no time is both since {self.since} and before {self.until}")

    def run(self, reader: Reader) -> Iterable[Record]:
        if self.limit:
            return reader.newest(self.limit, self._matches, self.since, self.until)
        return filter(self._matches, reader.records(self.since, self.until))

    def _matches(self, record: Record) -> bool:
        return (
            self.caller in (None, record.caller)
            and self.role in (None, record.role)
            and self.outcome in (None, record.outcome)
            and self.policy in (None, record.policy, (record.policy or "").rpartition("/")[2])
            and (self.table is None or _uses(record, self.table))
            and (self.text is None or _mentions(record, self.text))
        )


def _uses(record: Record, table: str) -> bool:
    return any(f".{use.table}".casefold().endswith(f".{table}".casefold()) for use in record.uses)


def _mentions(record: Record, text: str) -> bool:
    """Whatever the case and the spacing, which a database's own log does not keep."""
    wanted, *fields = (
        " ".join(part.casefold().split())
        for part in (text, record.question, record.statement, record.sql)
        if part is not None
    )
    return any(wanted in field for field in fields)
