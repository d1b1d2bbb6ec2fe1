import base64
import itertools
import json
from dataclasses import replace

import pytest

from otto.core.messages import Text, Thinking, ToolCall
from otto.providers import history_conversion
from otto.providers.history_conversion import CONTINUE_PROMPT, INTERRUPTED, NO_OUTPUT
from tests.providers.rig import READ, assistant, every_api, result, resumed, user
from tests.support.vendor import APIS, Call, Say, rejection_reason

WORK = Say("Looking.", "private", [Call("read_file", {"path": "a"})])


async def worked(rig, api, *history, **fields):
    message = resumed((await rig.ask(api, WORK, *history, **fields)).message)
    return (*history, message, result(message.calls[0].id))


def kept_thinking(seen):
    return [[b["type"] for b in m["content"]].count("thinking") for m in seen.json["messages"][1::2]]


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(APIS, 2)))
async def test_a_conversation_moves_to_another_vendor_and_back(rig, first, second):
    history = await worked(rig, second, *await worked(rig, first, user("hi")))
    assert "private" not in json.dumps(rig.sent.json)
    await rig.ask(first, Say("done"), *history)
    assert rig.sent.texts == [("user", "hi"), ("assistant", "Looking."), ("assistant", "Looking.")]
    assert rig.sent.results == ["ok", "ok"]
    assert json.dumps(rig.sent.json).count("private") == (0 if first == "gemini" else 1)


async def test_native_data_stays_out_when_an_endpoint_changes_its_format(rig):
    history = await worked(rig, "anthropic", user("hi"))
    await rig.ask(rig.provider("responses", name="anthropic"), Say("ok"), *history)
    assert "signature" not in json.dumps(rig.sent.json)


@every_api
async def test_calls_without_results_are_answered_as_interrupted(rig, api):
    calls = assistant(ToolCall("a", "execute_bash"), ToolCall("b", "read_file"))
    await rig.ask(api, Say("ok"), user("go"), calls, user("hi"))
    assert rig.sent.results == [INTERRUPTED, INTERRUPTED]


@every_api
async def test_results_are_put_in_call_order_and_strays_dropped(rig, api):
    calls = assistant(ToolCall("a", "read_file"), ToolCall("b", "read_file"))
    late = (result("b", "B"), user("note"), result("a", "A"), result("a", "again"), result("z", "stray"))
    await rig.ask(api, Say("ok"), result("a", "early"), user("go"), calls, *late)
    assert (rig.sent.results, rig.sent.texts[-1]) == (["A", "B"], ("user", "note"))


@every_api
async def test_illegal_and_repeated_ids_are_rewritten_and_unsigned_thinking_dropped(rig, api):
    call = assistant(Thinking("unsigned"), ToolCall("fn.read:0", "fn.read file"))
    await rig.ask(api, Say("ok"), user("go"), call, result("fn.read:0", "1"), call, result("fn.read:0", "2"))
    assert rig.sent.results == ["1", "2"]
    assert "fn.read" not in json.dumps(rig.sent.json)
    assert "unsigned" not in json.dumps(rig.sent.json)


@every_api
async def test_empty_blocks_are_left_out_and_empty_output_has_a_placeholder(rig, api):
    call = assistant(Text(""), ToolCall("a", "execute_bash", {"command": "true"}))
    await rig.ask(api, Say("ok"), user("go"), call, result("a", ""), assistant(Text(" \n")), user(""))
    assert (rig.sent.texts, rig.sent.results) == ([("user", "go")], [NO_OUTPUT])


@every_api
async def test_a_user_turn_is_put_wherever_one_is_missing(rig, api):
    await rig.ask(api, Say("ok"), assistant(Text("a")), assistant(Text("b")))
    go_on = ("user", CONTINUE_PROMPT)
    assert rig.sent.texts == [go_on, ("assistant", "a"), go_on, ("assistant", "b"), go_on]


async def test_anthropic_thinking_is_kept_while_nothing_before_it_changes(rig):
    history = await worked(rig, "anthropic", *await worked(rig, "anthropic", user("hi")), user("note"))
    await rig.ask("anthropic", Say("ok"), *history)
    assert kept_thinking(rig.sent) == [1, 1]


@pytest.mark.parametrize("change", [{"system": "Other."}, {"tools": (READ, replace(READ, name="b"))}, {}])
async def test_anthropic_thinking_goes_stale_when_its_prefix_changes(rig, change):
    provider = rig.provider("anthropic")
    history = await worked(rig, provider, *await worked(rig, provider, user("hi")))
    if not change:
        history = (user("A summary."), *history[1:])
    history = await worked(rig, provider, *history, **change)
    await rig.ask(provider, Say("ok"), *history, **change)
    assert kept_thinking(rig.sent) == [0, 0, 1]


async def test_gemini_gets_its_signature_back_and_a_placeholder_for_a_foreign_call(rig):
    await rig.ask("gemini", Say("ok"), *await worked(rig, "chat", *await worked(rig, "gemini", user("hi"))))
    own, foreign = (
        base64.b64decode(t["parts"][1]["thoughtSignature"]) for t in rig.sent.json["contents"][1::2]
    )
    assert own.startswith(b"signed by gemini")
    assert foreign == b"skip_thought_signature_validator"


async def test_a_long_turn_renders_only_what_is_new(rig, monkeypatch):
    provider, history = rig.provider("anthropic"), [user("go")]
    for at in range(250):
        history += [assistant(ToolCall(f"c{at}", "read_file")), result(f"c{at}")]
    await rig.ask(provider, Say("ok"), *history[:-2])
    await rig.ask(provider, Say("aside"), system="Another job.")
    encoded, encode = [], history_conversion.encode
    monkeypatch.setattr(history_conversion, "encode", lambda value: encoded.append(value) or encode(value))
    await rig.ask(provider, Say("ok"), *history)
    assert len(rig.sent.results) == 250
    assert len(encoded) < 10


SPOILERS = {
    "anthropic": [
        lambda body: body["messages"].pop(),
        lambda body: body["messages"][1]["content"].pop(),
        lambda body: body["messages"][1]["content"][1].update(text=""),
        lambda body: body["messages"][1]["content"][0].update(signature="foreign"),
        lambda body: body["messages"][2]["content"][0].update(tool_use_id="other"),
        lambda body: body.update(system="Changed."),
        lambda body: body.update(temperature=0),
    ],
    "responses": [lambda body, at=at: body["input"].pop(at) for at in range(1, 5)],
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
async def test_the_fake_refuses_a_spoiled_history(rig, api):
    await rig.ask(api, Say("ok"), *await worked(rig, api, user("hi")))
    for spoil in SPOILERS[api]:
        body = json.loads(json.dumps(rig.sent.json))
        spoil(body)
        assert rejection_reason(api, body, rig.sent.headers)
