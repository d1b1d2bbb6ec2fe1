"""Reaching a user who is looking elsewhere, through the terminal's title, bell and notifications."""

import time
from collections.abc import Callable, Mapping

from otto.config.settings import Settings
from otto.core.text import one_line
from otto.tui.chat.status_line import ActivityState

# Where the terminal doesn't report its focus, a user who has pressed a key this recently counts as present.
RECENT_KEY_SECONDS = 5

_MARK_BY_STATE = {"idle": "◉", "working": "⋯", "needs you": "?"}
_BELL = "\a"
_SAVE_TITLE = "\x1b[22;0t"
# The title is emptied first, so that a terminal with no stack of titles goes back to its default.
_RESTORE_TITLE = "\x1b]0;\x07\x1b[23;0t"

# Terminals differ in which of these three control sequences shows a notification. The text replaces `{}`.
_OSC_9 = "\x1b]9;Otto: {}\x07"
_OSC_99 = "\x1b]99;;Otto: {}\x1b\\"
_OSC_777 = "\x1b]777;notify;Otto;{}\x07"
_TEMPLATE_BY_TERMINAL_NAME = {
    "kitty": _OSC_99,
    "ghostty": _OSC_777,
    "wezterm": _OSC_777,
    "iterm": _OSC_9,
    "foot": _OSC_777,
    "rxvt": _OSC_777,
    "warp": _OSC_9,
}
# tmux replaces the terminal's name, but leaves these variables.
_TEMPLATE_BY_VARIABLE = {
    "KITTY_WINDOW_ID": _OSC_99,
    "GHOSTTY_RESOURCES_DIR": _OSC_777,
    "WEZTERM_PANE": _OSC_777,
    "ITERM_SESSION_ID": _OSC_9,
}


def notification_sequence(text: str, environ: Mapping[str, str]) -> str:
    """The sequence that shows a notification. Empty for an unknown terminal, which might print it as text."""
    names = " ".join(environ.get(name, "") for name in ("TERM", "TERM_PROGRAM", "LC_TERMINAL")).lower()
    templates = [template for name, template in _TEMPLATE_BY_TERMINAL_NAME.items() if name in names]
    templates += [template for variable, template in _TEMPLATE_BY_VARIABLE.items() if environ.get(variable)]
    if not templates:
        return ""
    # A semicolon would end the sequence's text.
    sequence = templates[0].format(one_line(text, 160).replace(";", ","))
    if environ.get("TMUX"):
        # This wrapping asks tmux to pass the sequence on to the real terminal.
        return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return sequence


class FocusState:
    """Whether the user is looking at Otto's terminal."""

    # None until the terminal has reported it, which some never do.
    focused: bool | None = None
    _last_key_at = float("-inf")

    def key_pressed(self) -> None:
        self._last_key_at = time.monotonic()

    @property
    def user_is_present(self) -> bool:
        if self.focused is None:
            return time.monotonic() - self._last_key_at < RECENT_KEY_SECONDS
        return self.focused


class TerminalNotifier:
    """Keeps the terminal's title up to date, and alerts an absent user to a question or a long turn's end."""

    def __init__(
        self,
        write: Callable[[str], None],
        settings: Settings,
        environ: Mapping[str, str],
        focus: FocusState,
    ) -> None:
        self._write = write
        self._settings = settings
        self._environ = environ
        self._focus = focus
        # The Linux console would print most of a title as text.
        self._sets_title = settings.terminal_title and environ.get("TERM") not in ("linux", "dumb")
        self._title = ""
        self._activity = ActivityState("idle")

    def show(self, activity: ActivityState, session_title: str) -> None:
        has_changed = activity != self._activity
        self._activity = activity
        name = one_line(session_title, 60)
        self._set_title(_with_name(f"{_MARK_BY_STATE[activity.state]} Otto: {activity.state}", name))
        is_worth_telling = activity.state == "needs you" or activity.seconds >= self._settings.notify_seconds
        if activity.notification and has_changed and is_worth_telling:
            self._notify(_with_name(activity.notification, name))

    def restore_title(self) -> None:
        if self._title:
            self._write(_RESTORE_TITLE)
            self._title = ""

    def _set_title(self, title: str) -> None:
        if self._sets_title and title != self._title:
            save_original = "" if self._title else _SAVE_TITLE
            self._write(f"{save_original}\x1b]0;{title}\x07")
            self._title = title

    def _notify(self, text: str) -> None:
        if self._settings.notify == "off" or self._focus.user_is_present:
            return
        notification = notification_sequence(text, self._environ) if self._settings.notify == "on" else ""
        self._write(notification + _BELL)


def _with_name(text: str, session_name: str) -> str:
    return f"{text} · {session_name}" if session_name else text
