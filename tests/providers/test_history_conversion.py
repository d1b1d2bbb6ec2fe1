"""Any history is converted into one that the vendor accepts, even if another vendor wrote it."""

import base64
import itertools
import json
from dataclasses import replace

import pytest

from otto.core.messages import Text, Thinking, ToolCall
from otto.providers import history_conversion
from otto.providers.history_conversion import CONTINUE_PROMPT, INTERRUPTED, NO_OUTPUT
from tests.providers.helpers import READ_TOOL, assistant, every_api, stored_and_loaded, tool_result, user
from tests.support.vendor import APIS, Call, Say, rejection_reason

REPLY_WITH_CALL = Say("Looking.", "private", [Call("read_file", {"path": "a"})])


async def add_tool_step(harness, api, *history, **fields):
    """The history, followed by a real reply that has thinking and a tool call, and by that call's result."""
    message = stored_and_loaded((await harness.ask(api, REPLY_WITH_CALL, *history, **fields)).message)
    return (*history, message, tool_result(message.calls[0].id))


def thinking_block_counts(request):
    """The number of thinking blocks in each assistant message of a request to Anthropic."""
    return [[b["type"] for b in m["content"]].count("thinking") for m in request.json["messages"][1::2]]


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(APIS, 2)))
async def test_a_conversation_moves_to_another_vendor_and_back(harness, first, second):
    history = await add_tool_step(harness, second, *await add_tool_step(harness, first, user("hi")))
    assert "private" not in json.dumps(harness.last_request.json)
    await harness.ask(first, Say("done"), *history)
    assert harness.last_request.texts == [
        ("user", "hi"),
        ("assistant", "Looking."),
        ("assistant", "Looking."),
    ]
    assert harness.last_request.results == ["ok", "ok"]
    assert json.dumps(harness.last_request.json).count("private") == (0 if first == "gemini" else 1)


async def test_vendor_specific_data_is_left_out_when_an_endpoint_changes_its_format(harness):
    history = await add_tool_step(harness, "anthropic", user("hi"))
    await harness.ask(harness.provider("responses", name="anthropic"), Say("ok"), *history)
    assert "signature" not in json.dumps(harness.last_request.json)


@every_api
async def test_calls_without_results_are_answered_as_interrupted(harness, api):
    calls = assistant(ToolCall("a", "execute_bash"), ToolCall("b", "read_file"))
    await harness.ask(api, Say("ok"), user("go"), calls, user("hi"))
    assert harness.last_request.results == [INTERRUPTED, INTERRUPTED]


@every_api
async def test_results_are_put_in_call_order_and_unmatched_ones_are_dropped(harness, api):
    calls = assistant(ToolCall("a", "read_file"), ToolCall("b", "read_file"))
    late = (
        tool_result("b", "B"),
        user("note"),
        tool_result("a", "A"),
        tool_result("a", "again"),
        tool_result("z", "stray"),
    )
    await harness.ask(api, Say("ok"), tool_result("a", "early"), user("go"), calls, *late)
    assert (harness.last_request.results, harness.last_request.texts[-1]) == (["A", "B"], ("user", "note"))


@every_api
async def test_illegal_and_repeated_ids_are_rewritten_and_unsigned_thinking_dropped(harness, api):
    call = assistant(Thinking("unsigned"), ToolCall("fn.read:0", "fn.read file"))
    await harness.ask(
        api, Say("ok"), user("go"), call, tool_result("fn.read:0", "1"), call, tool_result("fn.read:0", "2")
    )
    assert harness.last_request.results == ["1", "2"]
    assert "fn.read" not in json.dumps(harness.last_request.json)
    assert "unsigned" not in json.dumps(harness.last_request.json)


@every_api
async def test_empty_blocks_are_left_out_and_empty_output_has_a_placeholder(harness, api):
    call = assistant(Text(""), ToolCall("a", "execute_bash", {"command": "true"}))
    await harness.ask(
        api, Say("ok"), user("go"), call, tool_result("a", ""), assistant(Text(" \n")), user("")
    )
    assert (harness.last_request.texts, harness.last_request.results) == ([("user", "go")], [NO_OUTPUT])


