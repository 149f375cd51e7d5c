import pytest

from tests.contract.frozen import unpacked_home
from tests.support import document


@pytest.fixture(scope="session")
def fixed_home(tmp_path_factory):
    """The release's home, without a model. Tests must not change its jobs."""
    return unpacked_home(tmp_path_factory.mktemp("fixed"))


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory):
    home = unpacked_home(tmp_path_factory.mktemp("trained"))
    document("train", "--home", home)
    return home
