import pytest

from tests.methods.drawn.tubes import Bench


@pytest.fixture(scope="package")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("tubes"))


@pytest.fixture(scope="package")
def model(bench):
    return bench.model()
