"""Otto reads a stream correctly in the many ways that OpenAI-compatible servers write one."""

import json

import pytest

from otto.core.errors import Fault
from otto.core.models import Usage
from tests.providers.helpers import displayed_text, sse_stream, stored_and_loaded, tool_result, user
from tests.support.vendor import Call, Raw, Say

DONE = "data: [DONE]\n\n"


def frame(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def call_frame(name=None, arguments=None, **fields):
    return frame(tool_calls=[fields | {"function": {"name": name, "arguments": arguments}}])


ARGS_A = '{"path":"a"}'
ARGS_B = '{"path":"b"}'
ONE_CALL = [("read_file", {"path": "a"})]
TWO_CALLS = [*ONE_CALL, ("read_file", {"path": "b"})]
# For each case: the frames that the server sends, and the calls that Otto must make of them.
CALL_STREAMS = {
    "no id": ([call_frame("read_file", ARGS_A, index=0)], ONE_CALL),
    "no id or index": ([call_frame("read_file", ARGS_A[:4]), call_frame(None, ARGS_A[4:])], ONE_CALL),
    "two ids at one index": (
        [call_frame("read_file", ARGS_A, index=0, id="x"), call_frame("read_file", ARGS_B, index=0, id="y")],
        TWO_CALLS,
    ),
    "two calls and no ids": (
        [call_frame("read_file", ARGS_A, index=0), call_frame("read_file", ARGS_B, index=0)],
        TWO_CALLS,
    ),
    "two calls and one id": (
        [call_frame("read_file", ARGS_A, id="x"), call_frame("read_file", ARGS_B, id="x")],
        TWO_CALLS,
    ),
    "name repeated": (
        [call_frame("read_file", part, index=0) for part in ("", ARGS_A[:4], ARGS_A[4:], "")],
        ONE_CALL,
    ),
    "name and id repeated": (
        [call_frame("read_file", part, index=0, id="x") for part in (ARGS_A[:4], ARGS_A[4:])],
        ONE_CALL,
    ),
    "name in halves": (
        [
            call_frame("read_", index=0, id="x"),
            call_frame("file", index=0),
            call_frame(None, ARGS_A, index=0),
        ],
        ONE_CALL,
    ),
    "name last": ([call_frame(None, ARGS_A, index=0, id="x"), call_frame("read_file", index=0)], ONE_CALL),
    "empty id later": (
        [call_frame("read_file", ARGS_A[:4], index=0, id="x"), call_frame("", ARGS_A[4:], index=0, id="")],
        ONE_CALL,
    ),
    "new id each delta": (
        [call_frame("read_file", ARGS_A[:4], index=0, id="x"), call_frame(None, ARGS_A[4:], index=0, id="y")],
        ONE_CALL,
    ),
    "arguments as an object": ([call_frame("read_file", {"path": "a"}, index=0)], ONE_CALL),
    "placeholder first": (
        [call_frame("read_file", "{}", index=0, id="x"), call_frame(None, ARGS_A, index=0)],
        ONE_CALL,
    ),
    "sent again whole": ([call_frame("read_file", ARGS_A, index=0, id="x")] * 2, ONE_CALL),
    "no arguments": ([call_frame("read_file", "", index=0)], [("read_file", {})]),
    "raw newline": ([call_frame("read_file", '{"path":"a\nb"}', index=0)], [("read_file", {"path": "a\nb"})]),
    "nested object": (
        [call_frame("read_file", part, index=0) for part in ('{"a":{}', ',"b":', "{}", "}")],
        [("read_file", {"a": {}, "b": {}})],
    ),
    "interleaved": (
        [
            call_frame("read_file", ARGS_A[:4], index=0),
            call_frame("read_file", ARGS_B, index=1),
            call_frame(None, ARGS_A[4:], index=0),
        ],
        TWO_CALLS,
    ),
    "interleaved by id": (
        [
            call_frame("read_file", ARGS_A[:4], id="x"),
            call_frame("read_file", ARGS_B, id="y"),
            call_frame(None, ARGS_A[4:], id="x"),
        ],
        TWO_CALLS,
    ),
}


@pytest.mark.parametrize(("frames", "expected"), CALL_STREAMS.values(), ids=CALL_STREAMS)
async def test_calls_are_assembled_and_can_be_answered(harness, frames, expected):
    reply = await harness.ask("chat", sse_stream(*frames, frame("stop"), DONE))
    calls = reply.message.calls
    assert [(call.name, call.arguments) for call in calls] == expected
    assert reply.stop == "tools"
    await harness.ask("chat", Say("ok"), user("hi"), reply.message, *(tool_result(c.id, c.id) for c in calls))
    assert [
        m["tool_call_id"] for m in harness.last_request.json["messages"] if m["role"] == "tool"
    ] == harness.last_request.results


@pytest.mark.parametrize("number", [7, 0])
async def test_a_numeric_id_becomes_text(harness, number):
    reply = await harness.ask("chat", sse_stream(call_frame("read_file", ARGS_A, index=0, id=number), DONE))
    assert reply.message.calls[0].id == str(number)


async def test_frames_without_choices_are_skipped_and_their_usage_kept(harness):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "prompt_cache_hit_tokens": 4}
    frames = [{"id": "x"}, ": hi\n\n", frame(content="4"), {"choices": None}, None, frame("stop")]
    reply = await harness.ask("chat", sse_stream(*frames, {"choices": [], "usage": usage}, DONE))
    assert (reply.message.text, reply.usage) == ("4", Usage(6, 4, 0, 2))


