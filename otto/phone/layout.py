"""A screen as a person sees it: each control with the words that are drawn on it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from otto.core.errors import ToolError
from otto.phone.backend import MOST_ELEMENTS, MOST_SCREEN_CHARS, Element, Screen
from otto.phone.keywords import id_words, readings

Box = tuple[int, int, int, int]
Point = tuple[int, int]


@dataclass(frozen=True, eq=False)
class ScreenItem:
    """A control with the `parts` inside it, a field, or some text that is on no control."""

    element: Element
    parts: tuple[Element, ...] = ()

    @property
    def box(self) -> Box:
        return self.element.bounds

    @property
    def acts(self) -> bool:
        return _acts(self.element)

    @property
    def is_field(self) -> bool:
        return self.element.editable

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """What a field holds is not its label."""
        own = self.element
        texts = [own.hint if own.editable else own.text, own.description]
        texts += [text for part in self.parts for text in (part.text, part.description)]
        return tuple(dict.fromkeys(text for text in texts if text.strip()))

    @cached_property
    def said(self) -> tuple[str, ...]:
        return tuple(way for label in self.labels for way in sorted(readings(label)))

    @cached_property
    def ids(self) -> str:
        return " | ".join(id_words(each.resource) for each in (self.element, *self.parts) if each.resource)

    @property
    def name(self) -> str:
        return " · ".join(self.labels) or self.ids

    @property
    def point(self) -> Point:
        """On its first words, since the middle of a card may be another control."""
        return centre(next((part.bounds for part in self.parts if part.text), self.box))


@dataclass(frozen=True, eq=False)
class Layout:
    screen: Screen
    things: tuple[ScreenItem, ...]

    @cached_property
    def fields(self) -> list[ScreenItem]:
        return [thing for thing in self.things if thing.is_field]

    @cached_property
    def said(self) -> list[str]:
        """All but what fields say."""
        return [way for thing in self.things if not thing.is_field for way in thing.said]

    @property
    def focus(self) -> ScreenItem | None:
        return smallest(t for t in self.things if any(each.focused for each in (t.element, *t.parts)))

    def under(self, point: Point) -> list[ScreenItem]:
        return [thing for thing in self.things if holds(thing.box, point)]

    def reached(self, point: Point) -> list[ScreenItem]:
        """All that a touch may go to. A tree doesn't say which of two that overlap is on top."""
        under = self.under(point)
        inner = smallest(thing for thing in under if thing.acts)
        if inner is None:
            return under
        reached = [inner]
        for thing in under:
            if not (self._is_page(thing) and contains(thing.box, inner.box)):
                reached.append(thing)
            elif thing.acts:
                # A page or a card doesn't lend the words in it to the controls in it.
                reached.append(ScreenItem(thing.element))
        # A backdrop has no words of its own, but it may be one big button.
        inside = [t for t in self.things if t is not inner and contains(inner.box, t.box)]
        if len(under) == 1 or not any(thing.acts for thing in inside):
            reached += [thing for thing in inside if not thing.acts]
        return reached

    def _is_page(self, thing: ScreenItem) -> bool:
        return (thing.box[3] - thing.box[1]) * 8 > self.screen.height


def lay_out(screen: Screen) -> Layout:
    """Slow on a full screen, so call it off the event loop."""
    texts = (text for e in screen.elements for text in (e.text, e.description, e.hint, e.resource, e.kind))
    # Cutting it short would hide the rest from the guard.
    if len(screen.elements) > MOST_ELEMENTS or len(screen.app) + sum(map(len, texts)) > MOST_SCREEN_CHARS:
        raise ToolError(
            f"This screen has over {MOST_ELEMENTS:,} elements or {MOST_SCREEN_CHARS:,} characters, so it "
            "can't be judged. Press back or home."
        )
    elements = [shown for element in screen.elements if (shown := _shown(element, screen))]
    owners = [(n, e.bounds) for n, e in enumerate(elements) if _acts(e) and not e.editable]
    owners.sort(key=lambda owner: (area(owner[1]), -owner[0]))
    parts: dict[int, list[Element]] = {}
    for n, element in enumerate(elements):
        worded = bool(element.text.strip() or element.description.strip())
        if _acts(element) or (element.focused and not worded):
            parts.setdefault(n, [])
        elif worded or element.resource:
            inside = (m for m, box in owners if contains(box, element.bounds) and _may_own(m, n, box, screen))
            if (owner := next(inside, None)) is not None:
                parts.setdefault(owner, []).append(element)
            elif worded or area(element.bounds) * 50 < screen.width * screen.height:
                parts[n] = []
    things = tuple(ScreenItem(elements[n], tuple(parts[n])) for n in sorted(parts))
    return Layout(replace(screen, elements=elements), things)


def _may_own(owner: int, part: int, box: Box, screen: Screen) -> bool:
    """A backdrop owns nothing. A small clear button may be laid over its words."""
    share = area(box) / (screen.width * screen.height)
    return share < (0.5 if owner < part else 0.125)


def _shown(element: Element, screen: Screen) -> Element | None:
    left, top, right, bottom = element.bounds
    box = max(left, 0), max(top, 0), min(right, screen.width), min(bottom, screen.height)
    if box[0] >= box[2] or box[1] >= box[3]:
        return None
    if element.password:
        return replace(element, bounds=box, text="", description="", editable=True)
    return replace(element, bounds=box)


def _acts(element: Element) -> bool:
    return element.clickable or element.editable or element.checked is not None


def smallest(things: Iterable[ScreenItem]) -> ScreenItem | None:
    return min(things, key=lambda thing: area(thing.box), default=None)


def area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def centre(box: Box) -> Point:
    return (box[0] + box[2]) // 2, (box[1] + box[3]) // 2


def holds(box: Box, point: Point) -> bool:
    return box[0] <= point[0] < box[2] and box[1] <= point[1] < box[3]


def contains(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and outer[2] >= inner[2] and outer[3] >= inner[3]
