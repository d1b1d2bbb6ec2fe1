"""A screen as a person sees it: each control with the words that are drawn on it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from otto.core.errors import ToolError
from otto.phone.backend import MAX_ELEMENTS, MAX_SCREEN_CHARS, Element, Screen
from otto.phone.keywords import id_words, possible_readings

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
    def is_interactive(self) -> bool:
        return _is_interactive(self.element)

    @property
    def is_field(self) -> bool:
        return self.element.editable

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """What a field holds is not its label."""
        element = self.element
        texts = [element.hint if element.editable else element.text, element.description]
        texts += [text for part in self.parts for text in (part.text, part.description)]
        return tuple(dict.fromkeys(text for text in texts if text.strip()))

    @cached_property
    def folded_labels(self) -> tuple[str, ...]:
        return tuple(reading for label in self.labels for reading in sorted(possible_readings(label)))

    @cached_property
    def id_text(self) -> str:
        return " | ".join(id_words(part.resource) for part in (self.element, *self.parts) if part.resource)

    @property
    def name(self) -> str:
        return " · ".join(self.labels) or self.id_text

    @property
    def tap_point(self) -> Point:
        """On its first words, since the middle of a card may be another control."""
        return centre(next((part.bounds for part in self.parts if part.text), self.box))


@dataclass(frozen=True, eq=False)
class ScreenLayout:
    screen: Screen
    items: tuple[ScreenItem, ...]

    @cached_property
    def fields(self) -> list[ScreenItem]:
        return [item for item in self.items if item.is_field]

    @cached_property
    def folded_labels(self) -> list[str]:
        """All but what fields say."""
        return [reading for item in self.items if not item.is_field for reading in item.folded_labels]

    @property
    def focus(self) -> ScreenItem | None:
        return smallest(
            item for item in self.items if any(part.focused for part in (item.element, *item.parts))
        )

    def items_at(self, point: Point) -> list[ScreenItem]:
        return [item for item in self.items if contains_point(item.box, point)]

    def items_touched(self, point: Point) -> list[ScreenItem]:
        """All that a touch may go to. A tree doesn't say which of two that overlap is on top."""
        under = self.items_at(point)
        inner = smallest(item for item in under if item.is_interactive)
        if inner is None:
            return under
        reached = [inner]
        for item in under:
            if not (self._is_container(item) and contains_box(item.box, inner.box)):
                reached.append(item)
            elif item.is_interactive:
                # A page or a card doesn't lend the words in it to the controls in it.
                reached.append(ScreenItem(item.element))
        # A backdrop has no words of its own, but it may be one big button.
        inside = [item for item in self.items if item is not inner and contains_box(inner.box, item.box)]
        if len(under) == 1 or not any(item.is_interactive for item in inside):
            reached += [item for item in inside if not item.is_interactive]
        return reached

    def _is_container(self, item: ScreenItem) -> bool:
        return (item.box[3] - item.box[1]) * 8 > self.screen.height


def build_layout(screen: Screen) -> ScreenLayout:
    """Slow on a full screen, so call it off the event loop."""
    texts = (text for e in screen.elements for text in (e.text, e.description, e.hint, e.resource, e.kind))
    # Cutting it short would hide the rest from the guard.
    if len(screen.elements) > MAX_ELEMENTS or len(screen.app) + sum(map(len, texts)) > MAX_SCREEN_CHARS:
        raise ToolError(
            f"This screen has over {MAX_ELEMENTS:,} elements or {MAX_SCREEN_CHARS:,} characters, so it "
            "can't be judged. Press back or home."
        )
    elements = [clipped for element in screen.elements if (clipped := _clip_to_screen(element, screen))]
    owners = [(n, e.bounds) for n, e in enumerate(elements) if _is_interactive(e) and not e.editable]
    owners.sort(key=lambda owner: (area(owner[1]), -owner[0]))
    parts: dict[int, list[Element]] = {}
    for n, element in enumerate(elements):
        has_text = bool(element.text.strip() or element.description.strip())
        if _is_interactive(element) or (element.focused and not has_text):
            parts.setdefault(n, [])
        elif has_text or element.resource:
            inside = (
                m for m, box in owners if contains_box(box, element.bounds) and _may_own(m, n, box, screen)
            )
            if (owner := next(inside, None)) is not None:
                parts.setdefault(owner, []).append(element)
            elif has_text or area(element.bounds) * 50 < screen.width * screen.height:
                parts[n] = []
    items = tuple(ScreenItem(elements[n], tuple(parts[n])) for n in sorted(parts))
    return ScreenLayout(replace(screen, elements=elements), items)


def _may_own(owner: int, part: int, box: Box, screen: Screen) -> bool:
    """A backdrop owns nothing. A small clear button may be laid over its words."""
    share = area(box) / (screen.width * screen.height)
    return share < (0.5 if owner < part else 0.125)


def _clip_to_screen(element: Element, screen: Screen) -> Element | None:
    left, top, right, bottom = element.bounds
    box = max(left, 0), max(top, 0), min(right, screen.width), min(bottom, screen.height)
    if box[0] >= box[2] or box[1] >= box[3]:
        return None
    if element.password:
        return replace(element, bounds=box, text="", description="", editable=True)
    return replace(element, bounds=box)


def _is_interactive(element: Element) -> bool:
    return element.clickable or element.editable or element.checked is not None


def smallest(items: Iterable[ScreenItem]) -> ScreenItem | None:
    return min(items, key=lambda item: area(item.box), default=None)


def area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def centre(box: Box) -> Point:
    return (box[0] + box[2]) // 2, (box[1] + box[3]) // 2


def contains_point(box: Box, point: Point) -> bool:
    return box[0] <= point[0] < box[2] and box[1] <= point[1] < box[3]


def contains_box(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and outer[2] >= inner[2] and outer[3] >= inner[3]
