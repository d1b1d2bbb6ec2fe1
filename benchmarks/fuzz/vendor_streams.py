"""Fuzz targets for what a vendor streams: event framing, think tags, and each wire format's events."""

import asyncio
import json
import random
from functools import partial

import httpx2

from benchmarks.fuzz.inputs import FuzzTarget, as_bytes, repetitions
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


def split_randomly(data):
    """Yield the data in pieces of random sizes. The same data is always split the same way."""
    rng = random.Random(len(data))
    start = 0
    while start < len(data):
        end = start + rng.choice((1, 2, 7, 60, 300))
        yield data[start:end]
        start = end


def check_framing(text):
    def parse(pieces):
        parser = EventParser()
        events = [event for piece in pieces for event in parser.feed(piece)]
        return events + parser.close(), parser.other_lines

    data = as_bytes(text)
    assert parse(split_randomly(data)) == parse([data]), "splitting the stream changed the events"


def check_think_tags(text):
    def answer(pieces):
        tags = ThinkTagSplitter()
        answer_pieces = []
        for piece in [out for given in pieces for out in tags.feed(given)] + tags.flush():
            if isinstance(piece, Restart):
                answer_pieces.clear()
            elif isinstance(piece, TextDelta):
                answer_pieces.append(piece.text)
        return "".join(answer_pieces)

    assert answer(split_randomly(text)) == answer([text]), "splitting the text changed the answer"
    assert "think>" in text or answer([text]) == text, "text without a tag was changed"


async def _request_reply(api, respond, url="http://127.0.0.1:1"):
    """Send `REQUEST` through a real adapter, and return its reply. `respond` stands in for the network."""
    async with httpx2.AsyncClient(transport=httpx2.MockTransport(respond)) as client:
        provider = open_provider(Endpoint("v", api, url, "key"), client, stall_seconds=600)
        return [item async for item in provider.stream(REQUEST)][-1]


def check_adapter(api, text):
    async def body():
        for piece in split_randomly(as_bytes(text)):
            yield piece

    reply = asyncio.run(_request_reply(api, lambda request: httpx2.Response(200, content=body())))
    assert isinstance(reply, Reply)
    stored = [dump_message(reply.message), reply.usage.to_json(), reply.stop]
    json.dumps(stored, ensure_ascii=False, allow_nan=False).encode()
    ids = [call.id for call in reply.message.calls]
    assert all(ids) and len(set(ids)) == len(ids), "calls can't be told apart"


def record_streams(api):
    """The loopback vendor's streams for `REPLIES`."""
    streams = []

    def relay(request):
        with httpx2.Client(trust_env=False, timeout=None) as client:
            streams.append(client.send(request).text)
        return httpx2.Response(200, text=streams[-1])

    with FakeVendor(strict=False) as vendor:
        for reply in REPLIES:
            vendor.script(reply)
            asyncio.run(_request_reply(api, relay, vendor.base_url(api)))
    return streams


def _streams_with_a_repeated_event(streams, size):
    """For each event of the stream that has tool calls, yield that stream with the event repeated."""
    events = streams[1].replace("\r", "").split("\n\n")[:-1]
    for index, event in enumerate(events):
        yield "\n\n".join([*events[:index], *[event] * (size // len(event)), *events[index:], ""])
    yield from repetitions(size, "[", '{"a":', before="data: ", after="\n\n")


def _long_chat_streams(size):
    """Yield chat streams in which one field grows by many small deltas."""

    def stream(first, delta):
        head, rest = (f"data: {json.dumps({'choices': [{'delta': one}]})}\n\n" for one in (first, delta))
        return repetitions(4 * size, rest, before=head)

    def call(**function):
        return {"tool_calls": [{"index": 0, "function": function}]}

    yield from stream(call(name="read_file", arguments='{"a":['), call(arguments="{},{}" * 8))
    yield from stream(call(name="read_file", arguments='{"a":"'), call(arguments="{" + "x" * 60 + "}"))
    yield from stream(call(name="x"), call(name="y" * 60))
    yield from stream({}, {"reasoning_details": [{"type": "reasoning.text", "text": "x" * 60}]})
    yield from stream({}, {"content": " " * 60})


def _framing_target():
    valid = "\ufeffevent: a\r\ndata: 1\r\ndata: 2\r\n\r\n: ping\n\nid: 1\rdata: [DONE]\r\rerror: no\n{}"
    return FuzzTarget(
        check_framing,
        [valid],
        large_inputs=lambda size: repetitions(size, "x", "\r", "\r\n", "data:\n", "x\n", ":\n"),
    )


def _think_tags_target():
    def large_inputs(size):
        yield from repetitions(size, " ", "<", "</think", "a </think>", "<think></think>", "</think>")
        yield from repetitions(size, "`</think>`", before="<think>")

    valid = [
        "<think>Hm, `</think>` ends it.</think>\nHi",
        "Hm.\n</think>Hi",
        "Use `<think>` and ```\n</think>```",
    ]
    return FuzzTarget(check_think_tags, valid, large_inputs=large_inputs)


def _adapter_target(api):
    streams = record_streams(api)

    def large_inputs(size):
        yield from _streams_with_a_repeated_event(streams, size)
        if api == "chat":
            yield from _long_chat_streams(size)

    return FuzzTarget(partial(check_adapter, api), streams, ProviderError, large_inputs)


def targets():
    adapters = {api: partial(_adapter_target, api) for api in APIS}
    return {"framing": _framing_target, "think-tags": _think_tags_target, **adapters}
