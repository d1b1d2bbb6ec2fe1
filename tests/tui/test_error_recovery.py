"""After a bug, the chat shows one line, writes a log and goes on."""

import pytest

from otto.commands import shell
from otto.commands.builtin import context
from otto.runtime.session import AgentSession
from otto.tui.chat.header import ChatHeader
from otto.tui.chat.screen import ChatScreen
from otto.tui.dialogs.help import HelpDialog
from otto.tui.transcript.items import PromptItem
from otto.tui.transcript.model import TranscriptModel
from tests.support.chat import open_chat
from tests.support.vendor import Say
from tests.support.world import KEY

PLACES = {
    "a key's action": (ChatScreen, "action_toggle_fold", "ctrl+o"),
    "drawing a widget": (ChatHeader, "build_row", "shift+tab"),
    "building a dialog": (HelpDialog, "compose", "f1"),
    "opening a dialog": (HelpDialog, "on_mount", "f1"),
    "a command": (context, "context_report", "/context"),
    "a shell command": (shell, "BoundedOutput", "!true"),
    "the start of a turn": (AgentSession, "_new_turn", "first"),
    "following an event": (TranscriptModel, "apply", "first"),
    "drawing a message": (PromptItem, "build_parts", "first"),
}


def broken(*arguments, **keywords):
    raise ZeroDivisionError(KEY)


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
async def test_a_bug_is_one_line_and_a_log_without_keys_and_the_next_message_is_answered(
    world, monkeypatch, place
):
    owner, name, typed = PLACES[place]
    world.connect().vendor.respond = lambda request: Say(f"Heard {request.texts[-1][1][-6:]}.")
    async with open_chat(world, (200, 30), permissions="full") as chat:
        chat.expects_bugs = True
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, broken)
            await (chat.press(typed) if "+" in typed or typed[1:].isdigit() else chat.say(typed))
            await chat.expect("✗ Otto hit an internal error (ZeroDivisionError).")
            await chat.idle()
        assert chat.text.count("✗ Otto hit") == 1 and "errors.log" in chat.text and KEY not in chat.text
        chat.chat.widgets.composer.clear()
        await chat.say("second")
        await chat.expect("Heard second.")
    log = (world.home / "logs" / "errors.log").read_text()
    assert "in broken" in log and KEY not in log
