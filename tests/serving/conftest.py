from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serving.servers import ScriptedServer


@pytest.fixture
def server(tmp_path):
    """A server of the test's own, for a test that changes its files or its state."""
    with ScriptedServer(
        tmp_path, max_in_flight=2, load_timeout=1, base_model_subjects=["User:bea"]
    ) as running:
        yield running


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    with ScriptedServer(tmp_path_factory.mktemp("server"), base_model_subjects=["User:bea"]) as running:
        yield running


@pytest.fixture
def shared(_shared):
    _shared.engine.script.clear()
    _shared.engine.orders.clear()
    _shared.engine.masked = True
    return _shared


@pytest.fixture
def background():
    with ThreadPoolExecutor(16) as threads:
        yield threads.submit
