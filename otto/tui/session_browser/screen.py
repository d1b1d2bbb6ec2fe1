"""The screen that lists saved sessions.

The user types to search, moves with the arrow keys to preview a session, and presses Enter to resume it.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar, TypeVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from otto.core.errors import ConfigError, OttoError
from otto.core.text import one_line, plural, printable
from otto.sessions.search import SessionMatch
from otto.sessions.session_rows import SessionSummary
from otto.sessions.store import SessionStore
from otto.tui.bar import Bar, KeyHints
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.base import Dialog
from otto.tui.dialogs.choice import ChoiceDialog
from otto.tui.dialogs.text_input import TextInputDialog
from otto.tui.labels import short_path
from otto.tui.session_browser.preview import PREVIEW_ENTRIES, PreviewCaption, SessionPreview
from otto.tui.session_browser.session_list import SessionList
from otto.tui.text_field import TextField
from otto.tui.transcript.parts import Row

T = TypeVar("T")

# The list is loaded in batches of at least this many sessions, as the user moves down.
MIN_BATCH_SIZE = 40
# A terminal with fewer lines than this gets a more compact layout.
_MIN_FULL_LAYOUT_HEIGHT = 20

_ACTION_KEYS = (("ctrl+r", "rename"), ("ctrl+f", "fork"), ("ctrl+e", "export"), ("ctrl+d", "delete"))
_NO_SESSIONS_ADVICE = (
    "Each conversation is saved here from its first message.\n"
    "Press Enter to start one, or import one in a terminal with\n"
    "otto sessions --import FILE"
)
_NO_MATCH_ADVICE = (
    "Every word must be in a session's title or text.\nTry fewer words, or press Esc to clear them."
)


class _BrowserHeading(Bar):
    """The top line: the screen's title, and the number of sessions."""

    DEFAULT_CSS = "_BrowserHeading { background: $surface; }"

    count = ""

    def build_row(self, y: int, width: int) -> Row:
        return Row((("◉ otto  ", "heading"), ("Sessions", "")), right=((self.count, "muted"),))


