"""The transcript widget: scrolling, folding, highlighting and selecting lines.

The transcript is a list of items (`items.py`), and each item is a list of parts (`parts.py`). The "marked"
item is the one that the user has chosen to fold or unfold. A "strip" is Textual's type for one drawn line.
"""

from functools import partial
from itertools import islice, takewhile
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.cache import LRUCache
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from otto.tui.styles import NamedStyles, named_styles
from otto.tui.textual_internals import report_bug
from otto.tui.transcript.items import CallItem, TranscriptItem
from otto.tui.transcript.line_cursor import START, HeightEstimator, LineCursor, PositionedLine, ScrollPosition
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import BoxEdge, BoxedPart, Part, Row, RunKey, StepKey
from otto.tui.transcript.wrapping import LineRenderer

if TYPE_CHECKING:
    from otto.tui.transcript.search import MatchSpan, TranscriptSearch

LINES_PER_WHEEL_STEP = 3
MAX_CACHED_STRIPS = 400


class _ThumbCells(NamedTuple):
    """The scroll bar's thumb, measured in whole cells."""

    bar_height: int
    top: int
    size: int


def restyle(strip: Strip, start: int, end: int, style: Style) -> Strip:
    """Add a style to the characters of a strip from `start` up to `end`."""
    start_cell = cell_len(strip.text[:start])
    end_cell = cell_len(strip.text[:end])
    styled = Segment.apply_style(strip.crop(start_cell, end_cell), post_style=style)
    return Strip.join([strip.crop(0, start_cell), Strip(styled), strip.crop(end_cell)])


