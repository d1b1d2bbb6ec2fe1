import pytest

from otto.tracing import Tracer, probe, sender, tracer
from tests.support.collector import Collector


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A busy machine must not look like a dead host."""
    monkeypatch.setattr(probe, "PROBE_SECONDS", 20)
    monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 20)
    monkeypatch.setattr(tracer, "CLOSE_SECONDS", 20)
    monkeypatch.setattr(tracer, "GATHER_SECONDS", 0)


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def trace(collector):
    """Send events, or (session, event) pairs, through the SDK. At least one turn must end."""

    def send(*events, secrets=(), env=None):
        warnings, before = [], len(collector.scores)
        tracer = Tracer(collector.env | (env or {}), warnings.append)
        for event in events:
            tracer.observe(*(event if isinstance(event, tuple) else ("one", event)), secrets)
        collector.wait(lambda: warnings or len(collector.scores) > before)
        tracer.close()
        assert warnings == []
        assert {span.scope for span in collector.spans} == {"langfuse-sdk"}

    return send
