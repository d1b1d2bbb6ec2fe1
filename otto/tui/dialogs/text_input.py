"""A dialog that asks for one line of text, such as a title or a file name."""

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
    """Passes the text to `submit`, and closes with its result. `verb` names the action, such as "rename".

    If `submit` raises an `OttoError`, the dialog shows it and stays open with the text as it was.
    """

    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    TextInputDialog {
        & .frame { width: 72; }
        & Input { margin-top: 1; }
        & #problem { color: $error; }
    }
    """

    def __init__(
        self, verb: str, advice: str, initial_text: str, submit: Callable[[str], Awaitable[str]]
    ) -> None:
        super().__init__()
        self._verb = verb
        self._advice = advice
        self._submit = submit
        self._field = TextField()
        self._initial_text = initial_text
        self._problem = Static(id="problem")

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = self._verb.capitalize()
            yield Static(Content(self._advice), classes="muted")
            yield from (self._field, self._problem, KeyHints((("enter", self._verb), ("escape", "cancel"))))

    def on_mount(self) -> None:
        self._field.value = self._initial_text
        self._field.select_all()

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if not self.is_active:
            return
        try:
            self.finish(await self._submit(event.value))
        except OttoError as error:
            self._problem.update(Content(printable(str(error))))
