"""The spans and scores that Langfuse receives for a turn."""

import pytest

from otto.tracing.redaction import MAX_FIELD_CHARS, MAX_TEXT_CHARS
from tests.support.collector import SECRET_KEY
from tests.tracing.events import (
    call_ended,
    call_started,
    prompt,
    reply,
    tool_result,
    tool_started,
    turn_end,
    whole_turn,
)


def test_a_turn_is_one_trace_of_generations_and_tools(trace, collector):
    trace(*whole_turn())
    (turn,), (first, second), (read,) = map(collector.of, ("agent", "generation", "tool"))
    assert (turn["input"], turn["output"], turn.parent) == ("Hi", "Done.", "")
    assert {(s.trace, s.parent, s.session) for s in (first, second, read)} == {(turn.trace, turn.id, "one")}
    assert [span for span in collector.spans if "langfuse.internal.is_app_root" in span.attributes] == [turn]
    assert first["input"] == [{"role": "user", "content": "Hi"}]
    assert second["input"] == [{"role": "tool", "name": "read_file", "content": "é = 1"}]
    assert second["output"] == {"role": "assistant", "content": "Done."}
    assert (first.name, first["model.name"], first["metadata.endpoint"]) == ("reason", "gpt-6-luna", "openai")
    assert (read.name, read["input"], read["output"]) == ("read_file", {"path": "a.py"}, "é = 1")


