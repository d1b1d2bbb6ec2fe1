import pytest

from otto.extensions.mcp import manager
from tests.support.waiting import PATIENCE


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A slow machine must not make a server late."""
    monkeypatch.setattr(manager, "WAIT_SECONDS", PATIENCE)
    monkeypatch.setattr(manager, "FIND_SECONDS", PATIENCE)
    monkeypatch.setattr("otto.extensions.mcp.connection.LIST_SECONDS", PATIENCE)
