"""Fixtures for the tracing tests: a loopback Langfuse, and a way to send it events."""

import pytest

from otto.tracing import probe, sender, tracer
from otto.tracing.tracer import Tracer
from tests.support.collector import Collector


@pytest.fixture(autouse=True)
def _long_timeouts(monkeypatch):
    """A busy machine must not look like a server that is down."""
    monkeypatch.setattr(probe, "PROBE_SECONDS", 20)
    monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 20)
    monkeypatch.setattr(tracer, "STALL_SECONDS", 20)
    monkeypatch.setattr(tracer, "GATHER_SECONDS", 0)


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def trace(collector):
    """A function that traces events, or (session, event) pairs. At least one turn must end."""

    def send(*events, secrets=(), env=None):
        warnings = []
        before = len(collector.scores)
        tracer = Tracer(collector.env | (env or {}), warnings.append)
        for event in events:
            tracer.observe(*(event if isinstance(event, tuple) else ("one", event)), secrets)
        collector.wait(lambda: warnings or len(collector.scores) > before)
        tracer.close()
        assert warnings == []
        assert {span.scope for span in collector.spans} == {"langfuse-sdk"}

    return send
