import pytest

from otto.net.http_client import new_client
from tests.providers.rig import Rig
from tests.support.vendor import FakeVendor


@pytest.fixture
def vendor():
    with FakeVendor() as vendor:
        yield vendor


@pytest.fixture
async def rig(vendor):
    async with new_client() as client:
        yield Rig(vendor, client)
