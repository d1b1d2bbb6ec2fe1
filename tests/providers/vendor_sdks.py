"""Reads replies with the vendors' own SDKs, so that tests can compare Otto with an independent reader."""

import json
from dataclasses import dataclass

import anthropic
import httpx2
import openai
from google import genai

from otto.core.messages import Text
from tests.providers.helpers import KEY

SDK_ERRORS = (anthropic.APIError, openai.OpenAIError, genai.errors.APIError)
_HI = [{"role": "user", "content": "hi"}]


@dataclass(frozen=True)
class ReplySummary:
    """A reply, in a form that is the same for every vendor. `tokens` is (input, cached input, output)."""

    text: str
    thinking: str
    calls: list
    tokens: tuple


def summarize_reply(reply):
    text = "".join(block.text for block in reply.message.blocks if isinstance(block, Text))
    calls = [(call.name, call.arguments) for call in reply.message.calls]
    tokens = (reply.usage.input, reply.usage.cache_read, reply.usage.output)
    return ReplySummary(text, reply.message.thinking, calls, tokens)


def sdk_client(vendor, api):
    url = vendor.base_url(api)
    http = httpx2.Client(trust_env=False, verify=False)
    if api == "gemini":
        options = {"base_url": url, "api_version": "v1beta", "retry_options": {"attempts": 1}}
        arguments = {"trust_env": False, "verify": httpx2.create_ssl_context(verify=False)}
        options |= {"client_args": arguments, "async_client_args": arguments}
        return genai.Client(api_key=KEY, vertexai=False, http_options=options)
    client_class = anthropic.Anthropic if api == "anthropic" else openai.OpenAI
    return client_class(api_key=KEY, base_url=url, max_retries=0, http_client=http)


def read_with_sdk(vendor, api, step, streamed=True):
    """Have the vendor answer an SDK's request with `step`, and summarize what the SDK read."""
    readers = {
        "anthropic": _read_anthropic,
        "responses": _read_responses,
        "gemini": _read_gemini,
        "chat": _read_chat,
    }
    vendor.script(step)
    with sdk_client(vendor, api) as client:
        return readers[api](client, streamed)


def _read_anthropic(client, _streamed):
    with client.messages.stream(model="m", max_tokens=9, messages=_HI) as stream:
        message = stream.get_final_message()
    usage, blocks = message.usage, message.content
    cached = usage.cache_read_input_tokens or 0
    return ReplySummary(
        "".join(block.text for block in blocks if block.type == "text"),
        "\n\n".join(block.thinking for block in blocks if block.type == "thinking"),
        [(block.name, block.input) for block in blocks if block.type == "tool_use"],
        (usage.input_tokens + cached + (usage.cache_creation_input_tokens or 0), cached, usage.output_tokens),
    )


def _read_responses(client, streamed):
    if streamed:
        with client.responses.stream(model="m", input=_HI) as stream:
            for event in stream:
                # This SDK yields an error as an ordinary event, and doesn't raise it.
                if event.type == "error":
                    raise openai.OpenAIError(event.message)
            response = stream.get_final_response()
    else:
        response = client.responses.create(model="m", input=_HI)
    usage, items = response.usage, response.output
    return ReplySummary(
        response.output_text,
        "\n\n".join(part.text for item in items if item.type == "reasoning" for part in item.summary),
        [(item.name, json.loads(item.arguments)) for item in items if item.type == "function_call"],
        (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens),
    )


def _read_gemini(client, _streamed):
    # This reads a plain JSON body as well.
    chunks = list(client.models.generate_content_stream(model="m", contents="hi"))
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts or ()]
    usage = chunks[-1].usage_metadata
    output = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    return ReplySummary(
        "".join(part.text or "" for part in parts if not part.thought),
        "".join(part.text for part in parts if part.thought),
        [(part.function_call.name, part.function_call.args) for part in parts if part.function_call],
        (usage.total_token_count - output, usage.cached_content_token_count or 0, output),
    )


def _read_chat(client, _streamed):
    options = {"include_usage": True}
    with client.chat.completions.stream(model="m", messages=_HI, stream_options=options) as stream:
        completion = stream.get_final_completion()
    message, usage = completion.choices[0].message, completion.usage
    cached = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else 0
    return ReplySummary(
        message.content or "",
        getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None) or "",
        [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()],
        (usage.prompt_tokens, cached, usage.completion_tokens),
    )
