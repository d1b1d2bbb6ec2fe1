"""The tools that ask a code model to complete a line or to predict the next edit."""

import json

import pytest

from tests.support.vendor import Call, Fail, Raw, Say
from tests.support.world import KEY

SOURCE = "def add(a, b):\n    return \n\nprint(add(1, 2))\n"
BEFORE, AFTER = "def add(a, b):\n    return ", "\n\nprint(add(1, 2))\n"


def pin_code_model(world, model="local:coder"):
    endpoint = model.partition(":")[0]
    world.connect().routes(pins={"reason": "local:fake-model", "code_complete": model, "code_edit": model})
    if endpoint != "local":
        world.env |= {
            f"{endpoint.upper()}_API_KEY": KEY,
            f"{endpoint.upper()}_BASE_URL": world.vendor.base_url("chat"),
        }
    (world.workspace / "a.py").write_bytes(SOURCE.encode())
    return world


async def call_tool(world, tool, *steps, first=(), **arguments):
    world.vendor.script(
        *first, Say(calls=[Call(tool, {"path": "a.py", "line": 2} | arguments)]), *steps, Say("Ok.")
    )
    events = await world.turn()
    assert events.end["status"] == "answered"
    return events.of("tool_result")[-1], events


@pytest.mark.parametrize("model", ["inception:mercury-edit-2", "mistral:codestral-latest", "local:coder"])
@pytest.mark.no_verify
async def test_the_gap_is_filled_at_fim_completions_and_the_file_is_left_alone(world, model):
    result, events = await call_tool(
        pin_code_model(world, model), "complete_code", Say("a + b", usage=(20, 0, 3))
    )
    (sent,) = world.vendor.code_requests
    assert sent.path == "/chat/v1/fim/completions"
    assert sent.json == {
        "model": model.partition(":")[2],
        "prompt": BEFORE,
        "suffix": AFTER,
        "max_tokens": 256,
    }
    assert result["text"] == "Suggested for a.py, line 2, column 12, and not applied.\na + b"
    call = events.of("call_ended")[1]
    assert (call["seat"], call["usage"]["input_tokens"], call["usage"]["output_tokens"]) == (
        "code_complete",
        20,
        3,
    )
    assert (world.workspace / "a.py").read_text() == SOURCE


async def test_a_server_that_says_it_is_llama_cpp_is_asked_at_infill(world):
    listing = json.dumps({"data": [{"id": "fake-model", "owned_by": "llamacpp"}]})
    world.vendor.list_models = lambda api, query: Raw(listing, content_type="application/json")
    result, _ = await call_tool(pin_code_model(world), "complete_code", Say("a +", stop="length"), column=5)
    (sent,) = world.vendor.code_requests
    assert (sent.path, sent.json["input_suffix"]) == ("/chat/infill", f"return {AFTER}")
    assert result["text"].endswith("It is cut short.\na +")


async def test_a_bom_and_crlf_make_no_difference_and_no_key_is_sent(world):
    pin_code_model(world, "mistral:codestral-latest")
    (world.workspace / "a.py").write_bytes(f"\ufeff{SOURCE}{KEY}".replace("\n", "\r\n").encode())
    await call_tool(world, "complete_code", Say("a + b"))
    assert (world.vendor.code_requests[0].json["prompt"], world.vendor.code_requests[0].json["suffix"]) == (
        BEFORE,
        f"{AFTER}[secret]",
    )


@pytest.mark.parametrize(
    "step",
    [
        Raw("<html>404</html>", 404, "text/html"),
        Fail(501, "Infill is not supported by this model"),
        Raw('{"choices": []}', content_type="application/json"),
    ],
)
async def test_a_server_without_the_endpoint_fails_the_call_and_keeps_chatting(world, step):
    result, events = await call_tool(pin_code_model(world), "complete_code", step)
    assert not result["ok"] and "/fim/completions" in result["text"] and not events.of("notice")


async def test_a_server_error_is_tried_again(world):
    result, _ = await call_tool(pin_code_model(world), "complete_code", Fail(503), Say("a + b"))
    assert result["ok"] and len(world.vendor.code_requests) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"line": 0}, "from 1 to 5"), ({"column": 13}, "from 1 to 12"), ({"path": "../x"}, "outside")],
)
async def test_a_bad_position_is_refused_without_a_model_call(world, arguments, words):
    result, _ = await call_tool(pin_code_model(world), "predict_edit", **arguments)
    assert words in result["text"] and not world.vendor.code_requests


@pytest.mark.no_verify
async def test_the_next_edit_follows_from_recent_edits_and_comes_as_a_diff(world):
    pin_code_model(world, "inception:mercury-edit-2")
    lines = [f"line {n}\n" for n in range(1, 41)]
    (world.workspace / "a.py").write_bytes("".join(lines).encode())
    first = [Say(calls=[Call("write_file", {"path": "b.py", "content": "renamed\n"})])]
    region = "".join(lines[14:30]).replace("line 21", "renamed 21")
    result, _ = await call_tool(world, "predict_edit", Say(f"```python\n{region}```"), first=first, line=20)
    (sent,) = world.vendor.code_requests
    text = sent.json["messages"][0]["content"]
    assert sent.path == "/chat/v1/edit/completions" and "current_file_path: a.py\nline 1\n" in text
    assert "line 14\n<|code_to_edit|>\nline 15\n" in text and "line 20<|cursor|>\n" in text
    assert "line 30\n<|/code_to_edit|>\nline 31\n" in text and "+renamed\n<|/edit_diff_history|>" in text
    changes = [line for line in result["text"].splitlines()[3:] if line[0] in "+-"]
    assert changes == ["-line 21", "+renamed 21"] and result["diff"] is None and not result["changed"]
    assert (world.workspace / "a.py").read_text() == "".join(lines)


@pytest.mark.parametrize(("answer", "line"), [("None", 2), ("", 2), (f"```\n{SOURCE}```", 1), (SOURCE, 5)])
async def test_an_unchanged_prediction_gives_no_suggestion(world, answer, line):
    result, _ = await call_tool(pin_code_model(world), "predict_edit", Say(answer), line=line)
    assert result["ok"] and result["summary"] == "no suggestion"


async def test_a_prediction_that_is_cut_short_is_not_shown_as_a_deletion(world):
    result, _ = await call_tool(pin_code_model(world), "predict_edit", Say("```\ndef add", stop="length"))
    assert not result["ok"] and "cut short" in result["text"]
