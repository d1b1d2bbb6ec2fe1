"""Emulates an xterm: it turns a program's output into the text on screen, and key names into input.

The pyte library does most of the work. This module adds the features that xterm's terminfo entry uses and
pyte lacks.
"""

import re
from collections import Counter
from itertools import groupby
from typing import Any

import pyte

from otto.core.errors import ToolError
from otto.core.text import one_line

COLUMNS = 100
ROWS = 30

# If more pieces of text than this have their own background, that is a colour scheme and not a selection.
_MAX_HIGHLIGHTS = 5
# Private mode 1, in which the cursor keys send different escape sequences. pyte stores the number of a
# private mode shifted left by five bits.
_APPLICATION_CURSOR = 1 << 5
_ALTERNATE_SCREEN_MODES = {47, 1047, 1049}
# This matches control strings, and escape sequences with kinds of parameter that pyte doesn't know. They are
# removed, because pyte would draw their last characters as text.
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
# xterm's bits for the modifier keys.
_SHIFT = 1
_ALT = 2
_CTRL = 4
_MODIFIER_BITS = {"shift": _SHIFT, "alt": _ALT, "meta": _ALT, "ctrl": _CTRL, "control": _CTRL}


class _XtermStream(pyte.Stream):
    """pyte's parser, with three more control sequences."""

    csi = pyte.Stream.csi | {"b": "repeat", "S": "scroll_up", "T": "scroll_down"}

    def __init__(self, screen: pyte.Screen) -> None:
        super().__init__(screen)
        # The text is already decoded. Turning this off makes pyte follow a switch to the line-drawing
        # characters.
        self.use_utf8 = False


class _XtermScreen(pyte.Screen):
    """pyte's screen, with repeating, scrolling and the alternate screen.

    `replies` collects what the terminal answers to the program's queries.
    """

    def __init__(self) -> None:
        self.replies = ""
        self._last_character = " "
        self._main_buffer: dict[int, Any] | None = None
        super().__init__(COLUMNS, ROWS)

    def write_process_input(self, data: str) -> None:
        self.replies += data

    def draw(self, data: str) -> None:
        self._last_character = data[-1:]
        if data.isascii():
            super().draw(data)
            return
        # pyte drops the rest of the text after a character that has no width, such as the variation selector
        # in an emoji.
        for character in data:
            super().draw(character)

    def erase_in_display(self, how: int = 0, *args: Any, **kwargs: Any) -> None:
        # An xterm erases with the current background. pyte does so only in cells that were written.
        if self.cursor.attrs.bg != "default":
            for y in range(ROWS):
                self.buffer[y].update({x: self.buffer[y][x] for x in range(COLUMNS)})
        super().erase_in_display(how, *args, **kwargs)

    def repeat(self, count: int = 1) -> None:
        repetitions = count or 1
        self.draw(self._last_character * repetitions)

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
        cursor_row = self.cursor.y
        # Moving the cursor past a margin scrolls the screen by one row.
        self.cursor.y = bottom if up else top
        for _ in range(min(count or 1, ROWS)):
            if up:
                self.index()
            else:
                self.reverse_index()
        self.cursor.y = cursor_row


class TerminalEmulator:
    """A terminal of a fixed size.

    After each `feed`, `text` is the whole screen. `highlights` are the pieces of it that have a different
    background, such as a menu's selected item.
    """

    def __init__(self) -> None:
        self.text = ""
        self.highlights: list[str] = []
        self._screen = _XtermScreen()
        self._stream = _XtermStream(self._screen)
        self._unfinished = ""

    def feed(self, text: str) -> str:
        """Draw a program's output.

        Returns the terminal's answers to its queries, such as the cursor's position.
        """
        text = self._unfinished + text
        # An escape sequence can be split between two reads, so an unfinished one waits for the rest.
        unfinished = _UNFINISHED_SEQUENCE.search(text)
        self._unfinished = unfinished[0] if unfinished else ""
        text = text.removesuffix(self._unfinished)
        for piece in _CONTROL_SEQUENCE.split(_UNSUPPORTED_SEQUENCE.sub("", text)):
            try:
                self._stream.feed(piece)
            except (TypeError, ValueError, UnboundLocalError):
                # pyte raises on parameters that it doesn't expect. A real terminal ignores such a sequence.
                self._stream = _XtermStream(self._screen)
        self.text = "\n".join(map(self._row_text, range(ROWS))).rstrip()
        self.highlights = self._find_highlights()
        replies = self._screen.replies
        self._screen.replies = ""
        return replies

    def encode_key(self, name: str) -> str:
        """The input that an xterm sends for a key such as "Down" or "ctrl+c"."""
        *modifiers, key = re.split(r"(?<=\w)[+-](?=.)", name)
        key_name = re.sub("^arrow|_", "", key.lower())
        if all(modifier.lower() in _MODIFIER_BITS for modifier in modifiers):
            modifier_bits = sum({_MODIFIER_BITS[modifier.lower()] for modifier in modifiers})
            character = _CHARACTER_KEYS.get(key_name, key)
            sequence = self._escape_sequence(key_name, modifier_bits) or _encode_character(
                character, modifier_bits
            )
            if sequence:
                return sequence
        raise ToolError(
            f"There is no key `{one_line(name, 40)}`. Use a character, Enter, Tab, Escape, Space, Backspace, "
            "Delete, Up, Down, Left, Right, Home, End, PageUp, PageDown or F1 to F12, perhaps after ctrl+, "
            "alt+ or shift+. For words, use `type`."
        )

    def _escape_sequence(self, key_name: str, modifier_bits: int) -> str:
        """The escape sequence for a named key with these modifier bits, or "" if it has none."""
        if key_name in _NUMBERED_KEYS:
            modifier = f";{modifier_bits + 1}" if modifier_bits else ""
            return f"\x1b[{_NUMBERED_KEYS[key_name]}{modifier}~"
        if letter := _CURSOR_KEYS.get(key_name) or _FUNCTION_KEYS.get(key_name):
            if modifier_bits:
                return f"\x1b[1;{modifier_bits + 1}{letter}"
            if key_name in _FUNCTION_KEYS or _APPLICATION_CURSOR in self._screen.mode:
                return f"\x1bO{letter}"
            return f"\x1b[{letter}"
        return "\x1b[Z" if key_name == "tab" and modifier_bits == _SHIFT else ""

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
    # curses paints a black background where it means the default, so the two count as the same.
    return cell.reverse, cell.bg.replace("default", "black")


def _encode_character(character: str, modifier_bits: int) -> str:
    """The input for one character with these modifier keys, or "" if it isn't one character."""
    if len(character) != 1:
        return ""
    if modifier_bits & _SHIFT:
        character = character.upper()
    if modifier_bits & _CTRL and re.fullmatch("[ @-_a-z]", character):
        character = chr(ord(character) & 0x1F)
    if modifier_bits & _ALT:
        return "\x1b" + character
    return character
