"""One installation for the tests of the operator. Each test is a tenant of its own."""

import pytest

from e2e.tenants import Tenant, modelless_platform, python

collect_ignore = ["cluster"]

IMPATIENT = {
    "compileSeconds": 5,
    "namespaceMegabytes": 2,
    "namespacePolicies": 3,
    "withdrawSeconds": 4,
    "leaseSeconds": 4,
    "resyncSeconds": 5,
}


@pytest.fixture(scope="package")
def installation(tmp_path_factory):
    folder, commands = tmp_path_factory.mktemp("cluster"), {"operator": python("e2e.mortal")}
    with modelless_platform(folder, IMPATIENT, commands, loadTimeoutSeconds=1) as platform:
        yield platform


@pytest.fixture
def platform(installation):
    yield installation
    print(installation.logs())


@pytest.fixture
def tenant(platform):
    return Tenant(platform)
