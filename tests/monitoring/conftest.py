import pytest
from host import Host
from night import Night


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("night"))
    yield host
    host.stop_all()


@pytest.fixture(scope="session")
def night(host):
    night = Night(host)
    night.search()
    return night
