"""Records as text for a terminal.

Questions and SQL come from callers, so every value is escaped: none can move the cursor, start a line
or pass for markup.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from gridsql.audit.record import Record
from gridsql.text import printable

if TYPE_CHECKING:
    from gridsql.audit.explain import Choice, Explanation

_ROW = "{:36}  {:20}  {:7}  {:16}  {:24}  {}"
HEADING = _ROW.format("ID", "TIME", "OUTCOME", "CALLER", "POLICY:ROLE", "REQUEST")


def row(record: Record) -> str:
    request = record.question or record.statement or record.reason or record.route
    return printable(
        _ROW.format(
            record.id,
            f"{record.time:%Y-%m-%dT%H:%M:%SZ}",
            record.outcome,
            record.caller or "-",
            ":".join(filter(None, (record.policy, record.role))) or "-",
            request if len(request) <= 60 else f"{request[:57]}...",
        )
    )


def page(record: Record, explanation: "Explanation") -> Iterator[str]:
    replay = explanation.replay
    fields = {
        "id": record.id,
        "time": record.time.isoformat(),
        "route": record.route,
        "outcome": record.outcome,
        "reason": record.reason,
        "caller": record.caller,
        "groups": ", ".join(record.groups),
        "policy": record.policy,
        "revision": record.revision,
        "role": record.role,
        "held as": ", ".join(explanation.subjects),
        "attributes": record.attributes and _quote(record.attributes),
        "model": record.model,
        "question": record.question,
        "statement": record.statement,
        "secured": record.sql,
        "replay": ": ".join(filter(None, (replay.status.replace("_", " "), replay.message))),
    }
    problems = [("problem", problem.get("message")) for problem in record.problems]
    yield from _table((name, value) for name, value in [*fields.items(), *problems] if value)
    if record.uses:
        yield ""
        grants = [
            (use.verb, ".".join(filter(None, (use.table, use.column))), f"tables: {_quote(use.grant)}")
            for use in record.uses
        ]
        yield from _table([("VERB", "NAME", "GRANTED BY"), *grants])
    if explanation.restrictions:
        yield ""
        yield from _table([("RESTRICTED", "BY"), *explanation.restrictions.items()])
    for number, (generation, steps) in enumerate(
        zip(record.generations, explanation.choices, strict=True), 1
    ):
        notes = " (repair)" * generation.repair + " (closed by the reserve)" * generation.closed_by_reserve
        yield ""
        yield printable(f"Generation {number}{notes}: {generation.text}")
        heading = ("STEP", "CHOSEN", "ALLOWED", "BLOCKED", "ALSO ALLOWED")
        yield from _table([heading, *(_step(position, step) for position, step in enumerate(steps))])


def _step(position: int, choice: "Choice") -> tuple[object, ...]:
    if choice.text is None:
        return position, f"token {choice.token}", "?", choice.blocked, "?"
    others = " ".join(map(_quote, choice.alternatives or ()))
    return position, _quote(choice.text), choice.allowed, choice.blocked, others


def _quote(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _table(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join([*map(str.ljust, row[:-1], widths), row[-1]]).rstrip()
