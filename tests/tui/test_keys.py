"""Keys that people bring from other agents, and keys that come at awkward moments."""

import asyncio

from textual import events

from otto.commands.builtin.usage import UsageView
from otto.tui.command_dialogs import CommandDialogs
from otto.tui.dialogs.choice import ChoiceDialog
from otto.tui.styles import named_styles
from tests.support.chat import open_chat
from tests.support.proof import bash
from tests.support.vendor import Say


async def test_a_typed_backslash_continues_the_line_and_a_pasted_one_is_sent(world):
    world.connect().vendor.script(Say("Fine."))
    async with open_chat(world) as chat:
        await chat.press("a", "\\", "enter")
        await chat.say("C:\\")
        await chat.expect("Fine.")
    assert world.vendor.requests[0].texts == [("user", "a\nC:\\")]


async def test_escape_twice_at_rest_offers_to_edit_an_earlier_message(world, monkeypatch):
    monkeypatch.setattr("otto.tui.chat.status_line._FLASH_SECONDS", 600)
    world.connect().vendor.script(Say("Fine."))
    async with open_chat(world) as chat:
        await chat.say("hello")
        await chat.expect("Fine.")
        await chat.idle()
        await chat.press("escape")
        assert "Press Esc again" in chat.text and "Rewind" not in chat.text
        await chat.press("escape")
        await chat.expect("Rewind")


async def test_a_lone_question_mark_opens_help_which_follows_the_theme(world):
    def key_colour():
        style = chat.app.screen.get_style_at(*chat.find("Ctrl+S"))
        return style.color.triplet == named_styles(chat.app.theme_variables)["key"].color.triplet

    async with open_chat(world.connect()) as chat:
        await chat.press("?")
        await chat.expect("Steer: send it")
        await chat.press("ctrl+t")
        await chat.until(lambda: chat.app.theme == "otto-light" and key_colour())
        await chat.press("escape", "a", "?")
        assert chat.chat.widgets.composer.text == "a?"


async def test_a_function_key_pressed_while_a_command_is_ending_is_not_lost(world, monkeypatch):
    ending = asyncio.Event()
    open_dialog = CommandDialogs.open

    def linger_in_usage(self, view):
        return ending.wait() if isinstance(view, UsageView) else open_dialog(self, view)

    monkeypatch.setattr(CommandDialogs, "open", linger_in_usage)
    async with open_chat(world.connect()) as chat:
        await chat.press("f4", "f1")
        ending.set()
        await chat.expect("Steer: send it")


async def test_alt_and_a_letter_types_nothing_but_option_on_a_mac_does(world):
    world.connect().vendor.script(bash("touch a"))
    async with open_chat(world, permissions="ask") as chat:
        await chat.say("go")
        await chat.expect("Allow execute_bash")
        chat.app.post_message(events.Key("alt+o", "o"))
        chat.app.post_message(events.Key("alt+l", "@"))
        await chat.until(lambda: chat.chat.widgets.composer.text == "@")


async def test_a_warning_joins_the_welcome_and_no_turn_repeats_it(world):
    (skill := world.workspace / ".claude/skills/bad").mkdir(parents=True)
    (skill / "SKILL.md").write_text("no front matter")
    world.connect().vendor.script(Say("Fine."))
    async with open_chat(world, (200, 40)) as chat:
        await chat.expect("was left out")
        assert chat.chat.widgets.transcript.model is not chat.chat.widgets.conversation
        await chat.say("hello")
        await chat.expect("Fine.")
        assert chat.text.count("was left out") == 1


async def test_a_dialog_closed_before_it_is_built_and_a_repeated_choice_in_the_palette_do_no_harm(world):
    async with open_chat(world.connect()) as chat:
        chat.app.push_screen(dialog := ChoiceDialog("Soon gone", "", {"a": "A"}))
        dialog.finish(None)
        await chat.until(lambda: chat.app.screen is chat.chat)
        await chat.press("ctrl+p")
        palette = chat.app.screen
        palette.dismiss()
        palette.dismiss()
        await chat.until(lambda: chat.app.screen is chat.chat)


async def test_the_smallest_terminal_shows_what_is_typed_even_after_the_focus_is_lost(world):
    async with open_chat(world.connect(), (20, 5)) as chat:
        chat.chat.set_focus(None)
        await chat.press("h", "i")
        await chat.expect("│ hi")


async def test_the_status_line_says_that_a_shell_command_is_running(world):
    async with open_chat(world.connect()) as chat:
        await chat.say("!sleep 600")
        await chat.expect(" Running")
