"""Files on their way to the store.

Uploads have their own threads, so a slow store never holds up a compile, and so never a revocation.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gridsql.store import StoreError
from gridsql_operator import metrics
from gridsql_operator.kinds import Key
from gridsql_operator.workqueue import WorkQueue


@dataclass
class Parcel:
    file: Path
    since: float = field(default_factory=time.monotonic)
    failed: bool = False
    tried: threading.Event = field(default_factory=threading.Event)


class Outbox:
    """Holds the latest file of each resource, until `put` has stored it."""

    def __init__(self, name: str) -> None:
        self._queue = WorkQueue(name, threads=4, per_namespace=2)
        self._lock = threading.Lock()
        self._parcels: dict[Key, Parcel] = {}

    def start(self, put: Callable[[Key, bytes], object], changed: Callable[[Key], None]) -> None:
        self._queue.start(lambda key: self._send(key, put, changed))

    def add(self, key: Key, file: Path) -> Parcel:
        with self._lock:
            self._parcels[key] = parcel = Parcel(file)
        self._queue.add(key)
        return parcel

    def discard(self, key: Key) -> None:
        with self._lock:
            self._parcels.pop(key, None)

    def pending(self, key: Key) -> Parcel | None:
        return self._parcels.get(key)

    def _send(self, key: Key, put: Callable[[Key, bytes], object], changed: Callable[[Key], None]) -> None:
        if (parcel := self.pending(key)) is None:
            return
        try:
            put(key, parcel.file.read_bytes())
        except FileNotFoundError:
            pass  # Its resource has moved on.
        except StoreError:
            metrics.UPLOADS.labels("failed").inc()
            if not parcel.failed:
                parcel.failed = True
                parcel.tried.set()
                changed(key)
            raise
        else:
            metrics.UPLOADS.labels("stored").inc()
        with self._lock:
            if self._parcels.get(key) is parcel:
                del self._parcels[key]
        parcel.tried.set()
        changed(key)
