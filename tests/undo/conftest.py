"""Worlds in which commands run under each kind of confinement."""

import pytest

from tests.support.undoing import lift_snapshot_time_limits, use_confinement


def _ready(world, monkeypatch, name):
    lift_snapshot_time_limits(world, monkeypatch)
    # No test may depend on how long a command takes. Those about long commands lower this.
    monkeypatch.setattr("otto.snapshots.limits.CERTAIN_SECONDS", 100)
    return use_confinement(world, name)


@pytest.fixture(params=["bubblewrap", "landlock", "full"])
def any_mode(request, world, monkeypatch):
    """Each Linux sandbox in turn, and then no sandbox."""
    return _ready(world, monkeypatch, request.param)


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandboxed(request, world, monkeypatch):
    return _ready(world, monkeypatch, request.param)


@pytest.fixture
def auto(world, monkeypatch):
    """Otto's defaults on Linux."""
    return _ready(world, monkeypatch, "bubblewrap")


@pytest.fixture
def full(world, monkeypatch):
    return _ready(world, monkeypatch, "full")


@pytest.fixture
def unobserved(auto, monkeypatch):
    """A sandbox that doesn't report writes, as on macOS."""
    monkeypatch.setattr("otto.execution.sandbox.probe_listener.ProbeListener.COMMAND", "")
    return auto


@pytest.fixture
def long_commands(monkeypatch):
    """Every command counts as long, so a change that it doesn't name is uncertain."""
    monkeypatch.setattr("otto.snapshots.limits.CERTAIN_SECONDS", 0)
