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
from otto.tui.field import Field
from otto.tui.transcript.items import Item
from otto.tui.transcript.line_cursor import ScrollPosition
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.search import Match, Search
from otto.tui.transcript.view import Transcript

MAX_QUERY = 500

_RECOUNT_SECONDS = 0.25
_STEPS = {"up": -1, "down": 1, "shift+enter": 1, "ctrl+j": 1}


class SearchBar(Horizontal):
    DEFAULT_CSS = """
    Finder {
        height: 1;
        padding: 0 0 0 2;
        & Static { width: auto; padding: 0 1 0 0; text-style: bold; }
        & Input { width: 1fr; margin-right: 1; }
        & KeyHints { width: 32; max-width: 45%; padding: 0 0 0 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", priority=True)]

    def __init__(self, transcript: Transcript, closed: Callable[[], None]) -> None:
        super().__init__()
        self.field = Field("in the transcript")
        self._transcript, self._after = transcript, closed
        self._count = Static(markup=False)
        self._search: Search | None = None
        self._unfolded: Item | None = None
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
        self._transcript.highlight(None)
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

    @on(Field.Submitted)
    def _entered(self) -> None:
        self.step(-1)

    @on(Field.Changed)
    def _typed(self) -> None:
        query = self.field.value[:MAX_QUERY]
        if self._search and query.lower() != self._search.query:
            self._search.look_for(query)
            self._show(self._search)

    def _begin(self) -> None:
        story = self._transcript.story
        self._search = Search(story, None if self._transcript.following else self._transcript.upwards()[0])
        self._unfolded = None
        self._search.look_for(self.field.value[:MAX_QUERY])
        self._show(self._search, move=False)
        if story.earlier:
            self._read_earlier(story)

    @work(exclusive=True, group="find")
    async def _read_earlier(self, story: TranscriptModel) -> None:
        items = await asyncio.to_thread(_searchable, story.earlier)
        if story.earlier and story is self._transcript.story:
            self._transcript.unroll(items)
        self._keep_up()

    def _keep_up(self) -> None:
        if not (search := self._search):
            return
        if search.item_list is not self._transcript.story:
            self._begin()
        elif search.item_list.edits != self._edits:
            before = search.current
            search.look_for(search.query)
            self._show(search, move=search.current != before)

    def _show(self, search: Search, move: bool = True) -> None:
        story, match = self._transcript.story, search.current
        if search.item_list is not story:
            return
        if match and not any(item is match.item for item in reversed(story.items)):
            search.look_for(search.query)
            match = search.current
        if move:
            self._unfold(story, search, match)
        chosen = None
        if match:
            part, nth = search.place(match)
            chosen = (ScrollPosition(story.index(match.item), part, 0), nth)
        self._transcript.highlight(search, chosen, move)
        self._edits = story.edits
        count = f"{search.number:,} of {search.total:,}" if search.total else "No match"
        more = " so far" * bool(story.earlier)
        self._count.update(Content(count + more if search.query else ""))

    def _unfold(self, story: TranscriptModel, search: Search, match: Match | None) -> None:
        """What was unfolded only to show a match is folded again on leaving it."""
        item = match.item if match else None
        if (last := self._unfolded) and last is not item:
            self._unfolded, last.open = None, False
            if any(last is other for other in reversed(story.items)):
                story.changed(last)
        if match and item and item.foldable and not item.open:
            part = search.place(match)[0]
            if part > item.gap or search.query not in item.heading:
                self._unfolded, item.open = item, True
                story.changed(item)


def _searchable(entries: Sequence[Entry]) -> list[Item]:
    items = TranscriptModel(entries, len(entries)).items
    for item in items:
        _ = item.words
    return items
