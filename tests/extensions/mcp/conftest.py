"""Fixtures for the MCP tests."""

import pytest

from otto.extensions.mcp import manager
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.fixture(autouse=True)
def long_server_timeouts(monkeypatch):
    """Raise the time limits, so that a server isn't reported as late on a busy machine."""
    monkeypatch.setattr(manager, "WAIT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr(manager, "FIND_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr("otto.extensions.mcp.connection.LIST_SECONDS", TIMEOUT_SECONDS)
