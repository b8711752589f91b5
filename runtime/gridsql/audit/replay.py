"""Rebuild a record's masks and secured statement from the stored artifact and vocabulary.

No model is involved: the record says which tokens were chosen, and replay shows what they were chosen
from. A record of another SQL version is tried all the same, since most changes touch few masks.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from gridsql import _kernel, constraints
from gridsql.audit.record import AuditError, Generation, Record, release
from gridsql.audit.tracing import trace, uses
from gridsql.errors import GridError
from gridsql.policy.policy import Policy
from gridsql.policy.role import Role
from gridsql.store import Corrupt, NotFound, Store, StoreError

Status = Literal["identical", "nothing_to_replay", "different", "missing_input", "other_version"]


@dataclass(frozen=True)
class Replay:
    status: Status
    message: str | None = None

    @property
    def ok(self) -> bool:
        return self.status in ("identical", "nothing_to_replay")


def _was_checked(record: Record) -> bool:
    """A request that was turned away, or cut short, can hold a statement that got no verdict."""
    return record.sql is not None or (record.statement is not None and bool(record.problems))


class Replayer:
    """Keeps the few policies and vocabularies that neighbouring records share."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._policy = lru_cache(maxsize=32)(self._load_policy)
        self._vocabulary = lru_cache(maxsize=4)(self._load_vocabulary)
        self._constraint = lru_cache(maxsize=128)(Role.constraint)
        self._callers_own = lru_cache(maxsize=32)(self._load_constraint)

    def replay(self, record: Record) -> Replay:
        """Raises only if the store fails, which says nothing about the record."""
        if not (record.generations or _was_checked(record)):
            return Replay("nothing_to_replay")
        try:
            for number, generation in enumerate(record.generations, 1):
                self._generation(record, generation, number)
            if _was_checked(record):
                self._verdict(record)
        except (NotFound, Corrupt) as error:
            return Replay("missing_input", str(error))
        except StoreError:
            raise
        except GridError as error:
            # Other constraints have no version of their own, so any release may have changed them.
            same = (
                record.release == release()
                if record.constraint
                else record.sql_version == _kernel.SQL_VERSION
            )
            if same:
                return Replay("different", str(error))
            return Replay(
                "other_version",
                f"replay it with gridsql {record.release} (SQL version {record.sql_version}); "
                f"this is gridsql {release()} (SQL version {_kernel.SQL_VERSION}), in which {error}",
            )
        return Replay("identical")

    def vocabulary(self, record: Record) -> _kernel.Vocabulary:
        if record.vocabulary is None:
            raise AuditError("the record names no vocabulary")
        return self._vocabulary(record.vocabulary)

    def constraint(self, record: Record) -> _kernel.Constraint:
        if record.constraint and record.revision:
            return self._callers_own(record.constraint, record.revision, self.vocabulary(record))
        return self._constraint(self.role(record), self.vocabulary(record))

    def role(self, record: Record) -> Role:
        if record.revision is None or record.role is None:
            raise AuditError("the record names no artifact or no role")
        return self._policy(record.revision).role(record.role)

    def _load_constraint(self, kind: str, name: str, vocabulary: _kernel.Vocabulary) -> _kernel.Constraint:
        build: Callable[..., _kernel.Constraint] = getattr(constraints, kind)
        return build(json.loads(self._store.get_artifact(name)), vocabulary)

    def _load_policy(self, revision: str) -> Policy:
        return Policy.from_artifact(self._store.get_artifact(revision))

    def _load_vocabulary(self, name: str) -> _kernel.Vocabulary:
        return _kernel.Vocabulary.from_bytes(self._store.get_vocabulary(name))

    def _generation(self, record: Record, recorded: Generation, number: int) -> None:
        tokens = [step.token for step in recorded.steps]
        rebuilt = trace(self.constraint(record), self.vocabulary(record), tokens, recorded.max_tokens)
        for position, (then, now) in enumerate(zip(recorded.steps, rebuilt.steps, strict=True)):
            if then != now:
                what = "configuration" if then.configuration != now.configuration else "mask"
                raise AuditError(f"the {what} differs at step {position} of generation {number}")
        for name in ("chain", "text", "closed_by_reserve"):
            if getattr(recorded, name) != getattr(rebuilt, name):
                raise AuditError(f"`{name}` differs in generation {number}")

    def _verdict(self, record: Record) -> None:
        if record.statement is None:
            raise AuditError("the record has a secured statement and no statement")
        verdict = self.role(record).check(record.statement, record.attributes)
        if record.sql is None:
            if verdict.allowed:
                raise AuditError("the denied statement passes the check")
            return
        whole = [one.text.strip() for one in record.generations if not one.closed_by_reserve]
        if record.generations and record.statement.strip() not in whole:
            raise AuditError("the statement is not one that the model finished")
        if not verdict.allowed:
            raise AuditError(f"the statement fails the check: {verdict.problems[0]}")
        if verdict.sql != record.sql:
            raise AuditError("the secured statement differs")
        if uses(verdict) != record.uses:
            raise AuditError("the grants used differ")
