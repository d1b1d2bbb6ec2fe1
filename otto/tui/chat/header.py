"""The top line: where Otto is working, on what, and what it may do."""

from pathlib import Path
from typing import TYPE_CHECKING

from textual import events
from textual.reactive import var

from otto.core.events import Event
from otto.core.options import Permissions
from otto.core.text import one_line
from otto.tui.bar import Bar
from otto.tui.labels import short_path
from otto.tui.transcript.parts import Row

if TYPE_CHECKING:
    from otto.core.tools import Confinement

_USUAL_MODE = "solve"
_PERMISSIONS = {
    "plan": ("plan: reads only", "secondary"),
    "auto": ("auto: in the sandbox", "muted"),
    "ask": ("asks before changes", "muted"),
    "full": ("full: never asks", "warning"),
}


class ChatHeader(Bar):
    DEFAULT_CSS = "ChatHeader { background: $surface; }"

    workspace: Path | None = None
    title = var("")
    permissions: Permissions | None = None
    container: str | None = None
    walls: "Confinement | None" = None
    mode = _USUAL_MODE
    _chosen_mode = _USUAL_MODE

    def set_mode(self, mode: str, lasting: bool = True) -> None:
        self.mode, self._chosen_mode = mode, mode if lasting else self._chosen_mode
        self.refresh()

    def apply(self, event: Event) -> None:
        if event["type"] == "mode":
            self.set_mode(event["mode"], lasting=event["by"] == "person")
        elif event["type"] == "turn_end":
            self.set_mode(self._chosen_mode)
        elif event["type"] == "prompt" and not self.title:
            self.title = " ".join(event["text"][:200].split())
            self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        where = short_path(self.workspace, max(12, width // 2 - 6)) if self.workspace else "no workspace"
        where = f"container {one_line(self.container, 30)}" if self.container else where
        label, short, style = self._label()
        mode = () if self.mode == _USUAL_MODE else ((f"⇄ {self.mode} mode  ", "secondary"),)
        return Row(
            (("◉ otto  ", "heading"), *mode, (where, "")),
            (f"  {self.title}", "muted"),
            ((label if width >= 70 else short, style),),
        )

    def _label(self) -> tuple[str, str, str]:
        if not self.permissions:
            return "", "", ""
        label, style = _PERMISSIONS[self.permissions]
        if self.permissions == "auto":
            if self.container:
                label = "auto: no undo"
            elif not self.walls:
                label = "auto"
            elif not self.walls.confine:
                return "auto: no sandbox, asks", "no sandbox", "warning"
            elif self.walls.gaps:
                label, style = "auto: partial sandbox", "warning"
        return label, self.permissions, style

    def on_click(self, event: events.Click) -> None:
        if event.x >= self.size.width - len(self._label()[0]) - 1:
            self.app.call_next(self.app.run_action, "command('permissions')")
        else:
            self.app.simulate_key("f3")
