"""An xterm's screen and keyboard: pyte, and what xterm's terminfo entry uses that pyte lacks."""

import re
from collections import Counter
from itertools import groupby
from typing import Any

import pyte

from otto.core.errors import ToolError
from otto.core.text import one_line

COLUMNS, ROWS = 100, 30

# More than these are a colour scheme, and not a selection.
_MAX_HIGHLIGHTS = 5
# pyte keeps private modes shifted left by five bits.
_APPLICATION_CURSOR = 1 << 5
_ALTERNATE_SCREEN_MODES = {47, 1047, 1049}
# pyte would draw the ends of these: control strings, and sequences with newer kinds of parameter.
_UNSUPPORTED_SEQUENCE = re.compile(
    r"\x1b[P_^X][^\x1b]*\x1b\\|\x1b\[(?:[<=>][0-?]*|[0-9;]*:[0-?]*|[0-?]*(?=[ -/]))[ -/]*[@-~]"
)
_CONTROL_SEQUENCE = re.compile(r"(\x1b\[[ -?]*[@-~])")
_UNFINISHED_SEQUENCE = re.compile(r"\x1b(?:\[[ -?]{0,64}|[P_^X][^\x1b]{0,4096}\x1b?)?\Z")

_CURSOR_KEYS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FUNCTION_KEYS = {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED_KEYS = {"insert": 2, "delete": 3, "del": 3, "pageup": 5, "pgup": 5, "pagedown": 6, "pgdn": 6}
_NUMBERED_KEYS |= {f"f{n}": code for n, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)}
_CHARACTER_KEYS = {"enter": "\r", "return": "\r", "tab": "\t", "space": " ", "backspace": "\x7f"}
_CHARACTER_KEYS |= {"escape": "\x1b", "esc": "\x1b"}
_MODIFIER_BITS = {"shift": 1, "alt": 2, "meta": 2, "ctrl": 4, "control": 4}


class _XtermStream(pyte.Stream):
    csi = pyte.Stream.csi | {"b": "repeat", "S": "scroll_up", "T": "scroll_down"}

    def __init__(self, screen: pyte.Screen) -> None:
        super().__init__(screen)
        # The text is decoded already. This has pyte follow a switch to the line-drawing set.
        self.use_utf8 = False


class _XtermScreen(pyte.Screen):
    def __init__(self) -> None:
        self.replies = ""
        self._last_character = " "
        self._main_buffer: dict[int, Any] | None = None
        super().__init__(COLUMNS, ROWS)

    def write_process_input(self, data: str) -> None:
        self.replies += data

    def draw(self, data: str) -> None:
        self._last_character = data[-1:]
        # pyte drops the rest of a run at a character that has no width, such as an emoji's selector.
        for run in (data,) if data.isascii() else data:
            super().draw(run)

    def erase_in_display(self, how: int = 0, *args: Any, **kwargs: Any) -> None:
        # An xterm erases with the current background. pyte does so only in cells that were written.
        if self.cursor.attrs.bg != "default":
            for y in range(ROWS):
                self.buffer[y].update({x: self.buffer[y][x] for x in range(COLUMNS)})
        super().erase_in_display(how, *args, **kwargs)

    def repeat(self, count: int = 1) -> None:
        self.draw(self._last_character * (count or 1))

    def scroll_up(self, count: int = 1) -> None:
        self._scroll(count, up=True)

    def scroll_down(self, count: int = 1) -> None:
        self._scroll(count, up=False)

    def set_mode(self, *modes: int, **kwargs: Any) -> None:
        if kwargs.get("private") and _ALTERNATE_SCREEN_MODES & {*modes} and self._main_buffer is None:
            self._main_buffer = dict(self.buffer)
            self.save_cursor()
            self.buffer.clear()
        super().set_mode(*modes, **kwargs)

    def reset_mode(self, *modes: int, **kwargs: Any) -> None:
        if kwargs.get("private") and _ALTERNATE_SCREEN_MODES & {*modes} and self._main_buffer is not None:
            self.buffer.clear()
            self.buffer.update(self._main_buffer)
            self.restore_cursor()
            self._main_buffer = None
        super().reset_mode(*modes, **kwargs)

    def _scroll(self, count: int, *, up: bool) -> None:
        top, bottom = self.margins or (0, ROWS - 1)
        row, self.cursor.y = self.cursor.y, bottom if up else top
        for _ in range(min(count or 1, ROWS)):
            (self.index if up else self.reverse_index)()
        self.cursor.y = row


