"""Every write to the API server. Each is skipped if it would change nothing, and refused unless we lead."""

import contextlib
import logging
from collections.abc import Callable

from gridsql.errors import GridError
from gridsql.kube import CONFIG_MAP, Kind, Kube, KubeError, Object
from gridsql.resources import GROUP
from gridsql_operator import metrics
from gridsql_operator.cache import Cache, fingerprint
from gridsql_operator.kinds import EVENT, FINALIZER, SERVER_LABEL, Key, condition, labels_of
from gridsql_operator.status import PROGRESSING, Outcome, Status, render, timestamp

_APPLIED = f"{GROUP}/applied"

logger = logging.getLogger(__name__)


class NotLeading(GridError):
    """The Lease has not been renewed in time."""


class NameTaken(GridError):
    """An object that a GridServer needs exists, and is not the server's."""

    def __init__(self, kind: Kind, key: Key) -> None:
        super().__init__(f"{kind.name} {key} exists and does not belong to this server; rename one of them")


def contains(live: object, wanted: object) -> bool:
    """Whether `live` is `wanted` with defaults added."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(contains(live.get(name), value) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(contains, live, wanted))
    return live == wanted or (live is None and not wanted)


class Cluster:
    def __init__(self, kube: Kube, cache: Cache, leading: Callable[[], bool]) -> None:
        self.kube = kube
        self.cache = cache
        self.leading = leading
        self._applied: dict[tuple[Kind, Key], tuple[str, str]] = {}

    def write(
        self, kind: Kind, method: str, path: str, body: object, media: str = "json", **query: str
    ) -> Object:
        if not self.leading():
            raise NotLeading("not writing until the Lease is renewed")
        metrics.WRITES.labels(kind.name).inc()
        headers = {"Content-Type": f"application/{media}"}
        answer = self.kube.request(method, path, body, headers, fieldManager="gridsql-operator", **query)
        self.cache.put(kind, answer, only_known=True)
        return answer

    def force(self, kind: Kind, desired: Object) -> Object:
        """A server-side apply."""
        return self.write(
            kind, "PATCH", kind.path(*Key.of(desired)), desired, "apply-patch+yaml", force="true"
        )

    def apply(self, kind: Kind, desired: Object) -> Object:
        """Make one of a server's objects as desired, and return it."""
        key, mark = Key.of(desired), fingerprint(desired)
        desired = desired | {"metadata": desired["metadata"] | {"annotations": {_APPLIED: mark}}}
        live = self.cache.get(kind, key) or self.kube.get(kind.path(*key))
        if live is not None:
            if labels_of(live).get(SERVER_LABEL) != labels_of(desired)[SERVER_LABEL]:
                raise NameTaken(kind, key)
            # The API server rewrites some values, such as 0.5 to 500m, so `contains` alone would never rest.
            same = self._applied.get((kind, key)) == (mark, live["metadata"]["resourceVersion"])
            if same or contains(live, {name: desired[name] for name in ("metadata", "spec")}):
                return live
        live = self.force(kind, desired)
        self._applied[kind, key] = (mark, live["metadata"]["resourceVersion"])
        return live

    def save(self, metadata: Object, data: dict[str, str], live: Object | None) -> None:
        """Create a ConfigMap, or replace `live` provided that nobody has changed it since."""
        namespace, name = metadata["namespace"], metadata["name"]
        if live is None:
            self.write(CONFIG_MAP, "POST", CONFIG_MAP.path(namespace), CONFIG_MAP.new(metadata, data=data))
        elif live["data"] != data or not contains(live["metadata"], metadata):
            body = CONFIG_MAP.new(live["metadata"] | metadata, data=data)
            self.write(CONFIG_MAP, "PUT", CONFIG_MAP.path(namespace, name), body)

    def set_finalizer(self, kind: Kind, body: Object, *, present: bool) -> None:
        finalizers = body["metadata"].get("finalizers", [])
        if (FINALIZER in finalizers) != present:
            changed = (
                [*finalizers, FINALIZER] if present else [name for name in finalizers if name != FINALIZER]
            )
            metadata = {"resourceVersion": body["metadata"]["resourceVersion"], "finalizers": changed}
            self._patch(kind, kind.path(*Key.of(body)), {"metadata": metadata}, "merge-patch+json")

    def set_status(
        self, kind: Kind, body: Object, outcome: Outcome, details: Status, warning: Outcome | None = None
    ) -> None:
        """Write the status, and an Event for each outcome that is news."""
        status = render(body, outcome, details, warning)
        if status == body.get("status"):
            return
        operations = [
            {"op": "test", "path": "/metadata/uid", "value": body["metadata"]["uid"]},
            {"op": "add", "path": "/status", "value": status},
        ]
        self._patch(kind, f"{kind.path(*Key.of(body))}/status", operations, "json-patch+json")
        for now in status["conditions"]:
            before = condition(body, now["type"])
            news = any(before.get(field) != now[field] for field in ("reason", "message"))
            if news and now["type"] in ("Ready", "Degraded") and now["reason"] != PROGRESSING:
                good = (now["type"], now["status"]) == ("Ready", "True")
                self.announce(kind, body, now["reason"], now["message"], warning=not good)

    def announce(self, kind: Kind, body: Object, reason: str, message: str, *, warning: bool) -> None:
        key, now = Key.of(body), timestamp()
        logger.log(
            logging.WARNING if warning else logging.INFO, "%s %s: %s: %r", kind.name, key, reason, message
        )
        subject = {"namespace": key.namespace, "name": key.name, "uid": body["metadata"]["uid"]}
        event = EVENT.new(
            {"generateName": f"{key.name[:50].rstrip('.-')}-"},
            involvedObject={"apiVersion": kind.api_version, "kind": kind.name, **subject},
            type="Warning" if warning else "Normal",
            reason=reason,
            message=message[:1024],
            source={"component": "gridsql-operator"},
            firstTimestamp=now,
            lastTimestamp=now,
            count=1,
        )
        with contextlib.suppress(KubeError):  # A namespace that is being deleted takes no Events.
            self.write(EVENT, "POST", EVENT.path(key.namespace), event)

    def _patch(self, kind: Kind, path: str, patch: object, media: str) -> None:
        try:
            self.write(kind, "PATCH", path, patch, media)
        except KubeError as error:
            if error.status != 404:
                raise
