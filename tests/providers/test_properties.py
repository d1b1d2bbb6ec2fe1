"""Property tests of the providers, on generated streams and histories. For speed they use no socket."""

import asyncio
import json
from dataclasses import replace

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otto.core.errors import ProviderError
from otto.core.messages import Image, Message, Text, Thinking, ToolCall
from otto.core.models import Endpoint, ThinkingDelta
from otto.providers import open_provider
from otto.providers.sse import EventParser
from otto.providers.think_tags import ThinkTagSplitter
from tests.providers.helpers import (
    assistant,
    displayed_text,
    every_api,
    make_request,
    stored_and_loaded,
    tool_result,
    user,
)
from tests.support.vendor import (
    APIS,
    Call,
    ReceivedRequest,
    Say,
    anthropic,
    chat,
    gemini,
    rejection_reason,
    responses,
)

FORMATS = {"anthropic": anthropic, "responses": responses, "gemini": gemini, "chat": chat}
HISTORY_FIELD = {"anthropic": "messages", "responses": "input", "gemini": "contents", "chat": "messages"}

texts = st.text('a \n\r"\\{é漢😀\u2028\x85', max_size=6)
ids = st.sampled_from(["a", "b", "fn.read:0", "", "x" * 99, "é"])
replies = st.builds(
    Say,
    texts,
    texts,
    st.lists(
        st.builds(Call, st.just("read_file"), st.dictionaries(texts, texts, max_size=2), ids), max_size=2
    ),
    chunk=st.sampled_from([None, 2]),
    usage=st.just((10, 4, 2)),
)
split_points = st.lists(st.floats(0, 1), max_size=20)
json_values = st.sampled_from(
    [None, True, -1, 1.5, float("inf"), "", "x", "\ud800", [], [1], [{}], {}, {"x": 1}]
)


def split(data, fractions):
    points = sorted(int(len(data) * fraction) for fraction in fractions)
    return [data[start:end] for start, end in zip([0, *points], [*points, None], strict=True)]


class InMemoryVendor:
    """A real provider, answered in process. `tamper` turns the vendor's frames into the chunks to send."""

    def __init__(self, api):
        self.api = api
        self.reply_number = 0
        client = httpx2.AsyncClient(transport=httpx2.MockTransport(self._answer))
        self.provider = open_provider(Endpoint(api, api, "http://127.0.0.1"), client, stall_seconds=60)

    def _answer(self, sent):
        self.received = ReceivedRequest(self.api, "", sent.headers, json.loads(sent.content), "m", 1)
        assert rejection_reason(self.api, self.received.json, sent.headers) is None
        frames = FORMATS[self.api].frames(self.say, self.received, self.reply_number)
        chunks = self.tamper([frame for frame in frames if isinstance(frame, bytes)])

        async def body():
            for chunk in chunks:
                yield chunk

        return httpx2.Response(200, content=body())

    async def ask(self, say, *messages, tamper=lambda frames: frames, **fields):
        self.say = say
        self.tamper = tamper
        *self.deltas, reply = [item async for item in self.provider.stream(make_request(*messages, **fields))]
        return reply


@given(
    st.lists(st.sampled_from(["data: é", "data:", "event: e", ":", "x", "\r", "\n", "\ufeff"])), split_points
)
def test_events_do_not_depend_on_how_bytes_are_split(words, fractions):
    def parse(chunks):
        parser = EventParser()
        return [
            event for chunk in chunks for event in parser.feed(chunk)
        ] + parser.close(), parser.other_lines

    data = "".join(words).encode()
    assert (
        parse(split(data, fractions))
        == parse([data])
        == parse(data[index : index + 1] for index in range(len(data)))
    )


@pytest.mark.slow
@given(
    st.lists(st.sampled_from(["<think>", "</think>", "`", "```", "<", "</thi", "x", " ", "\n"])), split_points
)
def test_think_tags_do_not_depend_on_how_text_is_split(words, fractions):
    def parse(pieces):
        tags = ThinkTagSplitter()
        out = [delta for piece in pieces for delta in tags.feed(piece)] + tags.flush()
        return displayed_text(out), displayed_text(out, ThinkingDelta)

    text = "".join(words)
    assert parse(split(text, fractions)) == parse([text]) == parse(text)


