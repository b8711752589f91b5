"""SeaweedFS on loopback: a second S3 server, since they differ where it matters."""

import json
import tempfile
import time

from e2e.minio import Minio
from e2e.processes import Process, free_port, responds
from e2e.programs import program


class SeaweedFS(Minio):
    """Used exactly as `Minio` is."""

    def start(self) -> None:
        host, port = self.address.split(":")
        (self.folder / "data").mkdir(parents=True, exist_ok=True)
        keys = {"accessKey": self.env["AWS_ACCESS_KEY_ID"], "secretKey": self.env["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self._sockets = tempfile.TemporaryDirectory()  # The path of a socket must be short.
        options = {
            "dir": self.folder / "data",
            "ip": host,
            "ip.bind": host,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 200,
            "volume.preStopSeconds": 0,
            "filer.localSocket": f"{self._sockets.name}/filer",
            "s3": "true",
            "s3.port": port,
            "s3.port.iceberg": 0,
            "s3.config": self.folder / "s3.json",
            "s3.localSocket": f"{self._sockets.name}/s3",
        }
        options |= {f"{part}.port": free_port() for part in ("master", "volume", "filer")}
        options |= {f"{part}.port.grpc": free_port() for part in ("master", "volume", "filer", "s3")}
        self.process = Process(
            [program("weed"), "server", *(f"-{name}={value}" for name, value in options.items())],
            self.folder / "seaweedfs.log",
            cwd=self.folder,
        ).wait_until(lambda: responds(f"http://{self.address}/healthz"))
        self._started = time.monotonic()

    def settle(self) -> None:
        """A new master waits 15 seconds for volume servers to join, and stalls some writes until then."""
        time.sleep(max(0, self._started + 15 - time.monotonic()))

    def stop(self) -> None:
        super().stop()
        self._sockets.cleanup()