@pytest.mark.parametrize("ending", [DONE, "data:[DONE]", frame("stop"), frame("eos")])
async def test_either_a_finish_reason_or_done_ends_a_reply(harness, ending):
    assert (await harness.ask("chat", sse_stream(frame("", content="4"), ending))).stop == "end"


async def test_a_later_stop_does_not_hide_the_output_limit(harness):
    reply = await harness.ask(
        "chat", sse_stream(call_frame("write_file", ARGS_A, index=0), frame("length"), frame("stop"), DONE)
    )
    assert reply.stop == "length"


@pytest.mark.parametrize(
    "failure",
    [
        {"error": {"message": "busy", "code": 503}},
        {"error": "busy"},
        {"object": "error", "message": "busy", "code": 500},
        {"choices": [{"error": {"message": "busy", "code": "502"}, "finish_reason": "error"}]},
        'event: error\ndata: {"message": "busy"}\n\n',
        "event: error\ndata: busy\n\n",
        'error: {"code": 500, "message": "busy"}\n\n',
    ],
)
async def test_an_error_inside_a_stream_is_transient_and_quoted(harness, failure):
    error = await harness.ask_for_error("chat", sse_stream(frame(content="Hel"), failure, DONE))
    assert (error.fault, displayed_text(harness.deltas)) == (Fault.SERVER, "Hel")
    assert "busy" in error.cause


async def test_a_finish_reason_of_error_is_a_failure(harness):
    assert (await harness.ask_for_error("chat", sse_stream(frame("error", content="Hel"), DONE))).transient


async def test_a_rejected_call_that_cannot_be_recovered_is_transient(harness):
    error = {"code": "tool_use_failed", "message": "Bad call", "failed_generation": "<f", "status_code": 400}
    assert (await harness.ask_for_error("chat", sse_stream({"error": error}))).transient


async def test_a_whole_reply_to_a_streaming_request_is_read(harness):
    calls = [{"function": {"name": "read_file", "arguments": text}} for text in (ARGS_A, ARGS_B)]
    body = {"choices": [{"message": {"content": "<think>x</think>4", "tool_calls": calls}}]}
    reply = await harness.ask("chat", Raw(json.dumps(body, indent=1), content_type="application/json"))
    assert (reply.message.text, [(call.name, call.arguments) for call in reply.message.calls]) == (
        "4",
        TWO_CALLS,
    )


async def test_a_refusal_is_shown(harness):
    reply = await harness.ask("chat", sse_stream(frame(refusal="No."), frame("stop")))
    assert (reply.message.text, reply.stop) == ("No.", "refusal")


async def test_thinking_sent_as_content_parts_is_thinking(harness):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "x"}]}, {"type": "text", "text": "4"}]
    message = (await harness.ask("chat", sse_stream(frame("stop", content=parts)))).message
    assert (message.thinking, message.text) == ("x", "4")


async def test_reasoning_is_sent_back_only_to_the_endpoint_and_model_that_wrote_it(harness):
    message = (await harness.ask("chat", Say(thinking="secret", calls=[Call("read_file", id="c")]))).message
    history = (user("hi"), stored_and_loaded(message), tool_result("c"))
    await harness.ask("chat", Say("ok"), *history)
    assert harness.last_request.json["messages"][2]["reasoning_content"] == "secret"
    await harness.ask(harness.provider("chat", name="other"), Say("ok"), *history)
    assert "secret" not in json.dumps(harness.last_request.json)
    await harness.ask("chat", Say("ok"), *history, model="another-model")
    assert "secret" not in json.dumps(harness.last_request.json)


async def test_a_call_keeps_its_extra_content_and_its_own_id(harness):
    extra = {"google": {"thought_signature": "abc"}}
    step = sse_stream(call_frame("read_file", ARGS_A, id="functions.read_file:0", extra_content=extra), DONE)
    await harness.ask(
        "chat", Say("ok"), user("hi"), stored_and_loaded((await harness.ask("chat", step)).message)
    )
    call = harness.last_request.json["messages"][2]["tool_calls"][0]
    assert (call["id"], call["extra_content"]) == ("functions.read_file:0", extra)


@pytest.mark.parametrize("chunk", [1, 4, None])
@pytest.mark.parametrize(
    ("streamed", "thinking", "text"),
    [
        ("<think>x</think>4", "x", "4"),
        ("\n<think>x</think>\n\n4", "x", "4"),
        ("<think>\n\n</think>\n\n4", "", "4"),
        ("<think>a</think><think>b</think>4", "ab", "4"),
        ("<think>never closed", "never closed", ""),
        ("<think>say `</think>`</think>4", "say `</think>`", "4"),
        ("<think>use `a`</think>`b`", "use `a`", "`b`"),
        ("<think>x</think>Write `<think>y</think>`.", "x", "Write `<think>y</think>`."),
        ("x\n</think>\n\n4", "x", "4"),
        *[
            (text, "", text)
            for text in (
                "`<think>x</think>` is a tag",
                "```\n<think>x</think>\n```",
                "```\n</think>\n```",
                "End it with `</think>`.",
                "The </think> tag ends it.",
                "  indented < <thi",
                "<thi",
                "<thinker>",
            )
        ],
    ],
)
async def test_think_tags_are_split_off_unless_quoted(harness, chunk, streamed, thinking, text):
    message = (await harness.ask("chat", Say(streamed, chunk=chunk))).message
    assert (message.thinking.strip(), message.text) == (thinking, text)
