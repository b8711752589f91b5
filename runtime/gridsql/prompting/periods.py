"""Works out the days that a question means by "yesterday" or "last month".

Told only today's date, a model often takes "last month" for the last 30 days, or leaves the reckoning to a
database in another time zone. Only English wording that has one meaning is read. The rest is the model's.
"""

import re
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_STEPS = {"yesterday": -1, "today": 0, "tomorrow": 1, "last": -1, "this": 0, "next": 1}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_UNIT = "|".join([*_DAYS, *_MONTHS])
_COUNT = "|".join([r"[1-9]\d?\d?", *_NUMBERS])
_OWNER = r"the|their|its|his|her|whose|each|every|(?!what|how)\w+['\u2019]s"
_QUOTED = r"""(?<!\w)'[^']*'(?!\w)|"[^"]*"|\u201c[^\u201c\u201d]*\u201d"""
_AMBIGUOUS = rf"\b(?:(?:{_OWNER}) (?:last|next) \w+|(?:day before|day after|as of) \w+)"
_WORDING = re.compile(
    rf"(?ai){_QUOTED}|{_AMBIGUOUS}"
    r"|\b(?P<day>yesterday|today|tomorrow)\b"
    r"|\b(?P<step>last|this|next) (?P<whole>week|month|quarter|year)\b"
    rf"|(?<![\w.,-])(?<!ty )(?P<count>{_COUNT}) (?P<unit>{_UNIT})s? ago\b"
)
_IN_SENTENCE = re.compile(r"(?<=[^.?!:\s] )[A-Z][a-z]")


@dataclass(frozen=True)
class Period:
    wording: str
    unit: str
    start: date
    end: date | None = None
    """The day after its last. It is None where the wording names a point in time."""

    @property
    def basis(self) -> str:
        """The words that it rests on, and that a schema may define in its own way."""
        return f"{self.wording.split()[-1]} {self.unit} {'year' if self.unit == 'quarter' else ''}"

    @property
    def meaning(self) -> str:
        """Given the ends in words, a model writes `BETWEEN`, which takes a day too many."""
        days = f">= '{self.start}' AND < '{self.end}'" if self.end else f"'{self.start}'"
        return f'"{self.wording}" means: {days}'


def periods(question: str, today: date) -> Iterator[Period]:
    for found in _WORDING.finditer(question):
        # A capital in mid-sentence starts a name, as of the song Yesterday.
        if _IN_SENTENCE.match(question, found.start()):
            continue
        wording = found[0]
        if found["day"] or found["step"]:
            unit = (found["whole"] or "day").lower()
            start = _moved(_first_day(today, unit), _STEPS[(found["day"] or found["step"]).lower()], unit)
            yield Period(wording, unit, start, _moved(start, 1, unit))
        elif found["count"]:
            unit = found["unit"].lower()
            yield Period(wording, unit, _moved(today, -_number(found["count"]), unit))


def _number(count: str) -> int:
    return int(count) if count.isdigit() else _NUMBERS.index(count.lower()) + 1


def _first_day(day: date, unit: str) -> date:
    if unit in _DAYS:
        return day - timedelta(day.weekday() % _DAYS[unit])
    return day.replace(month=day.month - (day.month - 1) % _MONTHS[unit], day=1)


def _moved(day: date, count: int, unit: str) -> date:
    if unit in _DAYS:
        return day + timedelta(count * _DAYS[unit])
    year, month = divmod(day.year * 12 + day.month - 1 + count * _MONTHS[unit], 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
