"""Reading a move: a point, a label among those on screen, and keys."""

import asyncio
import re
import unicodedata
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from otto.core.errors import ToolError
from otto.core.text import listing, one_line

MAX_TYPED_CHARS = 5000
MAX_KEYS = 200
# How long a label or a first window may take to appear.
LABEL_SECONDS = 5
START_SECONDS = 30

T = TypeVar("T")

_MODIFIERS = {"ctrl": "ctrl", "control": "ctrl", "shift": "shift", "alt": "alt", "option": "alt"}
_MODIFIERS |= dict.fromkeys(("meta", "cmd", "command", "super", "win"), "meta")
_ALIASES = {"return": "enter", "esc": "escape", "del": "delete", "pgup": "pageup", "pgdn": "pagedown"}


@dataclass(frozen=True)
class ScreenLabel:
    """Some text on a screen, and its box. `acts` says that it is known to be a control."""

    label: str
    left: int
    top: int
    right: int
    bottom: int
    is_control: bool = False

    @property
    def centre(self) -> tuple[int, int]:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    def contains(self, x: int, y: int) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom


@dataclass(frozen=True)
class KeyChord:
    """`key` is a lower-case name, or one character."""

    modifiers: tuple[str, ...]
    key: str

    def look_up_code(self, codes: Mapping[str, T]) -> T:
        if self.key not in codes:
            names = ", ".join(name for name in codes if len(name) > 1)
            raise ToolError(f'There is no key "{one_line(self.key, 30)}" here. The named keys are: {names}.')
        return codes[self.key]


def parse_point(on: str) -> tuple[int, int] | None:
    found = re.fullmatch(r"\s*\(?(-?\d{1,6})(?:\.\d+)?\s*,\s*(-?\d{1,6})(?:\.\d+)?\)?\s*", on)
    return (int(found[1]), int(found[2])) if found else None


def parse_chords(text: str) -> list[KeyChord]:
    """From text such as "ctrl+a Down Enter"."""
    words = text.split()
    if not 0 < len(words) <= MAX_KEYS:
        raise ToolError(f'Give 1 to {MAX_KEYS} keys in `text`, such as "Enter" or "ctrl+a Down".')
    found = []
    for word in words:
        *modifier_names, key = re.split(r"\+(?=.)", word)
        if unknown := [name for name in modifier_names if name.lower() not in _MODIFIERS]:
            raise ToolError(f'"{one_line(unknown[0], 30)}" can\'t be held. Use ctrl, shift, alt or meta.')
        if len(key) > 1:
            key = key.lower().replace("_", "").removeprefix("arrow")
        modifiers = tuple(dict.fromkeys(_MODIFIERS[name.lower()] for name in modifier_names))
        # "Ctrl+A" is how people write it, and means no shift.
        found.append(KeyChord(modifiers, _ALIASES.get(key, key.lower() if modifier_names else key)))
    return found


def checked_text_to_type(text: str) -> str:
    if not 0 < len(text) <= MAX_TYPED_CHARS:
        raise ToolError(f"Give 1 to {MAX_TYPED_CHARS:,} characters to type in `text`.")
    return text.replace("\r\n", "\n")


def normalize_label(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(":.") or label.strip()


def pick_label(label: str, labels: Sequence[ScreenLabel]) -> ScreenLabel | None:
    """A whole label comes before some of its words, and a control before plain text."""
    wanted = normalize_label(label)
    if not wanted:
        raise ToolError('Say what to act on: a label, or "X,Y".')
    as_words = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
    found = [candidate for candidate in labels if normalize_label(candidate.label) == wanted]
    found = found or [candidate for candidate in labels if as_words.search(normalize_label(candidate.label))]
    found = [candidate for candidate in found if candidate.is_control] or found
    by_centre = {candidate.centre: candidate for candidate in found}
    if len(by_centre) > 1:
        options = listing([f"{x},{y}" for x, y in by_centre], 8)
        raise ToolError(
            f'"{one_line(label, 60)}" is in {len(by_centre)} places. Give one as "X,Y": {options}.'
        )
    return next(iter(by_centre.values()), None)


def label_not_found(label: str, labels: Sequence[ScreenLabel]) -> ToolError:
    visible = [f'"{one_line(s.label, 40)}" at {s.centre[0]},{s.centre[1]}' for s in labels if s.label]
    return ToolError(
        f'Nothing on screen says "{one_line(label, 60)}". There is: {listing(visible, 25) or "no text"}.'
    )


async def poll(attempt: Callable[[], Awaitable[T]], seconds: float) -> T:
    """The first result that is true, or else the last. On a slow machine one try can take all the time."""
    clock = asyncio.get_running_loop().time
    deadline, tries = clock() + seconds, 1
    while not (result := await attempt()) and (clock() < deadline or tries < 3):
        tries += 1
        await asyncio.sleep(0.1)
    return result


async def wait_for_label(label: str, read: Callable[[], Awaitable[Sequence[ScreenLabel]]]) -> ScreenLabel:
    labels: Sequence[ScreenLabel] = ()

    async def attempt() -> ScreenLabel | None:
        nonlocal labels
        labels = await read()
        return pick_label(label, labels)

    if found := await poll(attempt, LABEL_SECONDS):
        return found
    raise label_not_found(label, labels)
