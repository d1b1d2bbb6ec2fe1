"""/compact, /context, /rewind and /resume in the full-screen chat."""

import json

import pytest

from tests.support.chat import open_chat
from tests.support.vendor import Fail, Say
from tests.support.waiting import TIMEOUT_SECONDS


async def fill_session(world, summary):
    """Run five long turns. The vendor answers a request for a summary with `summary`."""
    world.env["OTTO_EMBEDDER"] = "off"
    world.connect(context_window=32_768)
    world.vendor.respond = lambda request: Say("An answer. " * 200) if request.tool_names else summary
    async with world.session() as session:
        for number in range(5):
            await session.run(f"question {number}", lambda event: None)


@pytest.mark.slow
async def test_compact_shows_a_line_that_unfolds_and_context_charts_the_result(world):
    await fill_session(world, Say("- Answered several questions [#1-99]"))
    async with open_chat(world, size=(80, 24), resume="last") as ui:
        await ui.press("/", "c", "o")
        await ui.expect("make room in the context")
        await ui.say("mpact")
        await ui.expect("Compacted")
        await ui.idle()
        assert "Answered several" not in ui.text
        await ui.press("ctrl+o")
        await ui.expect("Kept word for word: all of your messages")
        await ui.expect("Answered several questions [#")
        await ui.say("/context")
        await ui.expect("1 compaction so far")
        assert all(share in ui.text for share in ("of 32.8k tokens", "your messages", "summary", "free"))
    assert not any("/compact" in request.all_text for request in world.vendor.requests)


async def test_a_failed_summary_is_on_screen_without_unfolding(world):
    await fill_session(world, Fail(400, "Not today."))
    async with open_chat(world, resume="last") as ui:
        await ui.say("/compact")
        await ui.expect("Otto made a simpler one")


async def test_commands_on_an_empty_session_say_so_and_a_path_is_a_message(world, monkeypatch):
    monkeypatch.setattr("otto.tui.chat.status_line._FLASH_SECONDS", TIMEOUT_SECONDS)
    world.connect().vendor.script(Say("A folder."))
    async with open_chat(world) as ui:
        await ui.say("/compact")
        await ui.expect("Nothing was compacted")
        await ui.say("/rewind")
        await ui.expect("no message to go back to")
        await ui.say("/usr/bin")
        await ui.expect("A folder.")


@pytest.mark.slow
async def test_rewinding_resends_an_edited_message_and_keeps_the_old_branch(world):
    world.connect().vendor.script(Say("First answer."), Say("Old answer."), Say("New answer."))
    await world.turn("one")
    await world.turn("two", resume="last")
    async with open_chat(world, resume="last") as ui:
        await ui.say("/rewind")
        await ui.expect("Go back to a message")
        await ui.press("down", "up", "enter")
        await ui.expect("old branch is kept")
        assert "Old answer." not in ui.text and ui.chat.widgets.composer.text == "two"
        await ui.say(", edited")
        await ui.expect("New answer.")
    assert [text for _, text in world.vendor.requests[-1].texts] == ["one", "First answer.", "two, edited"]
    assert len(json.loads(world.run("sessions", "--search", "Old answer", "--json").stdout)) == 1


@pytest.mark.slow
async def test_the_browser_switches_sessions_from_the_chat(world):
    world.connect().vendor.script(Say("About pears."), Say("About plums."))
    for prompt in ("pears", "plums"):
        await world.turn(prompt)
    async with open_chat(world, resume="last") as ui:
        await ui.press("f5")
        await ui.expect("pears")
        await ui.press(*"pears")
        await ui.expect_no("plums")
        await ui.press("enter")
        await ui.until(lambda: ui.app.screen is ui.chat and "About pears." in ui.text)
