"""The session browser: type to search, move to preview, Enter to resume."""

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

MIN_BATCH_SIZE = 40

_ACTIONS = (("ctrl+r", "rename"), ("ctrl+f", "fork"), ("ctrl+e", "export"), ("ctrl+d", "delete"))
_NO_SESSIONS = (
    "No sessions yet",
    "Each conversation is saved here from its first message.\nPress Enter to start one, or bring one in "
    "with\notto sessions --import FILE",
)
_NO_MATCH = "Every word must be in a session's title or text.\nTry fewer words, or press Esc to clear them."


class _Heading(Bar):
    DEFAULT_CSS = "_Heading { background: $surface; }"

    count = ""

    def build_row(self, y: int, width: int) -> Row:
        return Row((("◉ otto  ", "heading"), ("Sessions", "")), right=((self.count, "muted"),))


class SessionBrowserScreen(Dialog[str]):
    """Closes with the session to resume. `current` is the one that this Otto has open."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", priority=True),
        Binding("enter", "resume", priority=True),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("shift+up,ctrl+up,alt+up", "peek(-1)", priority=True),
        Binding("shift+down,ctrl+down,alt+down", "peek(1)", priority=True),
        *(Binding(key, f"manage('{action}')", priority=True) for key, action in _ACTIONS),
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

    def __init__(self, link: CoreClient, workspace: Path | None, current: str | None) -> None:
        super().__init__()
        self._link, self._workspace, self._current = link, workspace, current
        self._heading, self._hints = _Heading(), KeyHints()
        self._field = TextField("Search titles and everything said")
        self._list, self._caption, self._preview = (
            SessionList(workspace, current),
            PreviewCaption(),
            SessionPreview(),
        )
        self._empty, self._notice = Static(id="empty"), Static(id="notice")
        self._searched: str | None = None
        self._previewed: SessionMatch | None = None
        self._more = False
        # One request at a time, so that fast typing skips the searches that it has overtaken.
        self._loading, self._previewing = asyncio.Lock(), asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield self._heading
        yield Horizontal(Static("›"), self._field, id="search")
        yield from (self._list, self._caption, self._preview, self._empty, self._notice, self._hints)

    async def on_mount(self) -> None:
        self.set_class(self.app.size.height < 20, "short")
        await self._catch_up()

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.height < 20, "short")
        self._show_hints()

    def on_input_changed(self) -> None:
        self.run_worker(self._catch_up())

    def on_session_list_moved(self) -> None:
        self.call_after_refresh(self._follow_choice)
        if self._more:
            self.run_worker(self._catch_up())

    def on_session_list_chosen(self) -> None:
        self.run_worker(self.action_resume())

    async def action_back(self) -> None:
        await self._typed()
        if self._field.value:
            self._field.clear()
        else:
            self.finish(None)

    async def action_resume(self) -> None:
        if session := await self._chosen():
            self.finish(session.id)
        elif not self._field.value.strip():
            self.finish(None)

    async def action_move(self, rows: int) -> None:
        await self._chosen()
        self._tell("")
        self._list.go_to(self._list.index + rows)

    async def action_page(self, direction: int) -> None:
        await self.action_move(direction * self._list.rows_per_page)

    def action_peek(self, direction: int) -> None:
        self._preview.scroll_pages(direction)

    async def action_manage(self, action: str) -> None:
        jobs = {"rename": self._rename, "fork": self._fork, "export": self._export, "delete": self._delete}
        busy = any(worker.group == "manage" and not worker.is_finished for worker in self.workers)
        if not busy and (session := await self._chosen()):
            self._manage(jobs[action], session)

    def _ask(self, job: Callable[[SessionStore], T]) -> Awaitable[T]:
        return self._link.call(lambda: job(self._link.runtime.store))

    async def _typed(self) -> None:
        """A bound key can overtake the characters typed just before it."""
        reached = asyncio.Event()
        if self._field.call_later(reached.set):
            await reached.wait()

    async def _chosen(self) -> SessionSummary | None:
        await self._typed()
        await self._catch_up()
        return self._list.highlighted.session if self._list.highlighted else None

    async def _catch_up(self, reload: bool = False) -> None:
        """Make the list match the search, and reach a page past the choice."""
        async with self._loading:
            text, shown, index = self._field.value, list(self._list.results), self._list.index
            if text != self._searched:
                self._tell("")
                shown, index = [], 0
            elif reload:
                shown = []
            elif not self._more or index + self._list.rows_per_page < len(shown):
                return
            offset, limit = len(shown), max(MIN_BATCH_SIZE, index + 2 * self._list.rows_per_page - len(shown))
            try:
                found, total = await self._ask(
                    lambda store: (store.search(text, self._workspace, limit, offset), store.count())
                )
            except OttoError as error:
                found, total = [], None
                self._tell(str(error), "$error")
            self._searched, self._more = text, len(found) == limit
            self._list.show(shown + found, self._list.index if shown else index, bool(text.strip()))
            self._describe(text.strip(), total)

    def _describe(self, text: str, total: int | None) -> None:
        count = len(self._list.results)
        matching = f"{count:,}{'+' * self._more} of " if text else ""
        self._heading.count = matching + plural(total, "session") if total else ""
        self._heading.refresh()
        self.set_class(not count, "empty")
        if not count:
            title, advice = (f"Nothing matches '{one_line(text, 30)}'", _NO_MATCH) if total else _NO_SESSIONS
            message = Content.assemble((title, "bold $primary"), "\n\n", (advice, "$foreground 68%"))
            self._empty.update("" if total is None else message)
        self._show_hints()

    def _show_hints(self) -> None:
        back = ("escape", "clear" if self._field.value else "back" if self._current else "new")
        hints = (("enter", "resume"), *_ACTIONS, back, ("⇧↑↓", "scroll preview"))
        self._hints.show(hints if self._list.results else (back,))

    def _tell(self, text: str, color: str = "$success") -> None:
        if text or self._notice.display:
            self._notice.display = bool(text)
            self._notice.update(Content.styled(printable(text), color))

    @work
    async def _follow_choice(self) -> None:
        async with self._previewing:
            found = self._list.highlighted
            if found is None or found == self._previewed:
                return
            self._previewed, session, hit = found, found.session, found.hit
            try:
                entries = await self._ask(
                    lambda s: s.preview_entries(session.id, PREVIEW_ENTRIES, hit.entry if hit else None)
                )
            except OttoError as error:
                entries = []
                self._tell(str(error), "$error")
            self._caption.session = session
            self._caption.refresh()
            self._preview.show_session(entries, hit)

    @work(group="manage")
    async def _manage(
        self, job: Callable[[SessionSummary], Awaitable[str | None]], session: SessionSummary
    ) -> None:
        try:
            done, color = await job(session), "$success"
        except OttoError as error:
            done, color = str(error), "$error"
        if done:
            await self._catch_up(reload=True)
            self._tell(done, color)

    async def _rename(self, session: SessionSummary) -> str | None:
        async def save(title: str) -> str:
            await self._ask(lambda store: store.rename(session.id, title))
            return "Renamed."

        return await self.app.push_screen_wait(
            TextInputDialog("rename", "Type a new title.", session.title, save)
        )

    async def _fork(self, session: SessionSummary) -> None:
        self.finish(await self._ask(lambda store: store.fork(session.id)))

    async def _export(self, session: SessionSummary) -> str | None:
        from otto.presentation.session_export import write_export

        async def save(name: str) -> str:
            if not name.strip():
                raise ConfigError("Name a file, such as ~/session.json.")
            file = (self._workspace or Path.home()) / os.path.expanduser(name.strip())  # noqa: PTH111
            archive = await self._ask(lambda store: store.archive(session.id))
            await asyncio.to_thread(write_export, archive, file)
            return f"Exported to {short_path(file, 200)}"

        advice = "A .json file holds all of it, and can be imported. A .md file is for reading."
        return await self.app.push_screen_wait(
            TextInputDialog("export", advice, f"~/otto-{session.id[:8]}.json", save)
        )

    async def _delete(self, session: SessionSummary) -> str | None:
        from otto.runtime.deleting import delete_session

        if session.id == self._current:
            raise ConfigError("This session is open here. Go to another one first, then delete it.")
        text = f"{session.title}\n{plural(session.turns, 'turn')}. This can't be undone. Its forks are kept."
        question = ChoiceDialog("Delete this session?", text, {"keep": "Keep it", "delete": "Delete it"})
        if await self.app.push_screen_wait(question) != "delete":
            return None
        self._tell("Deleting…", "$warning")
        await self._ask(lambda store: delete_session(self._link.runtime.home, store, session.id))
        return "Deleted."
