"""Replays recorded traffic of real vendors in random pieces, and compares Otto's reading with the SDKs'."""

import base64
import json
import random

import openai
import pytest
from google import genai

from otto.core.errors import Fault
from otto.core.messages import Text, Thinking
from otto.core.models import Reply
from tests.providers.helpers import assistant, stored_and_loaded, tool_result, user
from tests.providers.vendor_sdks import read_with_sdk, summarize_reply
from tests.support.needs import shared_data
from tests.support.vendor import Raw, Say

# The expected outcome of each exchange in a recording: the reply's stop reason, or a fault.
OUTCOMES = {
    "anthropic/error-400-effort": [Fault.PARAMETER],
    "anthropic/error-404-model": [Fault.NO_MODEL],
    "anthropic/redacted-thinking": ["end"],
    "anthropic/thinking": ["end"],
    "anthropic/tool-call": ["tools", "end"],
    "anthropic/web-search": ["end"],
    "compatible/deepseek-reasoning": ["end"],
    "compatible/groq-error-inside-stream": ["tools", "tools", "end"],
    "compatible/openrouter-429": [Fault.RATE_LIMIT] * 3,
    "compatible/openrouter-error-inside-stream": [Fault.BAD_REQUEST],
    "compatible/openrouter-reasoning": ["end"],
    "gemini/error-404-model": [Fault.NO_MODEL],
    "gemini/text": ["end"],
    "gemini/thinking": ["end"],
    "gemini/tool-call-thought-signature": ["tools", "end"],
    "gemini/tool-calls": ["tools", "tools", "end"],
    "gemini/web-search": ["end", "end"],
    "openai/chat-error-404-model": [Fault.NO_MODEL],
    "openai/chat-tool-call": ["tools", "end"],
    "openai/responses-error-400-edited-history": ["end", Fault.BAD_REQUEST, "end"],
    "openai/responses-error-400-model": [Fault.NO_MODEL],
    "openai/responses-error-400-temperature": [Fault.PARAMETER],
    "openai/responses-phase": ["tools", "end"],
    "openai/responses-reasoning-tool-call": ["tools"],
    "openai/responses-tool-call": ["tools", "end"],
    "openai/responses-web-search": ["end", "end"],
}
EMBEDDINGS = {"gemini/embedding": "gemini-embedding-2-preview", "openai/embedding": "text-embedding-3-small"}
GROQ = "compatible/groq-error-inside-stream"


@pytest.fixture(autouse=True)
def accept_real_signatures(vendor):
    vendor.strict = False


def load_recording(name):
    """The wire format of a recording, and its exchanges."""
    exchanges = json.loads((shared_data("recordings") / f"{name}.json").read_text("utf-8"))["exchanges"]
    folder = name.partition("/")[0]
    if folder in ("anthropic", "gemini"):
        return folder, exchanges
    return "responses" if "responses" in name else "chat", exchanges


