import pytest

from builds import BOARDS
from checkout import Checkout
from design import Design


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.fixture(scope="session", params=BOARDS)
def build(request, tmp_path_factory):
    """Each board's flow, with no fault."""
    return Checkout(tmp_path_factory.mktemp(request.param)).build(request.param)


@pytest.fixture(scope="session")
def design(build):
    return Design(build)


@pytest.fixture(scope="session")
def x4_design(tmp_path_factory):
    """For faults seeded outside the RTL."""
    return Design(Checkout(tmp_path_factory.mktemp("x4")).build())
