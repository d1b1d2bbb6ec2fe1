"""Groups the elements of a phone's screen into the items that a user would see.

In an accessibility tree, a button and the words drawn on it are often separate elements. Here they become one
`ScreenItem`, so that `payment_guard` can tell what a tap would do.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from otto.core.errors import ToolError
from otto.phone.backend import MAX_ELEMENTS, MAX_SCREEN_CHARS, Element, Screen
from otto.phone.geometry import Box, Point
from otto.phone.keywords import id_words, possible_readings

# These four are fractions of the screen's height or area.
# An item taller than this is a page or a card (a panel that groups other items), and not one control.
_MIN_CONTAINER_HEIGHT = 1 / 8
# An element that has an id but no text is kept only if it is smaller than this, as an icon is.
_MAX_ICON_AREA = 1 / 50
# A control larger than this is a backdrop: it lies behind other things, and the text on it is not its label.
_MAX_PARENT_AREA = 1 / 2
# A transparent button can be laid over its text, and so come after it in the tree. The text counts as its
# label only if the button is smaller than this.
_MAX_OVERLAY_AREA = 1 / 8


@dataclass(frozen=True, eq=False)
class ScreenItem:
    """One thing on screen: a control with the elements inside it, a field, or text that is on no control."""

    element: Element
    parts: tuple[Element, ...] = ()

    @cached_property
    def box(self) -> Box:
        return Box(*self.element.bounds)

    @property
    def is_interactive(self) -> bool:
        return _is_interactive(self.element)

    @property
    def is_field(self) -> bool:
        return self.element.editable

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The texts that name the item. For a field that is its hint, not what has been typed into it."""
        element = self.element
        texts = [element.hint if element.editable else element.text, element.description]
        texts += [text for part in self.parts for text in (part.text, part.description)]
        return tuple(dict.fromkeys(text for text in texts if text.strip()))

    @cached_property
    def folded_labels(self) -> tuple[str, ...]:
        """Every possible reading of the labels, in the form that keywords are matched against."""
        return tuple(reading for label in self.labels for reading in sorted(possible_readings(label)))

    @cached_property
    def id_text(self) -> str:
        """The words in the resource ids of the item and its parts, such as "pay now button"."""
        return " | ".join(id_words(part.resource) for part in (self.element, *self.parts) if part.resource)

    @property
    def name(self) -> str:
        return " · ".join(self.labels) or self.id_text

    @property
    def tap_point(self) -> Point:
        """Where to tap: on the item's first text, because the middle of a card may be another control."""
        for part in self.parts:
            if part.text:
                return Box(*part.bounds).centre
        return self.box.centre


@dataclass(frozen=True, eq=False)
class ScreenLayout:
    """A screen, and the items on it in the order of the accessibility tree."""

    screen: Screen
    items: tuple[ScreenItem, ...]

    @cached_property
    def fields(self) -> list[ScreenItem]:
        return [item for item in self.items if item.is_field]

    @cached_property
    def folded_labels(self) -> list[str]:
        """The `folded_labels` of every item that isn't a field."""
        return [reading for item in self.items if not item.is_field for reading in item.folded_labels]

    @property
    def focus(self) -> ScreenItem | None:
        return smallest(
            item for item in self.items if any(part.focused for part in (item.element, *item.parts))
        )

    def items_at(self, point: Point) -> list[ScreenItem]:
        return [item for item in self.items if item.box.contains_point(point)]

    def items_touched(self, point: Point) -> list[ScreenItem]:
        """Every item that a tap at this point may activate, or whose text may say what the tap does.

        There can be several, because the tree doesn't say which of two overlapping items is on top.
        """
        at_point = self.items_at(point)
        control = smallest(item for item in at_point if item.is_interactive)
        if control is None:
            return at_point
        touched = [control]
        for item in at_point:
            if not (self._is_container(item) and item.box.contains_box(control.box)):
                touched.append(item)
            elif item.is_interactive:
                # The other text on a page or a card doesn't describe a control inside it, so it is left out.
                touched.append(ScreenItem(item.element))
        # A backdrop has no label of its own, but it may be one big button that the text on it describes.
        inside = [item for item in self.items if item is not control and control.box.contains_box(item.box)]
        if len(at_point) == 1 or not any(item.is_interactive for item in inside):
            touched += [item for item in inside if not item.is_interactive]
        return touched

    def _is_container(self, item: ScreenItem) -> bool:
        return item.box.height > self.screen.height * _MIN_CONTAINER_HEIGHT


def build_layout(screen: Screen) -> ScreenLayout:
    """Group a screen's elements into items. This is slow for a full screen, so run it in a thread."""
    _check_size(screen)
    elements = [clipped for element in screen.elements if (clipped := _clip_to_screen(element, screen))]
    boxes = [Box(*element.bounds) for element in elements]
    screen_area = screen.width * screen.height
    # The indexes of the controls that text can belong to: the smallest first, and then the topmost.
    controls = [
        index for index, element in enumerate(elements) if _is_interactive(element) and not element.editable
    ]
    controls.sort(key=lambda index: (boxes[index].area, -index))

    def find_owner(part: int) -> int | None:
        for control in controls:
            if boxes[control].contains_box(boxes[part]):
                max_area = _MAX_PARENT_AREA if control < part else _MAX_OVERLAY_AREA
                if boxes[control].area / screen_area < max_area:
                    return control
        return None

    # For the index of each element that becomes an item, the elements that are its parts.
    parts: dict[int, list[Element]] = {}
    for index, element in enumerate(elements):
        has_text = bool(element.text.strip() or element.description.strip())
        if _is_interactive(element) or (element.focused and not has_text):
            parts.setdefault(index, [])
        elif has_text or element.resource:
            owner = find_owner(index)
            if owner is not None:
                parts.setdefault(owner, []).append(element)
            elif has_text or boxes[index].area / screen_area < _MAX_ICON_AREA:
                parts[index] = []
    items = tuple(ScreenItem(elements[index], tuple(parts[index])) for index in sorted(parts))
    return ScreenLayout(replace(screen, elements=elements), items)


def _check_size(screen: Screen) -> None:
    """Refuse a screen that is too large. Using only part of it would hide the rest from the guard."""
    chars = len(screen.app)
    for element in screen.elements:
        chars += sum(
            map(len, (element.text, element.description, element.hint, element.resource, element.kind))
        )
    if len(screen.elements) > MAX_ELEMENTS or chars > MAX_SCREEN_CHARS:
        raise ToolError(
            f"This screen has over {MAX_ELEMENTS:,} elements or {MAX_SCREEN_CHARS:,} characters, so it "
            "can't be judged. Press back or home."
        )


def _clip_to_screen(element: Element, screen: Screen) -> Element | None:
    """The visible part of an element, or None if there is none. A password's text is removed."""
    left, top, right, bottom = element.bounds
    box = Box(max(left, 0), max(top, 0), min(right, screen.width), min(bottom, screen.height))
    if box.width <= 0 or box.height <= 0:
        return None
    if element.password:
        return replace(element, bounds=box, text="", description="", editable=True)
    return replace(element, bounds=box)


def _is_interactive(element: Element) -> bool:
    return element.clickable or element.editable or element.checked is not None


def smallest(items: Iterable[ScreenItem]) -> ScreenItem | None:
    return min(items, key=lambda item: item.box.area, default=None)
