"""The writer: group commit into the spool, then to the store.

One thread spools whatever has arrived since its last write, and another ships whatever has been
spooled since its last segment. No timer is involved: a lone request waits for one write, and under
load the batches grow by themselves. Segments go out one at a time, so a stored chain never has a gap.
"""

import asyncio
import logging
import re
import secrets
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, Self

from gridsql.audit.record import AuditError, Record, encode, id_time
from gridsql.audit.shipper import Shipper
from gridsql.audit.spool import Spool
from gridsql.audit.trust import SigningKey, Trust, state_folder
from gridsql.store import FolderStore, Store, is_digest

Wait = Literal["store", "spool"]

MAX_RECORD = 32 << 20
SWEEP_SECONDS = 30
_FULL_BATCH = 4 << 20

logger = logging.getLogger(__name__)


class _Entry(NamedTuple):
    line: bytes
    time: datetime
    durable: Future[None]


@dataclass
class _Batch:
    """A file of the spool, and a segment to be."""

    sequence: int
    latest: datetime
    opened: float = field(default_factory=time.monotonic)
    size: int = 0
    records: int = 0
    waiting: list[Future[None]] = field(default_factory=list)
    writing: bool = False
    closed: bool = False
    lines: bytes = b""
    """Read once, so that every attempt to ship sends the same."""
    loss: AuditError | None = None


