"""Editing what done means, while the turn runs."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Static, TextArea

from otto.core.errors import OttoError
from otto.core.text import one_line, printable
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog
from otto.tui.keys import run_own_binding


class _Editor(TextArea):
    class Done(Message):
        """A message and not a binding, so that it comes after every key typed before it."""

    async def on_key(self, event: events.Key) -> None:
        if event.key == "ctrl+s":
            self.post_message(self.Done())
        elif not await run_own_binding(self, event):
            return
        event.prevent_default().stop()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        self.replace(text, *self.selection, maintain_selection_offset=False)


class CriteriaDialog(Dialog[list[str]]):
    """Closes with the edited criteria if the turn ended before they could be saved."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save")]
    DEFAULT_CSS = """
    CriteriaDialog {
        & TextArea, & TextArea:focus {
            height: auto;
            min-height: 3;
            max-height: 50vh;
            margin: 1 0;
            padding: 0;
            border: none;
            background: $surface;
            scrollbar-size-vertical: 1;
        }
        & #news { color: $warning; display: none; }
    }
    """

    def __init__(
        self, criteria: Sequence[str], checks: Sequence[str], save: Callable[[list[str]], Awaitable[None]]
    ) -> None:
        super().__init__()
        self._checks, self._save = checks, save
        self._before = [one_line(text, 5000) for text in criteria]
        self._ended = False
        self._editor = _Editor("\n".join(self._before), show_line_numbers=True, highlight_cursor_line=False)
        self._editor.cursor_blink = False
        self._news = Static(id="news")
        self._hints = KeyHints((("ctrl+s", "save"), ("escape", "cancel"), ("enter", "new line")))

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Done means"
            yield Static("One criterion a line. The work is judged by these.", classes="muted")
            yield self._editor
            if self._checks:
                checks = one_line("; ".join(self._checks))
                yield Static(Content(f"Always run as well: {checks}"), classes="muted")
            yield from (self._news, self._hints)

    def on_mount(self) -> None:
        self._editor.move_cursor(self._editor.document.end)

    def show_request_waiting(self) -> None:
        self._say("Otto has a question for you. It opens when you close this.")

    def show_turn_ended(self) -> None:
        self._ended = True
        self._say("The turn has ended. Closing this puts your changes in the composer.")
        self._hints.show((("escape", "close"),))

    def action_close(self) -> None:
        criteria = self._criteria()
        self.finish(criteria if self._ended and criteria != self._before else None)

    @on(_Editor.Done)
    async def action_save(self) -> None:
        if self._ended or (self._before and self._criteria() == self._before):
            self.action_close()
            return
        try:
            await self._save(self._criteria())
        except OttoError as error:
            if not self._ended:
                self._say(str(error))
        else:
            self.finish(None)

    def _criteria(self) -> list[str]:
        return [line.strip() for line in self._editor.text.split("\n") if line.strip()]

    def _say(self, text: str) -> None:
        self._news.update(Content(f"! {printable(text)}"))
        self._news.display = True
