import pytest

from tests.formats.conftest import linker  # noqa: F401

from .standin import StandIn


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("stand-in"))


@pytest.fixture
def root(stand_in, tmp_path):
    return stand_in.tree(tmp_path / "root")
