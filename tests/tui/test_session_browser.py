"""The session browser screen."""

from contextlib import asynccontextmanager, closing

import pytest
from textual import events

from otto.tui.session_browser.screen import SessionBrowserScreen
from tests.sessions.helpers import add_turn, open_store, prompts_of, save_session
from tests.support.chat import open_chat


@pytest.fixture
def store(world):
    with open_store(world.connect().home) as opened:
        yield opened


@asynccontextmanager
async def open_browser(world, size=(100, 30), current=None):
    async with open_chat(world, size=size) as ui:
        ui.results = []
        await ui.app.push_screen(
            SessionBrowserScreen(ui.app.core, world.workspace, current), ui.results.append
        )
        yield ui


def send_keys(ui, *keys):
    """Send keys with no pause between them, as a terminal does when the user types fast."""
    for key in keys:
        ui.app.post_message(events.Key(key, key if len(key) == 1 else None))


async def test_it_lists_this_workspace_first_previews_and_resumes(world, store):
    save_session(store, "[/bold] here", "First answer", workspace=world.workspace, cost=0.25, status="failed")
    other = save_session(store, "elsewhere", "Second answer")
    with closing(store.open(other)):
        async with open_browser(world) as ui:
            await ui.expect("First answer")
            row = ui.lines[ui.find("[/bold] here")[1]]
            assert row.split()[-6:] == ["work", "now", "1", "$0.25", "✗", "failed"]
            send_keys(ui, "down")
            await ui.expect("Second answer")
            send_keys(ui, "enter")
            await ui.until(lambda: ui.results == [other])


async def test_verified_checked_and_rejected_have_different_symbols_in_a_narrow_list(world, store):
    for status in ("verified", "checked", "rejected"):
        save_session(store, f"{status} work", status=status)
    async with open_browser(world, size=(70, 30)) as ui:
        await ui.expect("verified work")
        rows = [ui.lines[ui.find(f"{status} work")[1]] for status in ("verified", "checked", "rejected")]
    assert [row.split()[-1] for row in rows] == ["✓", "○", "✗"]


async def test_a_search_shows_the_hit_in_the_list_and_in_the_preview(world, store):
    with closing(store.create()) as log:
        for number in range(60):
            add_turn(log, f"question {number}", "The zeppelin landed." if number == 9 else "Nothing.")
    save_session(store, "unrelated")
    async with open_browser(world) as ui:
        send_keys(ui, *"zepp")
        await ui.expect("question 10")
        await ui.until(lambda: ui.text.count("The zeppelin landed.") == 2 and "unrelated" not in ui.text)
        send_keys(ui, "q")
        await ui.expect("Nothing matches 'zeppq'")
        send_keys(ui, "escape")
        await ui.expect("unrelated")
        send_keys(ui, *"zeppelin", "enter")
        await ui.until(lambda: ui.results == [log.id])


@pytest.mark.slow
async def test_the_open_session_is_renamed_exported_and_forked_but_not_deleted(world, store):
    session = save_session(store, "hello")
    (world.workspace / "notes.md").write_text("mine")
    async with open_browser(world, (60, 15), current=session) as ui:
        send_keys(ui, "ctrl+d")
        await ui.expect("open in the chat")
        send_keys(ui, "ctrl+r")
        await ui.expect("Type a new title")
        await ui.say("Greeting")
        await ui.expect("● Greeting")
        send_keys(ui, "ctrl+e")
        await ui.expect(".json")
        await ui.say("notes.md")
        await ui.expect("Choose another")
        send_keys(ui, "ctrl+u", *"out.md", "enter")
        await ui.expect("Exported to")
        assert "# Greeting" in (world.workspace / "out.md").read_text("utf-8")
        send_keys(ui, "ctrl+f")
        await ui.until(lambda: ui.results)
    assert ui.results != [session] and prompts_of(store, *ui.results) == ["hello"]


@pytest.mark.slow
async def test_deleting_is_confirmed_and_leaves_the_empty_state(world, store):
    save_session(store, "hello")
    async with open_browser(world) as ui:
        for keys, then, left in ((["enter"], "resume", 1), (["down", "enter"], "No sessions yet", 0)):
            send_keys(ui, "ctrl+d")
            await ui.expect("Keep it")
            await ui.press(*keys)
            await ui.until(lambda then=then: then in ui.text and "Keep it" not in ui.text)
            assert store.count() == left
        send_keys(ui, "escape")
        await ui.until(lambda: ui.results == [None])


@pytest.mark.slow
async def test_every_page_can_be_reached_and_no_size_breaks_it(world, store):
    oldest, *_ = (save_session(store, f"漢字 number {number}.") for number in range(100))
    async with open_browser(world, (80, 24)) as ui:
        await ui.expect("number 99.")
        await ui.pilot.resize_terminal(2, 1)
        await ui.press("n", "down", "shift+up")
        await ui.pilot.resize_terminal(140, 40)
        send_keys(ui, *["pagedown"] * 16)
        await ui.until(lambda: oldest[:8] in ui.text and "100 of 100 sessions" in ui.text)
