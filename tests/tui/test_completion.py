"""The `/` and `@` menus, history search and the queue."""

import pytest
from textual import events

from otto.commands.registry import builtin_commands
from otto.tui.chat.completion import command_completions, command_typo_hint
from tests.support.chat import open_chat
from tests.support.vendor import Say
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.fixture(autouse=True)
def lasting_flashes(monkeypatch):
    monkeypatch.setattr("otto.tui.chat.status_line._FLASH_SECONDS", TIMEOUT_SECONDS)


def type_at_once(ui, text, *keys):
    """Send keys faster than the screen can draw, without waiting between them."""
    for character in text:
        ui.app.post_message(events.Key(character, character))
    for key in keys:
        ui.app.post_message(events.Key(key, None))


def user_messages(world):
    return [text for role, text in world.vendor.requests[-1].texts if role == "user"]


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


async def test_the_menu_completes_a_command_and_its_argument_however_fast_they_are_typed(world):
    async with open_chat(world.connect(), size=(80, 24)) as ui:
        type_at_once(ui, "/perm", "tab")
        await ui.expect("works unasked in the sandbox")
        assert ui.chat.widgets.composer.text == "/permissions "
        type_at_once(ui, "pl", "enter")
        await ui.until(lambda: ui.app.core.session.permission_mode == "plan")
        await ui.idle()
        type_at_once(ui, "/he", "enter")
        await ui.expect("Steer: send it")
    assert world.vendor.requests == []


async def test_a_mistyped_command_is_sent_only_if_the_user_presses_enter_again(world):
    world.connect().vendor.script(Say("Odd."), Say("A folder."))
    async with open_chat(world) as ui:
        type_at_once(ui, "/hlep", "enter")
        await ui.until(lambda: ui.chat.widgets.composer.text == "/help")
        for typed, hint in (("/mdoel big", "Did you mean /model?"), ("/compact it", "takes nothing")):
            await ui.press("ctrl+c")
            await ui.say(typed)
            await ui.expect(hint)
            assert ui.chat.widgets.composer.text == typed and world.vendor.requests == []
        await ui.press("enter")
        await ui.expect("Odd.")
        await ui.idle()
        type_at_once(ui, "/usr/bin", "enter")
        await ui.expect("A folder.")
    assert user_messages(world) == ["/compact it", "/usr/bin"]


async def test_a_command_written_while_the_chat_is_open_is_offered_and_sent_as_its_prompt(world):
    world.connect().vendor.script(Say("Reviewed."))
    async with open_chat(world) as ui:
        page = "---\ndescription: Look [b]hard[/b]\n---\nReview $ARGUMENTS closely."
        write(world.workspace / ".claude/commands/review.md", page)
        await ui.press(*"/rev")
        await ui.expect("Look [b]hard[/b]")
        await ui.press("enter")
        await ui.until(lambda: ui.chat.widgets.composer.text == "/review ")
        await ui.say("the parser")
        await ui.expect("Reviewed.")
    assert user_messages(world) == ["Review the parser closely."]


async def test_a_path_with_spaces_is_completed_through_its_folder_and_attached(world):
    write(world.workspace / "my notes/to do.txt", "water the ferns")
    world.connect().vendor.script(Say("Read."))
    async with open_chat(world) as ui:
        type_at_once(ui, "see @myn")
        await ui.expect("❯ my notes/")
        await ui.press("tab")
        await ui.expect("❯ my notes/to do.txt")
        await ui.press("enter")
        await ui.until(lambda: ui.chat.widgets.composer.text == 'see @"my notes/to do.txt" ')
        await ui.press("enter")
        await ui.expect("Read.")
    assert "water the ferns" in world.vendor.requests[0].all_text


async def test_tab_waits_for_the_first_list_of_files(world, monkeypatch):
    monkeypatch.setattr("otto.tui.chat.completion._TAB_WAITS_SECONDS", TIMEOUT_SECONDS)
    write(world.workspace / "notes.txt", "")
    async with open_chat(world.connect()) as ui:
        type_at_once(ui, "@not", "tab")
        type_at_once(ui, "please")
        await ui.until(lambda: ui.chat.widgets.composer.text == "@notes.txt please")


