"""The box in which the user writes a message.

A long paste or an image is shown in it as a chip: a short label such as "[Paste 1: 300 lines]", which is
replaced by the real text when the message is sent.
"""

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

# Text with more lines than this becomes a chip.
MAX_PASTED_LINES = 10
# This higher limit is for a message that is put back in the composer. The user may have typed that message,
# and can't edit it once it is a chip.
MAX_RESTORED_LINES = 200

# The limits above also apply to a text's length, with this many characters counted as one line.
_CHARS_PER_LINE = 150
_NEW_LINE_KEYS = ("shift+enter", "alt+enter", "ctrl+enter", "ctrl+j")
_CHIP = re.compile(r"\[(?:Paste|Image) \d+: [^\]]*\]")


class Composer(TextArea):
    """A multi-line text box with chips, and a history of earlier messages that can be searched."""

    # The screen sets these three callbacks. They are direct calls, and not Textual messages, so that each key
    # has had its effect before the next one is read. `intercept_key` sees each key before the composer does,
    # and returns whether it has used the key.
    intercept_key: Callable[[str], Awaitable[bool]] | None = None
    # `send` is called with a finished message, and with whether it should steer the running turn.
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
        # Textual's constructor already draws a line, which looks for chips.
        self._text_by_chip: dict[str, str] = {}
        super().__init__(highlight_cursor_line=False)
        # A blinking cursor would wake the process twice a second for as long as it is open.
        self.cursor_blink = False
        self.past_messages: list[str] = []
        # Whether the last change was typed, and not pasted or taken from the history. The menu that completes
        # commands and paths opens only while this is true.
        self.is_typing = False
        # The position of the earlier message that is shown, if one is.
        self._history_index: int | None = None
        self._text_before_history = ""
        self._text_before_search: str | None = None

    @property
    def message(self) -> str:
        """The text with every chip expanded."""
        return self._expand_chips(self.text)

    @property
    def draft(self) -> str:
        """The message being written, even while a search of the history is using the box."""
        return self._expand_chips(self.text if self._text_before_search is None else self._text_before_search)

    @property
    def _before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    @property
    def is_searching(self) -> bool:
        return self._text_before_search is not None

    def begin_search(self) -> None:
        """Put the message aside. Until `end_search`, the text is what to look for in the history."""
        self._text_before_search = self.text
        self.border_title = "Search your messages"
        self.clear()

    def end_search(self, found: str | None = None) -> None:
        """End the search, and restore the message that was put aside.

        If `found` is given, that earlier message is shown instead, and ↓ leads back to the one put aside.
        """
        before = self._text_before_search
        if before is None:
            return
        self._text_before_search = None
        self.border_title = None
        self.clear()
        self.is_typing = False
        if found is None:
            self.insert(before)
        else:
            if self._history_index is None:
                self._text_before_history = before
            self._history_index = max(index for index, text in enumerate(self.past_messages) if text == found)
            self.insert_text(found, MAX_RESTORED_LINES)

    def replace_message(self, text: str) -> None:
        """Replace all the text, in a way that the user can undo."""
        self.replace("", (0, 0), self.document.end, maintain_selection_offset=False)
        self.insert_text(text, MAX_RESTORED_LINES)

    def insert_image(self, mention: str, size: str) -> None:
        chip = f"[Image {len(self._text_by_chip) + 1}: {size}]"
        self._text_by_chip[chip] = mention
        self.insert_text(f"{chip} ")

    def insert_text(self, text: str, max_lines: int = MAX_PASTED_LINES) -> None:
        """Insert text at the cursor. It becomes a chip if it is long, or has control codes."""
        self.is_typing = False
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.removesuffix("\n").count("\n") + 1
        if lines > max_lines or len(text) > max_lines * _CHARS_PER_LINE or printable(text) != text:
            size = plural(lines, "line") if lines > 1 else byte_size(len(text))
            chip = f"[Paste {len(self._text_by_chip) + 1}: {size}]"
            self._text_by_chip[chip] = text
            text = chip
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def put_back(self, text: str) -> None:
        """Give back a message that was not sent. It goes above whatever has been typed since."""
        self.end_search()
        typed = self.text
        self.clear()
        self.insert_text(text, MAX_RESTORED_LINES)
        if typed:
            self.insert(f"\n\n{typed}")

    def edit(self, edit: Edit) -> EditResult:
        """Widen an edit that touches part of a chip, so that a paste can't be half lost.

        A chip is deleted whole. Text that is typed inside one goes after it.
        """
        is_insertion = edit.top == edit.bottom
        top_row, top_column = edit.top
        bottom_row, bottom_column = edit.bottom
        for start, end in self._chip_spans(top_row):
            if start < top_column < end:
                top_column = end if is_insertion else start
        for start, end in self._chip_spans(bottom_row):
            if start < bottom_column < end:
                bottom_column = end
        top = (top_row, top_column)
        bottom = (bottom_row, bottom_column)
        if (top, bottom) != (edit.top, edit.bottom):
            edit = Edit(edit.text, top, bottom, maintain_selection_offset=False)
        return super().edit(edit)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        for start, end in self._chip_spans(line_index):
            line.stylize(named_styles(self.app.theme_variables)["chip"], start, end)
        return line

    def render_line(self, y: int) -> Strip:
        # Textual can't wrap a placeholder to a width of zero.
        return super().render_line(y) if self.content_size.width else Strip([])

    async def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        if event.text:
            self.insert_text(event.text)
        elif self.intercept_key:
            # A terminal sends an empty paste when the clipboard holds an image.
            await self.intercept_key("ctrl+v")

    async def on_key(self, event: events.Key) -> None:
        if event.is_printable or event.key == "backspace":
            self.is_typing = True
        was_intercepted = self.intercept_key and await self.intercept_key(event.key)
        if was_intercepted or self._handle_own_key(event.key) or await run_own_binding(self, event):
            event.prevent_default().stop()

    def _handle_own_key(self, key: str) -> bool:
        """Act on a key that Otto uses differently from Textual, and return whether it was such a key."""
        if key == "enter" and self.is_typing and self._before_cursor.endswith("\\"):
            self.action_delete_left()
            self.insert_text("\n")
        elif key in ("enter", "ctrl+s"):
            self.submit(steers=key == "ctrl+s")
        elif key == "escape":
            self.escape()
        elif key in _NEW_LINE_KEYS:
            self.insert_text("\n")
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._move_in_history(-1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._move_in_history(1)
        else:
            return False
        return True

    def submit(self, *, steers: bool = False) -> None:
        message = self.message
        if message and self.past_messages[-1:] != [message]:
            self.past_messages.append(message)
        self._history_index = None
        self.is_typing = False
        self.clear()
        self.send(message, steers)

    def _move_in_history(self, step: int) -> None:
        index = (len(self.past_messages) if self._history_index is None else self._history_index) + step
        if not 0 <= index <= len(self.past_messages):
            return
        if self._history_index is None:
            self._text_before_history = self.text
        self._history_index = index if index < len(self.past_messages) else None
        self.is_typing = False
        self.clear()
        if self._history_index is None:
            self.insert(self._text_before_history)
        else:
            self.insert_text(self.past_messages[index], MAX_RESTORED_LINES)

    def _expand_chips(self, text: str) -> str:
        def expand(match: re.Match[str]) -> str:
            chip = match[0]
            if chip not in self._text_by_chip:
                return chip
            # An image becomes an @ mention, which is recognised only at the start of a word.
            follows_a_word = match.start() > 0 and not match.string[match.start() - 1].isspace()
            space = " " if chip.startswith("[Image") and follows_a_word else ""
            return space + self._text_by_chip[chip]

        return _CHIP.sub(expand, text.strip("\n").rstrip())

    def _chip_spans(self, row: int) -> Iterator[tuple[int, int]]:
        """The columns at which each chip in a line starts and ends."""
        if self._text_by_chip and row < self.document.line_count:
            for match in _CHIP.finditer(self.document[row]):
                if match[0] in self._text_by_chip:
                    yield match.span()
