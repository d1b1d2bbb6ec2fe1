"""Streaming a reply in each wire format: its content, broken and stalled streams, limits and connections."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from otto.core.errors import Fault
from otto.core.messages import Image, Message, ModelRef, Text
from otto.core.models import CallDelta, TextDelta, Usage
from otto.providers import adapter, reply_builder, sse
from tests.providers.helpers import (
    READ_TOOL,
    assistant,
    displayed_text,
    every_api,
    make_request,
    sse_stream,
    stored_and_loaded,
    tool_result,
    user,
)
from tests.support.vendor import Call, Raw, Say, Silence


@every_api
async def test_a_reply_has_its_text_thinking_calls_and_usage(harness, api):
    calls = [Call("read_file", {"path": "a"}), Call("read_file", {"path": "é"})]
    reply = await harness.ask(api, Say("One\u2028two 漢 😀", "Hm, so.", calls, chunk=3, usage=(100, 60, 9)))
    assert (reply.message.text, reply.message.thinking) == ("One\u2028two 漢 😀", "Hm, so.")
    assert [call.arguments for call in reply.message.calls] == [{"path": "a"}, {"path": "é"}]
    assert len({call.id for call in reply.message.calls}) == 2
    assert (reply.stop, reply.usage) == ("tools", Usage(40, 60, 0, 9))
    assert reply.message.model == ModelRef(api, "fake-model")
    assert harness.deltas.count(CallDelta("read_file")) == 2
    assert stored_and_loaded(reply.message) == reply.message
    assert (harness.last_request.system, harness.last_request.tool_names) == ("Be brief.", ["read_file"])


@every_api
async def test_each_request_through_one_provider_offers_its_own_tools(harness, api):
    provider = harness.provider(api)
    other_tool = replace(READ_TOOL, name="grep")
    for tools in [(READ_TOOL,), (READ_TOOL,), (other_tool, READ_TOOL), (), (other_tool,)]:
        await harness.ask(provider, Say("a"), tools=tools)
        assert harness.last_request.tool_names == [tool.name for tool in tools]


@every_api
@pytest.mark.parametrize("stop", [None, "length", "refusal"])
async def test_a_reply_says_why_it_stopped(harness, api, stop):
    assert (await harness.ask(api, Say("a", stop=stop))).stop == (stop or "end")


@every_api
async def test_a_call_cut_by_the_output_limit_stops_with_length(harness, api):
    reply = await harness.ask(
        api, Say(calls=[Call("write_file", '{"path": "a", "content": "ha')], stop="length")
    )
    assert reply.stop == "length"
    assert all(call.malformed and not call.arguments for call in reply.message.calls)


@every_api
async def test_an_empty_reply_has_no_blocks(harness, api):
    assert (await harness.ask(api, Say())).message.blocks == ()


@pytest.mark.parametrize("api", ["anthropic", "responses", "chat"])
@pytest.mark.parametrize(
    "arguments_text",
    ['{"a":', "[1]", '"x"', '{"a":NaN}', '{"a":1e999}', '{"a":' + "[" * 200 + "]" * 200 + "}"],
    ids=len,
)
async def test_arguments_that_are_not_an_object_are_kept_as_text_and_can_be_sent_back(
    harness, api, arguments_text
):
    message = (await harness.ask(api, Say(calls=[Call("read_file", arguments_text)]))).message
    assert (message.calls[0].malformed, message.calls[0].arguments) == (arguments_text, {})
    await harness.ask(api, Say("ok"), user("hi"), message, tool_result(message.calls[0].id, "bad"))
    assert harness.last_request.results == ["bad"]


@every_api
async def test_ids_are_unique_within_a_reply(harness, api):
    reply = await harness.ask(api, Say(calls=[Call("a", id="same"), Call("b", id="same")]))
    assert [call.name for call in reply.message.calls] == ["a", "b"]
    assert len({call.id for call in reply.message.calls}) == 2


@every_api
async def test_a_split_surrogate_pair_is_joined_and_a_lone_half_replaced(harness, api):
    say = Say("a\ud83d\ude00b\udc00c\ud83d", calls=[Call("read_file", {"path": "\ud800"})], chunk=2)
    reply = await harness.ask(api, say)
    assert reply.message.text == "a😀b\ufffdc\ufffd"
    assert reply.message.calls[0].arguments == {"path": "\ufffd"}


@every_api
async def test_a_lone_surrogate_in_the_history_is_replaced(harness, api):
    await harness.ask(api, Say("ok"), user("caf\udce9"))
    assert harness.last_request.texts == [("user", "caf\ufffd")]


@every_api
async def test_an_image_is_sent(harness, api):
    await harness.ask(
        api, Say("a cat"), Message("user", (Text("what?"), Image("image/png", "QUJD")), "person")
    )
    assert "QUJD" in json.dumps(harness.last_request.json)
    assert "image/png" in json.dumps(harness.last_request.json)


@every_api
@pytest.mark.parametrize(
    ("then", "fault"), [("cut", Fault.CUT), ("error", Fault.SERVER), ("hang", Fault.STALLED)]
)
async def test_an_unfinished_stream_is_a_transient_failure(harness, clock, api, then, fault):
    error = await clock.fast_forward(
        harness.ask_for_error(api, Say("Hel", then=then)), lambda: then == "hang" and harness.deltas
    )
    assert (error.fault, error.transient, displayed_text(harness.deltas)) == (fault, True, "Hel")


@every_api
@pytest.mark.parametrize("step", [Raw(": hi\n\n", then="drop"), Raw(""), Raw('data: {"cho'), Raw("da")])
async def test_a_stream_that_ends_early_is_a_cut_fault(harness, api, step):
    assert (await harness.ask_for_error(api, step)).fault is Fault.CUT


@every_api
@pytest.mark.parametrize(
    "step",
    [
        Silence(),
        Raw([": still here\n\n"] * 9999, delay=0.02),
        Raw(['event: ping\ndata: {"type": "ping"}\n\n'] * 9999, delay=0.02),
    ],
    ids=["no headers", "comments", "pings"],
)
async def test_keep_alive_messages_do_not_prevent_a_stall_timeout(harness, api, step):
    assert (await harness.ask_for_error(harness.provider(api, stall=0.1), step)).fault is Fault.STALLED


async def test_the_time_that_the_caller_takes_is_not_a_stall(harness, clock):
    harness.vendor.script(Say("ab", chunk=1, delay=0.02))
    async for item in harness.provider("chat", stall=20).stream(make_request()):
        if item == TextDelta("a"):
            clock.skip(21)
    assert item.message.text == "ab"


@every_api
async def test_closing_the_stream_closes_the_connection(harness, api):
    harness.vendor.script(Say("Hel", then="hang"))
    stream = harness.provider(api).stream(make_request())
    assert await anext(stream) == TextDelta("Hel")
    await stream.aclose()
    assert await asyncio.to_thread(harness.last_request.closed.wait, 10)


@every_api
@pytest.mark.parametrize("step", [Say("Hel", then="hang"), Silence()], ids=["streaming", "waiting"])
async def test_cancelling_closes_the_connection(harness, api, step):
    task = asyncio.create_task(harness.ask(api, step))
    while not (harness.deltas if isinstance(step, Say) else harness.vendor.requests):
        await asyncio.sleep(0.001)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(harness.last_request.closed.wait, 10)


@every_api
async def test_requests_share_a_connection(harness, api, monkeypatch):
    monkeypatch.setattr(adapter, "DRAIN_SECONDS", 20)
    for _ in range(3):
        await harness.ask(api, Say("a"))
    assert {request.connection for request in harness.vendor.requests} == {1}


async def test_a_whole_reply_is_kept_when_the_server_then_hangs_or_drops(harness, monkeypatch):
    monkeypatch.setattr(adapter, "USAGE_SECONDS", 0.01)
    last = {"choices": [{"delta": {"content": "4"}, "finish_reason": "stop"}]}
    for step in (
        sse_stream(last, then="hang"),
        sse_stream(last, then="drop"),
        sse_stream(last, "data: [DONE]\n\n", then="hang"),
    ):
        assert (await harness.ask("chat", step)).message.text == "4"


@every_api
@pytest.mark.parametrize("data", ["{oops", "[1]", "7", "[" * 100_000], ids=len)
async def test_an_unreadable_event_is_a_server_fault(harness, api, data):
    assert (await harness.ask_for_error(api, Raw(f"data: {data}\n\n"))).fault is Fault.SERVER


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (sse, "MAX_EVENT_BYTES"),
        (reply_builder, "MAX_REPLY_CHARACTERS"),
        (adapter, "MAX_STREAM_BYTES"),
        (reply_builder, "MAX_BLOCKS"),
    ],
)
async def test_a_reply_past_a_limit_fails(harness, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5)
    assert (await harness.ask_for_error("chat", Say("x" * 9, calls=[Call("a")] * 9))).fault is Fault.SERVER


@every_api
async def test_an_event_of_several_megabytes_is_read(harness, api):
    reply = await harness.ask(api, Say(calls=[Call("write_file", {"content": "x" * 2_000_000})]))
    assert len(reply.message.calls[0].arguments["content"]) == 2_000_000


async def test_gemini_reports_a_blocked_prompt_as_a_refusal(harness):
    assert (
        await harness.ask("gemini", sse_stream({"promptFeedback": {"blockReason": "SAFETY"}}))
    ).stop == "refusal"


async def test_a_call_that_gemini_could_not_parse_is_a_transient_failure(harness):
    error = await harness.ask_for_error("gemini", Say(calls=[Call("read_file", "{")]))
    assert error.transient
    assert "MALFORMED_FUNCTION_CALL" in error.cause


async def test_gemini_error_written_as_plain_json_in_a_stream_is_read(harness):
    first = {"candidates": [{"content": {"parts": [{"text": "Hel"}]}}]}
    plain = json.dumps({"error": {"code": 429, "message": "slow down"}}, indent=2)
    assert (await harness.ask_for_error("gemini", sse_stream(first, plain))).fault is Fault.RATE_LIMIT


async def test_a_paused_anthropic_reply_is_sent_back_with_nothing_after_it(harness):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "x"}}
    body = {"type": "message", "content": [search], "stop_reason": "pause_turn"}
    reply = await harness.ask("anthropic", Raw(json.dumps(body), content_type="application/json"))
    harness.vendor.strict = False
    await harness.ask("anthropic", Say("ok"), user("hi"), reply.message)
    assert reply.stop == "pause"
    assert harness.last_request.json["messages"][-1] == {"role": "assistant", "content": [search]}


async def test_each_vendor_is_asked_to_cache(harness):
    await harness.ask("anthropic", Say("a"), user("a"), assistant(Text("b")), user("c"))
    assert harness.last_request.json["cache_control"] == {"type": "ephemeral"}
    await harness.ask("responses", Say("a"), cache_key="s" * 99)
    await harness.ask("responses", Say("a"), cache_key="s" * 99)
    assert (
        harness.last_request.json["prompt_cache_key"] == harness.vendor.requests[-2].json["prompt_cache_key"]
    )
    await harness.ask("chat", Say("a"), model="anthropic/claude", cache_key="s")
    assert harness.last_request.json["cache_control"] == {"type": "ephemeral"}
    assert "prompt_cache_key" not in harness.last_request.json


def test_only_the_format_in_use_is_imported():
    code = (
        "import sys; from otto.core.models import Endpoint; from otto.providers import open_provider;"
        "from otto.net.http_client import new_client;"
        "open_provider(Endpoint('a', 'gemini', 'http://127.0.0.1'), new_client(), stall_seconds=1);"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    unwanted = {"pydantic", "openai", "anthropic", "otto.providers.chat", "otto.providers.anthropic"}
    assert "otto.providers.gemini" in loaded
    assert not loaded & unwanted
