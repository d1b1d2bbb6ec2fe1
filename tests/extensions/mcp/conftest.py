import pytest

from otto.extensions.mcp import manager
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A slow machine must not make a server late."""
    monkeypatch.setattr(manager, "WAIT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr(manager, "FIND_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr("otto.extensions.mcp.connection.LIST_SECONDS", TIMEOUT_SECONDS)
