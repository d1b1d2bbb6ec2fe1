"""The line that Ctrl+F opens below the composer, to search the transcript.

An item is one thing in the transcript, such as a prompt or a tool call. A folded item shows only its heading
or its first lines, so it can hide a match.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from otto.core.entries import Entry
from otto.tui.bar import KeyHints
from otto.tui.text_field import TextField
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.line_cursor import ScrollPosition
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.search import TranscriptMatch, TranscriptSearch
from otto.tui.transcript.view import TranscriptView

MAX_QUERY_CHARS = 500

# How often the open bar checks whether the transcript has changed, and so must be searched again.
_RECOUNT_SECONDS = 0.25
_STEP_BY_KEY = {"up": -1, "down": 1, "shift+enter": 1, "ctrl+j": 1}


class SearchBar(Horizontal):
    """A search field and a count of matches. It highlights the matches and scrolls from one to the next."""

    DEFAULT_CSS = """
    SearchBar {
        height: 1;
        padding: 0 0 0 2;
        & Static { width: auto; padding: 0 1 0 0; text-style: bold; }
        & Input { width: 1fr; margin-right: 1; }
        & KeyHints { width: 32; max-width: 45%; padding: 0 0 0 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", priority=True)]

    def __init__(self, transcript: TranscriptView, on_close: Callable[[], None]) -> None:
        super().__init__()
        self.field = TextField("in the transcript")
        self._transcript = transcript
        self._on_close = on_close
        self._match_counter = Static(markup=False)
        self._current_search: TranscriptSearch | None = None
        self._unfolded_for_match: TranscriptItem | None = None
        self._seen_change_count = 0

    def compose(self) -> ComposeResult:
        yield from (Static("Find"), self.field, self._match_counter)
        yield KeyHints((("↑↓", "earlier, later"), ("escape", "close")))

    def on_mount(self) -> None:
        self._recount_timer = self.set_interval(_RECOUNT_SECONDS, self._follow_transcript, pause=True)

    def open(self) -> None:
        """Show the bar with the last query selected, so that typing replaces it."""
        self.display = True
        self.screen.set_focus(self.field)
        self.field.select_all()
        self._start_search()
        self._recount_timer.resume()

    def action_close(self) -> None:
        self._recount_timer.pause()
        self.display = False
        self._current_search = self._unfolded_for_match = None
        self._transcript.highlight_matches(None)
        self._on_close()

    def step(self, direction: int) -> None:
        """Go to the next match for a direction of 1, and to the previous one for -1."""
        self._search_for_typed_text()
        if self._current_search:
            self._current_search.step(direction)
            self._show_matches(self._current_search)

    def on_key(self, event: events.Key) -> None:
        if event.key in _STEP_BY_KEY:
            event.prevent_default().stop()
            self.step(_STEP_BY_KEY[event.key])

    @on(TextField.Submitted)
    def _go_to_earlier_match(self) -> None:
        self.step(-1)

    @on(TextField.Changed)
    def _search_for_typed_text(self) -> None:
        query = self.field.value[:MAX_QUERY_CHARS]
        if self._current_search and query.lower() != self._current_search.query:
            self._current_search.find(query)
            self._show_matches(self._current_search)

    def _start_search(self) -> None:
        model = self._transcript.model
        self._current_search = TranscriptSearch(
            model, None if self._transcript.following else self._transcript.items_upwards()[0]
        )
        self._unfolded_for_match = None
        self._current_search.find(self.field.value[:MAX_QUERY_CHARS])
        self._show_matches(self._current_search, scroll=False)
        if model.earlier_entries:
            self._load_earlier_entries(model)

    @work(exclusive=True, group="find")
    async def _load_earlier_entries(self, model: TranscriptModel) -> None:
        """Load the start of a long session, so that it is searched too. At first only its end is loaded."""
        items = await asyncio.to_thread(_build_searchable_items, model.earlier_entries)
        if model.earlier_entries and model is self._transcript.model:
            self._transcript.prepend_earlier(items)
        self._follow_transcript()

    def _follow_transcript(self) -> None:
        """Search again if the transcript has changed, as it does during a turn."""
        if not (search := self._current_search):
            return
        if search.item_list is not self._transcript.model:
            self._start_search()
        elif search.item_list.change_count != self._seen_change_count:
            before = search.current
            search.find(search.query)
            self._show_matches(search, scroll=search.current != before)

    def _show_matches(self, search: TranscriptSearch, scroll: bool = True) -> None:
        model = self._transcript.model
        match = search.current
        if search.item_list is not model:
            return
        # The item that held the match may have been replaced since.
        if match and not any(item is match.item for item in reversed(model.items)):
            search.find(search.query)
            match = search.current
        if scroll:
            self._unfold_match(model, search, match)
        chosen = None
        if match:
            part, occurrence = search.locate(match)
            chosen = (ScrollPosition(model.index_of(match.item), part, 0), occurrence)
        self._transcript.highlight_matches(search, chosen, scroll)
        self._seen_change_count = model.change_count
        count = f"{search.number:,} of {search.total:,}" if search.total else "No match"
        if model.earlier_entries:
            count += " so far"
        self._match_counter.update(Content(count if search.query else ""))

    def _unfold_match(
        self, model: TranscriptModel, search: TranscriptSearch, match: TranscriptMatch | None
    ) -> None:
        """Unfold the item that hides the match, and fold the item that was unfolded for the last match."""
        item = match.item if match else None
        previous = self._unfolded_for_match
        if previous and previous is not item:
            self._unfolded_for_match = None
            previous.open = False
            if any(previous is other for other in reversed(model.items)):
                model.mark_changed(previous)
        if match and item and item.foldable and not item.open:
            part, _ = search.locate(match)
            # A match in the heading is visible without unfolding.
            if part > item.heading_index or search.query not in item.heading:
                self._unfolded_for_match = item
                item.open = True
                model.mark_changed(item)


def _build_searchable_items(entries: Sequence[Entry]) -> list[TranscriptItem]:
    items = TranscriptModel(entries, len(entries)).items
    for item in items:
        # Reading the property fills its cache here, off the screen's thread.
        _ = item.search_text
    return items
