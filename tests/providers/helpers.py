"""Helpers for the provider tests: builders of messages and streams, and `ProviderHarness`."""

import json
from dataclasses import replace

import pytest

from otto.core.errors import ProviderError
from otto.core.messages import Message, Text, ToolResult, dump_message, load_message
from otto.core.models import Endpoint, Request, Restart, TextDelta, TextReplaced, ThinkingDelta, ToolSpec
from otto.providers import open_provider
from otto.providers.embeddings import EmbeddingsClient
from tests.support.vendor import APIS, Raw

KEY = "test-key-0123456789"
READ_TOOL = ToolSpec(
    "read_file", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}}
)

every_api = pytest.mark.parametrize("api", APIS)


def user(text):
    return Message("user", (Text(text),), "person")


def tool_result(call_id, text="ok", is_error=False):
    return Message("tool", (ToolResult(call_id, text, is_error),), "tool")


def assistant(*blocks, model=None):
    return Message("assistant", blocks, "model", model)


def stored_and_loaded(message):
    """The message as a resumed session would have it, after a round trip through JSON."""
    return load_message(json.loads(json.dumps(dump_message(message), ensure_ascii=False).encode()))


def make_request(*messages, **fields):
    return replace(Request("Be brief.", messages or (user("hi"),), (READ_TOOL,), "fake-model"), **fields)


def sse_stream(*frames, **fields):
    """A step that streams these frames. A string is sent unchanged, and any other value as a JSON event."""
    return Raw([f if isinstance(f, str) else f"data: {json.dumps(f)}\n\n" for f in frames], **fields)


def displayed_text(deltas, kind=TextDelta):
    """The answer that a screen would show after these deltas. With `ThinkingDelta`, the thinking."""
    text = ""
    for delta in deltas:
        if isinstance(delta, Restart):
            text = ""
        elif isinstance(delta, TextReplaced) and kind is TextDelta:
            text = delta.text
        elif isinstance(delta, kind):
            text += delta.text
    return text


class ProviderHarness:
    """Sends requests through Otto's real providers to the fake vendor.

    `deltas` holds what the latest request yielded before its reply or its error.
    """

    def __init__(self, vendor, client):
        self.vendor = vendor
        self.client = client
        self.deltas = []

    def provider(self, api, stall=20, **fields):
        endpoint = replace(Endpoint(api, api, self.vendor.base_url(api), KEY, "THE_KEY"), **fields)
        return open_provider(endpoint, self.client, stall_seconds=stall)

    def embeddings(self, api):
        return EmbeddingsClient(
            Endpoint(api, api, self.vendor.base_url(api), KEY, "THE_KEY"), self.client, 20
        )

    async def ask(self, target, step=None, *messages, **fields):
        """Send a request that the vendor answers with `step`, and return the reply.

        `target` is a provider, or the name of a wire format. The deltas must add up to the reply.
        """
        if step:
            self.vendor.script(step)
        provider = self.provider(target) if isinstance(target, str) else target
        self.deltas = []
        async for delta in provider.stream(make_request(*messages, **fields)):
            self.deltas.append(delta)
        reply = self.deltas.pop()
        assert displayed_text(self.deltas) == "".join(
            b.text for b in reply.message.blocks if isinstance(b, Text)
        )
        assert displayed_text(self.deltas, ThinkingDelta).split() == reply.message.thinking.split()
        return reply

    async def ask_for_error(self, target, step=None, *messages, **fields):
        """Like `ask`, but the request must fail. Returns the `ProviderError`."""
        with pytest.raises(ProviderError) as raised:
            await self.ask(target, step, *messages, **fields)
        return raised.value

    @property
    def last_request(self):
        return self.vendor.requests[-1]
