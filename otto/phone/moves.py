"""Taps, typing, swipes and keys: aimed, judged, and only then made."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.text import listing, well_formed
from otto.phone.keywords import fold
from otto.phone.layout import Box, Point, ScreenItem, area, centre, holds, smallest
from otto.phone.payment_guard import Risk
from otto.phone.screen_text import quoted
from otto.phone.session import NeedsUser, PhoneSession, ScreenChanged, ScreenState

# The way that the finger moves.
DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}

_LEAVING = ("back", "home", "recents")
_NEEDS = {"type": "text", "swipe": "direction", "press": "key"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_MOVED = "Not done: the screen has changed since you saw it. Choose again from this one."


@dataclass(frozen=True)
class Move:
    """With `commit`, it may do what can't be undone, but only on the screen that the model saw."""

    handset: PhoneSession
    arguments: Json
    commit: bool = False
    keys: Collection[str] = ()

    async def make(self) -> str:
        """Says what was done."""
        action = self.arguments.get("action", "tap")
        if (needed := _NEEDS.get(action)) and not self.arguments.get(needed):
            raise ToolError(f"To {action}, give `{needed}`.")
        if action == "press" and (key := self.arguments["key"]) in _LEAVING:
            await self.handset.ask(self.handset.backend.press(key))
            return f"Pressed {key}."
        sight, shown = await self.handset.read(), self.handset.shown
        if sight.guard.sensitive:
            raise NeedsUser(sight.guard.sensitive)
        if shown is None:
            raise ScreenChanged("Not done: you hadn't seen the screen. Choose from this one.")
        if shown.app != sight.app or (self.commit and shown.gist != sight.gist):
            raise ScreenChanged(_MOVED)
        moves = {"tap": self._tap, "type": self._type, "swipe": self._swipe, "press": self._press}
        return await moves[action](sight)

    def rehearse(self, sight: ScreenState) -> None:
        """Raise what the guard would of a tap or Enter on this screen."""
        action = self.arguments.get("action", "tap")
        if sight.guard.sensitive:
            raise NeedsUser(sight.guard.sensitive)
        if action == "press":
            self.handset.admit(sight, sight.guard.enter(), commit=self.commit)
        elif action == "tap" and (aim := self._aim(sight)):
            self.handset.admit(sight, sight.guard.tap(*aim), commit=self.commit)

    async def _tap(self, sight: ScreenState) -> str:
        if not (aim := self._aim(sight)):
            raise ToolError("Say what to tap: give `element`, `label`, or `x` and `y`.")
        point, thing = aim
        verdict = await asyncio.to_thread(sight.guard.tap, point, thing)
        self.handset.admit(sight, verdict, commit=self.commit)
        await self.handset.ask(self.handset.backend.tap(*point))
        return f"Tapped {quoted(thing.name, 60)}." if thing else "Tapped {},{}.".format(*point)

    async def _type(self, sight: ScreenState) -> str:
        text = self.arguments["text"]
        if _CONTROLS.search(text) or well_formed(text) != text:
            raise ToolError(
                "Not typed: a newline or a tab would act as a key. Type one plain line, then press enter."
            )
        self.handset.check_text(text, "", self.keys)
        if aim := self._aim(sight):
            field = aim[1] or smallest(sight.guard.layout.under(aim[0]))
            if not (field and field.is_field):
                raise ToolError("Not typed: that is not a field. Name one, or tap what opens one first.")
            if not field.element.focused:
                await self._tap(sight)
                sight = await self.handset.read()
        self.handset.admit(sight, sight.guard.typing(), commit=False)
        focus = sight.guard.layout.focus
        assert focus
        self.handset.check_text(text, focus.element.text, self.keys)
        await self.handset.ask(self.handset.backend.type(text))
        self.handset.typed(text)
        return "Typed it."

    async def _swipe(self, sight: ScreenState) -> str:
        screen, direction = sight.guard.layout.screen, self.arguments["direction"]
        whole: Box = (0, 0, screen.width, screen.height)
        box = max((e.bounds for e in screen.elements if e.scrollable), key=area, default=whole)
        dx, dy = DIRECTIONS[direction]
        dx, dy = dx * (box[2] - box[0]) * 3 // 10, dy * (box[3] - box[1]) * 3 // 10
        x, y = centre(box)
        start = aim[0] if (aim := self._aim(sight)) else (x - dx, y - dy)
        end = (
            min(max(start[0] + 2 * dx, 0), screen.width - 1),
            min(max(start[1] + 2 * dy, 0), screen.height - 1),
        )
        # The phone would take it for a tap.
        if abs(end[0] - start[0]) + abs(end[1] - start[1]) < min(screen.width, screen.height) // 10:
            raise ToolError(f"There is no room to swipe {direction} from there. Start somewhere else.")
        verdict = await asyncio.to_thread(sight.guard.swipe, start, end)
        self.handset.admit(sight, verdict, commit=self.commit)
        await self.handset.ask(self.handset.backend.swipe(*start, *end))
        return f"Swiped {direction}."

    async def _press(self, sight: ScreenState) -> str:
        key = self.arguments["key"]
        verdict = await asyncio.to_thread(sight.guard.enter if key == "enter" else sight.guard.typing)
        self.handset.admit(sight, verdict, commit=self.commit)
        await self.handset.ask(self.handset.backend.press(key))
        return f"Pressed {key}."

    def _aim(self, sight: ScreenState) -> tuple[Point, ScreenItem | None] | None:
        given = self.arguments
        if "element" in given:
            if not (thing := sight.things.get(given["element"])):
                raise ScreenChanged(
                    f"Not done: element {given['element']} is not on the screen now. Choose again."
                )
            return thing.point, thing
        if given.get("label"):
            thing = _labelled(sight, given["label"])
            return thing.point, thing
        if "x" not in given and "y" not in given:
            return None
        screen, point = sight.guard.layout.screen, (int(given.get("x", -1)), int(given.get("y", -1)))
        if not holds((0, 0, screen.width, screen.height), point):
            raise ToolError(f"Give `x` below {screen.width} and `y` below {screen.height}.")
        assert self.handset.shown
        moved = _numbers_at(self.handset.shown, point) != _numbers_at(sight, point)
        if moved and sight.guard.tap(point).risk < Risk.PAY:
            raise ScreenChanged(_MOVED)
        return point, None


def _numbers_at(sight: ScreenState, point: Point) -> set[int]:
    return {number for number, thing in sight.things.items() if holds(thing.box, point)}


def _labelled(sight: ScreenState, label: str) -> ScreenItem:
    wanted = fold(label)
    found = {n: t for n, t in sight.things.items() if wanted in t.said or wanted == fold(t.name)}
    found = {number: thing for number, thing in found.items() if thing.acts} or found
    if not found:
        raise ScreenChanged(f"Not done: nothing on the screen is labelled {quoted(label, 60)}. Choose again.")
    if len(found) > 1:
        numbers = listing(list(map(str, found)), 10)
        raise ScreenChanged(f"Not done: elements {numbers} all have that label. Give one as `element`.")
    return next(iter(found.values()))
