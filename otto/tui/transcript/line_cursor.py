"""Iterating over a transcript's screen lines from any position, without drawing the whole transcript.

A transcript is a list of items, such as answers (`items.py`). Each item is a list of parts, such as
paragraphs (`parts.py`). A part is drawn only when the iteration reaches it.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rich.segment import Segment
from textual.cache import LRUCache
from textual.strip import Strip

from otto.tui.transcript.draw import draw_part
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import CodeBlock, Part, PlainText
from otto.tui.transcript.wrapping import LineRenderer, ScreenLine

MAX_CACHED_PARTS = 600
# No item has this many parts, and no part has this many lines.
_INDEX_LIMIT = 1 << 24


class ScrollPosition(NamedTuple):
    """The address of a screen line: the index of an item, of a part in it, and of a line in that part.

    Unlike a y coordinate, it doesn't depend on the heights above it, so those never have to be drawn.
    """

    item: int
    part: int
    line: int

    def packed(self) -> int:
        """The position as one number that sorts the same way. Textual's selection uses it as a y offset."""
        return (self.item * _INDEX_LIMIT + self.part) * _INDEX_LIMIT + self.line

    @classmethod
    def unpacked(cls, number: int) -> "ScrollPosition":
        item_and_part, line = divmod(number, _INDEX_LIMIT)
        item, part = divmod(item_and_part, _INDEX_LIMIT)
        return cls(item, part, line)


START = ScrollPosition(0, 0, 0)


class RenderedLine(NamedTuple):
    """A screen line, and the strip of cells that Textual paints for it."""

    line: ScreenLine
    strip: Strip


PositionedLine = tuple[ScrollPosition, RenderedLine]


class LineCursor:
    """Yields a transcript's lines at one width, forwards or backwards, and caches the drawn parts.

    If an item or a part can't be drawn, the error goes to `on_error` and a note is drawn in its place.
    Without `on_error`, the error is raised.
    """

    def __init__(
        self,
        model: ItemList,
        renderer: LineRenderer,
        width: int,
        margin: int,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        self.model = model
        self.renderer = renderer
        self.width = width
        self._margin = margin
        self._on_error = on_error
        self._cache: LRUCache[Part, list[RenderedLine]] = LRUCache(MAX_CACHED_PARTS)
        self._latest_code_block: CodeBlock | None = None

    def forward(self, start: ScrollPosition) -> Iterator[PositionedLine]:
        """Yield the lines from `start` down. If that line no longer exists, begin at the next one."""
        items = self.model.items
        for item_index in range(start.item, len(items)):
            parts = self._parts_of(items[item_index])
            is_start_item = item_index == start.item
            for part_index in range(start.part if is_start_item else 0, len(parts)):
                lines = self.render_part(parts[part_index])
                is_start_part = is_start_item and part_index == start.part
                for line_index in range(start.line if is_start_part else 0, len(lines)):
                    yield ScrollPosition(item_index, part_index, line_index), lines[line_index]

    def backward(self, before: ScrollPosition | None = None) -> Iterator[PositionedLine]:
        """Yield the lines upwards, from the one above `before` or else from the last."""
        items = self.model.items
        before = before or ScrollPosition(len(items), 0, 0)
        for item_index in range(min(before.item, len(items) - 1), -1, -1):
            parts = self._parts_of(items[item_index])
            last_part = len(parts) - 1
            if item_index == before.item:
                last_part = min(before.part, last_part)
            for part_index in range(last_part, -1, -1):
                lines = self.render_part(parts[part_index])
                for line_index in range(len(lines) - 1, -1, -1):
                    position = ScrollPosition(item_index, part_index, line_index)
                    if position < before:
                        yield position, lines[line_index]

    def render_part(self, part: Part) -> list[RenderedLine]:
        lines = self._cache.get(part)
        if lines is None:
            try:
                lines = self._render_uncached(part)
            except Exception as error:
                lines = self._render_uncached(self._error_note(error))
            self._cache[part] = lines
            if isinstance(part, CodeBlock):
                self._forget_shorter_version(part)
        return lines

    def _render_uncached(self, part: Part) -> list[RenderedLine]:
        # The right margin is half as wide as the left one.
        inner_width = max(2, self.width - self._margin - self._margin // 2)
        page_style = self.renderer.styles["page"]
        rendered = []
        for line in draw_part(part, inner_width, self.renderer):
            line = line.with_prefix(" " * self._margin)
            strip = Strip(
                Segment.apply_style((segment for segment in line.segments if segment.text), page_style)
            )
            rendered.append(RenderedLine(line, strip.adjust_cell_length(self.width, page_style)))
        return rendered

    def _forget_shorter_version(self, block: CodeBlock) -> None:
        """Drop the previous code block from the cache if this one extends it.

        Streaming code is drawn again in each frame, and its earlier versions would fill the cache.
        """
        previous = self._latest_code_block
        self._latest_code_block = block
        if previous and len(block.source) > len(previous.source) and block.source.startswith(previous.source):
            self._cache.discard(previous)

    def _parts_of(self, item: TranscriptItem) -> list[Part]:
        try:
            return item.parts
        except Exception as error:
            item.show_only(self._error_note(error))
            return item.parts

    def _error_note(self, error: Exception) -> Part:
        if not self._on_error:
            raise error
        self._on_error(error)
        return PlainText("(This can't be drawn. Use /export to read it.)", "warning")


class HeightEstimator:
    """Converts between positions and fractions of the scroll bar, using each item's estimated height."""

    def __init__(self, model: ItemList) -> None:
        self._model = model
        # The estimated y of each item's top, and then of the transcript's end.
        self._tops = [0]

    @property
    def height(self) -> int:
        """The estimated height of the whole transcript. Reading it brings the estimates up to date."""
        model = self._model
        del self._tops[model.first_changed_index + 1 :]
        for item in model.items[len(self._tops) - 1 :]:
            self._tops.append(self._tops[-1] + item.estimated_height())
        model.first_changed_index = len(model.items)
        return self._tops[-1]

    def fraction_at(self, position: ScrollPosition) -> float:
        height = self.height
        item = self._model.items[position.item]
        y_in_item = item.estimated_height() * position.part / len(item.parts)
        return (self._tops[position.item] + y_in_item) / height

    def position_at(self, fraction: float) -> ScrollPosition:
        y = self.height * fraction
        index = min(bisect_right(self._tops, y), len(self._model.items)) - 1
        item = self._model.items[index]
        fraction_of_item = min(0.999, (y - self._tops[index]) / item.estimated_height())
        return ScrollPosition(index, int(len(item.parts) * fraction_of_item), 0)