class AuditLog:
    """One chain of segments. It also finishes the chains of dead writers that it finds in `spool`.

    `wait` says what a record must reach to count as durable: "spool" is for a persistent volume. With
    `trust`, the public key and the heads are kept in that folder. Once `max_backlog` bytes are waiting
    for the store, records are refused.
    """

    def __init__(
        self,
        store: Store,
        key: SigningKey | Path,
        spool: Path,
        *,
        wait: Wait = "store",
        trust: Path | None = None,
        timeout: float = 10,
        max_backlog: int = 512 << 20,
    ) -> None:
        if wait not in ("store", "spool"):
            raise AuditError(f'the audit log waits for "store" or "spool", not {wait!r}')
        host = re.sub(r"[^0-9A-Za-z-]", "-", socket.gethostname())[:63]
        self.chain = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{host}-{secrets.token_hex(4)}"
        self.backlog = 0
        """Bytes that the store does not have yet."""
        self._wait = wait
        self._timeout = timeout
        self._max_backlog = max_backlog
        self._shipper = Shipper(store, key, trust)
        self._spool = Spool(spool, self.chain)
        self._changed = threading.Condition()
        self._queue: deque[_Entry] = deque()
        self._batches: deque[_Batch] = deque()
        self._shipped = 0
        self._latest = datetime.now(UTC)
        self._faults: dict[str, str] = {}
        self._closing = False
        self._swept = threading.Event()
        self._stopped = threading.Event()
        try:
            self._shipper.key()
            self._spool.create()
        except OSError as error:
            raise AuditError(f"cannot start the audit log: {error}") from error
        loops = self._spool_forever, self._ship_forever, partial(self._recover_forever, spool)
        self._threads = [threading.Thread(target=loop, name="gridsql-audit", daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    async def append(self, record: Record) -> None:
        """Return once the record is durable, or raise `AuditError`: then nothing may be released.

        Neither a time-out nor a cancellation withdraws the record.
        """
        try:
            await asyncio.wait_for(asyncio.wrap_future(self.submit(record)), self._timeout)
        except TimeoutError:
            cause = self.fault or f"the {self._wait} is slow"
            raise AuditError(
                f"record {record.id} is not durable after {self._timeout:g} s: {cause}"
            ) from None

    def submit(self, record: Record) -> Future[None]:
        """Queue a record without waiting, from any thread. The future ends when the record is durable."""
        if record.revision is not None and not is_digest(record.revision):
            raise AuditError(f"record {record.id} cannot be stored: its revision is not a digest")
        durable: Future[None] = Future()
        durable.set_running_or_notify_cancel()
        with self._changed:
            # Readers seek by time, so it must not run backwards along a chain when the clock does.
            record.time = self._latest = max(self._latest, datetime.now(UTC), id_time(record.id))
            line = encode(record)
            if self._closing:
                raise AuditError("the audit log is closed")
            if len(line) > MAX_RECORD:
                raise AuditError(f"record {record.id} is larger than {MAX_RECORD >> 20} MiB")
            if self.backlog + len(line) > self._max_backlog:
                raise AuditError(f"the audit backlog is full: {self.fault or 'the store is slow'}")
            self.backlog += len(line)
            self._queue.append(_Entry(line, record.time, durable))
            self._changed.notify_all()
        return durable

    def heads(self) -> dict[str, str]:
        """How far the store has acknowledged each chain, as entries for `Trust.add`."""
        return Trust(heads=self._shipper.heads.copy()).entries()

    @property
    def lag(self) -> float:
        """Seconds for which the oldest spooled record has waited for the store."""
        with self._changed:
            return time.monotonic() - self._batches[0].opened if self._batches else 0.0

    @property
    def fault(self) -> str | None:
        """Why the last write to the spool or the store failed, until one succeeds."""
        return self._faults.get("spool") or self._faults.get("store")

    def close(self, timeout: float | None = None) -> None:
        """Ship what is left. Whatever the store has not taken in time stays in the spool."""
        deadline = time.monotonic() + (self._timeout if timeout is None else timeout)
        with self._changed:
            self._closing = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self.backlog, deadline - time.monotonic())
        self._swept.wait(deadline - time.monotonic())
        with self._changed:
            self._stopped.set()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(1)
        with self._changed:
            left = [entry.durable for entry in self._queue]
            self._queue.clear()
            for batch in self._batches:
                left += batch.waiting
                batch.waiting = []
        _settle(left, AuditError("the audit log was closed before the store took the record"))
        if self.backlog:
            logger.error("%d bytes of audit records stay in the spool until the next start", self.backlog)
        self._spool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _spool_forever(self) -> None:
        while self._spool_next():
            pass

    def _spool_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopped.is_set())
            if self._stopped.is_set():
                return False
            if not self._batches or self._batches[-1].closed:
                self._batches.append(_Batch(self._shipped + len(self._batches), self._queue[0].time))
            batch = self._batches[-1]
            batch.writing = True
            entries, size = [], 0
            while self._queue and batch.size + size < _FULL_BATCH:
                entries.append(self._queue.popleft())
                size += len(entries[-1].line)
        failure = None
        try:
            lines = b"".join(entry.line for entry in entries)
            self._spool.write(batch.sequence, batch.size, lines, sync=self._wait == "spool")
        except OSError as error:
            failure = AuditError(f"cannot write the audit spool: {error}")
        self._report("spool", failure)
        futures = [entry.durable for entry in entries]
        with self._changed:
            batch.writing = False
            if failure:
                self.backlog -= size
                batch.closed = True
                if not batch.size:
                    self._batches.pop()
            else:
                batch.size += size
                batch.records += len(entries)
                batch.latest = entries[-1].time
                batch.closed |= batch.size >= _FULL_BATCH
                if self._wait == "store":
                    batch.waiting += futures
                    futures = []
            self._changed.notify_all()
        _settle(futures, failure)
        return True

    def _ship_forever(self) -> None:
        while batch := self._close_oldest():
            if not self._persist("store", partial(self._ship, batch)):
                return
            with self._changed:
                self._batches.popleft()
                self._shipped += 1
                self.backlog -= batch.size
                waiting, batch.waiting = batch.waiting, []
                self._changed.notify_all()
            _settle(waiting, batch.loss)

    def _close_oldest(self) -> _Batch | None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._stopped.is_set() or (self._batches and self._batches[0].size)
            )
            if self._stopped.is_set():
                return None
            batch = self._batches[0]
            batch.closed = True
            self._changed.wait_for(lambda: not batch.writing)
            return batch

    def _ship(self, batch: _Batch) -> None:
        if not batch.lines:
            lines = self._spool.read(batch.sequence)[: batch.size]
            lines = lines[: lines.rfind(b"\n") + 1]
            if lost := batch.records - lines.count(b"\n"):
                batch.loss = AuditError(f"{lost} records were lost with the spool")
                logger.error("%s", batch.loss)
                lines += encode(Record(route="", outcome="error", reason=str(batch.loss), time=batch.latest))
            batch.lines = lines
        self._shipper.ship(self.chain, batch.sequence, batch.lines)
        self._spool.remove(batch.sequence)

    def _recover_forever(self, root: Path) -> None:
        """On a shared volume, a writer can die long after this one has started."""
        while self._persist("recovery", partial(self._recover, root)):
            if self._stopped.wait(SWEEP_SECONDS):
                return

    def _recover(self, root: Path) -> None:
        failure = None
        for spool in Spool.abandoned(root):
            try:
                self._shipper.finish(spool)
            except Exception as error:  # One chain that cannot be finished must not hold back the rest.
                failure = error
        self._swept.set()
        if failure:
            raise failure

    def _persist(self, task: str, attempt: Callable[[], None]) -> bool:
        """Repeat until it works or the log is closed. No error may end a thread that holds records."""
        pause = 0.05
        while True:
            try:
                attempt()
            except Exception as error:
                self._report(task, error)
            else:
                self._report(task, None)
                return True
            if self._stopped.wait(pause):
                return False
            pause = min(2 * pause, 2)

    def _report(self, task: str, error: Exception | None) -> None:
        if error is not None:
            if task not in self._faults:
                logger.error("the audit %s is failing: %s", task, error)
            self._faults[task] = str(error)
        elif self._faults.pop(task, None) is not None:
            logger.info("the audit %s works again", task)


def _settle(futures: list[Future[None]], failure: AuditError | None) -> None:
    for future in futures:
        if failure:
            future.set_exception(AuditError(*failure.args))
        else:
            future.set_result(None)


def open_log(
    store: Store,
    *,
    key: Path | None = None,
    spool: Path | None = None,
    wait: Wait = "store",
    timeout: float = 10,
) -> AuditLog:
    """The log as a server opens it.

    Without `key`, this process signs with a new key that never leaves its memory, and keeps the public
    half and its heads where `gridsql audit` looks by default. So does any writer to a folder.
    """
    state = state_folder(store)
    trust = state / "trust" if key is None or isinstance(store, FolderStore) else None
    return AuditLog(
        store, key or SigningKey(), spool or state / "spool", wait=wait, trust=trust, timeout=timeout
    )
