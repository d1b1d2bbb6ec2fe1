"""Reaching a person who is looking elsewhere: the terminal's title, its bell and its notifications."""

import time
from collections.abc import Callable, Mapping

from otto.config.settings import Settings
from otto.core.text import one_line
from otto.tui.chat.status_line import ActivityState

RECENT_KEY_SECONDS = 5

_MARKS = {"idle": "◉", "working": "⋯", "needs you": "?"}
_SAVE_TITLE = "\x1b[22;0t"
# Emptied first, which gives a terminal with no stack of titles its default.
_RESTORE_TITLE = "\x1b]0;\x07\x1b[23;0t"
_OSC_9 = "\x1b]9;Otto: {}\x07"
_OSC_99 = "\x1b]99;;Otto: {}\x1b\\"
_OSC_777 = "\x1b]777;notify;Otto;{}\x07"
# A word of the terminal's name, and a variable of its own that outlives tmux's renaming.
_TERMINALS = (
    ("kitty", "KITTY_WINDOW_ID", _OSC_99),
    ("ghostty", "GHOSTTY_RESOURCES_DIR", _OSC_777),
    ("wezterm", "WEZTERM_PANE", _OSC_777),
    ("iterm", "ITERM_SESSION_ID", _OSC_9),
    ("foot", "", _OSC_777),
    ("rxvt", "", _OSC_777),
    ("warp", "", _OSC_9),
)


def notification_sequence(text: str, environ: Mapping[str, str]) -> str:
    """Nothing for a terminal that isn't known to take one, since some print what they don't know."""
    names = " ".join(environ.get(name, "") for name in ("TERM", "TERM_PROGRAM", "LC_TERMINAL")).lower()
    forms = [form for word, _, form in _TERMINALS if word in names]
    forms += [form for _, variable, form in _TERMINALS if environ.get(variable)]
    if not forms:
        return ""
    sequence = forms[0].format(one_line(text, 160).replace(";", ","))
    return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\" if environ.get("TMUX") else sequence


class FocusState:
    """`focused` is None until the terminal has said, which some never do."""

    focused: bool | None = None
    _last_key = float("-inf")

    def key_pressed(self) -> None:
        self._last_key = time.monotonic()

    @property
    def user_is_present(self) -> bool:
        if self.focused is None:
            return time.monotonic() - self._last_key < RECENT_KEY_SECONDS
        return self.focused


class TerminalNotifier:
    def __init__(
        self,
        write: Callable[[str], None],
        settings: Settings,
        environ: Mapping[str, str],
        attention: FocusState,
    ) -> None:
        self._write, self._settings, self._environ, self._attention = write, settings, environ, attention
        # The Linux console would print most of a title.
        self._has_title = settings.terminal_title and environ.get("TERM") not in ("linux", "dumb")
        self._title = ""
        self._standing = ActivityState("idle")

    def show(self, standing: ActivityState, session: str) -> None:
        before, self._standing = self._standing, standing
        name = one_line(session, 60)
        title = " · ".join(filter(None, (f"{_MARKS[standing.state]} Otto: {standing.state}", name)))
        if self._has_title and title != self._title:
            self._write(_SAVE_TITLE * (not self._title) + f"\x1b]0;{title}\x07")
            self._title = title
        due = standing.state == "needs you" or standing.seconds >= self._settings.notify_seconds
        if standing.notification and standing != before and due:
            self._notify(" · ".join(filter(None, (standing.notification, name))))

    def restore(self) -> None:
        if self._title:
            self._write(_RESTORE_TITLE)
            self._title = ""

    def _notify(self, text: str) -> None:
        if self._settings.notify != "off" and not self._attention.user_is_present:
            self._write(notification_sequence(text, self._environ) * (self._settings.notify == "on") + "\a")
