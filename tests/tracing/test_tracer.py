"""How the tracer starts, fails to start, and closes."""

import os
import threading
import time

import pytest

from otto.tracing import probe, sender
from otto.tracing import tracer as tracing
from otto.tracing.tracer import Tracer
from tests.support.collector import SECRET_KEY, Collector
from tests.tracing.events import prompt, turn_end, whole_turn

KEYS = {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"}


def observe_all(tracer, events):
    for event in events:
        tracer.observe("one", event, ())


def only_warning(env):
    warnings = []
    tracer = Tracer(env, lambda text: warnings.append((text, threading.current_thread())))
    observe_all(tracer, whole_turn())
    tracer.close()
    ((text, thread),) = warnings
    assert thread is not threading.current_thread()
    assert SECRET_KEY not in text
    return text


@pytest.fixture
def slow_sdk(monkeypatch):
    """Two threading events: the SDK's start-up sets the first, and then waits for the second."""
    loading, loaded = threading.Event(), threading.Event()
    real = sender.LangfuseSender

    def load(settings):
        loading.set()
        loaded.wait()
        return real(settings)

    monkeypatch.setattr(sender, "LangfuseSender", load)
    yield loading, loaded
    loaded.set()


@pytest.mark.parametrize(
    ("env", "enabled"),
    [
        (KEYS, True),
        ({"LANGFUSE_PUBLIC_KEY": "pk"}, False),
        (KEYS | {"LANGFUSE_SECRET_KEY": " "}, False),
        (KEYS | {"LANGFUSE_TRACING_ENABLED": "False"}, False),
        (KEYS | {"OTEL_SDK_DISABLED": "true"}, False),
    ],
)
def test_tracing_needs_both_keys_and_can_be_switched_off(env, enabled):
    assert Tracer.is_enabled(env) is enabled


def test_a_tracer_that_is_switched_off_sends_no_request(collector):
    warnings = []
    tracer = Tracer(collector.env | {"LANGFUSE_TRACING_ENABLED": "false"}, warnings.append)
    observe_all(tracer, whole_turn())
    tracer.close()
    assert (collector.requests, warnings) == ([], [])


def test_the_host_may_be_named_by_its_older_variable(trace, collector):
    before = dict(os.environ)
    trace(prompt(), turn_end(), env={"LANGFUSE_BASE_URL": "", "LANGFUSE_HOST": collector.url + "/"})
    assert [path for path, _ in collector.requests].count("/api/public/projects") == 1
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (401, "refused the keys"),
        (404, "no Langfuse API"),
        (302, "no Langfuse API"),
        (503, "HTTP 503"),
        ("drop", "can't be reached"),
        ("hang", "didn't answer"),
    ],
)
def test_a_host_that_fails_the_probe_gets_one_warning_and_no_traces(collector, monkeypatch, fault, cause):
    collector.fault = fault
    if fault == "hang":
        monkeypatch.setattr(probe, "PROBE_SECONDS", 0.1)
    warning = only_warning(collector.env)
    assert cause in warning and "LANGFUSE_BASE_URL" in warning
    assert {path for path, _ in collector.requests} <= {"/api/public/projects"}


def test_the_warning_about_a_closed_port_omits_the_urls_password(collector):
    collector.stop()
    warning = only_warning(
        collector.env | {"LANGFUSE_BASE_URL": collector.url.replace("//", "//me:hunter2@")}
    )
    assert f"can't be reached at {collector.url}" in warning and "hunter2" not in warning


@pytest.mark.parametrize(
    "url", ["no scheme", "ftp://127.0.0.1", "http://", "http://127.0.0.1:99999", "http://["]
)
def test_a_bad_url_is_one_warning(url):
    assert "LANGFUSE_HOST is not an http" in only_warning(KEYS | {"LANGFUSE_HOST": url})


def test_an_sdk_that_cannot_start_is_one_warning(collector, monkeypatch):
    monkeypatch.delattr(sender, "LangfuseSender")
    warnings = []
    tracer = Tracer(collector.env, warnings.append)
    collector.wait(lambda: warnings)
    tracer.close()
    assert len(warnings) == 1 and "ImportError" in warnings[0]


def test_early_events_keep_their_times_and_only_the_newest_are_kept(collector, slow_sdk, monkeypatch):
    monkeypatch.setattr(tracing, "MAX_QUEUED_EVENTS", 2)
    tracer, before = Tracer(collector.env, print), time.time_ns()
    observe_all(tracer, [prompt("Old"), turn_end(), prompt("New"), turn_end()])
    after = time.time_ns()
    slow_sdk[1].set()
    collector.wait(lambda: collector.scores)
    tracer.close()
    (turn,) = collector.spans
    assert turn["input"] == "New" and before <= turn.start <= turn.end <= after


def test_a_run_that_ends_before_the_sdk_is_ready_sends_the_same_trace(collector, slow_sdk, trace):
    def shape(spans):
        return [(span.name, bool(span.parent), span.start <= span.end, span.attributes) for span in spans]

    (loading, loaded), events = slow_sdk, whole_turn("Long " * 5000)
    with Collector() as early:
        tracer = Tracer(early.env, print)
        observe_all(tracer, events)
        assert loading.wait(30)
        threading.Timer(0.2, loaded.set).start()
        tracer.close()
        trace(*events)
    assert shape(early.spans) == shape(collector.spans)
    (turn,) = early.of("agent")
    assert {span.parent for span in early.spans} == {"", turn.id}
    assert [(score["traceId"], score["value"]) for score in early.scores] == [(turn.trace, "answered")]


@pytest.mark.slow
def test_closing_waits_for_a_slow_server_as_long_as_it_keeps_answering(collector, slow_sdk, monkeypatch):
    loading, loaded = slow_sdk
    monkeypatch.setattr(tracing, "BATCH_SIZE", 1)
    monkeypatch.setattr(tracing, "STALL_SECONDS", 2)
    collector.delay_seconds = 0.2
    tracer = Tracer(collector.env, print)
    observe_all(tracer, whole_turn() * 3)
    assert loading.wait(30)
    loaded.set()
    tracer.close()
    assert (len(collector.spans), len(collector.scores)) == (12, 3)


def test_two_tracers_with_the_same_keys_stay_apart(collector):
    with Collector() as other:
        first, second = Tracer(collector.env, print), Tracer(other.env, print)
        observe_all(first, [prompt("First"), turn_end()])
        collector.wait(lambda: collector.scores)
        first.close()
        observe_all(second, [prompt("Second"), turn_end()])
        other.wait(lambda: other.scores)
        second.close()
    assert [[span["input"] for span in server.spans] for server in (collector, other)] == [
        ["First"],
        ["Second"],
    ]


def test_headers_meant_for_another_collector_are_not_sent(trace, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=theirs,Authorization=theirs")
    trace(prompt(), turn_end())
    assert "theirs" not in str(collector.requests)
