"""The one-line text input that dialogs and the search bar use."""

from collections.abc import Callable

from textual import events
from textual.widgets import Input

from otto.core.text import printable
from otto.tui.keys import run_own_binding


class TextField(Input):
    """Textual's input, changed to handle keys in the order typed and to take a paste of several lines."""

    # A callback that sees each paste first, and returns whether it has used the paste.
    intercept_paste: Callable[[str], bool] | None = None

    def __init__(self, placeholder: str = "", *, secret: bool = False, id: str | None = None) -> None:
        super().__init__(placeholder=placeholder, password=secret, compact=True, select_on_focus=False, id=id)
        self.cursor_blink = False

    async def on_key(self, event: events.Key) -> None:
        if await run_own_binding(self, event):
            event.prevent_default().stop()

    def on_paste(self, event: events.Paste) -> None:
        # Textual would keep only a paste's first line. That line is blank if an API key was copied with a
        # line break before it.
        event.prevent_default().stop()
        text = " ".join(printable(event.text.replace("\r", "\n")).split("\n")).strip()
        if not (self.intercept_paste and self.intercept_paste(text)):
            self.replace(text, *self.selection)
