import random
import secrets

import pytest

from e2e.minio import Minio
from e2e.seaweedfs import SeaweedFS
from gridsql.store import open_store


@pytest.fixture(scope="package", params=[Minio, SeaweedFS], ids=["minio", "seaweedfs"])
def s3_server(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("s3")) as server:
        yield server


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
