"""How a vendor's errors are classified and worded, and how a refused parameter is left out on a retry."""

import time
from email.utils import formatdate

import pytest

from otto.core.errors import Fault
from otto.core.messages import Text, ToolCall
from tests.providers.helpers import KEY, assistant, every_api, sse_stream, tool_result, user
from tests.support.vendor import Call, Fail, Raw, Say


def error_response(status, message="", **fields):
    return Fail(status, body={"error": {"message": message} | fields})


GEMINI_QUOTA_MESSAGE = "You exceeded your current quota, please check your plan and billing details."
RESPONSES_BY_FAULT = {
    Fault.AUTH: [Fail(401), Fail(403), Fail(400, "API key expired. Please renew the API key.")],
    Fault.CREDIT: [
        Fail(402),
        Fail(400, "Your credit balance is too low to access the API."),
        Fail(400, "You have reached your specified API usage limits."),
        Fail(429, "Your prepayment credits are depleted."),
        error_response(429, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        error_response(429, GEMINI_QUOTA_MESSAGE, code="insufficient_quota"),
        error_response(429, code="project_spend_limit_exceeded"),
        error_response(429, code="credit_balance_exhausted"),
        sse_stream({"type": "error", "error": {"type": "billing_error", "message": "No."}}),
    ],
    Fault.QUOTA: [
        error_response(
            429,
            GEMINI_QUOTA_MESSAGE,
            details=[{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}],
        ),
        Fail(429, "Rate limit exceeded: free-models-per-day"),
    ],
    Fault.RATE_LIMIT: [
        Fail(429),
        error_response(
            429, GEMINI_QUOTA_MESSAGE, details=[{"violations": [{"quotaId": "RequestsPerMinute"}]}]
        ),
        Fail(429, "Too many tokens per minute. Upgrade at https://example.com/settings/billing"),
        sse_stream({"error": {"code": "rate_limit_exceeded", "message": "Slow down."}}),
    ],
    Fault.SERVER: [
        Fail(500),
        Fail(529),
        Fail(408),
        Fail(503, "Loading model"),
        Fail(502, body="<html><title>Bad Gateway</title></html>"),
        Fail(500, body=b"\xff\x00"),
        Fail(400, "Upstream request failed"),
        Fail(400, "Gateway request failed: timeout"),
        Fail(400, "Error from provider: connection reset"),
        Fail(400, body="upstream connect error or disconnect/reset before headers"),
    ],
    Fault.WRONG_URL: [
        Fail(404, body="404 page not found"),
        Fail(404, body={"detail": "Not Found"}),
        error_response(404, "Invalid URL (POST /v1/models/fake-model)"),
        Fail(405, body=""),
        Raw("<!DOCTYPE html><title>Home</title>", content_type="text/html"),
        Raw("Ollama is running", content_type="text/plain"),
        Raw('{"status": "ok"}', content_type="application/json"),
        Raw('{"error": "Unexpected endpoint or method."}', content_type="application/json"),
    ],
    Fault.NO_MODEL: [
        Fail(404),
        Fail(404, body={"error": "model 'fake-model' not found"}),
        Fail(400, "Model Not Exist"),
        Fail(400, "fake-model is not a valid model ID"),
        Fail(400, "This model only supports Interactions API."),
        error_response(403, "Project does not have access to model `fake-model`", code="model_not_found"),
    ],
    Fault.RETIRED: [
        Fail(404, "This model models/fake-model is no longer available to new users."),
        Fail(400, "The model `fake-model` has been decommissioned and is no longer supported."),
        Fail(404, "The model `fake-model` has been deprecated."),
    ],
    Fault.OVERFLOW: [
        Fail(413),
        Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Fail(400, "input length and `max_tokens` exceed context limit: 199000 + 32000 > 200000"),
        Fail(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        Fail(400, "This model's maximum context length is 8192 tokens."),
        Fail(500, "the request exceeds the available context size, try increasing it"),
        error_response(400, ["Too long"], code="context_length_exceeded"),
    ],
    Fault.BAD_REQUEST: [
        Fail(400),
        Fail(400, "messages.1.content.0.thinking: Field required"),
        Fail(400, "The parameter `functions` is deprecated."),
        Fail(400, "`top_k` is deprecated for this model."),
        Fail(400, "top_k is no longer supported on fake-model"),
        Fail(400, "Unsupported parameter: 'temperature'"),
        error_response(
            400, "Provider returned error", metadata={"raw": '{"error": {"message": "Invalid schema"}}'}
        ),
        Fail(422, body={"detail": [{"loc": ["body", "x"], "msg": "Bad", "input": {"stream_options": 1}}]}),
    ],
}


@every_api
@pytest.mark.parametrize("fault", RESPONSES_BY_FAULT)
async def test_errors_are_classified_alike_for_every_vendor(harness, api, fault):
    for step in RESPONSES_BY_FAULT[fault]:
        error = await harness.ask_for_error(api, step)
        assert error.fault is fault, step
        assert api in error.cause
        assert error.fix.endswith(".")


@every_api
async def test_a_bad_key_names_its_variable_and_is_never_quoted(harness, api):
    harness.vendor.key = "another"
    error = await harness.ask_for_error(api)
    assert error.fault is Fault.AUTH
    assert "THE_KEY" in error.fix
    assert KEY not in str(error)


@every_api
async def test_a_key_is_optional(harness, api):
    await harness.ask(harness.provider(api, key=None), Say("a"))
    assert not harness.last_request.headers.keys() & {"authorization", "x-api-key", "x-goog-api-key"}
    assert "wants a key" in (await harness.ask_for_error(harness.provider(api, key=None), Fail(401))).cause


@pytest.mark.parametrize("key", ["secret\nsecret", "secret…"])
async def test_a_key_that_cannot_be_a_header_is_a_bad_key(harness, key):
    error = await harness.ask_for_error(harness.provider("chat", key=key))
    assert (error.fault, harness.vendor.requests) == (Fault.AUTH, [])
    assert "secret" not in str(error)


async def test_a_vendors_error_text_becomes_one_short_printable_line(harness):
    error = await harness.ask_for_error("chat", Fail(500, "{who} one\ntwo \x1b[2J\ud800" + "x" * 9999))
    assert error.cause.startswith("chat:fake-model failed: HTTP 500, {who} one two")
    assert error.cause.isprintable()
    assert len(error.cause) < 400


@pytest.mark.parametrize(
    ("headers", "text", "wait"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, "", 1.5),
        ({"retry-after": formatdate(0, usegmt=True)}, "", 0),
        ({"retry-after": "nan"}, "", None),
        ({"retry-after": "-1"}, "", None),
        ({}, '{"error": {"details": [{"retryDelay": "12.5s"}]}}', 12.5),
        ({}, "Please try again in 250ms.", 0.25),
    ],
)
async def test_the_retry_delay_is_read_from_the_headers_or_the_body(harness, headers, text, wait):
    assert (await harness.ask_for_error("chat", Raw(text, 429, headers=headers))).retry_after == wait


async def test_the_retry_delay_can_be_a_date(harness):
    error = await harness.ask_for_error(
        "chat", Fail(503, retry_after=formatdate(time.time() + 3600, usegmt=True))
    )
    assert 3000 < error.retry_after <= 3600


@pytest.mark.parametrize(
    ("api", "message", "parameter", "omitted_text"),
    [
        ("anthropic", "adaptive thinking is not supported on this model", "thinking", "adaptive"),
        ("anthropic", "This model does not support the effort parameter.", "effort", "effort"),
        ("anthropic", "cache_control: Extra inputs are not permitted", "cache_control", "cache_control"),
        ("anthropic", "max_tokens: 777 > 512, the maximum", "max_output", "777"),
        ("anthropic", 'anthropic-version: "2026-10-21" is not valid', "api_version", "2026-10-21"),
        ("responses", "Unsupported parameter: 'reasoning.effort'", "effort", "effort"),
        (
            "responses",
            "Your organization must be verified to generate reasoning summaries.",
            "thinking",
            "summary",
        ),
        (
            "responses",
            "Encrypted content is not supported with this model.",
            "encrypted_reasoning",
            "encrypted",
        ),
        ("responses", "Unknown parameter: 'prompt_cache_key'.", "cache_key", "prompt_cache_key"),
        ("responses", "'temperature' needs reasoning.effort none", "temperature", "temperature"),
        ("gemini", "Thinking level is not supported for this model.", "effort", "thinkingLevel"),
        (
            "gemini",
            "include_thoughts is only enabled when thinking is enabled.",
            "thinking",
            "includeThoughts",
        ),
        ("gemini", "maxOutputTokens must be below 512", "max_output", "777"),
        ("chat", "The temperature parameter is deprecated for this model.", "temperature", "temperature"),
        (
            "chat",
            "Unrecognized request argument supplied: stream_options",
            "stream_options",
            "stream_options",
        ),
        ("chat", "Unknown parameter: 'reasoning_effort'.", "effort", "effort"),
        ("chat", "'max_tokens' is not supported. Use 'max_completion_tokens'.", "max_tokens", "max_tokens"),
        (
            "chat",
            "'max_tokens' is too large: 777. The maximum context length is 512",
            "max_tokens",
            "max_tokens",
        ),
    ],
)
async def test_a_refused_parameter_is_named_and_can_be_left_out(
    harness, api, message, parameter, omitted_text
):
    harness.vendor.strict = False
    fields = {"effort": "high", "temperature": 0.5, "max_output": 777, "cache_key": "k"}
    error = await harness.ask_for_error(api, Fail(400, message), **fields)
    assert (error.fault, error.parameter) == (Fault.PARAMETER, parameter)
    sent = harness.last_request
    header = sent.headers["anthropic-version" if api == "anthropic" else "accept"]
    assert omitted_text in f"{sent.json} {header}"
    second_error = await harness.ask_for_error(api, Fail(400, message), **fields, omit=frozenset({parameter}))
    sent = harness.last_request
    assert omitted_text not in f"{sent.json} {sent.headers.get('anthropic-version')}"
    assert second_error.parameter != parameter


async def test_the_default_output_limit_steps_down_for_older_anthropic_models(harness):
    omit = frozenset()
    while name := (
        await harness.ask_for_error("anthropic", Fail(400, "max_tokens: too high"), omit=omit)
    ).parameter:
        omit |= {name}
    assert [request.json["max_tokens"] for request in harness.vendor.requests] == [32_000, 8_192, 4_096]


async def test_a_models_name_is_not_mistaken_for_a_parameter(harness):
    error = await harness.ask_for_error(
        "anthropic", Fail(400, "k2-thinking takes no images"), model="k2-thinking"
    )
    assert error.fault is Fault.BAD_REQUEST


async def test_a_request_that_is_not_json_is_never_sent(harness):
    error = await harness.ask_for_error("chat", temperature=float("nan"))
    assert (error.fault, harness.vendor.requests) == (Fault.BAD_REQUEST, [])


async def test_anthropic_is_never_sent_a_temperature(harness):
    await harness.ask("anthropic", Say("a"), temperature=0.2)
    assert "temperature" not in harness.last_request.json


async def test_anthropic_is_asked_to_drop_stale_thinking_and_then_is_not_sent_it(harness):
    history = (user("hi"), (await harness.ask("anthropic", Say("a", "hm"))).message, user("more"))
    bound = "messages.1.content.0: Invalid `signature`. The block is bound to a different conversation."
    omit = frozenset({(await harness.ask_for_error("anthropic", Fail(400, bound), *history)).parameter})
    unknown = Fail(400, "thinking.block_binding: Extra inputs are not permitted")
    omit |= {(await harness.ask_for_error("anthropic", unknown, *history, omit=omit)).parameter}
    assert harness.last_request.json["thinking"]["block_binding"] == {
        "prefix_mismatch_behavior": "drop_block"
    }
    assert harness.last_request.headers["anthropic-beta"] == "thinking-binding-controls-2026-08-01"
    await harness.ask("anthropic", Say("b"), *history, omit=omit)
    assert "signature" not in str(harness.last_request.json)
    assert "block_binding" not in harness.last_request.json["thinking"]


@pytest.mark.parametrize(
    ("api", "message", "omitted_text"),
    [
        ("anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block", "signature"),
        ("responses", "The encrypted content for item rs_1 could not be verified.", "rs_"),
        ("gemini", "Corrupted thought signature.", "c2lnbmVk"),
        ("chat", "messages.1: property 'reasoning_content' is unsupported", "reasoning_content"),
    ],
)
async def test_reasoning_that_is_refused_can_be_left_out(harness, api, message, omitted_text):
    history = (
        user("hi"),
        (await harness.ask(api, Say("a", "hm", [Call("read_file", id="c")]))).message,
        tool_result("c"),
    )
    error = await harness.ask_for_error(api, Fail(400, message), *history)
    assert omitted_text in str(harness.last_request.json)
    await harness.ask(api, Say("b"), *history, omit=frozenset({error.parameter}))
    assert omitted_text not in str(harness.last_request.json)


async def test_a_strict_chat_server_gets_foreign_history_in_the_form_it_asks_for(harness):
    history = (
        user("hi"),
        assistant(Text("a"), ToolCall("toolu_1", "read_file")),
        tool_result("toolu_1"),
        user("note"),
    )
    omit = frozenset()
    for message in (
        "Tool call id was toolu_1 but must be a-z, A-Z, 0-9, with a length of 9.",
        "Unexpected role 'user' after role 'tool'",
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
    ):
        omit |= {(await harness.ask_for_error("chat", Fail(400, message), *history, omit=omit)).parameter}
    await harness.ask("chat", Say("ok"), *history, omit=omit)
    messages = harness.last_request.json["messages"]
    assert [m["role"] for m in messages] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert len(messages[3]["tool_call_id"]) == 9
    assert messages[2]["reasoning_content"]


async def test_a_reply_that_anthropic_says_to_discard_runs_no_call(harness):
    call = {"type": "tool_use", "id": "a", "name": "read_file", "input": {"path": "x"}}
    stop = {"stop_reason": "schema_enforcement_failed"}
    streamed = sse_stream(
        {"type": "content_block_start", "index": 0, "content_block": call},
        {"type": "message_delta", "delta": stop},
        {"type": "message_stop"},
    )
    whole = Fail(200, body={"type": "message", "content": [call], **stop})
    for step in (streamed, whole):
        error = await harness.ask_for_error("anthropic", step)
        assert error.fault is Fault.SERVER and "schema_enforcement_failed" in error.cause


@pytest.mark.parametrize(
    "code",
    [
        "data_residency_mismatch",
        "image_too_small",
        "image_parse_error",
        "unsupported_image_media_type",
        "empty_image_file",
    ],
)
async def test_a_response_that_failed_for_its_input_is_not_transient(harness, code):
    failed = {"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}}
    assert (await harness.ask_for_error("responses", sse_stream(failed))).fault is Fault.BAD_REQUEST


@pytest.mark.parametrize(
    ("headers", "transient"),
    [
        ({}, True),
        ({"x-should-retry": "false"}, False),
        ({"x-should-retry": "false", "retry-after": "7"}, True),
    ],
)
async def test_a_server_can_say_not_to_try_again(harness, headers, transient):
    error = await harness.ask_for_error("anthropic", Raw("", 500, headers=headers))
    assert (error.fault, error.transient) == (Fault.SERVER, transient)
