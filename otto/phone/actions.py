"""Taps, typing, swipes and keys: aimed, judged, and only then made."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.text import listing, well_formed
from otto.phone.keywords import fold
from otto.phone.layout import Box, Point, ScreenItem, area, centre, contains_point, smallest
from otto.phone.payment_guard import Risk
from otto.phone.screen_text import quoted
from otto.phone.session import NeedsUser, PhoneSession, ScreenChanged, ScreenState

# The way that the finger moves.
DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}

_ALWAYS_ALLOWED_KEYS = ("back", "home", "recents")
_REQUIRED_ARGUMENT = {"type": "text", "swipe": "direction", "press": "key"}
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_SCREEN_CHANGED = "Not done: the screen has changed since you saw it. Choose again from this one."


@dataclass(frozen=True)
class PhoneAction:
    """With `commit`, it may do what can't be undone, but only on the screen that the model saw."""

    session: PhoneSession
    arguments: Json
    commit: bool = False
    secrets: Collection[str] = ()

    async def perform(self) -> str:
        """Says what was done."""
        action = self.arguments.get("action", "tap")
        if (needed := _REQUIRED_ARGUMENT.get(action)) and not self.arguments.get(needed):
            raise ToolError(f"To {action}, give `{needed}`.")
        if action == "press" and (key := self.arguments["key"]) in _ALWAYS_ALLOWED_KEYS:
            await self.session.call_backend(self.session.backend.press(key))
            return f"Pressed {key}."
        state, shown = await self.session.read_screen(), self.session.last_shown
        if state.guard.sensitive_reason:
            raise NeedsUser(state.guard.sensitive_reason)
        if shown is None:
            raise ScreenChanged("Not done: you hadn't seen the screen. Choose from this one.")
        if shown.app != state.app or (self.commit and shown.content != state.content):
            raise ScreenChanged(_SCREEN_CHANGED)
        handlers = {"tap": self._tap, "type": self._type, "swipe": self._swipe, "press": self._press}
        return await handlers[action](state)

    def check(self, state: ScreenState) -> None:
        """Raise what the guard would of a tap or Enter on this screen."""
        action = self.arguments.get("action", "tap")
        if state.guard.sensitive_reason:
            raise NeedsUser(state.guard.sensitive_reason)
        if action == "press":
            self.session.require_allowed(state, state.guard.assess_enter(), commit=self.commit)
        elif action == "tap" and (target := self._find_target(state)):
            self.session.require_allowed(state, state.guard.assess_tap(*target), commit=self.commit)

    async def _tap(self, state: ScreenState) -> str:
        if not (target := self._find_target(state)):
            raise ToolError("Say what to tap: give `element`, `label`, or `x` and `y`.")
        point, item = target
        assessment = await asyncio.to_thread(state.guard.assess_tap, point, item)
        self.session.require_allowed(state, assessment, commit=self.commit)
        await self.session.call_backend(self.session.backend.tap(*point))
        return f"Tapped {quoted(item.name, 60)}." if item else "Tapped {},{}.".format(*point)

    async def _type(self, state: ScreenState) -> str:
        text = self.arguments["text"]
        if _CONTROL_CHARACTERS.search(text) or well_formed(text) != text:
            raise ToolError(
                "Not typed: a newline or a tab would act as a key. Type one plain line, then press enter."
            )
        self.session.require_no_secret(text, "", self.secrets)
        if target := self._find_target(state):
            field = target[1] or smallest(state.guard.layout.items_at(target[0]))
            if not (field and field.is_field):
                raise ToolError("Not typed: that is not a field. Name one, or tap what opens one first.")
            if not field.element.focused:
                await self._tap(state)
                state = await self.session.read_screen()
        self.session.require_allowed(state, state.guard.assess_typing(), commit=False)
        focus = state.guard.layout.focus
        assert focus
        self.session.require_no_secret(text, focus.element.text, self.secrets)
        await self.session.call_backend(self.session.backend.type(text))
        self.session.record_typed(text)
        return "Typed it."

    async def _swipe(self, state: ScreenState) -> str:
        screen, direction = state.guard.layout.screen, self.arguments["direction"]
        whole: Box = (0, 0, screen.width, screen.height)
        box = max((e.bounds for e in screen.elements if e.scrollable), key=area, default=whole)
        dx, dy = DIRECTIONS[direction]
        dx, dy = dx * (box[2] - box[0]) * 3 // 10, dy * (box[3] - box[1]) * 3 // 10
        x, y = centre(box)
        start = target[0] if (target := self._find_target(state)) else (x - dx, y - dy)
        end = (
            min(max(start[0] + 2 * dx, 0), screen.width - 1),
            min(max(start[1] + 2 * dy, 0), screen.height - 1),
        )
        # The phone would take it for a tap.
        if abs(end[0] - start[0]) + abs(end[1] - start[1]) < min(screen.width, screen.height) // 10:
            raise ToolError(f"There is no room to swipe {direction} from there. Start somewhere else.")
        assessment = await asyncio.to_thread(state.guard.assess_swipe, start, end)
        self.session.require_allowed(state, assessment, commit=self.commit)
        await self.session.call_backend(self.session.backend.swipe(*start, *end))
        return f"Swiped {direction}."

    async def _press(self, state: ScreenState) -> str:
        key = self.arguments["key"]
        assessment = await asyncio.to_thread(
            state.guard.assess_enter if key == "enter" else state.guard.assess_typing
        )
        self.session.require_allowed(state, assessment, commit=self.commit)
        await self.session.call_backend(self.session.backend.press(key))
        return f"Pressed {key}."

    def _find_target(self, state: ScreenState) -> tuple[Point, ScreenItem | None] | None:
        arguments = self.arguments
        if "element" in arguments:
            if not (item := state.items.get(arguments["element"])):
                raise ScreenChanged(
                    f"Not done: element {arguments['element']} is not on the screen now. Choose again."
                )
            return item.tap_point, item
        if arguments.get("label"):
            item = _find_by_label(state, arguments["label"])
            return item.tap_point, item
        if "x" not in arguments and "y" not in arguments:
            return None
        screen, point = state.guard.layout.screen, (int(arguments.get("x", -1)), int(arguments.get("y", -1)))
        if not contains_point((0, 0, screen.width, screen.height), point):
            raise ToolError(f"Give `x` below {screen.width} and `y` below {screen.height}.")
        assert self.session.last_shown
        moved = _ids_at(self.session.last_shown, point) != _ids_at(state, point)
        if moved and state.guard.assess_tap(point).risk < Risk.PAY:
            raise ScreenChanged(_SCREEN_CHANGED)
        return point, None


def _ids_at(state: ScreenState, point: Point) -> set[int]:
    return {number for number, item in state.items.items() if contains_point(item.box, point)}


def _find_by_label(state: ScreenState, label: str) -> ScreenItem:
    wanted = fold(label)
    found = {
        n: item
        for n, item in state.items.items()
        if wanted in item.folded_labels or wanted == fold(item.name)
    }
    found = {number: item for number, item in found.items() if item.is_interactive} or found
    if not found:
        raise ScreenChanged(f"Not done: nothing on the screen is labelled {quoted(label, 60)}. Choose again.")
    if len(found) > 1:
        numbers = listing(list(map(str, found)), 10)
        raise ScreenChanged(f"Not done: elements {numbers} all have that label. Give one as `element`.")
    return next(iter(found.values()))
