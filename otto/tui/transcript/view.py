"""The transcript widget: scrolling, folding and selecting over a `Pager`."""

from functools import partial
from itertools import islice, takewhile
from typing import TYPE_CHECKING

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
from otto.tui.transcript.line_cursor import START, HeightEstimator, LineCursor, RenderedLine, ScrollPosition
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import BoxEdge, BoxedPart, Part, Row, StepKey
from otto.tui.transcript.wrapping import LineRenderer

if TYPE_CHECKING:
    from otto.tui.transcript.search import MatchSpan, TranscriptSearch

WHEEL_LINES = 3
KEPT_LINES = 400


def _restyled(strip: Strip, start: int, end: int, style: Style) -> Strip:
    """`start` and `end` count characters."""
    start, end = (cell_len(strip.text[:x]) for x in (start, end))
    chosen = Segment.apply_style(strip.crop(start, end), post_style=style)
    return Strip.join([strip.crop(0, start), Strip(chosen), strip.crop(end)])


class TranscriptView(ScrollView, can_focus=False, inherit_bindings=False):
    """The position is `top`, or None while following the end. `scroll_y` only moves the thumb."""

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
        pass

    class StepChosen(Message):
        """A click on a line of `item` that cites a step."""

        def __init__(self, item: TranscriptItem, step: StepKey) -> None:
            super().__init__()
            self.item, self.step = item, step

    def __init__(self, story: TranscriptModel, top: ScrollPosition | None = None, margin: int = 2) -> None:
        super().__init__()
        self.model = story
        self.top = top
        self.following = True
        self._margin = margin
        self._heights = HeightEstimator(story)
        self._cursor: LineCursor | None = None
        self._rows: list[tuple[ScrollPosition, RenderedLine]] = []
        self._marked_index: int | None = None
        self._search: TranscriptSearch | None = None
        # The part that holds the chosen match, and which of its matches that is.
        self._chosen_match: tuple[ScrollPosition, int] | None = None
        self._stretches: dict[Part, list[MatchSpan]] = {}
        self._kept: LRUCache[int, tuple[Strip, Strip]] = LRUCache(KEPT_LINES)
        self._painting = False
        self._thumb = (0, 0, 0)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._start_afresh())

    def on_unmount(self) -> None:
        # The subscription would keep a closed dialog in memory.
        self.app.theme_changed_signal.unsubscribe(self)

    def on_resize(self) -> None:
        self.update()

    @property
    def first_visible(self) -> ScrollPosition:
        """The top line in view."""
        return self._rows[0][0] if self._rows else START

    def show(self, story: TranscriptModel, top: ScrollPosition | None = None) -> None:
        self.model, self.top, self._marked_index, self._heights = story, top, None, HeightEstimator(story)
        self._search = self._chosen_match = None
        story.shifts.clear()
        self._start_afresh()

    def update(self) -> None:
        """Work out what is in view, and repaint the lines that differ."""
        self._follow_shifts()
        width, height = self.scrollable_content_region.size
        if width <= 0 or height <= 0:
            self._rows = []
            return
        if self._cursor is None or self._cursor.width != width:
            pen = LineRenderer(self.app.console, named_styles(self.app.theme_variables))
            self._thumb, self._stretches = (0, 0, 0), {}
            self._kept.clear()
            margin = min(self._margin, width // 30)
            self._cursor = LineCursor(self.model, pen, width, margin, partial(report_bug, self.app))
            self.refresh()
        if self.top and self.top.item < height and self.model.earlier_entries:
            self._unroll(self.top)
        rows = list(islice(self._cursor.forward(self.top), height + 1)) if self.top else []
        if len(rows) <= height:
            rows = list(islice(self._cursor.backward(), height))[::-1]
            # A stream must not carry the chosen match out of view.
            self.top = rows[0][0] if self._chosen_match and self.top and rows else None
        old, self._rows = self._rows, rows[:height]
        changed = [
            y
            for y in range(height)
            if [row[1].strip for row in old[y : y + 1]] != [row[1].strip for row in rows[y : y + 1]]
        ]
        if changed:
            self.refresh(Region(0, changed[0], width, changed[-1] - changed[0] + 1))
        self._place_thumb(width, height)
        if self.following != (self.top is None):
            self.following = self.top is None
            self.post_message(self.FollowingChanged())

    def scroll_lines(self, lines: int) -> None:
        if not self._cursor or not self._rows:
            return
        top = self._rows[0][0]
        walk = self._cursor.backward(top) if lines < 0 else self._cursor.forward(top)
        passed = list(islice(walk, -lines if lines < 0 else lines + 1))
        self.go_to(passed[-1][0] if passed else top)

    def count_lines(self, most: int) -> int:
        """The exact height of the content, counted up to `most`."""
        return sum(1 for _ in islice(self._cursor.forward(START), most)) if self._cursor else 1

    def scroll_pages(self, direction: int) -> None:
        self.scroll_lines(direction * max(1, self.size.height - 2))

    def go_to(self, top: ScrollPosition | None) -> None:
        self.top = top
        self.update()

    def reveal(self, line: ScrollPosition) -> None:
        """Scroll no further than it takes to have a line in view."""
        top = min(line, self.first_visible)
        if self._cursor and self._rows and line > self._rows[-1][0]:
            above = list(islice(self._cursor.backward(line), self.size.height - 1))
            top = above[-1][0] if above else line
        self.go_to(top)

    def move_mark(self, step: int) -> None:
        """Move the mark to the next foldable item up or down, or off the end."""
        items = self.model.items
        start = (
            self._marked_index
            if self._marked_index is not None
            else (self._rows[-1][0].item + 1 if self._rows else 0)
        )
        onward = range(min(start, len(items)) - 1, -1, -1) if step < 0 else range(start + 1, len(items))
        found = next((index for index in onward if items[index].foldable), None)
        if found is None and step < 0:
            return
        self._set_mark(found)
        if found is None:
            self.go_to(None)
        else:
            header = ScrollPosition(found, int(items[found].gap_above), 0)
            self.go_to(self.top if any(place == header for place, _ in self._rows) else header)

    def follow_end(self) -> None:
        self._set_mark(None)
        self.go_to(None)

    def items_upwards(self) -> list[TranscriptItem]:
        """The items in or above the view, lowest first."""
        return self.model.items[self._rows[-1][0].item :: -1] if self._rows else []

    def show_step(self, step: StepKey) -> bool:
        """Unfold and mark a call, at the top of the view. False if the story doesn't hold it."""
        call = next((call for call in self.model.newest_first(CallItem) if call.step_key == step), None)
        if call is None and self.model.earlier_entries:
            self._unroll(self.top or ScrollPosition(len(self.model.items), 0, 0))
            return self.show_step(step)
        if call:
            call.open = True
            self.show_item(call)
            self._set_mark(self.model.index_of(call))
        self.update()
        return call is not None

    def show_item(self, item: TranscriptItem) -> None:
        self._set_mark(None)
        self.model.mark_changed(item)
        self.go_to(ScrollPosition(self.model.index_of(item), 0, 0))

    def toggle_fold(self, index: int | None = None) -> None:
        """Fold or unfold an item: by default the marked one, else the lowest in or above the view."""
        items = self.model.items
        if index is None:
            index = self._marked_index
        if index is None or index >= len(items):
            lowest = min(self._rows[-1][0].item, len(items) - 1) if self._rows else -1
            index = next((index for index in range(lowest, -1, -1) if items[index].foldable), None)
        if index is None:
            return
        items[index].open = not items[index].open
        self.model.mark_changed_at(index)
        self.go_to(None if self.top is None else self._rows[0][0])
        # However long the item is, its heading stays in view.
        if self._rows[0][0] > ScrollPosition(index, int(items[index].gap_above), 0):
            self.go_to(ScrollPosition(index, 0, 0))

    def toggle_fold_all(self) -> None:
        """Unfold everything, or fold it again. The item at the top stays there."""
        self.model.set_all_unfolded(not self.model.all_unfolded)
        self.go_to(self.top and ScrollPosition(self.first_visible.item, 0, 0))

    def prepend_earlier(self, built: list[TranscriptItem]) -> None:
        self._follow_shifts()
        top, shift = self.top, self._unroll(self.top or START, built)
        self.go_to(top and top._replace(item=top.item + shift))

    def highlight_matches(
        self,
        search: "TranscriptSearch | None",
        match: tuple[ScrollPosition, int] | None = None,
        move: bool = False,
    ) -> None:
        """Show a search's matches. With `move`, bring the chosen one into view."""
        self._follow_shifts()
        self._search, self._chosen_match, self._stretches = (
            search if search and search.query else None,
            match,
            {},
        )
        self.update()
        if move and match and self._chosen_match and self._cursor:
            place, nth = self._chosen_match
            parts = self.model.items[place.item].parts
            found = self._stretches_in(parts[min(place.part, len(parts) - 1)])
            lines = [stretch.line for stretch in found if stretch.nth <= nth]
            place = place._replace(line=lines[-1] if lines else 0)
            above = list(islice(self._cursor.backward(place), self.size.height // 2))
            seen = any(place == row[0] for row in self._rows)
            self.go_to(self.first_visible if seen else above[-1][0] if above else place)
        self.refresh()

    def _stretches_in(self, part: Part) -> "list[MatchSpan]":
        if part not in self._stretches and self._search and self._cursor:
            self._stretches[part] = list(
                self._search.spans_in([row.line for row in self._cursor.render_part(part)])
            )
        return self._stretches.get(part, [])

    def _with_matches(self, strip: Strip, place: ScrollPosition, look: NamedStyles) -> Strip:
        # The story may have changed since the rows were worked out.
        parts = [
            part
            for item in self.model.items[place.item : place.item + 1]
            for part in item.parts[place.part : place.part + 1]
        ]
        for stretch in self._stretches_in(parts[0]) if parts else ():
            if stretch.line == place.line:
                chosen = self._chosen_match == (place._replace(line=0), stretch.nth)
                strip = _restyled(
                    strip, stretch.start, stretch.end, look["chosen match" if chosen else "match"]
                )
        return strip

    def render_lines(self, crop: Region) -> list[Strip]:
        self._painting = True
        try:
            if any(self.styles.gutter) or crop.x or crop.width != self.outer_size.width:
                return super().render_lines(crop)
            return [self._finished(self.render_line(y)) for y in crop.line_range]
        finally:
            self._painting = False

    def _finished(self, strip: Strip) -> Strip:
        """Textual's cache is by row, so a scroll empties it. A line that is kept keeps its escape codes."""
        kept, finished = self._kept.get(id(strip), (None, strip))
        if kept is None:
            finished = strip.adjust_cell_length(self.outer_size.width, self.rich_style)
            for line_filter in self.get_line_filters():
                finished = finished.apply_filter(line_filter, self.background_colors[1])
            self._kept[id(strip)] = (strip, finished)
        return finished

    def render_line(self, y: int) -> Strip:
        if not self._rows or (self._painting and y >= len(self._rows)):
            return Strip.blank(self.size.width, self.rich_style)
        place, (line, strip) = self._rows[min(y, len(self._rows) - 1)]
        if not self._painting:
            # Offsets are costly, and only the mouse's hit test reads them.
            return strip.apply_offsets(0, place.packed() + (y >= len(self._rows)))
        if self._search and self._cursor:
            strip = self._with_matches(strip, place, self._cursor.renderer.styles)
        selection = self.text_selection
        span = selection and selection.get_span(place.packed())
        if not span or not self._cursor:
            return strip
        last = line.prefix_length + len(line.text)
        start, end = (
            min(max(x, line.prefix_length), last) for x in (span[0], last if span[1] < 0 else span[1])
        )
        return _restyled(strip, start, end, self._cursor.renderer.styles["selection"])

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """Selected text, without gutters and with wrapped lines joined again."""
        if not self._cursor or not self._rows:
            return None
        first = ScrollPosition.unpacked(selection.start.y) if selection.start else self._rows[0][0]
        last = ScrollPosition.unpacked(selection.end.y) if selection.end else self._rows[-1][0]
        pieces = []
        for place, (line, _) in takewhile(lambda row: row[0] <= last, self._cursor.forward(first)):
            start, end = selection.get_span(place.packed()) or (0, 0)
            text = line.text[
                max(0, start - line.prefix_length) : None if end < 0 else max(0, end - line.prefix_length)
            ]
            pieces += [line.separator, text]
        return "".join(pieces[1:]), "\n"

    def on_click(self, event: events.Click) -> None:
        # The default would select the whole transcript on a double click.
        event.prevent_default()
        # The story may have changed since it was drawn.
        self.update()
        if self.text_selection or not 0 <= event.y < len(self._rows):
            return
        place = self._rows[event.y][0]
        item = self.model.items[place.item]
        part = item.parts[place.part]
        if isinstance(part, BoxedPart) and part.link:
            self.post_message(self.StepChosen(item, part.link))
        elif item.foldable and isinstance(part, Row | BoxEdge):
            self.toggle_fold(place.item)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.prevent_default().stop()
        self.scroll_lines(-WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.prevent_default().stop()
        self.scroll_lines(WHEEL_LINES)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Reached through the scroll bar, and by dragging a selection past an edge."""
        if old_value > self.max_scroll_y:
            # Textual is fitting the position to a new size: nobody has scrolled.
            return
        if not self.is_vertical_scrollbar_grabbed:
            self.scroll_lines(round(new_value) - round(old_value))
        elif new_value >= self.max_scroll_y:
            self.go_to(None)
        else:
            self.go_to(self._heights.position_at(new_value / self.virtual_size.height))

    def _place_thumb(self, width: int, height: int) -> None:
        at_start = not self._rows or self._rows[0][0] == START
        total = height if at_start and self.top is None else max(self._heights.height, height + 2)
        if self.top is None or at_start:
            y = 0 if at_start else total - height
        else:
            y = min(max(1, round(self._heights.fraction_at(self._rows[0][0]) * total)), total - height - 1)
        # Plain assignment would lay the whole screen out again for every streamed line.
        self.set_reactive(ScrollView.virtual_size, Size(width, total))
        self.set_reactive(ScrollView.scroll_y, y)
        self.set_reactive(ScrollView.scroll_target_y, y)
        # Repainting the bar is costly, and most streamed lines don't move it by a cell.
        thumb = (height, y * height // total, height * height // total)
        if thumb != self._thumb or self.top is not None or not self.following:
            self._thumb = thumb
            self.vertical_scrollbar.window_virtual_size = total
            self.vertical_scrollbar.position = y

    def _follow_shifts(self) -> None:
        """Stay on the same items when others come or go above them."""
        for index, step in self.model.shifts:
            first = index + (step < 0)
            if self.top and self.top.item >= first:
                self.top = self.top._replace(item=self.top.item + step)
            if self._marked_index is not None and self._marked_index >= first:
                self._marked_index += step
            if self._chosen_match and self._chosen_match[0].item >= first:
                self._move_match(step)
        self.model.shifts.clear()

    def _move_match(self, items: int) -> None:
        if self._chosen_match:
            place, nth = self._chosen_match
            self._chosen_match = (place._replace(item=place.item + items), nth)

    def _unroll(self, top: ScrollPosition, built: list[TranscriptItem] | None = None) -> int:
        to_start, shift = top == START, self.model.prepend_earlier(built)
        self._move_match(shift)
        self.top = START if to_start else top._replace(item=top.item + shift)
        self._marked_index = None if self._marked_index is None else self._marked_index + shift
        self.screen.clear_selection()
        return shift

    def _set_mark(self, index: int | None) -> None:
        for changed, marked in ((self._marked_index, False), (index, True)):
            if changed is not None and changed < len(self.model.items):
                self.model.items[changed].marked = marked
                self.model.mark_changed_at(changed)
        self._marked_index = index

    def _start_afresh(self) -> None:
        self._cursor = None
        self.update()
