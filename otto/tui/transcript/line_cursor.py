"""Walking a story line by line from any place in it, drawing only the parts that are passed."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rich.segment import Segment
from textual.cache import LRUCache
from textual.strip import Strip

from otto.tui.transcript.draw import draw_part
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import CodeBlock, Part, PlainText
from otto.tui.transcript.wrapping import LineRenderer, ScreenLine

CACHED_PARTS = 600
_FIELD = 1 << 24


class ScrollPosition(NamedTuple):
    """A line of the story. Unlike a y coordinate, it doesn't depend on the heights above it."""

    item: int
    part: int
    line: int

    def packed(self) -> int:
        return (self.item * _FIELD + self.part) * _FIELD + self.line

    @classmethod
    def unpacked(cls, number: int) -> "ScrollPosition":
        return cls(number // _FIELD // _FIELD, number // _FIELD % _FIELD, number % _FIELD)


START = ScrollPosition(0, 0, 0)


class RenderedLine(NamedTuple):
    line: ScreenLine
    strip: Strip


class LineCursor:
    """With `fail`, what can't be drawn is reported to it, and the rest of the story is still shown."""

    def __init__(
        self,
        story: TranscriptModel,
        pen: LineRenderer,
        width: int,
        margin: int,
        fail: Callable[[Exception], None] | None = None,
    ) -> None:
        self._fail = fail
        self.model = story
        self.renderer = pen
        self.width = width
        self.margin = margin
        self._cache: LRUCache[Part, list[RenderedLine]] = LRUCache(CACHED_PARTS)
        self._latest: CodeBlock | None = None

    def forward(self, start: ScrollPosition) -> Iterator[tuple[ScrollPosition, RenderedLine]]:
        """From `start`, or from the next line there is if it has gone."""
        items = self.model.items
        for item in range(start.item, len(items)):
            parts = self._parts(items[item])
            for part in range(start.part if item == start.item else 0, len(parts)):
                lines = self.render_part(parts[part])
                for line in range(start.line if (item, part) == start[:2] else 0, len(lines)):
                    yield ScrollPosition(item, part, line), lines[line]

    def backward(self, before: ScrollPosition | None = None) -> Iterator[tuple[ScrollPosition, RenderedLine]]:
        """From the line above `before`, or from the last."""
        items = self.model.items
        before = before or ScrollPosition(len(items), 0, 0)
        for item in range(min(before.item, len(items) - 1), -1, -1):
            parts = self._parts(items[item])
            for part in range(min(before.part if item == before.item else _FIELD, len(parts) - 1), -1, -1):
                lines = self.render_part(parts[part])
                for line in range(len(lines) - 1, -1, -1):
                    if (item, part, line) < before:
                        yield ScrollPosition(item, part, line), lines[line]

    def render_part(self, part: Part) -> list[RenderedLine]:
        lines = self._cache.get(part)
        if lines is None:
            inner = max(2, self.width - self.margin - self.margin // 2)
            try:
                lines = [self._framed(line) for line in draw_part(part, inner, self.renderer)]
            except Exception as error:
                lines = [self._framed(line) for line in draw_part(self._instead(error), inner, self.renderer)]
            self._cache[part] = lines
            if isinstance(part, CodeBlock):
                self._drop_outgrown(part)
        return lines

    def _drop_outgrown(self, part: CodeBlock) -> None:
        """Streaming code is drawn anew in each frame, and its earlier forms would fill the cache."""
        latest, self._latest = self._latest, part
        if latest and len(part.source) > len(latest.source) and part.source.startswith(latest.source):
            self._cache.discard(latest)

    def _parts(self, item: TranscriptItem) -> list[Part]:
        try:
            return item.parts
        except Exception as error:
            item.show_only(self._instead(error))
            return item.parts

    def _instead(self, error: Exception) -> Part:
        if not self._fail:
            raise error
        self._fail(error)
        return PlainText("(This can't be drawn. /export has it.)", "warning")

    def _framed(self, line: ScreenLine) -> RenderedLine:
        page = self.renderer.styles["page"]
        line = line.with_prefix(" " * self.margin)
        strip = Strip(Segment.apply_style((segment for segment in line.segments if segment.text), page))
        return RenderedLine(line, strip.adjust_cell_length(self.width, page))


class HeightEstimator:
    """Rough heights, which place the scroll bar's thumb without drawing anything."""

    def __init__(self, story: TranscriptModel) -> None:
        self._story = story
        self._tops = [0]

    @property
    def height(self) -> int:
        story = self._story
        del self._tops[story.first_changed_index + 1 :]
        for item in story.items[len(self._tops) - 1 :]:
            self._tops.append(self._tops[-1] + item.estimated_height())
        story.first_changed_index = len(story.items)
        return self._tops[-1]

    def fraction_at(self, place: ScrollPosition) -> float:
        height, item = self.height, self._story.items[place.item]
        return (self._tops[place.item] + item.estimated_height() * place.part / len(item.parts)) / height

    def position_at(self, fraction: float) -> ScrollPosition:
        y = self.height * fraction
        index = min(bisect_right(self._tops, y), len(self._story.items)) - 1
        item = self._story.items[index]
        return ScrollPosition(
            index, int(len(item.parts) * min(0.999, (y - self._tops[index]) / item.estimated_height())), 0
        )
