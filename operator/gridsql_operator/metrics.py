"""The operator's Prometheus metrics. No label holds a user's text but a namespace's name."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gridsql_operator.cache import Cache
from gridsql_operator.kinds import POLICY, SCHEMA, SERVER, condition

_PREFIX = "gridsql_operator"

LEADER = Gauge(f"{_PREFIX}_leader", "1 while this replica holds the Lease.")
DEAD_WATCHES = Gauge(f"{_PREFIX}_dead_watches", "Watches that have stopped delivering changes.")
QUEUED = Gauge(f"{_PREFIX}_queue_depth", "Keys that are due and waiting.", ["queue"])
RECONCILE_SECONDS = Histogram(f"{_PREFIX}_reconcile_seconds", "Time of one reconcile.", ["queue"])
RECONCILE_ERRORS = Counter(
    f"{_PREFIX}_reconcile_errors", "Reconciles that failed and will repeat.", ["queue"]
)
COMPILES = Counter(f"{_PREFIX}_compiles", "Jobs given to workers.", ["work", "result"])
WRITES = Counter(f"{_PREFIX}_writes", "Writes to the API server, the Lease's apart.", ["kind"])
UPLOADS = Counter(f"{_PREFIX}_uploads", "Writes to the store.", ["result"])
COLLECTED = Counter(f"{_PREFIX}_collected", "Unused artifacts and catalogs deleted from the store.")


class Resources(Collector):
    """Counts resources by state when it is scraped."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def collect(self) -> Iterator[GaugeMetricFamily]:
        tally: Tally[tuple[str, str, str]] = Tally()
        for kind in (SCHEMA, POLICY, SERVER):
            for body in self._cache.list(kind):
                states = (
                    state
                    for state in ("Stalled", "Reconciling", "Degraded", "Ready")
                    if condition(body, state).get("status") == "True"
                )
                tally[kind.name, body["metadata"]["namespace"], next(states, "Reconciling")] += 1
        labels = ["kind", "resource_namespace", "state"]
        family = GaugeMetricFamily(f"{_PREFIX}_resources", "Resources by state.", labels=labels)
        for values, count in tally.items():
            family.add_metric(values, count)
        yield family
