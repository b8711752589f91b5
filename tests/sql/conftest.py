import pytest

from tests.databases import DIALECTS
from tests.sql import world


@pytest.fixture(scope="session", params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(scope="session")
def database(engines, dialect):
    """Both tenants' rows. A test that writes rolls back."""
    return world.create(engines, dialect)


@pytest.fixture
def seeds(request):
    """One seed for each random statement. `--walks 10000` is the full run."""
    first = request.config.getoption("--seed")
    return range(first, first + request.config.getoption("--walks"))
