import pytest

from tests import shape_checks


@pytest.fixture(scope="module", autouse=True)
def enforce_shapes():
    with shape_checks.enforced():
        yield
