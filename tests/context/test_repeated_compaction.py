"""Random conversations stay within the window and lose nothing, through many compactions."""

import asyncio
import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otto.context.builder import RequestBuilder
from otto.context.compaction import plan_compaction
from otto.core.entries import Entry
from otto.core.errors import OttoError
from otto.core.messages import Message, Text, ToolCall, ToolResult, dump_message


class CarelessSummariser:
    def __init__(self, dice, window):
        self.dice, self.window, self.seen = dice, window, ""

    async def write(self, system, items):
        self.seen += items
        assert len(items) / 3.5 < self.window
        if self.dice.random() < 0.2:
            raise OttoError("It failed.")
        cited = re.findall(r"^\[(#\d+)", items, re.MULTILINE)
        chosen = [self.dice.sample(cited, min(len(cited), 2)) for _ in range(self.dice.randint(0, 30))]
        return "\n".join(
            f"- {'Something happened. ' * self.dice.randint(1, 40)}[{', '.join(c)}]" for c in chosen
        )


def steps(dice, scale):
    def text(word):
        return f"{word} " * int(dice.paretovariate(1.2) * scale)

    for turn in range(25):
        yield "prompt", {"text": f"PERSON {turn} " + text("PERSON") * (dice.random() < 0.1)}
        for step in range(dice.randint(0, 4), -1, -1):
            calls = [
                ToolCall(f"c{n}", "read_file", {"path": "a"}) for n in range(dice.randint(1, 5) * bool(step))
            ]
            message = dump_message(Message("assistant", (Text(text("reply")), *calls), "model"))
            yield "reply", {"message": message, "usage": {"input_tokens": 0}}
            for call in calls:
                result = {"id": call.id, "name": call.name, "target": "a", "summary": "", "text": text("out")}
                yield "tool_result", result | {"ok": True, "outcome": "ok"}


async def converse(seed, window):
    dice = random.Random(seed)
    summariser, path, turn = CarelessSummariser(dice, dice.choice([4096, window])), [], 0

    def append(kind, body):
        path.append(Entry(len(path), turn, kind, json.dumps(body)))

    append("context", {"system": "Be good. " * 300, "tools": []})
    for kind, body in steps(dice, window // 100):
        turn += kind == "prompt"
        if kind == "reply" and (compaction := await plan_compaction(path, window, summariser)):
            append("compaction", compaction)
            check(path, window)
        append(kind, body)
    assert "PERSON" not in summariser.seen
    return sum(entry.kind == "compaction" for entry in path)


def check(path, window):
    context = RequestBuilder(path)
    state, messages = context.state, context.request("").messages
    assert context.size <= window * 0.9
    sent = "\n".join(message.text for message in messages)
    covered = {place for bullet in state.bullets for a, b in bullet.covers for place in range(a, b + 1)}
    for place, entry in enumerate(path):
        if entry.kind == "prompt" and place not in {*state.abridged, *state.released}:
            assert entry.body["text"] in sent
        elif entry.kind in ("reply", "tool_result") and place < state.start:
            assert place in covered
    results = [block for message in messages for block in message.blocks if isinstance(block, ToolResult)]
    assert len(results) == sum(len(message.calls) for message in messages)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([8192, 16_384, 65_536]))
def test_everything_stays_reachable_and_the_request_fits(seed, window):
    assert asyncio.run(converse(seed, window)) >= 2


@pytest.mark.slow
def test_a_window_of_a_million_tokens_compacts_too():
    assert asyncio.run(converse(1, 1_000_000)) >= 2
