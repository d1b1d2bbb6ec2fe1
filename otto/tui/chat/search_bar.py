"""The line that searches the transcript."""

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

MAX_QUERY = 500

_RECOUNT_SECONDS = 0.25
_STEPS = {"up": -1, "down": 1, "shift+enter": 1, "ctrl+j": 1}


class SearchBar(Horizontal):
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

    def __init__(self, transcript: TranscriptView, closed: Callable[[], None]) -> None:
        super().__init__()
        self.field = TextField("in the transcript")
        self._transcript, self._after = transcript, closed
        self._count = Static(markup=False)
        self._search: TranscriptSearch | None = None
        self._unfolded: TranscriptItem | None = None
        self._edits = 0

    def compose(self) -> ComposeResult:
        yield from (Static("Find"), self.field, self._count)
        yield KeyHints((("↑↓", "earlier, later"), ("escape", "close")))

    def on_mount(self) -> None:
        self._timer = self.set_interval(_RECOUNT_SECONDS, self._keep_up, pause=True)

    def open(self) -> None:
        """The last query is offered again, and typing replaces it."""
        self.display = True
        self.screen.set_focus(self.field)
        self.field.select_all()
        self._begin()
        self._timer.resume()

    def action_close(self) -> None:
        self._timer.pause()
        self.display = False
        self._search = self._unfolded = None
        self._transcript.highlight_matches(None)
        self._after()

    def step(self, direction: int) -> None:
        self._typed()
        if self._search:
            self._search.step(direction)
            self._show(self._search)

    def on_key(self, event: events.Key) -> None:
        if event.key in _STEPS:
            event.prevent_default().stop()
            self.step(_STEPS[event.key])

    @on(TextField.Submitted)
    def _entered(self) -> None:
        self.step(-1)

    @on(TextField.Changed)
    def _typed(self) -> None:
        query = self.field.value[:MAX_QUERY]
        if self._search and query.lower() != self._search.query:
            self._search.find(query)
            self._show(self._search)

    def _begin(self) -> None:
        story = self._transcript.model
        self._search = TranscriptSearch(
            story, None if self._transcript.following else self._transcript.items_upwards()[0]
        )
        self._unfolded = None
        self._search.find(self.field.value[:MAX_QUERY])
        self._show(self._search, move=False)
        if story.earlier_entries:
            self._read_earlier(story)

    @work(exclusive=True, group="find")
    async def _read_earlier(self, story: TranscriptModel) -> None:
        items = await asyncio.to_thread(_searchable, story.earlier_entries)
        if story.earlier_entries and story is self._transcript.model:
            self._transcript.prepend_earlier(items)
        self._keep_up()

    def _keep_up(self) -> None:
        if not (search := self._search):
            return
        if search.item_list is not self._transcript.model:
            self._begin()
        elif search.item_list.change_count != self._edits:
            before = search.current
            search.find(search.query)
            self._show(search, move=search.current != before)

    def _show(self, search: TranscriptSearch, move: bool = True) -> None:
        story, match = self._transcript.model, search.current
        if search.item_list is not story:
            return
        if match and not any(item is match.item for item in reversed(story.items)):
            search.find(search.query)
            match = search.current
        if move:
            self._unfold(story, search, match)
        chosen = None
        if match:
            part, nth = search.locate(match)
            chosen = (ScrollPosition(story.index_of(match.item), part, 0), nth)
        self._transcript.highlight_matches(search, chosen, move)
        self._edits = story.change_count
        count = f"{search.number:,} of {search.total:,}" if search.total else "No match"
        more = " so far" * bool(story.earlier_entries)
        self._count.update(Content(count + more if search.query else ""))

    def _unfold(
        self, story: TranscriptModel, search: TranscriptSearch, match: TranscriptMatch | None
    ) -> None:
        """What was unfolded only to show a match is folded again on leaving it."""
        item = match.item if match else None
        if (last := self._unfolded) and last is not item:
            self._unfolded, last.open = None, False
            if any(last is other for other in reversed(story.items)):
                story.mark_changed(last)
        if match and item and item.foldable and not item.open:
            part = search.locate(match)[0]
            if part > item.gap_above or search.query not in item.heading:
                self._unfolded, item.open = item, True
                story.mark_changed(item)


def _searchable(entries: Sequence[Entry]) -> list[TranscriptItem]:
    items = TranscriptModel(entries, len(entries)).items
    for item in items:
        _ = item.search_text
    return items