@every_api
@settings(max_examples=40)
@given(replies, split_points, st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_a_reply_arrives_whole_however_it_is_split(api, say, fractions, newline):
    vendor = InMemoryVendor(api)
    reply = asyncio.run(
        vendor.ask(say, tamper=lambda f: split(b"".join(f).replace(b"\n", newline), fractions))
    )
    # Blank space after thinking is not part of a chat answer.
    text = say.text.lstrip() if api == "chat" and say.thinking else say.text
    assert (reply.message.text, reply.message.thinking) == (text, say.thinking)
    assert (displayed_text(vendor.deltas), displayed_text(vendor.deltas, ThinkingDelta)) == (
        text,
        say.thinking,
    )
    assert [call.arguments for call in reply.message.calls] == [call.arguments for call in say.calls]


@every_api
@settings(max_examples=40)
@given(replies, st.floats(0, 1))
def test_a_truncated_stream_fails_or_has_lost_nothing(api, say, fraction):
    try:
        reply = asyncio.run(InMemoryVendor(api).ask(say, tamper=lambda f: split(b"".join(f), [fraction])[:1]))
    except ProviderError as error:
        assert error.transient
    else:
        assert reply.message == asyncio.run(InMemoryVendor(api).ask(say)).message


def json_positions(value):
    """Yield the container and the key, or index, of every value nested in `value`."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from json_positions(value[key])


@every_api
@given(st.randoms(use_true_random=False), json_values)
def test_a_value_of_any_shape_gives_a_provider_error_or_a_usable_reply(api, random, value):
    def tamper(frames):
        parsed = [json.loads(frame.partition(b"data: ")[2]) for frame in frames if b"[DONE]" not in frame]
        container, key = random.choice(list(json_positions(parsed)))
        container[key] = value
        return [f"data: {json.dumps(frame)}\n\n".encode() for frame in parsed]

    say = Say("a", "b", [Call("read_file", {"path": "a"})], usage=(9, 4, 2))
    try:
        message = asyncio.run(InMemoryVendor(api).ask(say, tamper=tamper)).message
    except ProviderError as error:
        assert error.cause.isprintable()
    else:
        assert stored_and_loaded(message) == message
        assert all(isinstance(call.id, str) and isinstance(call.name, str) for call in message.calls)
        assert InMemoryVendor(api).provider._history_converter.render(make_request(user("hi"), message)).items


blocks = st.one_of(
    st.builds(Text, texts),
    st.builds(Thinking, texts),
    st.builds(
        ToolCall, ids, st.sampled_from(["read_file", "", "a b"]), st.just({"n": float("nan")}) | st.just({})
    ),
)
plain_messages = st.one_of(
    st.builds(user, texts),
    st.builds(tool_result, ids, texts, st.booleans()),
    st.lists(blocks, max_size=3).map(lambda chosen: assistant(*chosen)),
    st.just(Message("user", (Image("image/png", "QUJD"),), "person")),
)
block_edits = st.sampled_from(
    [
        lambda blocks: blocks,
        lambda blocks: blocks,
        lambda blocks: tuple(Text("rewritten") if isinstance(b, Text) else b for b in blocks),
        lambda blocks: (*(b for b in blocks if not isinstance(b, Text)), ToolCall("a", "read_file")),
        lambda blocks: tuple(replace(b, name="fixed") if isinstance(b, ToolCall) else b for b in blocks),
    ]
)
# A step is a message, a reply from a vendor, or a compaction that drops that many of the oldest messages.
steps = st.one_of(plain_messages, st.tuples(st.sampled_from(APIS), replies, block_edits), st.integers(1, 3))
OK = Say("ok", usage=(1, 0, 1))


async def build_history(script):
    """Run generated steps. Returns the vendors that were used, by wire format, and the history."""
    vendors = {api: InMemoryVendor(api) for api in APIS}
    history = []
    for reply_number, step in enumerate(script):
        if isinstance(step, Message):
            history.append(step)
        elif isinstance(step, int):
            del history[:step]
        else:
            api, say, edit = step
            vendors[api].reply_number = reply_number
            message = (await vendors[api].ask(say, *history)).message
            history.append(stored_and_loaded(replace(message, blocks=edit(message.blocks))))
    return vendors, history


@given(st.lists(steps, min_size=3, max_size=10))
def test_every_vendor_accepts_any_history_and_a_resumed_one_is_the_same(script):
    async def check():
        vendors, history = await build_history(script)
        for api, reused in vendors.items():
            fresh = InMemoryVendor(api)
            await reused.ask(OK, *history)
            await fresh.ask(OK, *history)
            assert reused.received.json == fresh.received.json

    asyncio.run(check())


@settings(max_examples=60)
@given(st.lists(steps, max_size=6), st.lists(plain_messages, max_size=4), st.sampled_from(APIS))
def test_a_request_grows_only_at_its_end(script, later, api):
    async def check():
        _, history = await build_history(script)
        before, after = InMemoryVendor(api), InMemoryVendor(api)
        history.append(user("go"))
        reply = await before.ask(replace(OK, thinking="hm"), *history)
        await after.ask(OK, *history, reply.message, *later)
        items = before.received.json.pop(HISTORY_FIELD[api])
        assert after.received.json.pop(HISTORY_FIELD[api])[: len(items)] == items
        assert after.received.json == before.received.json

    asyncio.run(check())
