"""Text entry that handles keys in the order in which they were typed."""

from collections.abc import Callable

from textual import events
from textual.widgets import Input

from otto.core.text import printable
from otto.tui.keys import run_own_binding


class TextField(Input):
    """`divert` sees each paste first, and returns whether it has dealt with it."""

    intercept_paste: Callable[[str], bool] | None = None

    def __init__(self, placeholder: str = "", *, secret: bool = False, id: str | None = None) -> None:
        super().__init__(placeholder=placeholder, password=secret, compact=True, select_on_focus=False, id=id)
        self.cursor_blink = False

    async def on_key(self, event: events.Key) -> None:
        if await run_own_binding(self, event):
            event.prevent_default().stop()

    def on_paste(self, event: events.Paste) -> None:
        """Textual keeps only the first line, which is blank in a key copied with its margins."""
        event.prevent_default().stop()
        text = " ".join(printable(event.text.replace("\r", "\n")).split("\n")).strip()
        if not (self.intercept_paste and self.intercept_paste(text)):
            self.replace(text, *self.selection)
