"""The `/diff` dialog, which shows what a turn or the whole session did to the files."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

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

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

# The diffs that are ready are drawn after about this long, even if others are still to be computed.
_BATCH_SECONDS = 0.05
_MAX_GAPS_SHOWN = 10


@dataclass(frozen=True)
class DiffScope:
    """One page of the dialog: the changes of one turn, or of the whole session."""

    title: str
    subtitle: str
    changes: Sequence[FileChange]
    # A sentence for each thing that changed without being recorded.
    gaps: Sequence[str] = ()

    @classmethod
    def of_turn(cls, turn_changes: TurnChanges, title_suffix: str = "") -> DiffScope:
        title = turn_range(turn_changes.turns).capitalize() + title_suffix
        return cls(title, turn_changes.prompt, turn_changes.changes, turn_changes.gaps)


def diff_scopes(stack: UndoStack) -> list[DiffScope]:
    """Return a scope for each turn that changed files, oldest first, and then one for the whole session."""
    if not stack.turns:
        return []
    applied = {turn for changes in stack.applied for turn in changes.turns}
    undone = {turn for changes in stack.undone for turn in changes.turns}
    suffixes = {turn: " (partly undone)" if turn in applied else " (undone)" for turn in undone}
    scopes = [DiffScope.of_turn(changes, suffixes.get(changes.turns[0], "")) for changes in stack.turns]
    workspace = stack.turns[-1].workspace
    gaps = (gap for changes in stack.turns if changes.workspace == workspace for gap in changes.gaps)
    whole_session = DiffScope(
        title="Whole session",
        subtitle=f"All the changes so far in {workspace}",
        changes=stack.changes_by_workspace[workspace],
        gaps=list(dict.fromkeys(gaps)),
    )
    return [*scopes, whole_session]


class DiffDialog(Dialog[None]):
    """Shows one scope at a time, the last turn first. Tab switches between diffs and a list of files."""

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
        Binding("s", "toggle_session"),
        Binding("tab,enter", "toggle_list", priority=True),
    ]
    DEFAULT_CSS = """
    DiffDialog {
        & .frame { width: 100%; height: 100%; }
        & Static { height: 1; margin-bottom: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & TranscriptView { height: 1fr; }
    }
    """

    def __init__(self, blob_store: BlobStore, scopes: Sequence[DiffScope]) -> None:
        super().__init__()
        self._blob_store = blob_store
        self._scopes = scopes
        self._scope_index = max(0, len(scopes) - 2)
        # The turn to go back to from the whole session.
        self._last_turn_index = self._scope_index
        self._files: list[FileDiffItem] = []
        # The highlighted file in the list of files. It is None while the diffs are shown instead.
        self._list_index: int | None = None
        # After the End key, the view stays at the end while diffs arrive and make the content longer.
        self._follows_end = False
        self._frame = Vertical(classes="frame")
        self._subtitle = Static()
        self._view = TranscriptView(TranscriptModel(), START, margin=0)
        self._hints = KeyHints()

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self._subtitle, self._view, self._hints)

    def on_mount(self) -> None:
        self._show_scope()

    @property
    def _shows_whole_session(self) -> bool:
        return self._scope_index == len(self._scopes) - 1

    def action_scope(self, step: int) -> None:
        if 0 <= self._scope_index + step < len(self._scopes):
            self._scope_index += step
            self._show_scope()

    def action_toggle_session(self) -> None:
        self._scope_index = self._last_turn_index if self._shows_whole_session else len(self._scopes) - 1
        self._show_scope()

    def action_line(self, step: int) -> None:
        self._follows_end = False
        if self._list_index is None:
            self._view.scroll_lines(step)
        else:
            self._highlight_file(self._list_index + step)

    def action_page(self, direction: int) -> None:
        self.action_line(direction * max(1, self._view.size.height - 2))

    def action_edge(self, to_end: bool) -> None:
        self._follows_end = to_end
        self._view.go_to(None if to_end else START)
        if self._list_index is not None:
            self._highlight_file(len(self._files) - 1 if to_end else 0)

    def action_file(self, step: int) -> None:
        """Go to the next file (1) or the previous one (-1)."""
        self._follows_end = False
        if self._list_index is not None:
            self._highlight_file(self._list_index + step)
            return
        top = self._view.first_visible
        # From the middle of a file, going back first goes to that file's start.
        is_inside_file = top != ScrollPosition(top.item, 0, 0)
        item_index = top.item if step < 0 and is_inside_file else top.item + step
        if item_index < len(self._view.model.items):
            self._view.go_to(ScrollPosition(max(0, item_index), 0, 0))

    def action_toggle_list(self) -> None:
        if not self._files:
            return
        self._follows_end = False
        if self._list_index is None:
            top_file_index = self._view.first_visible.item - self._files[0].index
            self._set_files_open(False)
            self._view.go_to(START)
            self._highlight_file(top_file_index)
        else:
            chosen_file = self._files[self._list_index]
            self._list_index = None
            self._set_files_open(True)
            self._view.go_to(ScrollPosition(chosen_file.index, 0, 0))
        self._show_hints()

    def _set_files_open(self, is_open: bool) -> None:
        for file in self._files:
            file.open = is_open
            file.marked = False
            self._view.model.mark_changed_at(file.index)

    def _highlight_file(self, index: int) -> None:
        previous = self._files[self._list_index or 0]
        self._list_index = max(0, min(index, len(self._files) - 1))
        current = self._files[self._list_index]
        for file in (previous, current):
            file.marked = file is current
            self._view.model.mark_changed_at(file.index)
        self._view.reveal(ScrollPosition(current.index, 0, 0))

    @work(exclusive=True)
    async def _show_scope(self) -> None:
        """Show the current scope, and go on computing its diffs until another scope replaces it."""
        scope = self._scopes[self._scope_index]
        if not self._shows_whole_session:
            self._last_turn_index = self._scope_index
        changes = await asyncio.to_thread(changed_files, scope.changes)
        model = TranscriptModel()
        notices = [NoticeItem(gap) for gap in scope.gaps[:_MAX_GAPS_SHOWN]]
        if not changes and not notices:
            notices = [NoticeItem("No file differs.", " ", "muted")]
        for notice in notices:
            notice.gap_above = False
        requests: asyncio.Queue[FileDiffItem] = asyncio.Queue()
        self._files = [
            FileDiffItem(index, change, change_kind(change), requests.put_nowait)
            for index, change in enumerate(changes, len(notices))
        ]
        model.items += [*notices, *self._files]

        was_listing = self._list_index is not None
        self._list_index = None
        self._follows_end = False
        self._frame.border_title = Content(f"{scope.title} · {plural(len(changes), 'file')}")
        self._subtitle.update(Content.assemble(("▌ ", "$primary"), one_line(scope.subtitle, 400)))
        self._view.show(model, START)
        if was_listing:
            self.action_toggle_list()
        self._show_hints()
        await self._serve_diff_requests(requests, model)

    async def _serve_diff_requests(
        self, requests: asyncio.Queue[FileDiffItem], model: TranscriptModel
    ) -> None:
        while True:
            batch = [await requests.get()]
            while not requests.empty():
                batch.append(requests.get_nowait())
            await asyncio.to_thread(self._compute_diffs, batch)
            # Time may have run out before every diff in the batch was computed. A file that has no diff yet
            # requests it again when it is redrawn, if it is still in view.
            for file in batch:
                model.mark_changed_at(file.index)
            self._view.go_to(None if self._follows_end else self._view.first_visible)

    def _compute_diffs(self, files: Sequence[FileDiffItem]) -> None:
        deadline = time.monotonic() + _BATCH_SECONDS
        for file in files:
            if file.compared is None:
                file.compared = file_diff(self._blob_store, file.change)
                if time.monotonic() > deadline:
                    return

    def _show_hints(self) -> None:
        hints = [("escape", "close")]
        if self._list_index is None:
            hints += [("↑↓", "scroll"), ("n", "next file"), ("tab", "list")]
        else:
            hints += [("↑↓", "choose"), ("enter", "open")]
        if len(self._scopes) > 1:
            hints += [("←→", "turns"), ("s", "turn" if self._shows_whole_session else "session")]
        self._hints.show(tuple(hints))