async def test_an_email_address_opens_no_menu_and_escape_closes_only_the_menu(world):
    write(world.workspace / "notes.txt", "")
    world.connect().vendor.script(Say("Working", then="hang"))
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("Working")
        await ui.press("@", "n")
        await ui.expect("❯ notes.txt")
        await ui.press("escape")
        await ui.expect_no("notes.txt")
        type_at_once(ui, " me@n", "enter")
        await ui.expect("queued @n me@n")
        assert not ui.chat.turns.is_stopping


async def test_history_search_finds_older_messages_and_never_loses_the_draft(world):
    world.connect().vendor.respond = lambda request: Say("Yes.")
    for prompt in ("fix the Parser", "pears", "test the parser"):
        await world.turn(prompt)
    async with open_chat(world) as ui:
        composer = ui.chat.widgets.composer
        await ui.paste("draft")
        await ui.press("ctrl+r", *"pars")
        await ui.expect("❯ test the parser")
        assert "pears" not in ui.text and ui.chat.unsent_text() == "draft"
        await ui.press("escape")
        await ui.until(lambda: composer.text == "draft")
        type_at_once(ui, "", "ctrl+r")
        type_at_once(ui, "pars", "ctrl+r", "enter")
        await ui.until(lambda: composer.text == "fix the Parser")
        await ui.press("down", "down", "down")
        assert composer.text == "draft"
    assert len(world.vendor.requests) == 3


async def test_an_edited_queued_message_keeps_its_place_and_an_emptied_one_is_dropped(world):
    world.connect().vendor.respond = lambda request: Say("Done.")
    async with open_chat(world) as ui:
        await ui.say("!until [ -e go ]; do sleep 0.05; done")
        for text in ("one", "two", "three"):
            type_at_once(ui, text, "enter")
        type_at_once(ui, "", "up", "up", *["backspace"] * 3, "enter")
        await ui.settle()
        assert ui.chat.widgets.queue.messages == ["one", "three"]
        await ui.press("up", "up", "!")
        (world.workspace / "go").touch()
        await ui.until(lambda: not ui.chat.turns.is_busy)
        assert world.vendor.requests == []
        await ui.press("enter")
        await ui.idle()
    first, second = world.vendor.requests
    assert (
        "one!" in first.all_text and "three" not in first.texts[-1][1] and user_messages(world)[-1] == "three"
    )
    assert "two" not in [text for _, text in second.texts]


def test_a_folder_at_the_root_is_not_taken_for_a_loose_command(monkeypatch):
    assert [completion.text for completion in command_completions("cmpct", builtin_commands())] == [
        "/compact"
    ]
    monkeypatch.setattr("os.path.lexists", lambda path: path in ("/opt", "/work"))
    assert command_completions("opt", builtin_commands()) == [] and not command_typo_hint(
        "/opt", builtin_commands()
    )
    assert [completion.text for completion in command_completions("work", builtin_commands())] == [
        "/workspace "
    ]


@pytest.mark.slow
async def test_the_palette_runs_a_command(world):
    async with open_chat(world.connect()) as ui:
        await ui.press("ctrl+p", *"effo")
        await ui.expect("how hard the model thinks")
        await ui.expect_no("keys and commands")
        await ui.press("enter")
        await ui.expect("xhigh")


@pytest.mark.parametrize("size", [(80, 24), (60, 15)])
async def test_help_shows_every_command_on_a_small_screen(world, size):
    async with open_chat(world.connect(), size=size) as ui:
        await ui.press("f1")
        await ui.expect("Steer")
        seen = ui.text
        while "/quit" not in ui.text:
            before = ui.text
            await ui.press("pagedown")
            await ui.until(lambda before=before: ui.text != before)
            seen += ui.text
    assert [command.name for command in builtin_commands() if f"/{command.name} " not in seen] == []