class TerminalEmulator:
    """`text` is the screen as of the last `feed`, and `highlights` are the parts that stand out."""

    def __init__(self) -> None:
        self.text = ""
        self.highlights: list[str] = []
        self._screen = _XtermScreen()
        self._stream = _XtermStream(self._screen)
        self._unfinished = ""

    def feed(self, text: str) -> str:
        """Returns what a terminal would answer, such as where its cursor is."""
        text = self._unfinished + text
        cut = found.start() if (found := _UNFINISHED_SEQUENCE.search(text)) else len(text)
        text, self._unfinished = text[:cut], text[cut:]
        for piece in _CONTROL_SEQUENCE.split(_UNSUPPORTED_SEQUENCE.sub("", text)):
            try:
                self._stream.feed(piece)
            except (TypeError, ValueError, UnboundLocalError):
                # pyte raises on parameters that it doesn't expect, where a terminal ignores the sequence.
                self._stream = _XtermStream(self._screen)
        self.text = "\n".join(map(self._row_text, range(ROWS))).rstrip()
        self.highlights = self._find_highlights()
        replies, self._screen.replies = self._screen.replies, ""
        return replies

    def encode_key(self, name: str) -> str:
        *modifiers, last = re.split(r"(?<=\w)[+-](?=.)", name)
        word = re.sub("^arrow|_", "", last.lower())
        if all(modifier.lower() in _MODIFIER_BITS for modifier in modifiers):
            bits = sum({_MODIFIER_BITS[modifier.lower()] for modifier in modifiers})
            if sequence := self._escape_sequence(word, bits) or _encode_character(
                _CHARACTER_KEYS.get(word, last), bits
            ):
                return sequence
        raise ToolError(
            f"There is no key `{one_line(name, 40)}`. Use a character, Enter, Tab, Escape, Space, Backspace, "
            "Delete, Up, Down, Left, Right, Home, End, PageUp, PageDown or F1 to F12, perhaps after ctrl+, "
            "alt+ or shift+. For words, use `type`."
        )

    def _escape_sequence(self, word: str, bits: int) -> str:
        if word in _NUMBERED_KEYS:
            return f"\x1b[{_NUMBERED_KEYS[word]}{f';{bits + 1}' if bits else ''}~"
        if letter := _CURSOR_KEYS.get(word) or _FUNCTION_KEYS.get(word):
            application = word in _FUNCTION_KEYS or _APPLICATION_CURSOR in self._screen.mode
            return f"\x1b[1;{bits + 1}{letter}" if bits else f"\x1b{'O' if application else '['}{letter}"
        return "\x1b[Z" if (word, bits) == ("tab", 1) else ""

    def _find_highlights(self) -> list[str]:
        rows = [[self._screen.buffer[y][x] for x in range(COLUMNS)] for y in range(ROWS)]
        usual = Counter(_background(cell) for row in rows for cell in row).most_common(1)[0][0]
        runs = (run for row in rows for background, run in groupby(row, _background) if background != usual)
        found = [text for run in runs if (text := "".join(cell.data for cell in run).strip())]
        return found if len(found) <= _MAX_HIGHLIGHTS else []

    def _row_text(self, y: int) -> str:
        cells = [self._screen.buffer[y][x] for x in range(COLUMNS)]
        return "".join(cell.data for cell in cells).rstrip()


def _background(cell: pyte.screens.Char) -> tuple[bool, str]:
    # curses paints black where it means no colour.
    return cell.reverse, cell.bg.replace("default", "black")


def _encode_character(character: str, bits: int) -> str:
    if len(character) != 1:
        return ""
    if bits & 1:
        character = character.upper()
    if bits & 4 and re.fullmatch("[ @-_a-z]", character):
        character = chr(ord(character) & 0x1F)
    return "\x1b" * bool(bits & 2) + character
