"""The kinds of object that the operator reads and writes, and the names that it gives to its own."""

from typing import NamedTuple

from gridsql.kube import Kind, Object
from gridsql.resources import API_VERSION, GROUP

SCHEMA = Kind(API_VERSION, "GridSchema", "gridschemas")
POLICY = Kind(API_VERSION, "GridPolicy", "gridpolicies")
SERVER = Kind(API_VERSION, "GridServer", "gridservers")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
EVENT = Kind("v1", "Event", "events")

FINALIZER = f"{GROUP}/withdraw"
SERVER_LABEL = f"{GROUP}/server"
AUDIT_LABEL = f"{GROUP}/audit"
SERVER_ACCOUNT = "gridsql-server"
SIGNING_KEY = "gridsql-signing-key"


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @classmethod
    def of(cls, body: Object) -> "Key":
        return cls(body["metadata"].get("namespace", ""), body["metadata"]["name"])

    @classmethod
    def parse(cls, text: str) -> "Key":
        namespace, _, name = text.partition("/")
        return cls(namespace, name)


def schema_of(policy: Object) -> Key:
    return Key(policy["metadata"]["namespace"], policy["spec"]["schemaRef"]["name"])


def server_of(policy: Object) -> Key | None:
    ref = policy["spec"].get("serverRef")
    return Key(ref.get("namespace") or policy["metadata"]["namespace"], ref["name"]) if ref else None


def is_deleted(body: Object) -> bool:
    return "deletionTimestamp" in body["metadata"]


def is_suspended(body: Object) -> bool:
    return bool(body["spec"].get("suspend"))


def condition(body: Object, kind: str) -> Object:
    """The condition of that type, or an empty one."""
    conditions: list[Object] = body.get("status", {}).get("conditions", [])
    return next((found for found in conditions if found["type"] == kind), {})


def labels_of(body: Object) -> dict[str, str]:
    labels: dict[str, str] = body["metadata"].get("labels", {})
    return labels


def seniority(body: Object) -> tuple[str, str]:
    """Where a limit leaves room for only some, the oldest keep their place."""
    return body["metadata"]["creationTimestamp"], body["metadata"]["name"]
