"""gridsql installed in a cluster from its chart, as a platform team would, and the steps of using it."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from e2e.control_plane import ControlPlane, Kubectl, KubectlError
from e2e.kubelet import SCRIPTS, Commands, Kubelet, LocalPod
from e2e.minio import Minio
from e2e.processes import wait_for
from e2e.programs import program
from gridsql.kube import Kind, Kube, Object
from gridsql_operator.kinds import NAMESPACE, SECRET, SERVER, SERVER_LABEL, Key, condition, labels_of

ROOT = Path(__file__).parent.parent
CHART = ROOT / "charts" / "gridsql"
CLIENT = ROOT / "e2e" / "client.py"
OPERATOR_NAMESPACE = "gridsql-system"
SERVER_NAMESPACE = "gridsql-servers"

OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
}
"""Keeps vLLM and boto3 on loopback, and from reporting to anyone."""


def namespace(name: str, labels: dict[str, str] | None = None) -> Object:
    """Every pod of every test must meet the restricted Pod Security level."""
    security = {"pod-security.kubernetes.io/enforce": "restricted"}
    return NAMESPACE.new({"name": name, "labels": security | (labels or {})})


def merged(base: Object, overrides: Object) -> Object:
    nested = {
        name: merged(base[name], overrides[name]) for name in overrides if isinstance(base.get(name), dict)
    }
    return base | overrides | nested


class Platform(Kubectl):
    """Any cluster, through its kubeconfig. Requests are sent from an operator's pod, through the Service."""

    def __init__(self, kubeconfig: Path, folder: Path, values: Object) -> None:
        super().__init__(kubeconfig, folder)
        self.kube = Kube(kubeconfig)
        self.values = merged({"server": {"namespaces": [SERVER_NAMESPACE]}}, values)

    def helm(self, *arguments: str | Path, stdin: str = "") -> str:
        command = [program("helm"), f"--kubeconfig={self.kubeconfig}", "-n", OPERATOR_NAMESPACE, *arguments]
        homes = {f"HELM_{kind}_HOME": str(self.folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=os.environ | homes)
        if done.returncode:
            raise KubectlError(done.stderr.strip())
        return done.stdout

    def install(self, overrides: Object | None = None, chart: Path = CHART) -> None:
        """Install or upgrade, and wait for the operator."""
        self.apply(namespace(OPERATOR_NAMESPACE), namespace(SERVER_NAMESPACE))
        values = json.dumps(merged(self.values, overrides or {}))
        self.helm("upgrade", "--install", "gridsql", chart, "--values=-", "--wait", stdin=values)

    def inside(self, *command: str, stdin: str = "") -> str:
        """Run a command where the Services and the store can be reached."""
        target = ["deploy/gridsql-operator", "-n", OPERATOR_NAMESPACE]
        return self.kubectl("exec", "-i", *target, "--", *command, stdin=stdin)

    def server_url(self, server: Key) -> str:
        return str(self.get(SERVER, server)["status"]["url"])

    def post(self, server: Key, path: str, body: Object, token: str) -> tuple[int, Any]:
        request = json.dumps([self.server_url(server) + path, body, token])
        status, answer = json.loads(self.inside("python3", "-c", CLIENT.read_text(), stdin=request))
        return status, answer

    def get(self, kind: Kind, key: Key) -> Object:
        return self.kube.request("GET", kind.path(*key))

    def wait_until(
        self, kind: Kind, key: Key, state: str = "Ready", reason: str | None = None, timeout: float = 90
    ) -> Object:
        """Wait until a condition is true of the resource's present generation, and return its status."""

        def reached() -> Object | None:
            body = self.get(kind, key)
            found = condition(body, state)
            current = found.get("observedGeneration") == body["metadata"]["generation"]
            fits = current and found["status"] == "True" and reason in (None, found["reason"])
            return body["status"] if fits else None

        try:
            return wait_for(reached, f"{kind.name} {key} to be {state} {reason or ''}", timeout)
        except TimeoutError as error:
            error.add_note(f"Its status: {json.dumps(self.get(kind, key).get('status'))}")
            raise


class LocalPlatform(Platform):
    """A control plane and MinIO on loopback, whose pods are local processes."""

    def __init__(self, plane: ControlPlane, minio: Minio, kubelet: Kubelet) -> None:
        store = {
            "url": minio.url,
            "endpoint": minio.env["AWS_ENDPOINT_URL"],
            "region": minio.env["AWS_DEFAULT_REGION"],
            "existingSecret": "store",
        }
        super().__init__(plane.kubeconfig, plane.folder, {"store": store, "operator": {"replicas": 1}})
        self.plane, self.minio, self.kubelet = plane, minio, kubelet
        credentials = {name: minio.env[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
        for name in (OPERATOR_NAMESPACE, SERVER_NAMESPACE):
            self.apply(
                namespace(name), SECRET.new({"namespace": name, "name": "store"}, stringData=credentials)
            )

    def inside(self, *command: str, stdin: str = "") -> str:
        env = os.environ | self.minio.env | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=env)
        if done.returncode:
            raise KubectlError(done.stdout + done.stderr)
        return done.stdout

    def server_url(self, server: Key) -> str:
        """There is no Service, so this is the address of one of the pods."""
        return self.pods(server)[0].url

    def pods(self, server: Key) -> list[LocalPod]:
        pods = self.kubelet.running("server")
        return [pod for pod in pods if labels_of(pod.body)[SERVER_LABEL] == server.name]

    def logs(self) -> str:
        pods = [pod for pod in self.kubelet.pods.values() if pod.log.exists()]
        ends = ("\n".join(pod.log.read_text(errors="replace").splitlines()[-30:]) for pod in pods)
        return "\n".join(f"--- {pod.key}\n{end}" for pod, end in zip(pods, ends, strict=True))


@contextlib.contextmanager
def local_platform(folder: Path, commands: Commands | None = None) -> Iterator[LocalPlatform]:
    """The cluster, before the chart is installed. Nothing in it sees the user's own AWS settings."""
    environment = dict(os.environ)
    for name in environment:
        if name.startswith(("AWS_", "GRIDSQL_")) and name != "GRIDSQL_CACHE":
            del os.environ[name]
    os.environ |= OFFLINE | {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    try:
        with (
            Minio(folder / "minio") as minio,
            ControlPlane(folder / "cluster") as plane,
            Kubelet(plane, folder, commands) as kubelet,
        ):
            yield LocalPlatform(plane, minio, kubelet)
    finally:
        os.environ.clear()
        os.environ.update(environment)
