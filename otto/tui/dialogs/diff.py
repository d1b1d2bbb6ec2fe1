"""What a turn, or the whole session, did to the files."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from otto.core.messages import Json
from otto.core.text import one_line, plural, turn_range
from otto.runtime.undo_stack import TurnChanges, UndoStack
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import change_kind, changed_files
from otto.snapshots.report import file_diff
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog
from otto.tui.transcript.file_diff_item import FileDiffItem
from otto.tui.transcript.items import NoticeItem
from otto.tui.transcript.line_cursor import START, ScrollPosition
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.view import TranscriptView

# A batch of comparisons is drawn after about this long.
_BATCH_SECONDS = 0.05


@dataclass(frozen=True)
class DiffScope:
    title: str
    about: str
    changes: Sequence[Json]
    gaps: Sequence[str] = ()

    @classmethod
    def of_turn(cls, work: TurnChanges, state: str = "") -> "DiffScope":
        return cls(turn_range(work.turns).capitalize() + state, work.prompt, work.changes, work.gaps)


def diff_scopes(changes: UndoStack) -> list[DiffScope]:
    """Each turn that changed files, oldest first, and then the session."""
    if not changes.turns:
        return []
    standing, undone = ({t for w in stack for t in w.turns} for stack in (changes.applied, changes.undone))
    states = {turn: " (partly undone)" if turn in standing else " (undone)" for turn in undone}
    workspace = changes.turns[-1].workspace
    gaps = dict.fromkeys(gap for work in changes.turns if work.workspace == workspace for gap in work.gaps)
    whole = DiffScope(
        "Whole session", f"As things stand in {workspace}", changes.changes_by_workspace[workspace], [*gaps]
    )
    return [*(DiffScope.of_turn(work, states.get(work.turns[0], "")) for work in changes.turns), whole]


class DiffDialog(Dialog[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "close"),
        Binding("up,k", "line(-1)"),
        Binding("down,j", "line(1)"),
        Binding("pageup,b", "page(-1)"),
        Binding("pagedown,space", "page(1)"),
        Binding("home,g", "edge(False)"),
        Binding("end,G", "edge(True)"),
        Binding("p", "file(-1)"),
        Binding("n", "file(1)"),
        Binding("left,h", "scope(-1)"),
        Binding("right,l", "scope(1)"),
        Binding("s", "session"),
        Binding("tab,enter", "list", priority=True),
    ]
    DEFAULT_CSS = """
    DiffDialog {
        & .frame { width: 100%; height: 100%; }
        & Static { height: 1; margin-bottom: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & TranscriptView { height: 1fr; }
    }
    """

    def __init__(self, item_list: BlobStore, scopes: Sequence[DiffScope]) -> None:
        """It opens at the last turn."""
        super().__init__()
        self._item_list, self._scopes = item_list, scopes
        self._scope = self._turn = max(0, len(scopes) - 2)
        self._files: list[FileDiffItem] = []
        # The chosen file, while only their names are listed.
        self._cursor: int | None = None
        self._at_end = False
        self._frame, self._about, self._hints = Vertical(classes="frame"), Static(), KeyHints()
        self._view = TranscriptView(TranscriptModel(), START, margin=0)

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self._about, self._view, self._hints)

    def on_mount(self) -> None:
        self._show()

    def action_scope(self, step: int) -> None:
        if 0 <= self._scope + step < len(self._scopes):
            self._scope += step
            self._show()

    def action_session(self) -> None:
        last = len(self._scopes) - 1
        self.action_scope((self._turn if self._scope == last else last) - self._scope)

    def action_line(self, step: int) -> None:
        self._at_end = False
        if self._cursor is None:
            self._view.scroll_lines(step)
        else:
            self._choose(self._cursor + step)

    def action_page(self, direction: int) -> None:
        self.action_line(direction * max(1, self._view.size.height - 2))

    def action_edge(self, end: bool) -> None:
        self._at_end = end
        self._view.go_to(None if end else START)
        if self._cursor is not None:
            self._choose(len(self._files) * end)

    def action_file(self, step: int) -> None:
        top, self._at_end = self._view.first_visible, False
        if self._cursor is not None:
            self._choose(self._cursor + step)
        elif (item := top.item + step + (step < 0 and top[1:] != (0, 0))) < len(self._view.model.items):
            self._view.go_to(ScrollPosition(max(0, item), 0, 0))

    def action_list(self) -> None:
        if not self._files:
            return
        opening, self._at_end = self._cursor is not None, False
        at = self._view.first_visible.item - self._files[0].index if self._cursor is None else self._cursor
        for file in self._files:
            file.open, file.marked = opening, False
            self._view.model.mark_changed_at(file.index)
        if opening:
            self._cursor = None
            self._view.go_to(ScrollPosition(self._files[at].index, 0, 0))
        else:
            self._view.go_to(START)
            self._choose(at)
        self._show_hints()

    def _choose(self, at: int) -> None:
        view, old = self._view, self._cursor or 0
        self._cursor = at = max(0, min(at, len(self._files) - 1))
        for file in (self._files[old], self._files[at]):
            file.marked = file is self._files[at]
            view.model.mark_changed_at(file.index)
        view.reveal(ScrollPosition(self._files[at].index, 0, 0))

    @work(exclusive=True)
    async def _show(self) -> None:
        scope, view, story = self._scopes[self._scope], self._view, TranscriptModel()
        self._turn = self._scope if self._scope < len(self._scopes) - 1 else self._turn
        wanted: asyncio.Queue[FileDiffItem] = asyncio.Queue()
        changes = await asyncio.to_thread(changed_files, scope.changes)
        for gap in scope.gaps[:10] if changes else scope.gaps[:10] or ["No file differs."]:
            story.add(NoticeItem(gap) if scope.gaps else NoticeItem(gap, " ", "muted"))
            story.items[-1].gap_above = False
        first = len(story.items)
        self._files = [
            FileDiffItem(at, c, change_kind(c), wanted.put_nowait) for at, c in enumerate(changes, first)
        ]
        story.items += self._files
        listed, self._cursor, self._at_end = self._cursor is not None, None, False
        self._frame.border_title = Content(f"{scope.title} · {plural(len(changes), 'file')}")
        self._about.update(Content.assemble(("▌ ", "$primary"), one_line(scope.about, 400)))
        view.show(story, START)
        if listed:
            self.action_list()
        self._show_hints()
        while True:
            batch = [await wanted.get(), *(wanted.get_nowait() for _ in range(wanted.qsize()))]
            await asyncio.to_thread(self._compare, batch)
            # Those that weren't reached ask again, if they are still in view.
            for file in batch:
                story.mark_changed_at(file.index)
            view.go_to(None if self._at_end else view.first_visible)

    def _compare(self, files: Sequence[FileDiffItem]) -> None:
        deadline = time.monotonic() + _BATCH_SECONDS
        for file in files:
            if file.compared is None:
                file.compared = file_diff(self._item_list, file.change)
                if time.monotonic() > deadline:
                    return

    def _show_hints(self) -> None:
        if self._cursor is None:
            moves = [("↑↓", "scroll"), ("n", "next file"), ("tab", "list")]
        else:
            moves = [("↑↓", "choose"), ("enter", "open")]
        other = "turn" if self._scope == len(self._scopes) - 1 else "session"
        scopes = [("←→", "turns"), ("s", other)] if len(self._scopes) > 1 else []
        self._hints.show((("escape", "close"), *moves, *scopes))
