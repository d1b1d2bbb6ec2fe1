"""Talking to a provider, and building histories, in few words."""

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
READ = ToolSpec("read_file", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})

every_api = pytest.mark.parametrize("api", APIS)


def user(text):
    return Message("user", (Text(text),), "person")


def result(call_id, text="ok", is_error=False):
    return Message("tool", (ToolResult(call_id, text, is_error),), "tool")


def assistant(*blocks, model=None):
    return Message("assistant", blocks, "model", model)


def resumed(message):
    return load_message(json.loads(json.dumps(dump_message(message), ensure_ascii=False).encode()))


def request(*messages, **fields):
    return replace(Request("Be brief.", messages or (user("hi"),), (READ,), "fake-model"), **fields)


def events(*frames, **fields):
    """A stream whose frames are JSON values, or strings to send as they are."""
    return Raw([f if isinstance(f, str) else f"data: {json.dumps(f)}\n\n" for f in frames], **fields)


def shown(deltas, kind=TextDelta):
    text = ""
    for delta in deltas:
        if isinstance(delta, Restart):
            text = ""
        elif isinstance(delta, TextReplaced) and kind is TextDelta:
            text = delta.text
        elif isinstance(delta, kind):
            text += delta.text
    return text


class Rig:
    """`deltas` holds what the latest request yielded before its reply or its error."""

    def __init__(self, vendor, client):
        self.vendor, self.client, self.deltas = vendor, client, []

    def provider(self, api, stall=20, **fields):
        endpoint = replace(Endpoint(api, api, self.vendor.base_url(api), KEY, "THE_KEY"), **fields)
        return open_provider(endpoint, self.client, stall_seconds=stall)

    def embeddings(self, api):
        return EmbeddingsClient(
            Endpoint(api, api, self.vendor.base_url(api), KEY, "THE_KEY"), self.client, 20
        )

    async def ask(self, target, step=None, *messages, **fields):
        if step:
            self.vendor.script(step)
        provider = self.provider(target) if isinstance(target, str) else target
        self.deltas = []
        async for delta in provider.stream(request(*messages, **fields)):
            self.deltas.append(delta)
        reply = self.deltas.pop()
        assert shown(self.deltas) == "".join(b.text for b in reply.message.blocks if isinstance(b, Text))
        assert shown(self.deltas, ThinkingDelta).split() == reply.message.thinking.split()
        return reply

    async def failure(self, target, step=None, *messages, **fields):
        with pytest.raises(ProviderError) as raised:
            await self.ask(target, step, *messages, **fields)
        return raised.value

    @property
    def sent(self):
        return self.vendor.requests[-1]
