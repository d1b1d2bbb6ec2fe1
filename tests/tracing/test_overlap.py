"""Tracing model calls that run in parallel, and turns that are judged after their end."""

from otto.tracing.records import Observation, Score
from otto.tracing.spans import SpanBuilder, TimedEvent
from tests.tracing.events import call_ended, call_started, prompt, reply, turn_end


def build_records(*events):
    records = []
    builder = SpanBuilder(records.append)
    for second, event in enumerate(events):
        builder.add_event(TimedEvent("one", event, second * 10**9, ()))
    builder.close()
    spans = [record for record in records if isinstance(record, Observation)]
    return spans, [record for record in records if isinstance(record, Score)]


def test_a_reply_is_added_to_the_workers_call_and_not_to_a_parallel_one():
    work, parallel = {"job": "work"}, {"job": "criteria"}
    calls = [
        call_started() | parallel,
        call_started() | work,
        call_ended(cost=1) | work,
        call_ended(cost=2) | parallel,
    ]
    spans, _ = build_records(prompt(), *calls, reply("Hello."), turn_end())
    found = {
        span.cost: (span.start // 10**9, bool(span.output)) for span in spans if span.kind == "generation"
    }
    assert found == {1: (2, True), 2: (1, False)}


def test_a_late_receipt_scores_its_own_turn_and_a_pending_end_scores_nothing():
    late, pending = {"job": "judge", "late": True}, turn_end("unverified", pending=True)
    receipt = turn_end("verified") | {"type": "receipt", "of": 1, "turn": 2}
    second = [prompt("Two") | {"turn": 2}, call_started() | late, call_ended() | late, receipt, pending]
    spans, scores = build_records(prompt("One") | {"turn": 1}, pending, *second)
    call, one, two = spans
    assert (one.input, one.metadata["status"], one.level, call.trace_id) == (
        "One",
        "verified",
        None,
        one.trace_id,
    )
    assert two.metadata["status"] == "unverified"
    assert [(score.trace_id, score.value) for score in scores] == [
        (one.trace_id, "verified"),
        (one.trace_id, True),
    ]
