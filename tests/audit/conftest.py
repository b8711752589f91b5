import random
import secrets

import pytest

from e2e.minio import Minio
from e2e.seaweedfs import SeaweedFS
from gridsql.store import open_store


@pytest.fixture(scope="session")
def s3_servers(tmp_path_factory):
    """Started together: SeaweedFS is slow to settle, and MinIO's tests can run meanwhile."""
    with SeaweedFS(tmp_path_factory.mktemp("s3")) as seaweedfs, Minio(tmp_path_factory.mktemp("s3")) as minio:
        yield {"minio": minio, "seaweedfs": seaweedfs}


@pytest.fixture(scope="session", params=["minio", "seaweedfs"])
def s3_server(request, s3_servers):
    if request.param == "seaweedfs":
        s3_servers["seaweedfs"].settle()
    return s3_servers[request.param]


@pytest.fixture
def s3_url(s3_server, monkeypatch):
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    return f"{s3_server.url}/{secrets.token_hex(4)}"


@pytest.fixture(autouse=True)
def _private_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def folder(tmp_path):
    return open_store(tmp_path / "store")


@pytest.fixture
def rng():
    return random.Random(7)
