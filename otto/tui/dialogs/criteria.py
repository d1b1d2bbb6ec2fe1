"""The `/criteria` dialog, for editing a turn's criteria while it runs."""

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


class _CriteriaEditor(TextArea):
    """A text area with one criterion on each line."""

    class SaveRequested(Message):
        """Ctrl+S was pressed.

        This is a message and not a key binding, because Textual may run a binding before it has handled the
        keys that were typed earlier.
        """

    async def on_key(self, event: events.Key) -> None:
        if event.key == "ctrl+s":
            self.post_message(self.SaveRequested())
        elif not await run_own_binding(self, event):
            return
        event.prevent_default().stop()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        self.replace(text, *self.selection, maintain_selection_offset=False)


class CriteriaDialog(Dialog[list[str]]):
    """Edits the criteria and passes them to `save`. `checks` are shown, but can't be edited.

    If the turn ends first, the dialog closes with the edited criteria, so that the user's typing isn't lost.
    """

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
        & #notice { color: $warning; display: none; }
    }
    """

    def __init__(
        self, criteria: Sequence[str], checks: Sequence[str], save: Callable[[list[str]], Awaitable[None]]
    ) -> None:
        super().__init__()
        self._checks = checks
        self._save = save
        self._original = [one_line(text, 5000) for text in criteria]
        self._turn_has_ended = False
        self._editor = _CriteriaEditor(
            "\n".join(self._original), show_line_numbers=True, highlight_cursor_line=False
        )
        self._editor.cursor_blink = False
        self._notice = Static(id="notice")
        self._hints = KeyHints((("ctrl+s", "save"), ("escape", "cancel"), ("enter", "new line")))

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Done means"
            yield Static("Write one criterion on each line. The work is judged by these.", classes="muted")
            yield self._editor
            if self._checks:
                checks = one_line("; ".join(self._checks))
                yield Static(Content(f"These checks also run: {checks}"), classes="muted")
            yield from (self._notice, self._hints)

    def on_mount(self) -> None:
        self._editor.move_cursor(self._editor.document.end)

    def show_request_waiting(self) -> None:
        self._show_notice("Otto has a question for you. It opens when you close this.")

    def show_turn_ended(self) -> None:
        self._turn_has_ended = True
        self._show_notice("The turn has ended. Closing this puts your changes in the message box.")
        self._hints.show((("escape", "close"),))

    def action_close(self) -> None:
        criteria = self._edited_criteria()
        self.finish(criteria if self._turn_has_ended and criteria != self._original else None)

    @on(_CriteriaEditor.SaveRequested)
    async def action_save(self) -> None:
        if self._turn_has_ended or (self._original and self._edited_criteria() == self._original):
            self.action_close()
            return
        try:
            await self._save(self._edited_criteria())
        except OttoError as error:
            if not self._turn_has_ended:
                self._show_notice(str(error))
        else:
            self.finish(None)

    def _edited_criteria(self) -> list[str]:
        return [line.strip() for line in self._editor.text.split("\n") if line.strip()]

    def _show_notice(self, text: str) -> None:
        self._notice.update(Content(f"! {printable(text)}"))
        self._notice.display = True
