"""Carries out taps, typing, swipes and key presses on a phone, if `payment_guard` finds them safe."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.text import listing, well_formed
from otto.phone.geometry import Box, Point
from otto.phone.keywords import fold
from otto.phone.layout import ScreenItem, smallest
from otto.phone.payment_guard import Risk
from otto.phone.screen_text import quoted
from otto.phone.session import NeedsUser, PhoneSession, ScreenChanged, ScreenState

# The direction in which the finger moves, as steps in x and y.
DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}

# These only leave a screen, so they are safe even on a payment page.
_ALWAYS_ALLOWED_KEYS = ("back", "home", "recents")
_REQUIRED_ARGUMENT = {"type": "text", "swipe": "direction", "press": "key"}
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_SCREEN_CHANGED = "Not done: the screen has changed since you saw it. Choose again from this one."


class _TapTarget(NamedTuple):
    """A point on screen, and the item that the model named. `item` is None if the model gave coordinates."""

    point: Point
    item: ScreenItem | None


@dataclass(frozen=True)
class PhoneAction:
    """One call of `phone_act` or `phone_commit`.

    With `commit`, it may do something irreversible, but only if the screen is exactly the one that the model
    saw. `secrets` are Otto's own keys, which are never typed.
    """

    session: PhoneSession
    arguments: Json
    commit: bool = False
    secrets: Collection[str] = ()

    async def perform(self) -> str:
        """Do the action, and return a sentence that says what was done."""
        action = self.arguments.get("action", "tap")
        required = _REQUIRED_ARGUMENT.get(action)
        if required and not self.arguments.get(required):
            raise ToolError(f"To {action}, give `{required}`.")
        if action == "press" and self.arguments["key"] in _ALWAYS_ALLOWED_KEYS:
            key = self.arguments["key"]
            await self.session.call_backend(self.session.backend.press(key))
            return f"Pressed {key}."
        state = await self.session.read_screen()
        shown = self.session.last_shown
        if state.guard.sensitive_reason:
            raise NeedsUser(state.guard.sensitive_reason)
        if shown is None:
            raise ScreenChanged("Not done: you hadn't seen the screen. Choose from this one.")
        if shown.app != state.app or (self.commit and shown.content != state.content):
            raise ScreenChanged(_SCREEN_CHANGED)
        handlers = {"tap": self._tap, "type": self._type, "swipe": self._swipe, "press": self._press}
        return await handlers[action](state)

    def check(self, state: ScreenState) -> None:
        """Raise whatever the guard would raise for this tap or Enter on this screen, without doing it."""
        action = self.arguments.get("action", "tap")
        if state.guard.sensitive_reason:
            raise NeedsUser(state.guard.sensitive_reason)
        if action == "press":
            self.session.require_allowed(state, state.guard.assess_enter(), commit=self.commit)
        elif action == "tap" and (target := self._find_target(state)):
            self.session.require_allowed(
                state, state.guard.assess_tap(target.point, target.item), commit=self.commit
            )

    async def _tap(self, state: ScreenState) -> str:
        target = self._find_target(state)
        if not target:
            raise ToolError("Say what to tap: give `element`, `label`, or `x` and `y`.")
        point, item = target
        assessment = await asyncio.to_thread(state.guard.assess_tap, point, item)
        self.session.require_allowed(state, assessment, commit=self.commit)
        await self.session.call_backend(self.session.backend.tap(*point))
        x, y = point
        return f"Tapped {quoted(item.name, 60)}." if item else f"Tapped {x},{y}."

    async def _type(self, state: ScreenState) -> str:
        text = self.arguments["text"]
        if _CONTROL_CHARACTERS.search(text) or well_formed(text) != text:
            raise ToolError(
                "Not typed: a newline or a tab would act as a key. Type one plain line, then press enter."
            )
        self.session.require_no_secret(text, "", self.secrets)
        if target := self._find_target(state):
            field = target.item or smallest(state.guard.layout.items_at(target.point))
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
        """Swipe across 60% of the largest scrolling area.

        The swipe starts at the element or point that the model gave. Otherwise it crosses the area's centre.
        """
        screen = state.guard.layout.screen
        direction = self.arguments["direction"]
        scrolling = (Box(*element.bounds) for element in screen.elements if element.scrollable)
        box = max(scrolling, key=lambda box: box.area, default=Box(0, 0, screen.width, screen.height))
        step_x, step_y = DIRECTIONS[direction]
        # This is half of the swipe's length.
        dx = step_x * box.width * 3 // 10
        dy = step_y * box.height * 3 // 10
        x, y = box.centre
        target = self._find_target(state)
        start = target.point if target else (x - dx, y - dy)
        end = (
            min(max(start[0] + 2 * dx, 0), screen.width - 1),
            min(max(start[1] + 2 * dy, 0), screen.height - 1),
        )
        # The phone would treat a very short swipe as a tap.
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

    def _find_target(self, state: ScreenState) -> _TapTarget | None:
        """Where the arguments point: by `element`, by `label`, or by `x` and `y`. None if they don't."""
        arguments = self.arguments
        if "element" in arguments:
            number = arguments["element"]
            item = state.items.get(number)
            if not item:
                raise ScreenChanged(f"Not done: element {number} is not on the screen now. Choose again.")
            return _TapTarget(item.tap_point, item)
        if arguments.get("label"):
            item = _find_by_label(state, arguments["label"])
            return _TapTarget(item.tap_point, item)
        if "x" not in arguments and "y" not in arguments:
            return None
        screen = state.guard.layout.screen
        point = (int(arguments.get("x", -1)), int(arguments.get("y", -1)))
        if not Box(0, 0, screen.width, screen.height).contains_point(point):
            raise ToolError(f"Give `x` below {screen.width} and `y` below {screen.height}.")
        assert self.session.last_shown
        # If a control that pays has moved under the point, `ScreenChanged` is not raised, because it invites
        # a retry. The caller's own check then asks the user to take over.
        has_changed = _ids_at(self.session.last_shown, point) != _ids_at(state, point)
        if has_changed and state.guard.assess_tap(point).risk < Risk.PAY:
            raise ScreenChanged(_SCREEN_CHANGED)
        return _TapTarget(point, None)


def _ids_at(state: ScreenState, point: Point) -> set[int]:
    return {number for number, item in state.items.items() if item.box.contains_point(point)}


def _find_by_label(state: ScreenState, label: str) -> ScreenItem:
    wanted = fold(label)
    found = {
        number: item
        for number, item in state.items.items()
        if wanted in item.folded_labels or wanted == fold(item.name)
    }
    found = {number: item for number, item in found.items() if item.is_interactive} or found
    if not found:
        raise ScreenChanged(f"Not done: nothing on the screen is labelled {quoted(label, 60)}. Choose again.")
    if len(found) > 1:
        numbers = listing(list(map(str, found)), 10)
        raise ScreenChanged(f"Not done: elements {numbers} all have that label. Give one as `element`.")
    return next(iter(found.values()))