def replay_step(exchange, seed=None):
    """A step that sends the recorded response. With a seed, its body is split at random points."""
    response = exchange["response"]
    body = response["body"].encode()
    cuts = [] if seed is None else sorted(random.Random(seed).sample(range(len(body)), min(len(body), 80)))
    pieces = [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return Raw(pieces, response["status"], response["headers"]["content-type"])


def test_every_recording_is_covered():
    folder = shared_data("recordings")
    assert {path.relative_to(folder).with_suffix("").as_posix() for path in folder.rglob("*.json")} == {
        *OUTCOMES,
        *EMBEDDINGS,
    }


@pytest.mark.parametrize(("name", "model"), EMBEDDINGS.items())
async def test_a_recorded_embedding_is_asked_for_and_read_as_the_sdk_does(harness, name, model):
    api, (exchange,) = load_recording(name)
    harness.vendor.embed = lambda request: replay_step(exchange, 0)
    (vector,), usage = await harness.embeddings(api).embed(model, ["Hello, world!"], True)
    (request,) = harness.vendor.embeddings
    assert request.json == exchange["request"]["json"]
    assert request.path.endswith(exchange["request"]["url"].partition(".com")[2])
    assert vector == pytest.approx(sdk_embedding(harness.vendor, api, model))
    assert usage.input == json.loads(exchange["response"]["body"]).get("usage", {}).get("prompt_tokens", 0)


def sdk_embedding(vendor, api, model):
    if api == "gemini":
        with genai.Client(api_key="key", http_options={"base_url": vendor.base_url(api)}) as client:
            return client.models.embed_content(model=model, contents="Hello").embeddings[0].values
    with openai.OpenAI(api_key="key", base_url=vendor.base_url(api)) as client:
        return client.embeddings.create(model=model, input=["Hello"]).data[0].embedding


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("name", OUTCOMES)
async def test_a_recording_replays_as_the_sdk_reads_it(harness, name):
    api, exchanges = load_recording(name)
    for index, (exchange, outcome) in enumerate(zip(exchanges, OUTCOMES[name], strict=True)):
        recorded_request, response = exchange["request"]["json"], exchange["response"]
        fields = {
            "effort": recorded_request.get("output_config", {}).get("effort"),
            "temperature": recorded_request.get("temperature"),
        }
        fields["model"] = recorded_request.get("model", "gemini")
        if isinstance(outcome, Fault):
            error = await harness.ask_for_error(api, replay_step(exchange, index), **fields)
            assert error.fault is outcome
            assert error.parameter is None or fields[error.parameter]
            if response["status"] != 200:
                assert json.loads(response["body"])["error"]["message"] in error.cause
            continue
        reply = await harness.ask(api, replay_step(exchange, index), **fields)
        assert reply == await harness.ask(api, replay_step(exchange), **fields)
        assert reply == Reply(stored_and_loaded(reply.message), outcome, reply.usage, reply.sources)
        if (name, index) != (GROQ, 0):
            streamed = "event-stream" in response["headers"]["content-type"]
            assert summarize_reply(reply) == read_with_sdk(
                harness.vendor, api, replay_step(exchange), streamed
            )


async def test_an_error_inside_a_recorded_stream_is_quoted(harness):
    api, (exchange,) = load_recording("compatible/openrouter-error-inside-stream")
    assert "Token limit reached" in (await harness.ask_for_error(api, replay_step(exchange))).cause


def normalize_history(value):
    """Remove from a history what two valid requests may differ in, such as call ids and quote marks."""
    if isinstance(value, list):
        return [normalize_history(item) for item in value]
    if not isinstance(value, dict):
        return value.translate(str.maketrans("’“”", '\'""')) if isinstance(value, str) else value
    value = {name: normalize_history(item) for name, item in value.items()}
    for name in ("functionCall", "functionResponse"):
        value.get(name, {}).pop("id", None)
    if "response" in value:
        value["response"] = list(value["response"].values())
    if "thoughtSignature" in value:
        value["thoughtSignature"] = base64.b64decode(
            value["thoughtSignature"].translate(str.maketrans("-_", "+/"))
        )
        if value["thoughtSignature"] == b"skip_thought_signature_validator":
            del value["thoughtSignature"]
    if value.get("type") == "tool_result" and isinstance(value["content"], list):
        value["content"] = value["content"][0]["text"]
    if "tool_calls" in value and (value["content"] or "").startswith("<think>\n"):
        value["reasoning"] = value["content"].removeprefix("<think>\n").removesuffix("\n</think>")
        value["content"] = None
    if value.get("type") == "web_search_call":
        value["action"].pop("sources", None)
    value.pop("call_id", None)
    value.pop("tool_call_id", None)
    if value.get("type") == "function":
        del value["id"]
    return value


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("anthropic/tool-call", ["1 USD = 0.92 EUR"]),
        ("gemini/tool-call-thought-signature", ["Mexico"]),
        ("gemini/tool-calls", ["Paris", "30°C"]),
        ("gemini/web-search", ["how about Mexico City?"]),
        ("openai/chat-tool-call", ["London"]),
        ("openai/responses-phase", ["Potato City"]),
        ("openai/responses-tool-call", ["Paris"]),
        ("openai/responses-web-search", ["how about Mexico City?"]),
        (GROQ, None),
    ],
)
async def test_ottos_follow_up_request_matches_the_one_that_the_vendor_accepted(harness, name, answers):
    api, exchanges = load_recording(name)
    field = {"gemini": "contents", "responses": "input"}.get(api, "messages")
    accepted = [m for m in exchanges[-1]["request"]["json"][field] if m.get("role") != "system"]
    answers = answers or [message["content"] for message in accepted if message["role"] == "tool"]
    first = accepted[0].get("content") or accepted[0]["parts"]
    history = [user(first if isinstance(first, str) else first[0]["text"])]
    for exchange, answer in zip(exchanges[:-1], answers, strict=True):
        message = stored_and_loaded(
            (await harness.ask(api, replay_step(exchange), *history, system="")).message
        )
        history += [message, tool_result(message.calls[0].id, answer) if message.calls else user(answer)]
    await harness.ask(api, Say("ok"), *history, system="")
    sent_history, recorded_history = (
        normalize_history(harness.last_request.json[field]),
        normalize_history(accepted),
    )
    for item in sent_history + recorded_history:
        # The recorder took these from `response.completed`, which encrypts them afresh.
        if encrypted := item.pop("encrypted_content", None):
            assert encrypted in exchanges[0]["response"]["body"]
    assert sent_history == recorded_history


async def test_edited_history_leaves_out_the_reasoning_that_openai_refused(harness):
    api, exchanges = load_recording("openai/responses-error-400-edited-history")
    message = (await harness.ask(api, replay_step(exchanges[0]))).message
    thinking = [block for block in message.blocks if isinstance(block, Thinking)]
    edited = assistant(*thinking, Text("The meaning of life is 42"), model=message.model)
    await harness.ask(api, Say("ok"), user("What is the meaning of life?"), edited, user("Anything to add?"))
    refused = exchanges[1]["request"]["json"]["input"]
    assert thinking
    kept = [{"type": "message"} | item for item in refused if item.get("type") != "reasoning"]
    assert [{"type": "message"} | item for item in harness.last_request.json["input"]] == kept


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("anthropic/thinking", "signature"),
        ("anthropic/redacted-thinking", "data"),
        ("anthropic/web-search", "encrypted_content"),
        ("gemini/thinking", "thoughtSignature"),
        ("compatible/openrouter-reasoning", "signature"),
    ],
)
async def test_recorded_signatures_go_back_verbatim(harness, name, field):
    api, (exchange,) = load_recording(name)
    message = stored_and_loaded((await harness.ask(api, replay_step(exchange))).message)
    await harness.ask(api, Say("ok"), user("hi"), message, user("more"))

    def values(lines):
        found = []
        for line in lines:
            json.loads(line, object_hook=lambda item: found.append(item.get(field)))
        return [value for value in found if value]

    lines = exchange["response"]["body"].split("\n")
    recorded = values(line.removeprefix("data: ") for line in lines if line.startswith("data: {"))
    assert recorded
    assert values([json.dumps(harness.last_request.json)]) == recorded
