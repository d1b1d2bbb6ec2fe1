"""The multi-line input, with history and chips for pastes and images."""

import re
from collections.abc import Awaitable, Callable, Iterator
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

from otto.core.text import byte_size, plural, printable
from otto.tui.keys import run_own_binding
from otto.tui.styles import named_styles

CHIP_LINES = 10
# A message that comes back may have been typed, so it stays editable up to a larger size.
RESTORED_LINES = 200
LINE_CHARS = 150

_NEW_LINE = ("shift+enter", "alt+enter", "ctrl+enter", "ctrl+j")
_CHIP = re.compile(r"\[(?:Paste|Image) \d+: [^\]]*\]")


class Composer(TextArea):
    """`typing` is whether the last change was typed, which may open a menu.

    `divert` sees each key first. `send` gets a message and whether it steers. They and `escape` are calls,
    and not messages, so that each key has had its effect before the next is read.
    """

    intercept_key: Callable[[str], Awaitable[bool]] | None = None
    send: Callable[[str, bool], None]
    escape: Callable[[], None]

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+underscore,ctrl+slash,ctrl+minus", "undo")]
    DEFAULT_CSS = """
    Composer, Composer:focus {
        height: auto;
        max-height: 40vh;
        min-height: 3;
        padding: 0 1;
        border: round $primary 70%;
        background: $background;
        scrollbar-size-vertical: 1;
        & .text-area--placeholder { color: $foreground 50%; }
    }
    """

    def __init__(self) -> None:
        self._pastes: dict[str, str] = {}
        super().__init__(highlight_cursor_line=False)
        # A blinking cursor would wake the process twice a second for as long as it is open.
        self.cursor_blink = False
        self.past_messages: list[str] = []
        self._recalled: int | None = None
        self._set_aside = ""
        self._before_search: str | None = None
        self.is_typing = False

    @property
    def message(self) -> str:
        """The text with every chip expanded."""
        return self._expanded(self.text)

    @property
    def draft(self) -> str:
        """The message, also while it is set aside for a search."""
        return self._expanded(self.text if self._before_search is None else self._before_search)

    @property
    def _before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    @property
    def is_searching(self) -> bool:
        return self._before_search is not None

    def begin_search(self) -> None:
        """Until it ends, the text is what to look for in the history."""
        self._before_search, self.border_title = self.text, "Search your messages"
        self.clear()

    def end_search(self, found: str | None = None) -> None:
        """What `found` replaces is not lost: ↓ brings it back."""
        before, self._before_search, self.border_title = self._before_search, None, None
        if before is None:
            return
        self.clear()
        self.is_typing = False
        if found is None:
            self.insert(before)
        else:
            if self._recalled is None:
                self._set_aside = before
            self._recalled = len(self.past_messages) - 1 - self.past_messages[::-1].index(found)
            self.insert_text(found, RESTORED_LINES)

    def replace_message(self, text: str) -> None:
        self.replace("", (0, 0), self.document.end, maintain_selection_offset=False)
        self.insert_text(text, RESTORED_LINES)

    def add_image(self, mention: str, size: str) -> None:
        chip = f"[Image {len(self._pastes) + 1}: {size}]"
        self._pastes[chip] = mention
        self.insert_text(f"{chip} ")

    def insert_text(self, text: str, most_lines: int = CHIP_LINES) -> None:
        """Insert at the cursor: as a chip if it is long, or has codes that the terminal would act on."""
        self.is_typing = False
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.count("\n") + (not text.endswith("\n"))
        if lines > most_lines or len(text) > most_lines * LINE_CHARS or printable(text) != text:
            size = plural(lines, "line") if lines > 1 else byte_size(len(text))
            chip = f"[Paste {len(self._pastes) + 1}: {size}]"
            self._pastes[chip], text = text, chip
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def put_back(self, text: str) -> None:
        """Return a message that was not sent, above whatever has been typed since."""
        self.end_search()
        typed = self.text
        self.clear()
        self.insert_text(text, RESTORED_LINES)
        if typed:
            self.insert(f"\n\n{typed}")

    def edit(self, edit: Edit) -> EditResult:
        """A chip is deleted whole and never typed into, so a paste can't be half lost."""
        top, bottom = edit.top, edit.bottom
        for start, end in self._chips(top[0]):
            if start < top[1] < end:
                top = (top[0], end if edit.top == edit.bottom else start)
        for start, end in self._chips(bottom[0]):
            if start < bottom[1] < end:
                bottom = (bottom[0], end)
        if (top, bottom) != (edit.top, edit.bottom):
            edit = Edit(edit.text, top, bottom, maintain_selection_offset=False)
        return super().edit(edit)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        for start, end in self._chips(line_index):
            line.stylize(named_styles(self.app.theme_variables)["chip"], start, end)
        return line

    def render_line(self, y: int) -> Strip:
        # Textual can't wrap a placeholder to no width.
        return super().render_line(y) if self.content_size.width else Strip([])

    async def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        if event.text:
            self.insert_text(event.text)
        elif self.intercept_key:
            # What a terminal sends when the clipboard holds an image.
            await self.intercept_key("ctrl+v")

    async def on_key(self, event: events.Key) -> None:
        if event.is_printable or event.key == "backspace":
            self.is_typing = True
        if self.intercept_key and await self.intercept_key(event.key):
            pass
        elif event.key == "enter" and self.is_typing and self._before_cursor.endswith("\\"):
            self.action_delete_left()
            self.insert_text("\n")
        elif event.key in ("enter", "ctrl+s"):
            self.submit(steers=event.key == "ctrl+s")
        elif event.key == "escape":
            self.escape()
        elif event.key in _NEW_LINE:
            self.insert_text("\n")
        elif event.key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(-1)
        elif event.key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(1)
        elif not await run_own_binding(self, event):
            return
        event.prevent_default().stop()

    def submit(self, *, steers: bool = False) -> None:
        message = self.message
        if message and self.past_messages[-1:] != [message]:
            self.past_messages.append(message)
        self._recalled, self.is_typing = None, False
        self.clear()
        self.send(message, steers)

    def _recall(self, step: int) -> None:
        index = (len(self.past_messages) if self._recalled is None else self._recalled) + step
        if not 0 <= index <= len(self.past_messages):
            return
        if self._recalled is None:
            self._set_aside = self.text
        self._recalled = index if index < len(self.past_messages) else None
        self.is_typing = False
        self.clear()
        if self._recalled is None:
            self.insert(self._set_aside)
        else:
            self.insert_text(self.past_messages[index], RESTORED_LINES)

    def _expanded(self, text: str) -> str:
        def whole(chip: re.Match[str]) -> str:
            # A mention is read only at the start of a word.
            joined = chip[0].startswith("[Image") and chip.string[: chip.start()][-1:].strip()
            return " " * bool(joined) + self._pastes[chip[0]] if chip[0] in self._pastes else chip[0]

        return _CHIP.sub(whole, text.strip("\n").rstrip())

    def _chips(self, row: int) -> Iterator[tuple[int, int]]:
        if self._pastes and row < self.document.line_count:
            yield from (chip.span() for chip in _CHIP.finditer(self.document[row]) if chip[0] in self._pastes)