class TranscriptView(ScrollView, can_focus=False, inherit_bindings=False):
    """Shows a `TranscriptModel`. Call `update` after changing the model.

    The scroll position is `top`, the first line in view. It is None while the view follows the end, which
    means that it scrolls down as content is added. The true height of the content is never known, so
    Textual's `scroll_y` is used only to move the scroll bar's thumb.
    """

    DEFAULT_CSS = """
    TranscriptView {
        overflow: hidden scroll;
        scrollbar-size-vertical: 1;
        scrollbar-background: $background;
        scrollbar-background-hover: $background;
        scrollbar-background-active: $background;
        scrollbar-color: $foreground 18%;
        scrollbar-color-hover: $foreground 35%;
        scrollbar-color-active: $primary;
        background: $background;
    }
    """

    class FollowingChanged(Message):
        """The view has started or stopped following the end."""

    class LinkChosen(Message):
        """The user clicked a line of `item` that cites a step or a run."""

        def __init__(self, item: TranscriptItem, link: StepKey | RunKey) -> None:
            super().__init__()
            self.item = item
            self.link = link

    def __init__(self, model: TranscriptModel, top: ScrollPosition | None = None, margin: int = 2) -> None:
        super().__init__()
        self.model = model
        self.top = top
        self.following = True
        self._margin = margin
        self._heights = HeightEstimator(model)
        # The cursor is None until the widget has a size, and is replaced when the width or the theme changes.
        self._cursor: LineCursor | None = None
        self._visible_lines: list[PositionedLine] = []
        # The index of the marked item.
        self._marked_index: int | None = None
        self._search: TranscriptSearch | None = None
        # The part that holds the search's current match, and the match's index in that part.
        self._current_match: tuple[ScrollPosition, int] | None = None
        self._match_spans: dict[Part, list[MatchSpan]] = {}
        # This maps the `id()` of a strip to that strip and the result of `_painted` for it. The strip is kept
        # so that its id isn't reused.
        self._painted_strips: LRUCache[int, tuple[Strip, Strip]] = LRUCache(MAX_CACHED_STRIPS)
        self._is_painting = False
        self._thumb: _ThumbCells | None = None

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw_everything())

    def on_unmount(self) -> None:
        # The subscription would keep a closed dialog in memory.
        self.app.theme_changed_signal.unsubscribe(self)

    def on_resize(self) -> None:
        self.update()

    # What is in view.

    @property
    def first_visible(self) -> ScrollPosition:
        return self._visible_lines[0][0] if self._visible_lines else START

    @property
    def _last_visible(self) -> ScrollPosition | None:
        return self._visible_lines[-1][0] if self._visible_lines else None

    def show(self, model: TranscriptModel, top: ScrollPosition | None = None) -> None:
        """Switch to another model."""
        self.model = model
        self.top = top
        self._heights = HeightEstimator(model)
        self._marked_index = self._search = self._current_match = None
        model.shifts.clear()
        self._redraw_everything()

    def update(self) -> None:
        """Work out which lines are in view, and repaint those that have changed."""
        self._apply_shifts()
        width, height = self.scrollable_content_region.size
        if width <= 0 or height <= 0:
            self._visible_lines = []
            return
        if self._cursor is None or self._cursor.width != width:
            self._cursor = self._new_cursor(width)
        if self.top and self.top.item < height and self.model.earlier_entries:
            self._prepend_earlier_items(self.top)
        lines = list(islice(self._cursor.forward(self.top), height + 1)) if self.top else []
        if len(lines) <= height:
            # The end is in view, so the view follows it, unless that could scroll the current search match
            # out of view.
            lines = list(islice(self._cursor.backward(), height))[::-1]
            self.top = lines[0][0] if self._current_match and self.top and lines else None
        self._set_visible_lines(lines[:height], width)
        self._place_thumb(width, height)
        if self.following != (self.top is None):
            self.following = self.top is None
            self.post_message(self.FollowingChanged())

    def count_lines(self, limit: int) -> int:
        """The exact height of the content, or `limit` if it is taller than that."""
        if not self._cursor:
            return 1
        return sum(1 for _ in islice(self._cursor.forward(START), limit))

    def items_upwards(self) -> list[TranscriptItem]:
        """The items in the view and above it, starting with the lowest."""
        last = self._last_visible
        return self.model.items[last.item :: -1] if last else []

    def prepend_earlier(self, items: list[TranscriptItem]) -> None:
        """Add the items of the model's earlier entries at the top, without moving the view."""
        self._apply_shifts()
        top = self.top
        added_count = self._prepend_earlier_items(top or START, items)
        self.go_to(top._replace(item=top.item + added_count) if top else None)

    def _new_cursor(self, width: int) -> LineCursor:
        self._thumb = None
        self._match_spans = {}
        self._painted_strips.clear()
        self.refresh()
        renderer = LineRenderer(self.app.console, named_styles(self.app.theme_variables))
        margin = min(self._margin, width // 30)
        return LineCursor(self.model, renderer, width, margin, on_error=partial(report_bug, self.app))

    def _redraw_everything(self) -> None:
        self._cursor = None
        self.update()

    def _set_visible_lines(self, lines: list[PositionedLine], width: int) -> None:
        old_strips = [line.strip for _, line in self._visible_lines]
        new_strips = [line.strip for _, line in lines]
        self._visible_lines = lines
        row_count = max(len(old_strips), len(new_strips))
        # Slices are compared, because one of the lists may be shorter.
        changed_rows = [y for y in range(row_count) if old_strips[y : y + 1] != new_strips[y : y + 1]]
        if changed_rows:
            self.refresh(Region(0, changed_rows[0], width, changed_rows[-1] - changed_rows[0] + 1))

    def _is_visible(self, position: ScrollPosition) -> bool:
        return any(position == visible for visible, _ in self._visible_lines)

    def _apply_shifts(self) -> None:
        """Stay on the same items when others were inserted or removed above them."""
        for index, step in self.model.shifts:
            first_moved = index if step > 0 else index + 1
            if self.top and self.top.item >= first_moved:
                self.top = self.top._replace(item=self.top.item + step)
            if self._marked_index is not None and self._marked_index >= first_moved:
                self._marked_index += step
            if self._current_match and self._current_match[0].item >= first_moved:
                self._shift_current_match(step)
        self.model.shifts.clear()

    def _prepend_earlier_items(self, top: ScrollPosition, items: list[TranscriptItem] | None = None) -> int:
        """Add the earlier turns, and return how many items they have.

        The view stays on `top`. A view that was at the very start moves to the new start.
        """
        added_count = self.model.prepend_earlier(items)
        self.top = START if top == START else top._replace(item=top.item + added_count)
        self._shift_current_match(added_count)
        if self._marked_index is not None:
            self._marked_index += added_count
        self.screen.clear_selection()
        return added_count

    # Scrolling.

    def go_to(self, top: ScrollPosition | None) -> None:
        """Put a line at the top of the view. With None, follow the end."""
        self.top = top
        self.update()

    def follow_end(self) -> None:
        self._set_mark(None)
        self.go_to(None)

    def scroll_lines(self, count: int) -> None:
        """Scroll down by `count` lines, or up if it is negative."""
        if not self._cursor or not self._visible_lines:
            return
        top = self.first_visible
        if count < 0:
            passed = list(islice(self._cursor.backward(top), -count))
        else:
            passed = list(islice(self._cursor.forward(top), count + 1))
        self.go_to(passed[-1][0] if passed else top)

    def scroll_pages(self, direction: int) -> None:
        self.scroll_lines(direction * max(1, self.size.height - 2))

    def reveal(self, position: ScrollPosition) -> None:
        """Scroll just far enough to have a line in view."""
        last = self._last_visible
        if last and position > last:
            self.go_to(self._position_above(position, self.size.height - 1))
        else:
            self.go_to(min(position, self.first_visible))

    def show_item(self, item: TranscriptItem) -> None:
        """Put an item at the top of the view."""
        self._set_mark(None)
        self.model.mark_changed(item)
        self.go_to(ScrollPosition(self.model.index_of(item), 0, 0))

    def show_step(self, step: StepKey) -> bool:
        """Unfold and mark a cited call, at the top of the view. Return False if the session lacks it."""
        call = next((call for call in self.model.newest_first(CallItem) if call.step_key == step), None)
        if call is None and self.model.earlier_entries:
            self._prepend_earlier_items(self.top or ScrollPosition(len(self.model.items), 0, 0))
            return self.show_step(step)
        if call:
            call.open = True
            self.show_item(call)
            self._set_mark(self.model.index_of(call))
        self.update()
        return call is not None

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.prevent_default().stop()
        self.scroll_lines(-LINES_PER_WHEEL_STEP)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.prevent_default().stop()
        self.scroll_lines(LINES_PER_WHEEL_STEP)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Textual calls this when the user moves the scroll bar, or drags a selection past an edge."""
        if old_value > self.max_scroll_y:
            # Textual is fitting the position to a new size. The user hasn't scrolled.
            return
        if not self.is_vertical_scrollbar_grabbed:
            self.scroll_lines(round(new_value) - round(old_value))
        elif new_value >= self.max_scroll_y:
            self.go_to(None)
        else:
            self.go_to(self._heights.position_at(new_value / self.virtual_size.height))

    def _position_above(self, position: ScrollPosition, line_count: int) -> ScrollPosition:
        """The position that is `line_count` lines higher, or the first one if there aren't that many."""
        above = list(islice(self._cursor.backward(position), line_count)) if self._cursor else []
        return above[-1][0] if above else position

    def _place_thumb(self, width: int, height: int) -> None:
        is_at_start = self.first_visible == START
        everything_fits = is_at_start and self.top is None
        total_height = height if everything_fits else max(self._heights.height, height + 2)
        if is_at_start:
            y = 0
        elif self.top is None:
            y = total_height - height
        else:
            # The thumb touches an end of the bar only when the view is really at that end.
            estimated_y = round(self._heights.fraction_at(self.first_visible) * total_height)
            y = min(max(1, estimated_y), total_height - height - 1)
        # Plain assignment would lay out the whole screen again for every streamed line.
        self.set_reactive(ScrollView.virtual_size, Size(width, total_height))
        self.set_reactive(ScrollView.scroll_y, y)
        self.set_reactive(ScrollView.scroll_target_y, y)
        # Repainting the bar is costly, and most streamed lines don't move the thumb by a whole cell.
        thumb = _ThumbCells(height, top=y * height // total_height, size=height * height // total_height)
        if thumb != self._thumb or self.top is not None or not self.following:
            self._thumb = thumb
            self.vertical_scrollbar.window_virtual_size = total_height
            self.vertical_scrollbar.position = y

    # Folding.

    def move_mark(self, direction: int) -> None:
        """Mark the next foldable item above (-1) or below (1). Past the last one, follow the end again."""
        items = self.model.items
        start = self._marked_index
        if start is None:
            last = self._last_visible
            start = last.item + 1 if last else 0
        indexes = range(min(start, len(items)) - 1, -1, -1) if direction < 0 else range(start + 1, len(items))
        index = self._first_foldable(indexes)
        if index is not None:
            self._set_mark(index)
            heading = ScrollPosition(index, items[index].heading_index, 0)
            self.go_to(self.top if self._is_visible(heading) else heading)
        elif direction > 0:
            self.follow_end()

    def toggle_fold(self, index: int | None = None) -> None:
        """Fold or unfold an item. The default is the marked one, or else the lowest in or above the view."""
        items = self.model.items
        if index is None:
            index = self._marked_index
        if index is None or index >= len(items):
            last = self._last_visible
            lowest = min(last.item, len(items) - 1) if last else -1
            index = self._first_foldable(range(lowest, -1, -1))
        if index is None:
            return
        items[index].open = not items[index].open
        self.model.mark_changed_at(index)
        self.go_to(None if self.top is None else self.first_visible)
        # However long the item is, its heading stays in view.
        if self.first_visible > ScrollPosition(index, items[index].heading_index, 0):
            self.go_to(ScrollPosition(index, 0, 0))

    def toggle_fold_all(self) -> None:
        """Unfold everything, or fold it again. The item at the top of the view stays there."""
        self.model.set_all_unfolded(not self.model.all_unfolded)
        self.go_to(None if self.top is None else ScrollPosition(self.first_visible.item, 0, 0))

    def on_click(self, event: events.Click) -> None:
        # Textual's default would select the whole transcript on a double click.
        event.prevent_default()
        # The model may have changed since it was drawn.
        self.update()
        if self.text_selection or not 0 <= event.y < len(self._visible_lines):
            return
        position, _ = self._visible_lines[event.y]
        item = self.model.items[position.item]
        part = item.parts[position.part]
        if isinstance(part, BoxedPart) and part.link:
            self.post_message(self.LinkChosen(item, part.link))
        elif item.foldable and isinstance(part, Row | BoxEdge):
            self.toggle_fold(position.item)

    def _first_foldable(self, indexes: range) -> int | None:
        return next((index for index in indexes if self.model.items[index].foldable), None)

    def _set_mark(self, index: int | None) -> None:
        for changed_index, is_marked in ((self._marked_index, False), (index, True)):
            if changed_index is not None and changed_index < len(self.model.items):
                self.model.items[changed_index].marked = is_marked
                self.model.mark_changed_at(changed_index)
        self._marked_index = index

    # Search matches.

    def highlight_matches(
        self,
        search: "TranscriptSearch | None",
        current_match: tuple[ScrollPosition, int] | None = None,
        scroll_to_match: bool = False,
    ) -> None:
        """Highlight a search's matches. `current_match` is a part's position and a match's index in it."""
        self._apply_shifts()
        self._search = search if search and search.query else None
        self._current_match = current_match
        self._match_spans = {}
        self.update()
        if scroll_to_match:
            self._scroll_to_current_match()
        self.refresh()

    def _scroll_to_current_match(self) -> None:
        """Put the current match in the middle of the view, unless it is visible already."""
        if not self._current_match or not self._cursor:
            return
        position, match_index = self._current_match
        parts = self.model.items[position.item].parts
        spans = self._match_spans_in(parts[min(position.part, len(parts) - 1)])
        # The drawn part can have fewer matches than its search text, so the nearest one above will do.
        lines = [span.line for span in spans if span.match_index <= match_index]
        position = position._replace(line=lines[-1] if lines else 0)
        if self._is_visible(position):
            self.go_to(self.first_visible)
        else:
            self.go_to(self._position_above(position, self.size.height // 2))

    def _shift_current_match(self, item_count: int) -> None:
        if self._current_match:
            position, match_index = self._current_match
            self._current_match = (position._replace(item=position.item + item_count), match_index)

    def _match_spans_in(self, part: Part) -> "list[MatchSpan]":
        if part not in self._match_spans and self._search and self._cursor:
            lines = [rendered.line for rendered in self._cursor.render_part(part)]
            self._match_spans[part] = list(self._search.spans_in(lines))
        return self._match_spans.get(part, [])

    def _with_matches_highlighted(self, strip: Strip, position: ScrollPosition, styles: NamedStyles) -> Strip:
        try:
            part = self.model.items[position.item].parts[position.part]
        except IndexError:
            # The model has changed since the visible lines were worked out.
            return strip
        for span in self._match_spans_in(part):
            if span.line == position.line:
                is_current = self._current_match == (position._replace(line=0), span.match_index)
                strip = restyle(
                    strip, span.start, span.end, styles["chosen match" if is_current else "match"]
                )
        return strip

    # Painting and selecting. Textual calls the public methods here.

    def render_lines(self, crop: Region) -> list[Strip]:
        self._is_painting = True
        try:
            if any(self.styles.gutter) or crop.x or crop.width != self.outer_size.width:
                return super().render_lines(crop)
            return [self._painted(self.render_line(y)) for y in crop.line_range]
        finally:
            self._is_painting = False

    def _painted(self, strip: Strip) -> Strip:
        """Pad a strip and apply Textual's filters to it.

        Textual caches this by row, so scrolling empties its cache. This cache is by strip, so a line that
        has only moved keeps the escape codes that were worked out for it.
        """
        if cached := self._painted_strips.get(id(strip)):
            return cached[1]
        painted = strip.adjust_cell_length(self.outer_size.width, self.rich_style)
        for line_filter in self.get_line_filters():
            painted = painted.apply_filter(line_filter, self.background_colors[1])
        self._painted_strips[id(strip)] = (strip, painted)
        return painted

    def render_line(self, y: int) -> Strip:
        is_below_content = y >= len(self._visible_lines)
        if not self._visible_lines or (self._is_painting and is_below_content):
            return Strip.blank(self.size.width, self.rich_style)
        position, (line, strip) = self._visible_lines[-1 if is_below_content else y]
        if not self._is_painting:
            # Textual is asking what is under the mouse. Offsets are costly, so they are added only now.
            offset_y = position.packed() + 1 if is_below_content else position.packed()
            return strip.apply_offsets(0, offset_y)
        if not self._cursor:
            return strip
        styles = self._cursor.renderer.styles
        if self._search:
            strip = self._with_matches_highlighted(strip, position, styles)
        selection = self.text_selection
        span = selection.get_span(position.packed()) if selection else None
        if not span:
            return strip
        # Only the line's own text shows as selected, not its gutter or padding. An end of -1 means all of it.
        text_start = line.prefix_length
        text_end = text_start + len(line.text)
        start = min(max(span[0], text_start), text_end)
        end = text_end if span[1] < 0 else min(max(span[1], text_start), text_end)
        return restyle(strip, start, end, styles["selection"])

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """Return the selected text, without gutters and with wrapped lines joined again."""
        last_visible = self._last_visible
        if not self._cursor or not last_visible:
            return None
        first = ScrollPosition.unpacked(selection.start.y) if selection.start else self.first_visible
        last = ScrollPosition.unpacked(selection.end.y) if selection.end else last_visible
        pieces = []
        for position, (line, _) in takewhile(lambda row: row[0] <= last, self._cursor.forward(first)):
            start, end = selection.get_span(position.packed()) or (0, 0)
            text_start = max(0, start - line.prefix_length)
            text_end = len(line.text) if end < 0 else max(0, end - line.prefix_length)
            pieces += [line.separator, line.text[text_start:text_end]]
        return "".join(pieces[1:]), "\n"
