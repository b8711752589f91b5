"""Leader election by Lease. kopf's own peering goes by priority, and pauses replicas that are equal.

Clocks are not compared: a Lease has run out when it has not changed for its duration, by our own clock.
A leader that cannot renew stops writing before anyone can take over, and goes on if nobody has.
"""

import time
from datetime import UTC, datetime

from gridsql.kube import Kube, Object
from gridsql_operator.kinds import LEASE

NAME = "gridsql-operator"


class Lease:
    def __init__(self, kube: Kube, namespace: str, identity: str, seconds: int) -> None:
        self.lost = False
        """Another replica has led since we did, so all that we remember may be out of date."""
        self._kube = kube
        self._namespace = namespace
        self._identity = identity
        self._seconds = seconds
        self._observed = ("", 0.0)
        self._valid_until: float | None = None

    @property
    def held(self) -> bool:
        return not self.lost and self._valid_until is not None and time.monotonic() < self._valid_until

    def renew(self) -> None:
        """Take or keep the Lease if we may. Raises `KubeError`, also when another replica was quicker."""
        started = time.monotonic()
        found = self._kube.get(LEASE.path(self._namespace, NAME))
        spec: Object = found.get("spec", {}) if found else {}
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        if spec.get("holderIdentity") != self._identity:
            if self._valid_until is not None:
                self.lost = True
                return
            if found and spec.get("holderIdentity") and not self._has_run_out(found):
                return
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        if found:
            self._kube.request("PUT", LEASE.path(self._namespace, NAME), found | {"spec": spec})
        else:
            self._kube.request("POST", LEASE.path(self._namespace), LEASE.new({"name": NAME}, spec=spec))
        self._valid_until = started + self._seconds * 2 / 3

    def release(self) -> None:
        """Let another replica take over at once."""
        held, self.lost = self.held, True
        path = LEASE.path(self._namespace, NAME)
        if held and (found := self._kube.get(path)) and found["spec"].get("holderIdentity") == self._identity:
            found["spec"]["holderIdentity"] = ""
            self._kube.request("PUT", path, found)

    def _has_run_out(self, lease: Object) -> bool:
        now, version = time.monotonic(), lease["metadata"]["resourceVersion"]
        if self._observed[0] != version:
            self._observed = (version, now)
        return bool(now - self._observed[1] > lease["spec"].get("leaseDurationSeconds", self._seconds))
