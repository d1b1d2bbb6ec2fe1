"""Calls that run side by side, and turns that are judged late."""

from otto.tracing.records import Observation, Score
from otto.tracing.spans import SpanBuilder, TimedEvent
from tests.tracing.events import end, ended, prompt, reply, started


def traced(*events):
    turns = SpanBuilder((records := []).append)
    for second, event in enumerate(events):
        turns.add_event(TimedEvent("one", event, second * 10**9, ()))
    turns.close()
    spans = [record for record in records if isinstance(record, Observation)]
    return spans, [record for record in records if isinstance(record, Score)]


def test_the_reply_goes_to_the_workers_call_and_not_to_the_one_beside_it():
    work, beside = {"job": "work"}, {"job": "criteria"}
    calls = [started() | beside, started() | work, ended(cost=1) | work, ended(cost=2) | beside]
    spans, _ = traced(prompt(), *calls, reply("Hello."), end())
    found = {
        span.cost: (span.start // 10**9, bool(span.output)) for span in spans if span.kind == "generation"
    }
    assert found == {1: (2, True), 2: (1, False)}


def test_a_late_receipt_scores_its_own_turn_and_a_pending_end_scores_nothing():
    late, pending = {"job": "judge", "late": True}, end("unverified", pending=True)
    receipt = end("verified") | {"type": "receipt", "of": 1, "turn": 2}
    second = [prompt("Two") | {"turn": 2}, started() | late, ended() | late, receipt, pending]
    spans, scores = traced(prompt("One") | {"turn": 1}, pending, *second)
    call, one, two = spans
    assert (one.input, one.metadata["status"], one.level, call.trace) == ("One", "verified", None, one.trace)
    assert two.metadata["status"] == "unverified"
    assert [(score.trace, score.value) for score in scores] == [(one.trace, "verified"), (one.trace, True)]
