"""The chat's top line: the workspace, the session's title and the permission mode."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from textual import events
from textual.reactive import var

from otto.core.events import Event
from otto.core.options import Options
from otto.core.text import one_line
from otto.tui.bar import Bar
from otto.tui.labels import short_path
from otto.tui.transcript.parts import Row, Span

if TYPE_CHECKING:
    from otto.commands.session_info import SessionStatus
    from otto.core.tools import Confinement

# The header shows the mode, such as `plan` or `find`, only when it differs from this default.
_DEFAULT_MODE = "solve"
_MIN_WIDTH_FOR_LONG_LABEL = 70


class _PermissionLabel(NamedTuple):
    """How the header words a permission mode, on a wide terminal and on a narrow one."""

    long: str
    short: str
    style: str


_PERMISSION_LABELS = {
    None: _PermissionLabel("", "", ""),
    "plan": _PermissionLabel("plan: reads only", "plan", "secondary"),
    "auto": _PermissionLabel("auto: in the sandbox", "auto", "muted"),
    "ask": _PermissionLabel("asks before changes", "ask", "muted"),
    "full": _PermissionLabel("full: never asks", "full", "warning"),
}


class ChatHeader(Bar):
    """The top line. A click on the permission mode opens /permissions, and any other click /workspace."""

    DEFAULT_CSS = "ChatHeader { background: $surface; }"

    title = var("")

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.workspace = options.workspace
        # The permission mode. It is None until the settings have been read, unless a flag gave it.
        self.permissions = options.permissions
        self.mode = _DEFAULT_MODE
        self._container_name = options.container
        self._confinement: Confinement | None = None
        # The mode that the user chose. The model can switch to another mode for the rest of a turn, and the
        # header goes back to the user's mode when the turn ends.
        self._users_mode = _DEFAULT_MODE

    def show_status(self, status: SessionStatus) -> None:
        self.workspace = status.workspace
        self.title = status.title
        self.permissions = status.permissions
        self._confinement = status.confinement
        if status.mode != self.mode:
            self.set_mode(status.mode)
        self.refresh()

    def set_mode(self, mode: str, *, outlasts_turn: bool = True) -> None:
        self.mode = mode
        if outlasts_turn:
            self._users_mode = mode
        self.refresh()

    def apply(self, event: Event) -> None:
        if event["type"] == "mode":
            self.set_mode(event["mode"], outlasts_turn=event["by"] == "person")
        elif event["type"] == "turn_end":
            self.set_mode(self._users_mode)
        elif event["type"] == "prompt" and not self.title:
            self.title = " ".join(event["text"][:200].split())
            self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        left: list[Span] = [("◉ otto  ", "heading")]
        if self.mode != _DEFAULT_MODE:
            left.append((f"⇄ {self.mode} mode  ", "secondary"))
        left.append((self._location(max(12, width // 2 - 6)), ""))
        label = self._permission_label()
        text = label.long if width >= _MIN_WIDTH_FOR_LONG_LABEL else label.short
        return Row(tuple(left), (f"  {self.title}", "muted"), ((text, label.style),))

    def on_click(self, event: events.Click) -> None:
        if event.x >= self.size.width - len(self._permission_label().long) - 1:
            self.app.call_next(self.app.run_action, "command('permissions')")
        else:
            self.app.simulate_key("f3")

    def _location(self, width: int) -> str:
        if self._container_name:
            return f"container {one_line(self._container_name, 30)}"
        return short_path(self.workspace, width) if self.workspace else "no workspace"

    def _permission_label(self) -> _PermissionLabel:
        """The label for the permission mode. For `auto`, it also says whether commands are sandboxed."""
        if self.permissions == "auto":
            if self._container_name:
                return _PermissionLabel("auto: no undo", "auto", "muted")
            if not self._confinement:
                return _PermissionLabel("auto", "auto", "muted")
            if not self._confinement.confine:
                return _PermissionLabel("auto: no sandbox, asks", "no sandbox", "warning")
            if self._confinement.gaps:
                return _PermissionLabel("auto: partial sandbox", "auto", "warning")
        return _PERMISSION_LABELS[self.permissions]
