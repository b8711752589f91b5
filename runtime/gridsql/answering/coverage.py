"""How well a statement covers its question, by the words that the two share.

Likelihood alone favours short statements, which drop a condition. So a statement is also charged for each
term of the question that it omits, for each name that the question does not mention, and for each join
against the schema's keys. Values and names match in any language, and the cues for operators only in English.
"""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from gridsql.policy import Use
from gridsql.prompting import Prompter, Question
from gridsql.prompting.relevance import words

UNASKED = 0.4
"""The charge for a name that the question does not mention, where an omission's is 1."""
MOST_UNASKED = 3
"""No more names are charged for. Analytic SQL uses many that no question spells out."""
ROOT = 6
"""Words that share this many first letters are taken for one, such as "director" and "directed"."""

FILLERS = words("a an and as at by for from in is number of on or the to where with")
_CLOCKS = words("current now today curdate localtimestamp")
"""A statement covers a period with one of these, or with the period's year."""
_TIMES = words("date time day")
"""A period mentions these, as in `payment_date`."""
_VALUE = re.compile(r"""\d+|(?<=[^.?!] )[A-Z]\w+|(?<!\w)['"][^'"]+['"]""")
_JOINED = re.compile(r"(?i)\s*(=|(not\s+)?in)\s*(?P<subquery>\(\s*select\s+(distinct\s+)?)?(\w+\.)?")
_COUNTED = re.compile(r"(?i)\bcount\s*\(\s*(distinct\s+)?(\w+\.)?\Z")
_MOST = r"(?!request|interest|contest|digest|forest|harvest|invest|manifest|suggest)\w{3,}est|(?<!at )most"
_CUES = {
    "how many|count": "count",
    "average": "avg",
    "sum": "sum",
    "distinct|different|unique": "distinct group",
    "each": "group",
    rf"{_MOST}|maximum|minimum|ordered|order of|sort\w*|alphabet\w*": "order max min",
    rf"{_MOST}|top": "limit max min",
    r"no|not|never|without|\w+n't": "not except null",
}
"""What a question says, and the keywords of which its statement should then have one."""

_CUED = [(re.compile(rf"(?i)\b({cue})\b"), words(keywords)) for cue, keywords in _CUES.items()]

Term = Set[str]
"""The stems of which any one covers it."""

_stems = lru_cache(50_000)(words)
"""For the names of a schema."""


@dataclass(frozen=True)
class Fault:
    """A part of the statement that is charged for."""

    start: int
    end: int
    charge: float


@dataclass(frozen=True)
class Fit:
    omitted: list[Term]
    unasked: list[Fault]
    """The columns that the conversation does not mention, and the tables that are only joined, each by the
    share of its words."""
    strays: list[Fault]
    """The joins of two keys that no foreign key relates, and of a column with itself."""

    @property
    def charge(self) -> float:
        unasked = min(sum(fault.charge for fault in self.unasked), UNASKED * MOST_UNASKED)
        return len(self.omitted) + len(self.strays) + unasked


class Coverage:
    def __init__(self, question: Question, prompter: Prompter) -> None:
        text, self._keys, periods = question.text, prompter.keys, prompter.periods(question)
        for period in periods:
            text = text.replace(period.wording, "")
        asked = words(text) - FILLERS
        self._mentioned = roots(words(question.conversation))
        self._names = asked & prompter.names
        values = (asked & prompter.values).union(*map(words, _VALUE.findall(text)))
        for spelling in question.spellings:
            values -= words(spelling.wanted)
        self._written: list[Term] = [{value} for value in values - prompter.names - FILLERS]
        self._written += filter(None, (words(" ".join(one.held)) for one in question.spellings))
        self._written += [keywords for cue, keywords in _CUED if cue.search(text)]
        self._written += [{str(period.start.year), *_CLOCKS} for period in periods]
        self._mentioned |= _TIMES if periods else set()
        for term in prompter.glossary.used_in(question.text):
            self._mentioned |= roots(words(term.sql))
            self._written += [
                {stem} for stem in words(term.sql) & (prompter.names | prompter.values) - FILLERS
            ]

    def fit(self, sql: str, uses: list[Use]) -> Fit:
        uses = sorted(uses, key=lambda use: use.start)
        joining, strays = self._joins(sql, uses)
        columns = [use for use in uses if use.column and use not in joining]
        spelled = {use.column or "" for use in columns if not sql.endswith("*", use.start, use.end)}
        tables = {use.table for use in uses}
        written = roots(words(sql.replace("!=", " not ").replace("<>", " not ")))
        omitted: list[Term] = [{name} for name in self._names.difference(*map(_stems, spelled | tables))]
        omitted += [term for term in self._written if roots(term).isdisjoint(written)]
        joined = tables - {use.table for use in columns} if len(tables) > 1 else ()
        names = {
            use.table: (use, _stems(use.table)) for use in uses if use.table in joined and not use.column
        }
        for use in columns:
            # To count a table's key is to count its rows.
            if not (_place(use) in self._keys and _COUNTED.search(sql, max(use.start - 80, 0), use.start)):
                stems = _stems(use.column or "")
                names.setdefault(
                    f"{use.table}.{use.column}", (use, stems - FILLERS - _stems(use.table) or stems)
                )
        unasked = [
            Fault(use.start, use.end, UNASKED * len(others) / len(stems))
            for use, stems in names.values()
            if (others := roots(stems) - self._mentioned)
        ]
        return Fit(omitted, unasked, strays)

    def misfits(self, sql: str, uses: list[Use]) -> bool:
        """Whether it omits a term, or names a column that was not asked for."""
        spelled = [use for use in uses if not (use.column and sql.endswith("*", use.start, use.end))]
        return self.fit(sql, spelled).charge >= UNASKED

    def _joins(self, sql: str, uses: list[Use]) -> tuple[set[Use], list[Fault]]:
        """The columns that only join two tables, and those joins that are astray."""
        joining, strays = set[Use](), list[Fault]()
        for a, b in pairwise(use for use in uses if use.column):
            if how := _JOINED.fullmatch(sql, a.end, b.start):
                left, right = (self._keys.get(_place(use)) for use in (a, b))
                if (left and right and left.isdisjoint(right)) or _is_idle(sql, a, b, how, uses):
                    strays.append(Fault(a.start, b.end, 1))
                if bool(left) == bool(right) or a.column == b.column:
                    joining |= {a, b}
        return joining, strays


def _is_idle(sql: str, a: Use, b: Use, how: re.Match[str], uses: list[Use]) -> bool:
    """Whether both sides are one row's one column, as in `id IN (SELECT id FROM t)` where `t` has no `id`."""
    if _place(a) != _place(b):
        return False
    if how["subquery"]:
        return not any(use.table == b.table and not use.column and use.start > b.start for use in uses)
    return "." not in sql[max(a.start - 1, 0) : b.end]


def _place(use: Use) -> tuple[str, str]:
    return use.table, use.column or ""


def roots(stems: Set[str]) -> set[str]:
    return {stem[:ROOT] for stem in stems}
