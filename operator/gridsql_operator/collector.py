"""Deletes from the store the artifacts and catalogs that nothing uses and no audit record names.

The wait runs from when an object was first seen unused, not from when it was written: a pod may still
hold a record that names it. A restart begins the wait again, which errs towards keeping.
"""

import time
from collections.abc import Callable
from functools import partial

from gridsql_operator import metrics
from gridsql_operator.context import Context
from gridsql_operator.kinds import POLICY, SCHEMA, Key
from gridsql_operator.schemas import CATALOGS, catalog_key


class Collector:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._retain = context.settings.retain_hours * 3600
        self._unused_since: dict[str, float] = {}

    def __call__(self, _: Key) -> float:
        context, store = self._context, self._context.store
        stored: dict[str, Callable[[], None]] = {
            **{name: partial(store.delete_artifact, name) for name in store.unpinned_artifacts()},
            **{entry.key: partial(store.delete, entry.key) for entry in store.list(CATALOGS)},
        }
        now = time.monotonic()
        self._unused_since = {
            name: self._unused_since.get(name, now) for name in stored.keys() - self._used()
        }
        for name, since in self._unused_since.items():
            if now - since >= self._retain and context.cluster.leading() and name not in self._used():
                stored[name]()
                metrics.COLLECTED.inc()
        return min(self._retain / 4, 600)

    def _used(self) -> set[str]:
        context = self._context
        used = {policy.get("status", {}).get("revision") for policy in context.cache.list(POLICY)}
        used |= {build.compiled.revision for build in list(context.builds.values()) if build.compiled}
        for fleet in list(context.fleets.values()):
            used |= {entry.revision for entry in fleet.assignment.policies.values()}
        for schema in context.cache.list(SCHEMA):
            used.add(
                catalog_key(schema["metadata"]["namespace"], schema.get("status", {}).get("revision", ""))
            )
        return used
