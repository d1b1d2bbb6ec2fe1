"""Fixtures for the provider tests: a fake vendor, and a harness that sends it requests."""

import pytest

from otto.net.http_client import new_client
from tests.providers.helpers import ProviderHarness
from tests.support.vendor import FakeVendor


@pytest.fixture
def vendor():
    with FakeVendor() as vendor:
        yield vendor


@pytest.fixture
async def harness(vendor):
    async with new_client() as client:
        yield ProviderHarness(vendor, client)
