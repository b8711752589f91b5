"""MinIO on loopback, with one bucket. It can be stopped and started again on the same port and data."""

import secrets
from pathlib import Path
from typing import Any, Self

import boto3

from e2e.processes import Process, free_port, responds
from e2e.programs import program


class Minio:
    """`with Minio(folder) as minio:` gives `minio.url` to open, under the variables in `minio.env`."""

    def __init__(self, folder: Path, bucket: str = "gridsql", host: str = "127.0.0.1") -> None:
        self.folder = folder
        self.bucket = bucket
        self.url = f"s3://{bucket}"
        self.address = f"{host}:{free_port()}"
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": "gridsql",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self) -> Any:
        return boto3.Session().client(
            "s3",
            endpoint_url=self.env["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.env["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.env["AWS_SECRET_ACCESS_KEY"],
            region_name=self.env["AWS_DEFAULT_REGION"],
        )

    def start(self) -> None:
        self.process = Process(
            [
                *(program("minio"), "server", self.folder / "data", "--address", self.address),
                *("--certs-dir", self.folder / "certs", "--console-address", f"127.0.0.1:{free_port()}"),
            ],
            self.folder / "minio.log",
            env={
                "MINIO_ROOT_USER": self.env["AWS_ACCESS_KEY_ID"],
                "MINIO_ROOT_PASSWORD": self.env["AWS_SECRET_ACCESS_KEY"],
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
                "MINIO_CALLHOME_ENABLE": "off",
            },
        ).wait_until(lambda: responds(f"http://{self.address}/minio/health/cluster"))

    def stop(self) -> None:
        self.process.kill()

    def __enter__(self) -> Self:
        self.start()
        self.client().create_bucket(Bucket=self.bucket)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