class SessionBrowserScreen(Dialog[str]):
    """The list of saved sessions, with a search field and a preview. Its result is the id to resume."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", priority=True),
        Binding("enter", "resume", priority=True),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("shift+up,ctrl+up,alt+up", "scroll_preview(-1)", priority=True),
        Binding("shift+down,ctrl+down,alt+down", "scroll_preview(1)", priority=True),
        *(Binding(key, f"manage('{action}')", priority=True) for key, action in _ACTION_KEYS),
    ]
    DEFAULT_CSS = """
    SessionBrowserScreen {
        align: left top;
        background: $background;
        overflow: hidden hidden;
        & #search { height: 3; margin: 0 1; padding: 0 1; border: round $primary; }
        & #search Static { width: 2; color: $primary; text-style: bold; }
        & #search Input { width: 1fr; background: $background; background-tint: $background 0%; }
        &.short #search { height: 1; margin: 0; padding: 0 1; border: none; }
        &.short SessionList { height: 2fr; }
        & SessionPreview { height: 1fr; }
        & #empty { display: none; height: 1fr; content-align: center middle; text-align: center; }
        &.empty #empty { display: block; }
        &.empty SessionList, &.empty PreviewCaption, &.empty SessionPreview { display: none; }
        & #notice { display: none; max-height: 3; padding: 0 2; }
        & KeyHints { padding: 0 1; background: $surface; }
    }
    """

    def __init__(self, core: CoreClient, workspace: Path | None, open_session_id: str | None) -> None:
        super().__init__()
        self._core = core
        self._workspace = workspace
        self._open_session_id = open_session_id
        self._heading = _BrowserHeading()
        self._hints = KeyHints()
        self._search_field = TextField("Search titles and conversations")
        self._list = SessionList(workspace, open_session_id)
        self._caption = PreviewCaption()
        self._preview = SessionPreview()
        self._empty = Static(id="empty")
        self._notice = Static(id="notice")
        # The search text that the list shows the results of.
        self._listed_query: str | None = None
        self._previewed: SessionMatch | None = None
        self._has_more = False
        # Requests run one at a time, so that fast typing skips the searches that are already out of date.
        self._list_lock = asyncio.Lock()
        self._preview_lock = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield self._heading
        yield Horizontal(Static("›"), self._search_field, id="search")
        yield from (self._list, self._caption, self._preview, self._empty, self._notice, self._hints)

    async def on_mount(self) -> None:
        self.set_class(self.app.size.height < _MIN_FULL_LAYOUT_HEIGHT, "short")
        await self._update_list()

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.height < _MIN_FULL_LAYOUT_HEIGHT, "short")
        self._show_hints()

    def on_input_changed(self) -> None:
        self.run_worker(self._update_list())

    def on_session_list_moved(self) -> None:
        self.call_after_refresh(self._update_preview)
        if self._has_more:
            self.run_worker(self._update_list())

    def on_session_list_chosen(self) -> None:
        self.run_worker(self.action_resume())

    async def action_back(self) -> None:
        await self._wait_for_typing()
        if self._search_field.value:
            self._search_field.clear()
        else:
            self.finish(None)

    async def action_resume(self) -> None:
        if session := await self._highlighted_session():
            self.finish(session.id)
        elif not self._search_field.value.strip():
            self.finish(None)

    async def action_move(self, rows: int) -> None:
        await self._wait_for_typing()
        await self._update_list()
        self._show_notice("")
        self._list.go_to(self._list.index + rows)

    async def action_page(self, direction: int) -> None:
        await self.action_move(direction * self._list.rows_per_page)

    def action_scroll_preview(self, direction: int) -> None:
        self._preview.scroll_pages(direction)

    async def action_manage(self, action: str) -> None:
        actions = {"rename": self._rename, "fork": self._fork, "export": self._export, "delete": self._delete}
        is_busy = any(worker.group == "manage" and not worker.is_finished for worker in self.workers)
        if not is_busy and (session := await self._highlighted_session()):
            self._run_action(actions[action], session)

    def _call_store(self, job: Callable[[SessionStore], T]) -> Awaitable[T]:
        """Use the session store, on the thread that owns it."""
        return self._core.call(lambda: job(self._core.runtime.store))

    async def _wait_for_typing(self) -> None:
        """Wait until the search field has every character typed so far.

        Textual may run a key binding before it has handled them.
        """
        reached = asyncio.Event()
        if self._search_field.call_later(reached.set):
            await reached.wait()

    async def _highlighted_session(self) -> SessionSummary | None:
        """The highlighted session, once the list has caught up with everything that was typed."""
        await self._wait_for_typing()
        await self._update_list()
        return self._list.highlighted.session if self._list.highlighted else None

    async def _update_list(self, reload: bool = False) -> None:
        """Load the results for the search text, to at least a page beyond the highlight."""
        async with self._list_lock:
            query = self._search_field.value
            index = self._list.index
            loaded = list(self._list.results)
            if query != self._listed_query:
                self._show_notice("")
                loaded = []
                index = 0
            elif reload:
                loaded = []
            elif not self._has_more or index + self._list.rows_per_page < len(loaded):
                return
            offset = len(loaded)
            limit = max(MIN_BATCH_SIZE, index + 2 * self._list.rows_per_page - offset)
            try:
                batch, total = await self._call_store(
                    lambda store: (store.search(query, self._workspace, limit, offset), store.count())
                )
            except OttoError as error:
                batch = []
                total = None
                self._show_notice(str(error), "$error")
            self._listed_query = query
            self._has_more = len(batch) == limit
            # While a further batch was loading, the user may have moved the highlight.
            self._list.show(
                loaded + batch, self._list.index if loaded else index, is_search=bool(query.strip())
            )
            self._show_totals(query.strip(), total)

    def _show_totals(self, query: str, total: int | None) -> None:
        """Show how many sessions there are, or why none is listed. `total` is None after an error."""
        listed_count = len(self._list.results)
        count_text = plural(total, "session") if total else ""
        if total and query:
            count_text = f"{listed_count:,}{'+' if self._has_more else ''} of {count_text}"
        self._heading.count = count_text
        self._heading.refresh()
        self.set_class(listed_count == 0, "empty")
        if total is None:
            self._empty.update("")
        elif total == 0:
            self._show_empty_message("No sessions yet", _NO_SESSIONS_ADVICE)
        elif listed_count == 0:
            self._show_empty_message(f"Nothing matches '{one_line(query, 30)}'", _NO_MATCH_ADVICE)
        self._show_hints()

    def _show_empty_message(self, title: str, advice: str) -> None:
        self._empty.update(Content.assemble((title, "bold $primary"), "\n\n", (advice, "$foreground 68%")))

    def _show_hints(self) -> None:
        if self._search_field.value:
            escape_hint = ("escape", "clear")
        else:
            escape_hint = ("escape", "back" if self._open_session_id else "new")
        if self._list.results:
            self._hints.show((("enter", "resume"), *_ACTION_KEYS, escape_hint, ("⇧↑↓", "scroll preview")))
        else:
            self._hints.show((escape_hint,))

    def _show_notice(self, text: str, color: str = "$success") -> None:
        if text or self._notice.display:
            self._notice.display = bool(text)
            self._notice.update(Content.styled(printable(text), color))

    @work
    async def _update_preview(self) -> None:
        async with self._preview_lock:
            match = self._list.highlighted
            if match is None or match == self._previewed:
                return
            self._previewed = match
            session = match.session
            hit = match.hit
            try:
                entries = await self._call_store(
                    lambda store: store.preview_entries(
                        session.id, PREVIEW_ENTRIES, hit.entry if hit else None
                    )
                )
            except OttoError as error:
                entries = []
                self._show_notice(str(error), "$error")
            self._caption.session = session
            self._caption.refresh()
            self._preview.show_session(entries, hit)

    @work(group="manage")
    async def _run_action(
        self, job: Callable[[SessionSummary], Awaitable[str | None]], session: SessionSummary
    ) -> None:
        """Run an action on a session and show its message. `job` returns None if it has no message."""
        color = "$success"
        try:
            message = await job(session)
        except OttoError as error:
            message = str(error)
            color = "$error"
        if message:
            await self._update_list(reload=True)
            self._show_notice(message, color)

    async def _rename(self, session: SessionSummary) -> str | None:
        async def save(title: str) -> str:
            await self._call_store(lambda store: store.rename(session.id, title))
            return "Renamed."

        return await self.app.push_screen_wait(
            TextInputDialog("rename", "Type a new title.", session.title, save)
        )

    async def _fork(self, session: SessionSummary) -> None:
        self.finish(await self._call_store(lambda store: store.fork(session.id)))

    async def _export(self, session: SessionSummary) -> str | None:
        from otto.presentation.session_export import write_export

        async def save(name: str) -> str:
            if not name.strip():
                raise ConfigError("Name a file, such as ~/session.json.")
            file = (self._workspace or Path.home()) / os.path.expanduser(name.strip())  # noqa: PTH111
            archive = await self._call_store(lambda store: store.archive(session.id))
            await asyncio.to_thread(write_export, archive, file)
            return f"Exported to {short_path(file, 200)}"

        advice = "A .json file holds all of it, and can be imported. A .md file is for reading."
        return await self.app.push_screen_wait(
            TextInputDialog("export", advice, f"~/otto-{session.id[:8]}.json", save)
        )

    async def _delete(self, session: SessionSummary) -> str | None:
        from otto.runtime.deleting import delete_session

        if session.id == self._open_session_id:
            raise ConfigError(
                "This session is open in the chat. Switch to another one first, then delete it."
            )
        text = f"{session.title}\n{plural(session.turns, 'turn')}. This can't be undone. Its forks are kept."
        question = ChoiceDialog("Delete this session?", text, {"keep": "Keep it", "delete": "Delete it"})
        if await self.app.push_screen_wait(question) != "delete":
            return None
        self._show_notice("Deleting…", "$warning")
        await self._call_store(lambda store: delete_session(self._core.runtime.home, store, session.id))
        return "Deleted."
