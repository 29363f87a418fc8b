import pytest
from monitored import Monitored, chat


@pytest.fixture
def site(tmp_path):
    return Monitored(tmp_path)


@pytest.fixture
def service():
    with chat() as server:
        yield server
