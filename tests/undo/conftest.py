import pytest

from tests.support.undoing import be_patient, confine


def _ready(world, monkeypatch, name):
    be_patient(world, monkeypatch)
    # No test may depend on how long a command takes. Those about long commands lower this.
    monkeypatch.setattr("otto.snapshots.limits.CERTAIN_SECONDS", 100)
    return confine(world, name)


@pytest.fixture(params=["bubblewrap", "landlock", "full"])
def anywhere(request, world, monkeypatch):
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