@every_api
async def test_a_user_turn_is_put_wherever_one_is_missing(harness, api):
    await harness.ask(api, Say("ok"), assistant(Text("a")), assistant(Text("b")))
    continue_message = ("user", CONTINUE_PROMPT)
    assert harness.last_request.texts == [
        continue_message,
        ("assistant", "a"),
        continue_message,
        ("assistant", "b"),
        continue_message,
    ]


async def test_anthropic_thinking_is_kept_while_nothing_before_it_changes(harness):
    history = await add_tool_step(
        harness, "anthropic", *await add_tool_step(harness, "anthropic", user("hi")), user("note")
    )
    await harness.ask("anthropic", Say("ok"), *history)
    assert thinking_block_counts(harness.last_request) == [1, 1]


@pytest.mark.parametrize(
    "change", [{"system": "Other."}, {"tools": (READ_TOOL, replace(READ_TOOL, name="b"))}, {}]
)
async def test_anthropic_thinking_goes_stale_when_its_prefix_changes(harness, change):
    provider = harness.provider("anthropic")
    history = await add_tool_step(harness, provider, *await add_tool_step(harness, provider, user("hi")))
    if not change:
        history = (user("A summary."), *history[1:])
    history = await add_tool_step(harness, provider, *history, **change)
    await harness.ask(provider, Say("ok"), *history, **change)
    assert thinking_block_counts(harness.last_request) == [0, 0, 1]


async def test_gemini_gets_its_signature_back_and_a_placeholder_for_a_foreign_call(harness):
    await harness.ask(
        "gemini",
        Say("ok"),
        *await add_tool_step(harness, "chat", *await add_tool_step(harness, "gemini", user("hi"))),
    )
    own, foreign = (
        base64.b64decode(t["parts"][1]["thoughtSignature"])
        for t in harness.last_request.json["contents"][1::2]
    )
    assert own.startswith(b"signed by gemini")
    assert foreign == b"skip_thought_signature_validator"


async def test_a_long_turn_renders_only_what_is_new(harness, monkeypatch):
    provider, history = harness.provider("anthropic"), [user("go")]
    for index in range(250):
        history += [assistant(ToolCall(f"c{index}", "read_file")), tool_result(f"c{index}")]
    await harness.ask(provider, Say("ok"), *history[:-2])
    await harness.ask(provider, Say("aside"), system="Another job.")
    encoded, encode = [], history_conversion.encode
    monkeypatch.setattr(history_conversion, "encode", lambda value: encoded.append(value) or encode(value))
    await harness.ask(provider, Say("ok"), *history)
    assert len(harness.last_request.results) == 250
    assert len(encoded) < 10


# For each wire format, changes to a valid request that the real vendor would refuse.
CORRUPTIONS = {
    "anthropic": [
        lambda body: body["messages"].pop(),
        lambda body: body["messages"][1]["content"].pop(),
        lambda body: body["messages"][1]["content"][1].update(text=""),
        lambda body: body["messages"][1]["content"][0].update(signature="foreign"),
        lambda body: body["messages"][2]["content"][0].update(tool_use_id="other"),
        lambda body: body.update(system="Changed."),
        lambda body: body.update(temperature=0),
    ],
    "responses": [lambda body, index=index: body["input"].pop(index) for index in range(1, 5)],
    "gemini": [
        lambda body: body["contents"].pop(0),
        lambda body: body["contents"][1]["parts"][1].pop("thoughtSignature"),
        lambda body: body["contents"][1]["parts"].pop(),
        lambda body: body["contents"][2]["parts"].append({"text": "note"}),
    ],
    "chat": [
        lambda body: body["messages"].pop(),
        lambda body: body["messages"].pop(2),
        lambda body: body["messages"].extend(body["messages"][2:]),
        lambda body: body["messages"][2]["tool_calls"][0]["function"].update(arguments="{"),
    ],
}


@every_api
async def test_the_fake_vendor_refuses_a_corrupted_history(harness, api):
    await harness.ask(api, Say("ok"), *await add_tool_step(harness, api, user("hi")))
    for corrupt in CORRUPTIONS[api]:
        body = json.loads(json.dumps(harness.last_request.json))
        corrupt(body)
        assert rejection_reason(api, body, harness.last_request.headers)
