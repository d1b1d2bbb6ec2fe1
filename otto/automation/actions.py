"""Parses the arguments of an action on an app (a point, a label or keys), and finds labels on screen."""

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
# How long to wait for a label to appear on screen.
LABEL_SECONDS = 5
# How long to wait for an app to show its first window.
START_SECONDS = 30

T = TypeVar("T")

# The usual names of each modifier key, mapped to one name.
_MODIFIERS = {"ctrl": "ctrl", "control": "ctrl", "shift": "shift", "alt": "alt", "option": "alt"}
_MODIFIERS |= dict.fromkeys(("meta", "cmd", "command", "super", "win"), "meta")
_ALIASES = {"return": "enter", "esc": "escape", "del": "delete", "pgup": "pageup", "pgdn": "pagedown"}


@dataclass(frozen=True)
class ScreenLabel:
    """A piece of text on a screen, and the box around it in pixels."""

    label: str
    left: int
    top: int
    right: int
    bottom: int
    # Whether it is known to be a control, such as a button, and not plain text.
    is_control: bool = False

    @property
    def centre(self) -> tuple[int, int]:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    def contains(self, x: int, y: int) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom


@dataclass(frozen=True)
class KeyChord:
    """One key press, with the modifier keys that are held down for it."""

    modifiers: tuple[str, ...]
    # A key's name in lower case, such as "enter", or a single character.
    key: str

    def look_up_code(self, codes: Mapping[str, T]) -> T:
        """The key's code in a platform's table. An unknown key raises a `ToolError` that lists the keys."""
        if self.key not in codes:
            names = ", ".join(name for name in codes if len(name) > 1)
            raise ToolError(f'There is no key "{one_line(self.key, 30)}" here. The named keys are: {names}.')
        return codes[self.key]


def parse_point(on: str) -> tuple[int, int] | None:
    """The coordinates in a text such as "120,45", or None if it is something else."""
    match = re.fullmatch(r"\s*\(?(-?\d{1,6})(?:\.\d+)?\s*,\s*(-?\d{1,6})(?:\.\d+)?\)?\s*", on)
    return (int(match[1]), int(match[2])) if match else None


def parse_chords(text: str) -> list[KeyChord]:
    """The key presses in a text such as "ctrl+a Down Enter"."""
    words = text.split()
    if not 0 < len(words) <= MAX_KEYS:
        raise ToolError(f'Give 1 to {MAX_KEYS} keys in `text`, such as "Enter" or "ctrl+a Down".')
    chords = []
    for word in words:
        *modifier_names, key = re.split(r"\+(?=.)", word)
        if unknown := [name for name in modifier_names if name.lower() not in _MODIFIERS]:
            raise ToolError(f'"{one_line(unknown[0], 30)}" can\'t be held. Use ctrl, shift, alt or meta.')
        if len(key) > 1:
            key = key.lower().replace("_", "").removeprefix("arrow")
        modifiers = tuple(dict.fromkeys(_MODIFIERS[name.lower()] for name in modifier_names))
        if modifiers:
            # People write "Ctrl+A" with a capital letter, but they don't mean shift.
            key = key.lower()
        chords.append(KeyChord(modifiers, _ALIASES.get(key, key)))
    return chords


def checked_text_to_type(text: str) -> str:
    if not 0 < len(text) <= MAX_TYPED_CHARS:
        raise ToolError(f"Give 1 to {MAX_TYPED_CHARS:,} characters to type in `text`.")
    return text.replace("\r\n", "\n")


def normalize_label(label: str) -> str:
    """A label in a form for comparing, which ignores case, spacing and a final ":" or "."."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(":.") or label.strip()


def pick_label(label: str, labels: Sequence[ScreenLabel]) -> ScreenLabel | None:
    """The item on screen that `label` names, or None. Raises `ToolError` if several match equally well.

    An exact match is preferred to one that only contains the words, and a control to plain text.
    """
    wanted = normalize_label(label)
    if not wanted:
        raise ToolError('Say what to act on: a label, or "X,Y".')
    as_words = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
    matches = [candidate for candidate in labels if normalize_label(candidate.label) == wanted]
    matches = matches or [
        candidate for candidate in labels if as_words.search(normalize_label(candidate.label))
    ]
    matches = [candidate for candidate in matches if candidate.is_control] or matches
    by_centre = {candidate.centre: candidate for candidate in matches}
    if len(by_centre) > 1:
        options = listing([f"{x},{y}" for x, y in by_centre], 8)
        raise ToolError(
            f'"{one_line(label, 60)}" is in {len(by_centre)} places. Give one as "X,Y": {options}.'
        )
    return next(iter(by_centre.values()), None)


def label_not_found(label: str, labels: Sequence[ScreenLabel]) -> ToolError:
    visible = [
        f'"{one_line(item.label, 40)}" at {item.centre[0]},{item.centre[1]}' for item in labels if item.label
    ]
    return ToolError(
        f'Nothing on screen says "{one_line(label, 60)}". There is: {listing(visible, 25) or "no text"}.'
    )


async def poll(attempt: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Call `attempt` until its result is true or the time is up, and return the last result.

    It is tried at least three times, because on a slow machine one attempt can use up all the time.
    """
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    attempts = 0
    while True:
        result = await attempt()
        attempts += 1
        if result or (clock() >= deadline and attempts >= 3):
            return result
        await asyncio.sleep(0.1)


async def wait_for_label(label: str, read: Callable[[], Awaitable[Sequence[ScreenLabel]]]) -> ScreenLabel:
    """Read the screen until `label` appears. Raises a `ToolError` that lists what is there instead."""
    labels: Sequence[ScreenLabel] = ()

    async def attempt() -> ScreenLabel | None:
        nonlocal labels
        labels = await read()
        return pick_label(label, labels)

    if found := await poll(attempt, LABEL_SECONDS):
        return found
    raise label_not_found(label, labels)
