import pytest

from tests.support.wave import FLAVOURS
from tests.support.wave.desk import desk


@pytest.fixture(scope="module")
def stock():
    """Shared, as is `fork`: tests leave the first tab shown and its first block idle."""
    with desk("stock") as user:
        yield user


@pytest.fixture(scope="module")
def fork():
    with desk("fork") as user:
        yield user


@pytest.fixture(params=FLAVOURS)
def either(request):
    return request.getfixturevalue(request.param)
