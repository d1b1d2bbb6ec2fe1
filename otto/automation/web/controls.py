"""Finds a control on a page by its number, label or selector, and types into it or presses keys."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from playwright.async_api import ElementHandle, Error, Frame, Page

from otto.core.errors import ToolError
from otto.core.text import one_line

FIND_SECONDS = 3
MAX_KEYS = 200

_POLL_SECONDS = 0.1
# This script looks a control up in the table that page_text.js leaves in the page.
_PICK_CONTROL_SCRIPT = """([on, how, typing]) => {
  const controls = window[Symbol.for("otto")]?.controls ?? new Map();
  if (how === "number") return controls.get(+on)?.element ?? null;
  const fits = (name) => how === "whole" ? name.toLowerCase() === on : name.toLowerCase().includes(on);
  const found = [...controls.values()].filter((each) => each.names.some(fits) && (each.isField || !typing));
  return (found.find((each) => each.names[0].toLowerCase() === on) ?? found[0])?.element ?? null;
}"""
_KEYS = (
    "Control Alt Shift Meta Enter Escape Tab Space Backspace Delete Insert Home End PageUp PageDown "
    "ArrowUp ArrowDown ArrowLeft ArrowRight"
)
_KEY_ALIASES = {
    "ctrl": "control",
    "cmd": "meta",
    "super": "meta",
    "esc": "escape",
    "return": "enter",
    "del": "delete",
}


async def find_control(
    on: str, number_controls: Callable[[], Awaitable[Sequence[Frame]]], *, typing: bool
) -> ElementHandle:
    """Wait for the control that `on` names: by its number, label, CSS selector or text.

    `number_controls` reads the page again, which numbers its controls, and returns its frames. With `typing`,
    a label matches only input fields.
    """
    on = on.strip()
    if not on:
        raise ToolError("Say which control: its number, its label or a CSS selector.")
    number = re.fullmatch(r"\[?(\d{1,6})\]?", on)
    label = " ".join(on.strip('"').lower().split())

    async def search(frame: Frame, strategy: str) -> ElementHandle | None:
        if strategy in ("css", "text"):
            matches = frame.locator(f"css={on}") if strategy == "css" else frame.get_by_text(label)
            first_visible = matches.filter(visible=True).first
            return await first_visible.element_handle() if await first_visible.count() else None
        wanted = number[1] if number and strategy == "number" else label
        return (await frame.evaluate_handle(_PICK_CONTROL_SCRIPT, [wanted, strategy, typing])).as_element()

    # A bare number is a control's number. A label that is a number, as on a calculator, is given in quotes.
    strategies = ("number",) if number else ("whole", "css", "part", "text")
    deadline = asyncio.get_running_loop().time() + FIND_SECONDS
    while True:
        frames = await number_controls()
        for strategy in strategies:
            for frame in frames:
                with suppress(Error):
                    if found := await search(frame, strategy):
                        return found
        if asyncio.get_running_loop().time() > deadline:
            raise ToolError(
                f"The page has no control {one_line(on, 80)}. Use a number from its latest digest."
            )
        await asyncio.sleep(_POLL_SECONDS)


async def fill(element: ElementHandle, text: str) -> None:
    """Replace a field's content with `text`, or choose the option with that label in a list."""
    if await element.evaluate("element => element.localName") == "select":
        options = await element.evaluate("element => [...element.options].map(o => [o.label, o.value])")
        wanted = text.strip().casefold()
        matching = [index for index, names in enumerate(options) if wanted in map(str.casefold, names)]
        if not matching:
            raise ToolError(f"It has no option {one_line(text, 80)}. Give one that the digest lists.")
        await element.select_option(index=matching[0])
    elif text[-1:].isalnum() and await element.evaluate("e => /^(text|search|textarea)$/.test(e.type)"):
        # The last character is a real key press, for pages that listen for keys and not for input events.
        await element.fill(text[:-1])
        await element.type(text[-1])
    else:
        await element.fill(text)


async def press(page: Page, keys: str) -> None:
    """Press keys that are given as in "ctrl+a Down Enter"."""
    chords = keys.split()
    if not 0 < len(chords) <= MAX_KEYS:
        raise ToolError(f'Give 1 to {MAX_KEYS} keys, such as "Enter" or "ctrl+a Down".')
    for chord in chords:
        await page.keyboard.press("+".join(map(_playwright_key_name, re.split(r"(?<=.)\+(?=.)", chord))))


def _playwright_key_name(name: str) -> str:
    known = {key.lower(): key for key in _KEYS.split()}
    normalized = _KEY_ALIASES.get(name.lower(), name.lower().replace("_", ""))
    if re.fullmatch(r"f\d\d?", normalized):
        return normalized.upper()
    return known.get(normalized) or known.get(f"arrow{normalized}", name)
