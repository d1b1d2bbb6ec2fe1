"""The terminal's title and notifications."""

import sys

import pytest

from otto.config.settings import Settings
from otto.tui.chat.status_line import ActivityState
from otto.tui.notifications import FocusState, TerminalNotifier, notification_sequence
from tests.support.proof import bash
from tests.support.terminal import ENTER, QUIT
from tests.support.vendor import Say

ASKS = ActivityState("needs you", "Needs an answer")


def sequences_written(*activities, title="", focused=False, environ=None, **settings):
    out, focus = [], FocusState()
    focus.focused = focused
    notifier = TerminalNotifier(out.append, Settings(**settings), environ or {"TERM": "foot"}, focus)
    for activity in activities:
        notifier.show(activity, title)
    return out


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")
def test_the_title_follows_a_turn_and_only_a_user_who_is_away_is_notified(world):
    world.env |= {"TERM_PROGRAM": "iTerm.app", "OTTO_NOTIFY_SECONDS": "0"}
    world.connect().vendor.script(bash("touch a"), Say("Made."), Say("Hello."))
    with world.terminal("--permissions", "ask") as term:
        term.until(lambda: term.screen.title == "◉ Otto: idle")
        term.send("\x1b[Ihi" + ENTER)
        term.until(lambda: term.screen.title == "? Otto: needs you · hi")
        assert "⋯ Otto: working".encode() in term.output
        term.expect("Allow execute_bash")
        term.send("\x1b[27u")
        term.until(lambda: term.screen.title == "◉ Otto: idle · hi")
        assert b"\x1b]9;" not in term.output
        term.send("\x1b[Oagain" + ENTER)
        term.until(lambda: b"\x1b]9;Otto: Done after " in term.output)
        term.send(QUIT)
        assert term.exit_code() == 0
    assert term.output.count(b"\x1b[22;0t") == term.output.count(b"\x1b[23;0t") == 1
    assert term.output.rindex(b"\x1b]0;") < term.output.index(b"\x1b[23;0t")


def test_a_sessions_title_stays_text():
    title, call = sequences_written(ASKS, title="a\x07\x1b]52;c;x\x1b\\b\x9c;\nc")
    assert title.removeprefix("\x1b[22;0t\x1b]0;").removesuffix("\x07").isprintable()
    assert call.removeprefix("\x1b]").removesuffix("\x07\a").isprintable() and call.count(";") == 3


def test_only_a_question_or_a_long_turn_notifies_and_each_only_once():
    quick, slow = (ActivityState("idle", "Done", seconds) for seconds in (19, 20))
    calls = sequences_written(
        quick, slow, slow, ASKS, ASKS, ActivityState("working"), terminal_title=False, notify="bell"
    )
    assert calls == ["\a", "\a"]


def test_the_settings_the_focus_and_the_linux_console_can_silence_the_notifier():
    assert sequences_written(ASKS, terminal_title=False, notify="off") == []
    assert sequences_written(ASKS, terminal_title=False, focused=True) == []
    assert sequences_written(ASKS, focused=None, environ={"TERM": "linux"}) == ["\a"]


@pytest.mark.parametrize(
    ("environ", "sequence"),
    [
        ({"TERM": "xterm-kitty"}, "\x1b]99;;Otto: hi\x1b\\"),
        ({"TERM_PROGRAM": "ghostty", "KITTY_WINDOW_ID": "1"}, "\x1b]777;notify;Otto;hi\x07"),
        ({"TMUX": "x", "KITTY_WINDOW_ID": "1"}, "\x1bPtmux;\x1b\x1b]99;;Otto: hi\x1b\x1b\\\x1b\\"),
        ({"TERM": "xterm"}, ""),
    ],
)
def test_each_terminal_gets_the_notification_that_it_takes(environ, sequence):
    assert notification_sequence("hi", environ) == sequence
