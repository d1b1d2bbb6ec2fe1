"""Checks both the fake vendor's replies and Otto's requests against the vendors' own SDKs."""

import base64
import json
import warnings
from collections.abc import Iterator

import pydantic
import pytest
from anthropic.types import RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from otto.core.messages import Image, Message, Text
from tests.providers.helpers import READ_TOOL, every_api, tool_result, user
from tests.providers.vendor_sdks import SDK_ERRORS, ReplySummary, read_with_sdk, sdk_client
from tests.support.vendor import Call, Fail, Say

REPLY = Say("Let me look.", "Hm.", [Call("read_file", {"path": "a"}, "c1")], chunk=4, usage=(100, 60, 9))


@every_api
def test_the_sdk_reads_the_fakes_stream(vendor, api):
    assert read_with_sdk(vendor, api, REPLY) == ReplySummary(
        "Let me look.", "Hm.", [("read_file", {"path": "a"})], (100, 60, 9)
    )


@every_api
async def test_the_fakes_events_have_the_sdks_types(harness, api):
    await harness.ask(api, REPLY)
    harness.vendor.script(REPLY)
    headers = {"anthropic-version": "any"}
    text = (
        await harness.client.post(
            harness.vendor.url + harness.last_request.path, json=harness.last_request.json, headers=headers
        )
    ).text
    frames = [
        line.removeprefix("data: ")
        for line in text.split("\n")
        if line.startswith("data: {") and "ping" not in line
    ]
    kinds = {
        "anthropic": RawMessageStreamEvent,
        "responses": ResponseStreamEvent,
        "chat": ChatCompletionChunk,
    }
    validator = pydantic.TypeAdapter(kinds.get(api, types.GenerateContentResponse))
    assert len([validator.validate_json(frame) for frame in frames]) > 5


@every_api
def test_the_sdk_reads_the_fakes_errors(vendor, api):
    for step, words in ((Fail(429, "Slow down"), "429.*Slow down"), (Say("a", then="error"), "Overloaded")):
        with pytest.raises(SDK_ERRORS, match=words):
            read_with_sdk(vendor, api, step)
    vendor.key = "another"
    with pytest.raises(SDK_ERRORS, match="400.*API_KEY_INVALID" if api == "gemini" else "401"):
        read_with_sdk(vendor, api, REPLY)


@every_api
def test_the_sdk_pages_through_the_fakes_models(vendor, api):
    vendor.models = list("abcde")
    with sdk_client(vendor, api) as client:
        names = [
            model.name.removeprefix("models/") if api == "gemini" else model.id
            for model in client.models.list()
        ]
    assert names == vendor.models


async def send_full_request(harness, api):
    """A request with every kind of block and every setting that the vendor takes."""
    prompt = Message("user", (Text("Look"), Image("image/png", base64.b64encode(b"png").decode())), "person")
    reply = await harness.ask(api, REPLY, prompt)
    history = (prompt, reply.message, tool_result("c1", "no such file", is_error=True), user("note"))
    effort = "none" if api == "responses" else "high"
    await harness.ask(api, Say("ok"), *history, effort=effort, temperature=0.5, max_output=99, cache_key="k")
    return harness.last_request


def read_lazy_values(value):
    """Turn every iterator in the value into a list. Pydantic validates an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {name: read_lazy_values(item) for name, item in value.items()}
    return [read_lazy_values(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize(
    ("api", "kind", "method"),
    [
        ("anthropic", MessageCreateParamsStreaming, lambda client: client.messages),
        ("responses", ResponseCreateParamsStreaming, lambda client: client.responses),
        ("chat", CompletionCreateParamsStreaming, lambda client: client.chat.completions),
    ],
)
async def test_a_request_has_the_sdks_types_path_and_key_header(harness, api, kind, method):
    otto_request = await send_full_request(harness, api)
    body = json.loads(json.dumps(otto_request.json))
    if api == "chat":
        # An extension of other servers, which OpenAI's types don't know.
        del body["messages"][2]["reasoning_content"]
    with warnings.catch_warnings(action="ignore"):
        validator = pydantic.TypeAdapter(kind)
    # Validation drops unknown fields, so equality shows that there are none.
    assert read_lazy_values(validator.validate_python(body)) == body
    harness.vendor.script(Say("ok"))
    with sdk_client(harness.vendor, api) as client:
        list(method(client).create(**otto_request.json))
    assert (harness.last_request.path, harness.last_request.json) == (otto_request.path, otto_request.json)
    for name in ("authorization", "anthropic-version", "content-type"):
        assert harness.last_request.headers.get(name) == otto_request.headers.get(name)


def camel_case(value):
    """The SDK leaves some field names in snake case, which Gemini takes too."""
    if isinstance(value, dict):
        return {pydantic.alias_generators.to_camel(name): camel_case(item) for name, item in value.items()}
    return [camel_case(item) for item in value] if isinstance(value, list) else value


async def test_geminis_sdk_sends_the_same_request(harness):
    otto_request = await send_full_request(harness, "gemini")
    signature = base64.b64decode(otto_request.json["contents"][1]["parts"][1]["thoughtSignature"])
    call = types.FunctionCall(id="c1", name="read_file", args={"path": "a"})
    answer = types.FunctionResponse(id="c1", name="read_file", response={"error": "no such file"})
    contents = [
        types.UserContent(["Look", types.Part.from_bytes(data=b"png", mime_type="image/png")]),
        types.ModelContent(["Let me look.", types.Part(function_call=call, thought_signature=signature)]),
        types.UserContent([types.Part(function_response=answer)]),
        types.UserContent("note"),
    ]
    tool = types.FunctionDeclaration(
        name=READ_TOOL.name, description=READ_TOOL.description, parameters_json_schema=READ_TOOL.parameters
    )
    config = types.GenerateContentConfig(
        system_instruction="Be brief.",
        tools=[types.Tool(function_declarations=[tool])],
        thinking_config=types.ThinkingConfig(include_thoughts=True, thinking_level="HIGH"),
        temperature=0.5,
        max_output_tokens=99,
    )
    harness.vendor.script(Say("ok"))
    with sdk_client(harness.vendor, "gemini") as client:
        list(client.models.generate_content_stream(model="fake-model", contents=contents, config=config))
    assert (harness.last_request.path, camel_case(harness.last_request.json)) == (
        otto_request.path,
        otto_request.json,
    )
    assert harness.last_request.headers["x-goog-api-key"] == otto_request.headers["x-goog-api-key"]
