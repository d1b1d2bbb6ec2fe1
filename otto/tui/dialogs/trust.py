"""The dialog that asks whether a workspace's own MCP servers and hooks may run."""

import math
import time
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from otto.config.trust import TRUST_WARNING, WorkspaceExecutables
from otto.core.text import visible
from otto.tui.bar import KeyHints
from otto.tui.composer import Composer
from otto.tui.dialogs import approval
from otto.tui.dialogs.base import Dialog

_CHOOSING_HINTS = (("↑↓", "choose"), ("enter", "confirm"), ("escape", "not now"))
_TYPING_HINTS = (("tab", "answer (your typing is kept)"), ("escape", "not now"))
_LABELS = ("No, leave them off", "Yes, trust them until they change")
_YES_INDEX = 1


class TrustDialog(Dialog[bool]):
    """Lists what the workspace would run, and closes with True if the user trusts it.

    Typed characters go to `composer` and never answer the question. "Yes" is accepted only when the end of
    the list is in view. Until then, choosing it scrolls down a page.
    """

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]
    DEFAULT_CSS = """
    TrustDialog {
        & .frame { border: round $warning; }
        & VerticalScroll { height: auto; scrollbar-size-vertical: 1; }
        & #warning { color: $warning; }
    }
    """

    def __init__(self, executables: WorkspaceExecutables, composer: Composer) -> None:
        super().__init__()
        self._composer = composer
        lines = [f"{visible(str(executables.workspace))} would have Otto run:", ""]
        lines += [f"• {line}" for line in executables.lines]
        self._pane = VerticalScroll(Static(Content("\n".join([*lines, ""]))), can_focus=False)
        self._frame = Vertical(classes="frame")
        self._hints = KeyHints()
        self._choices = OptionList(*_LABELS)
        self._choices.can_focus = False
        # Keys and clicks from before this time came before the user could read the question.
        self._accepts_answers_at = math.inf

    def compose(self) -> ComposeResult:
        with self._frame:
            self._frame.border_title = "Trust this folder?"
            yield from (self._pane, Static(TRUST_WARNING, id="warning"), self._choices, self._hints)

    def on_mount(self) -> None:
        self._highlight(None if self._composer.text else 0)

    def on_resize(self) -> None:
        # The list gets the height that the frame, the warning, the choices and the hints leave.
        other_lines = 5 + math.ceil(len(TRUST_WARNING) / max(1, self.size.width - 10))
        self._pane.styles.max_height = max(1, self.size.height - other_lines)
        self.call_after_refresh(self._after_draw)

    def _after_draw(self) -> None:
        self._accepts_answers_at = min(
            self._accepts_answers_at, time.monotonic() + approval.IGNORE_KEYS_SECONDS
        )
        self._frame.border_subtitle = "PgDn: there is more" if self._has_unread_lines else None

    @property
    def _has_unread_lines(self) -> bool:
        return self._pane.scroll_y < self._pane.max_scroll_y - 1

    def _highlight(self, choice: int | None) -> None:
        self._choices.highlighted = choice
        for index, label in enumerate(_LABELS):
            self._choices.replace_option_prompt_at_index(index, f"{'❯' if index == choice else ' '} {label}")
        self._hints.show(_TYPING_HINTS if choice is None else _CHOOSING_HINTS)

    def on_key(self, event: events.Key) -> None:
        event.prevent_default().stop()
        index = self._choices.highlighted
        if event.is_printable and event.character:
            self._composer.insert_text(event.character)
            self._highlight(None)
        elif event.key == "backspace":
            self._composer.action_delete_left()
        elif event.time < self._accepts_answers_at:
            return
        elif event.key in ("up", "down", "tab"):
            self._highlight(0 if index is None or event.key == "up" else _YES_INDEX)
        elif event.key == "enter" and index is not None:
            self._answer(index)

    def on_paste(self, event: events.Paste) -> None:
        self._composer.insert_text(event.text)
        self._highlight(None)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.time >= self._accepts_answers_at:
            self._highlight(event.option_index)
            self._answer(event.option_index)

    def _answer(self, choice: int) -> None:
        if choice == _YES_INDEX and self._has_unread_lines:
            self.action_page(1)
        else:
            self.finish(choice == _YES_INDEX)

    def action_page(self, direction: int) -> None:
        step = direction * max(1, self._pane.size.height - 1)
        self._pane.scroll_relative(y=step, animate=False, immediate=True)
        self._after_draw()
