"""A session's life: stopping a turn, resuming, and what is on disk."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from otto.core.errors import ConfigError, SessionBusy, WorkspaceGone
from otto.core.messages import ModelRef
from otto.runtime.session import MAX_PROMPT_CHARS
from tests.support.vendor import APIS, Call, Say
from tests.support.waiting import until
from tests.support.world import MODELS, Events


async def cancel_at_event(session, kind):
    events = Events()
    turn = asyncio.create_task(session.run("go", events.append))
    await until(lambda: events.of(kind))
    session.cancel()
    session.cancel()
    assert (await turn)["status"] == "cancelled"
    return events


@pytest.mark.parametrize("api", APIS)
async def test_stopping_a_stream_closes_it_and_keeps_what_arrived(world, api):
    world.connect(api).vendor.script(Say("Once upon", thinking="A story.", then="hang"), Say("Hello."))
    async with world.session() as session:
        events = await cancel_at_event(session, "text_delta")
        await until(world.vendor.requests[0].closed.is_set)
        assert events.end["text"] == "Once upon" and events.of("reply")[0]["thinking"] == "A story."
        await session.run("hi", events.append)
    assert ("assistant", "Once upon") in world.vendor.requests[1].texts


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("second", ["echo later", "touch later"])
async def test_stopping_a_command_answers_every_call(world, api, second):
    calls = [Call("execute_bash", {"command": command}) for command in ("sleep 30", second)]
    world.connect(api).vendor.script(Say(calls=calls), Say("Hello."))
    async with world.session() as session:
        assert len((await cancel_at_event(session, "tool_started")).of("tool_started")) == 1
        assert (await session.run("hi", lambda event: None))["text"] == "Hello."
    assert ["interrupted" in result for result in world.vendor.requests[1].results] == [True, True]
    assert not (world.workspace / "later").exists()


async def test_stopping_at_a_question_runs_nothing(world):
    world.connect().vendor.script(Say(calls=[Call("execute_bash", {"command": "touch made"})]))
    async with world.session(permissions="ask", attended=True) as session:
        events = await cancel_at_event(session, "approval_request")
    assert events.of("tool_result")[0]["target"] == "touch made"
    assert not (world.workspace / "made").exists()


async def test_turns_never_overlap(world):
    world.connect().vendor.script(Say("One.", chunk=1, delay=0.01), Say("Two."))
    async with world.session() as session:
        await asyncio.gather(*(session.run(prompt, lambda event: None) for prompt in "ab"))
    assert [text for _, text in world.vendor.requests[1].texts] == ["a", "One.", "b"]


@pytest.mark.no_verify
async def test_every_entry_is_on_disk_before_it_is_announced(world):
    world.connect().vendor.script(Say("Looking.", calls=[Call("list_files")]), Say("Done."))
    found = []

    def look(event):
        if "entry" in event:
            with closing(sqlite3.connect(world.home / "otto.db")) as db:
                found.extend(
                    db.execute("SELECT kind FROM entries WHERE id = ?", (event["entry"],)).fetchone()
                )

    async with world.session() as session:
        await session.run("go", look)
    assert found == [
        "prompt",
        "context",
        "route",
        "reply",
        "tool_started",
        "tool_result",
        "reply",
        "turn_end",
    ]


async def test_resuming_replays_the_durable_events_exactly(world):
    world.connect().vendor.script(Say("Looking.", thinking="Hm.", calls=[Call("list_files")]), Say("Done."))
    events = await world.turn()
    async with world.session(resume=events.end["session"][:6]) as session:
        assert session.replay() == [event for event in events if "entry" in event]


@pytest.mark.slow
async def test_a_conversation_goes_on_with_every_vendor_in_turn(world):
    for api in APIS:
        world.connect(api)
    for number, api in enumerate([*APIS, *reversed(APIS)]):
        call = Call("execute_bash", {"command": "true"}, id="fn.read:0" if api == "chat" else None)
        world.vendor.script(Say(thinking="Private.", calls=[call]), Say(f"Answer {number}."))
        events = await world.turn(model=ModelRef.parse(MODELS[api]), resume="last" if number else None)
        assert events.end["text"] == f"Answer {number}."
    assert len(world.vendor.requests[-1].results) == 8 and all(world.vendor.requests[-1].results)


async def test_reasoning_goes_back_to_its_own_endpoint_only_also_after_resume(world):
    url = world.vendor.base_url("chat")
    world.routes(endpoints={"one": {"base_url": url}, "two": {"base_url": url}})
    world.vendor.script(Say(thinking="Private.", calls=[Call("list_files")]), *[Say("Done.")] * 3)
    await world.turn(model=ModelRef("one", "m"))
    await world.turn(model=ModelRef("one", "m"), resume="last")
    await world.turn(model=ModelRef("two", "m"), resume="last")
    assert ["Private." in str(request.json) for request in world.vendor.requests] == [
        False,
        True,
        True,
        False,
    ]


async def test_a_session_that_is_open_elsewhere_is_refused(world):
    world.connect().vendor.script(Say("Hello."))
    async with world.session() as session:
        await session.run("go", lambda event: None)
        with pytest.raises(SessionBusy):
            await world.turn(resume="last")
    assert len(world.vendor.requests) == 1


async def test_a_resumed_session_keeps_its_workspace_unless_that_is_gone(world):
    other = world.workspace.with_name("other")
    other.mkdir()
    world.connect().vendor.respond = lambda request: Say("Hello.")
    session = (await world.turn(workspace=other)).end["session"]
    assert (await world.turn(resume=session))[0]["workspace"] == str(other)
    shutil.rmtree(other)
    with pytest.raises(WorkspaceGone, match="--workspace"):
        await world.turn(resume=session)
    assert (await world.turn(resume=session, workspace_chosen=True))[0]["workspace"] == str(world.workspace)


@pytest.mark.parametrize("size", [0, MAX_PROMPT_CHARS + 1])
async def test_an_empty_or_enormous_prompt_is_refused_before_anything_is_logged(world, size):
    with pytest.raises(ConfigError, match="The prompt is"):
        await world.connect().turn("x" * size + " ")
    assert world.run("sessions", "--json").stdout == "[]\n"


async def test_a_full_disk_fails_the_turn_plainly_and_the_session_goes_on(world):
    world.connect().vendor.script(Say("x" * 500_000), Say("Hello."))
    async with world.session() as session:
        database = session.log._database._connection
        database.execute("PRAGMA max_page_count = 60")
        end = await session.run("go", lambda event: None)
        assert end["status"] == "failed" and "disk is full" in end["error"]
        database.execute("PRAGMA max_page_count = 100000")
        assert (await session.run("again", lambda event: None))["text"] == "Hello."


async def test_closing_the_runtime_closes_its_http_client(world):
    world.connect().vendor.script(Say("Hello."))
    async with world.session() as session:
        await session.run("hi", lambda event: None)
        client = session.runtime.http_client
    assert client.is_closed