def test_cached_tokens_are_counted_once(trace, collector):
    trace(prompt(), call_started(), call_ended(), turn_end())
    cached = {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
    assert collector.of("generation")[0]["usage_details"] == {"input": 30, "output": 5, **cached}


@pytest.mark.parametrize(("cost", "sent"), [(0.25, {"total": 0.25}), (0.0, {"total": 0}), (None, None)])
def test_cost_is_sent_only_when_known(trace, collector, cost, sent):
    trace(prompt(), call_started(), call_ended(cost=cost), turn_end())
    assert collector.of("generation")[0]["cost_details"] == sent


def test_a_failed_attempt_is_an_error_and_its_retry_has_the_same_input(trace, collector):
    trace(
        prompt(),
        call_started(),
        call_ended(error="Rate limited."),
        call_started(),
        call_ended(),
        reply("Hello."),
        turn_end(),
    )
    failed, retry = collector.of("generation")
    assert (failed["level"], failed["status_message"], failed["output"]) == ("ERROR", "Rate limited.", None)
    assert (retry["level"], retry["input"], retry["output"]["content"]) == (None, failed["input"], "Hello.")


def test_an_interrupted_reply_belongs_to_the_cancelled_call(trace, collector):
    trace(
        prompt(),
        call_started(),
        call_ended(error="cancelled"),
        reply("Hal", None, "interrupted"),
        turn_end("cancelled"),
    )
    assert collector.of("generation")[0]["output"]["content"] == "Hal"


def test_calls_that_overlap_or_outlast_the_turn_stay_apart(trace, collector):
    judge, late = ("evaluate", "gemini:judge"), ("summarize", "gemini:small")
    calls = [
        call_started(*judge),
        call_started(),
        call_ended(),
        call_ended(*judge),
        reply("Hello."),
        call_started(*late),
    ]
    trace(prompt(), *calls, turn_end(), call_ended(*late))
    has_output = {span.name: bool(span["output"]) for span in collector.of("generation")}
    assert has_output == {"evaluate": False, "reason": True, "summarize": False}
    assert {(span.trace, span["level"]) for span in collector.spans} == {(collector.spans[0].trace, None)}


@pytest.mark.parametrize(("outcome", "level"), [("denied", "WARNING"), ("error", "ERROR")])
def test_a_tool_that_never_started_has_a_span(trace, collector, outcome, level):
    trace(prompt(), tool_result("No.", outcome), turn_end())
    (span,) = collector.of("tool")
    assert (span["input"], span["level"], span["metadata.outcome"]) == ("a.py", level, outcome)


@pytest.mark.parametrize(
    ("status", "verified"),
    [("answered", None), ("failed", None), ("verified", 1), ("checked", None), ("rejected", 0)],
)
def test_the_verdict_is_a_score(trace, collector, status, verified):
    trace(prompt(), turn_end(status))
    judged = [] if verified is None else [("verified", "BOOLEAN", verified)]
    scores = [(score["name"], score["dataType"], score["value"]) for score in collector.scores]
    assert scores == [("verdict", "CATEGORICAL", status), *judged]
    assert {score["traceId"] for score in collector.scores} == {collector.spans[0].trace}


def test_a_checked_turn_is_no_warning_and_has_its_counts_of_tests(trace, collector):
    trace(prompt(), turn_end("checked", tests={"ran": 7, "fixed": ["a", "b"], "broken": []}))
    (root,) = collector.spans
    counts = [int(root[f"metadata.tests_{name}"]) for name in ("ran", "fixed", "broken")]
    assert root["level"] is None and counts == [7, 2, 0]


def test_sessions_may_interleave(trace, collector):
    pairs = zip(whole_turn("A") * 2, whole_turn("B") * 2, strict=True)
    trace(*(pair for a, b in pairs for pair in (("A", a), ("B", b))))
    turns = {turn.trace: turn["input"] for turn in collector.of("agent")}
    assert (sorted(turns.values()), len(collector.spans)) == (["A", "A", "B", "B"], 16)
    assert all(span.session == turns[span.trace] for span in collector.spans)


def test_work_still_open_at_close_is_sent_as_unfinished(trace, collector):
    trace(prompt(), turn_end(), prompt("Again"), call_started(), tool_started({}))
    unfinished = sorted(span.kind for span in collector.spans if span["level"] == "WARNING")
    assert (unfinished, len(collector.scores)) == (["agent", "generation", "tool"], 1)


def test_secrets_are_masked_in_every_field(trace, collector):
    key, quoted, unknown = "vendor-key-0123456789", 'pass"word\\1', "sk-" + "a1" * 16
    leak = f"{key} {quoted} {SECRET_KEY} {unknown} {key[:15]}…"
    at_the_cut = "x " * (MAX_TEXT_CHARS // 4 - 12) + key + " y" * MAX_TEXT_CHARS
    work = [
        call_started(),
        call_ended(error=leak),
        reply(leak) | {"thinking": leak},
        tool_started({key: [{"deep": leak}]}),
    ]
    work += [
        tool_result(at_the_cut, "error") | {"summary": leak},
        {"type": "note", "text": leak},
        call_started(),
    ]
    trace(prompt(leak), *work, turn_end("failed", leak, error=leak), secrets={key, quoted, ""})
    assert collector.of("agent")[0]["input"] == "[secret] [secret] [secret] [secret] [secret]…"
    assert not [
        part for part in (b"vendor-", b"word", SECRET_KEY.encode(), b"a1a1a1") if part in collector.raw
    ]


def test_every_field_is_bounded_and_well_formed(trace, collector):
    huge = "start \ud800" + "x" * 200_000 + " end"
    trace(
        prompt(huge), tool_started({str(n): huge for n in range(9)}), tool_result(huge), turn_end(text=huge)
    )
    assert (
        max(len(str(value)) for span in collector.spans for value in span.attributes.values())
        <= MAX_FIELD_CHARS
    )
    shown = collector.of("agent")[0]["input"]
    assert shown.startswith("start \ufffd") and shown.endswith(" end") and len(shown) <= MAX_TEXT_CHARS


def test_a_malformed_event_is_skipped(trace, collector):
    trace(
        prompt(), {}, None, {"type": "new"}, {"type": "tool_started"}, call_ended() | {"usage": 7}, turn_end()
    )
    assert [span.kind for span in collector.spans] == ["agent"]


def test_the_environment_labels_spans_and_scores(trace, collector):
    trace(prompt(), turn_end(), env={"LANGFUSE_TRACING_ENVIRONMENT": "staging"})
    assert collector.spans[0].attributes["langfuse.environment"] == "staging"
    assert collector.scores[0]["environment"] == "staging"
