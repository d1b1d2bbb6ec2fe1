"""Stopping a turn while a tool waits for a vendor."""

import asyncio

import pytest
from PIL import Image

from tests.support.vendor import Call, Say, Silence
from tests.support.waiting import until
from tests.support.world import Events

CALLS = [
    Call("view_image", {"path": "a.png"}),
    Call("web_search", {"query": "news"}),
    Call("complete_code", {"path": "a.py", "line": 1}),
    Call("predict_edit", {"path": "a.py", "line": 1}),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
async def test_stopping_a_turn_drops_the_tools_request_and_the_session_continues(world, call):
    Image.new("RGB", (8, 8)).save(world.workspace / "a.png")
    (world.workspace / "a.py").write_text("total = \n")
    vendor = world.connect().connect("anthropic").vendor
    seats = dict.fromkeys(("reason", "vision", "code_complete", "code_edit"), "local:fake-model")
    world.routes(pins=seats | {"web": "anthropic:claude-haiku-5-5"})
    vendor.script(Say(calls=[call]), Silence(), Say("Still here."))
    events = Events()
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", events.append))
        await until(lambda: len(vendor._steps) == 1)
        waiting = [*vendor.requests, *vendor.code_requests][1]
        session.cancel()
        await turn
        assert events.end["status"] == "cancelled"
        await until(waiting.closed.is_set)
        await session.run("again", events.append)
    assert events.end["status"] == "answered" and len(vendor.requests[-1].results) == 1
