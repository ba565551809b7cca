"""Real servers, in the network and process namespaces that scripts/test-deploy.sh makes."""

from pathlib import Path

import pytest
from host import Host


def pytest_configure():
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        raise pytest.UsageError("these tests take well-known ports; run scripts/test-deploy.sh")


@pytest.fixture(scope="module")
def host(tmp_path_factory, request):
    host = Host(tmp_path_factory.mktemp(request.module.__name__.removeprefix("test_")))
    yield host
    host.stop_all()
