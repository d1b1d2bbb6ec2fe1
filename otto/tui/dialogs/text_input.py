"""Asking for one line of text, and doing something with it."""

from collections.abc import Awaitable, Callable

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, Static

from otto.core.errors import OttoError
from otto.core.text import printable
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog
from otto.tui.text_field import TextField


class TextInputDialog(Dialog[str]):
    """Closes with what `use` returns. If that fails, it stays open with the reason and what was typed."""

    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    TextInputDialog {
        & .frame { width: 72; }
        & Input { margin-top: 1; }
        & #problem { color: $error; }
    }
    """

    def __init__(self, verb: str, advice: str, value: str, use: Callable[[str], Awaitable[str]]) -> None:
        super().__init__()
        self._verb, self._advice, self._use = verb, advice, use
        self._field = TextField()
        self._value = value
        self._problem = Static(id="problem")

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = self._verb.capitalize()
            yield Static(Content(self._advice), classes="muted")
            yield from (self._field, self._problem, KeyHints((("enter", self._verb), ("escape", "cancel"))))

    def on_mount(self) -> None:
        self._field.value = self._value
        self._field.select_all()

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if not self.is_active:
            return
        try:
            self.finish(await self._use(event.value))
        except OttoError as error:
            self._problem.update(Content(printable(str(error))))
