"""The vendors' own SDKs, as an independent reader and writer of each format."""

import json
from dataclasses import dataclass

import anthropic
import httpx2
import openai
from google import genai

from otto.core.messages import Text
from tests.providers.rig import KEY

ERRORS = (anthropic.APIError, openai.OpenAIError, genai.errors.APIError)
_HI = [{"role": "user", "content": "hi"}]


@dataclass(frozen=True)
class Reading:
    """A reply in neutral terms. `tokens` is (input, cached input, output)."""

    text: str
    thinking: str
    calls: list
    tokens: tuple


def reading_of(reply):
    text = "".join(block.text for block in reply.message.blocks if isinstance(block, Text))
    calls = [(call.name, call.arguments) for call in reply.message.calls]
    tokens = (reply.usage.input, reply.usage.cache_read, reply.usage.output)
    return Reading(text, reply.message.thinking, calls, tokens)


def sdk(vendor, api):
    url, http = vendor.base_url(api), httpx2.Client(trust_env=False, verify=False)
    if api == "gemini":
        options = {"base_url": url, "api_version": "v1beta", "retry_options": {"attempts": 1}}
        arguments = {"trust_env": False, "verify": httpx2.create_ssl_context(verify=False)}
        options |= {"client_args": arguments, "async_client_args": arguments}
        return genai.Client(api_key=KEY, vertexai=False, http_options=options)
    maker = anthropic.Anthropic if api == "anthropic" else openai.OpenAI
    return maker(api_key=KEY, base_url=url, max_retries=0, http_client=http)


def read(vendor, api, step, streamed=True):
    """What the SDK makes of the server's answer."""
    vendor.script(step)
    with sdk(vendor, api) as client:
        return {"anthropic": _anthropic, "responses": _responses, "gemini": _gemini, "chat": _chat}[api](
            client, streamed
        )


def _anthropic(client, _streamed):
    with client.messages.stream(model="m", max_tokens=9, messages=_HI) as stream:
        message = stream.get_final_message()
    usage, blocks = message.usage, message.content
    cached = usage.cache_read_input_tokens or 0
    return Reading(
        "".join(block.text for block in blocks if block.type == "text"),
        "\n\n".join(block.thinking for block in blocks if block.type == "thinking"),
        [(block.name, block.input) for block in blocks if block.type == "tool_use"],
        (usage.input_tokens + cached + (usage.cache_creation_input_tokens or 0), cached, usage.output_tokens),
    )


def _responses(client, streamed):
    if streamed:
        with client.responses.stream(model="m", input=_HI) as stream:
            for event in stream:
                # This SDK hands an error over as an event like any other.
                if event.type == "error":
                    raise openai.OpenAIError(event.message)
            response = stream.get_final_response()
    else:
        response = client.responses.create(model="m", input=_HI)
    usage, items = response.usage, response.output
    return Reading(
        response.output_text,
        "\n\n".join(part.text for item in items if item.type == "reasoning" for part in item.summary),
        [(item.name, json.loads(item.arguments)) for item in items if item.type == "function_call"],
        (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens),
    )


def _gemini(client, _streamed):
    # This reads a plain JSON body as well.
    chunks = list(client.models.generate_content_stream(model="m", contents="hi"))
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts or ()]
    usage = chunks[-1].usage_metadata
    output = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    return Reading(
        "".join(part.text or "" for part in parts if not part.thought),
        "".join(part.text for part in parts if part.thought),
        [(part.function_call.name, part.function_call.args) for part in parts if part.function_call],
        (usage.total_token_count - output, usage.cached_content_token_count or 0, output),
    )


def _chat(client, _streamed):
    options = {"include_usage": True}
    with client.chat.completions.stream(model="m", messages=_HI, stream_options=options) as stream:
        completion = stream.get_final_completion()
    message, usage = completion.choices[0].message, completion.usage
    cached = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else 0
    return Reading(
        message.content or "",
        getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None) or "",
        [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()],
        (usage.prompt_tokens, cached, usage.completion_tokens),
    )
