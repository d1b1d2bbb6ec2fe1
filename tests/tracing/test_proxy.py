"""Tracing follows the same proxy rule as the rest of Otto."""

import os

import pytest

from tests.support.collector import Collector
from tests.tracing.events import whole_turn


@pytest.fixture
def refusing_server(monkeypatch):
    """A loopback server that HTTP_PROXY names. It refuses every request, and records it."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with Collector(fault=400) as server:
        monkeypatch.setenv("HTTP_PROXY", server.url)
        yield server


def test_a_langfuse_on_this_machine_is_reached_directly(refusing_server, collector, trace):
    trace(*whole_turn())
    assert collector.spans and collector.scores
    assert refusing_server.requests == []


def test_the_probe_spans_and_scores_all_go_through_the_proxy(refusing_server, collector, trace, monkeypatch):
    monkeypatch.setattr("otto.net.proxy.is_local", lambda host: False)
    # The collector now plays the proxy, and the server that refuses everything plays Langfuse.
    langfuse = refusing_server
    monkeypatch.setenv("HTTP_PROXY", collector.url)
    trace(*whole_turn(), env={"LANGFUSE_BASE_URL": langfuse.url})
    assert {path.removeprefix(f"{langfuse.url}/api/public/") for path, _ in collector.requests} == {
        "projects",
        "otel/v1/traces",
        "scores",
    }
    assert langfuse.requests == []
