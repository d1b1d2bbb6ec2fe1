"""What a vendor sends."""

import asyncio
import json
import random
from functools import partial

import httpx2

from benchmarks.fuzz.inputs import Target, runs
from otto.core.errors import ProviderError
from otto.core.messages import Message, Text, dump_message
from otto.core.models import Endpoint, Reply, Request, Restart, TextDelta, ToolSpec
from otto.providers import open_provider
from otto.providers.sse import EventParser
from otto.providers.think_tags import ThinkTagSplitter
from tests.support.vendor import APIS, Call, FakeVendor, Say

TOOL = ToolSpec("read_file", "Reads.", {"type": "object", "properties": {"path": {"type": "string"}}})
REQUEST = Request("Help.", (Message("user", (Text("Hi"),), "person"),), (TOOL,), "fake-model", 4000)
REPLIES = (
    Say("Hello, 漢字 😀.", chunk=6),
    Say("Reading.", "Hm.", [Call("read_file", {"path": "a"}), Call("read_file", {"path": "b"})], chunk=9),
    Say("Found.", pages=[("https://example.org/a", "A")]),
)


def as_bytes(text):
    return text.encode(errors="surrogatepass")


def cut(data):
    """In pieces, the same way for the same data."""
    rng, at = random.Random(len(data)), 0
    while at < len(data):
        yield data[at : (at := at + rng.choice((1, 2, 7, 60, 300)))]


def framing(text):
    def events(pieces):
        parser = EventParser()
        return [
            event for piece in pieces for event in parser.feed(piece)
        ] + parser.close(), parser.other_lines

    assert events(cut(as_bytes(text))) == events([as_bytes(text)]), "the cuts changed the events"


def think_tags(text):
    def answer(pieces):
        tags, said = ThinkTagSplitter(), []
        for piece in [out for given in pieces for out in tags.feed(given)] + tags.flush():
            if isinstance(piece, Restart):
                said.clear()
            elif isinstance(piece, TextDelta):
                said.append(piece.text)
        return "".join(said)

    assert answer(cut(text)) == answer([text]), "the cuts changed the answer"
    assert "think>" in text or answer([text]) == text, "text without a tag was changed"


async def _exchange(api, respond, url="http://127.0.0.1:1"):
    async with httpx2.AsyncClient(transport=httpx2.MockTransport(respond)) as client:
        provider = open_provider(Endpoint("v", api, url, "key"), client, stall_seconds=600)
        return [item async for item in provider.stream(REQUEST)][-1]


def adapter(api, text):
    async def body():
        for piece in cut(as_bytes(text)):
            yield piece

    reply = asyncio.run(_exchange(api, lambda request: httpx2.Response(200, content=body())))
    assert isinstance(reply, Reply)
    stored = [dump_message(reply.message), reply.usage.to_json(), reply.stop]
    json.dumps(stored, ensure_ascii=False, allow_nan=False).encode()
    ids = [call.id for call in reply.message.calls]
    assert all(ids) and len(set(ids)) == len(ids), "calls can't be told apart"


def recorded(api):
    """The loopback vendor's streams for `REPLIES`."""
    streams = []

    def relay(request):
        with httpx2.Client(trust_env=False, timeout=None) as client:
            streams.append(client.send(request).text)
        return httpx2.Response(200, text=streams[-1])

    with FakeVendor(strict=False) as vendor:
        for reply in REPLIES:
            vendor.script(reply)
            asyncio.run(_exchange(api, relay, vendor.base_url(api)))
    return streams


def _repeated(streams, size):
    """Each event of a stream in turn, sent over and over."""
    events = streams[1].replace("\r", "").split("\n\n")[:-1]
    for at, event in enumerate(events):
        yield "\n\n".join([*events[:at], *[event] * (size // len(event)), *events[at:], ""])
    yield from runs(size, "[", '{"a":', before="data: ", after="\n\n")


def _chat_deltas(size):
    def stream(first, delta):
        head, rest = (f"data: {json.dumps({'choices': [{'delta': one}]})}\n\n" for one in (first, delta))
        return runs(4 * size, rest, before=head)

    def call(**function):
        return {"tool_calls": [{"index": 0, "function": function}]}

    yield from stream(call(name="read_file", arguments='{"a":['), call(arguments="{},{}" * 8))
    yield from stream(call(name="read_file", arguments='{"a":"'), call(arguments="{" + "x" * 60 + "}"))
    yield from stream(call(name="x"), call(name="y" * 60))
    yield from stream({}, {"reasoning_details": [{"type": "reasoning.text", "text": "x" * 60}]})
    yield from stream({}, {"content": " " * 60})


def targets(folder):
    yield (
        "framing",
        lambda: Target(
            framing,
            ["\ufeffevent: a\r\ndata: 1\r\ndata: 2\r\n\r\n: ping\n\nid: 1\rdata: [DONE]\r\rerror: no\n{}"],
            built=lambda size: runs(size, "x", "\r", "\r\n", "data:\n", "x\n", ":\n"),
        ),
    )
    yield (
        "think-tags",
        lambda: Target(
            think_tags,
            [
                "<think>Hm, `</think>` ends it.</think>\nHi",
                "Hm.\n</think>Hi",
                "Use `<think>` and ```\n</think>```",
            ],
            built=lambda size: (
                runs(size, " ", "<", "</think", "a </think>", "<think></think>", "</think>")
                + runs(size, "`</think>`", before="<think>")
            ),
        ),
    )
    for api in APIS:
        yield api, partial(_adapter_target, api)


def _adapter_target(api):
    streams = recorded(api)

    def built(size):
        return [*_repeated(streams, size), *(_chat_deltas(size) if api == "chat" else ())]

    return Target(partial(adapter, api), streams, ProviderError, built)
