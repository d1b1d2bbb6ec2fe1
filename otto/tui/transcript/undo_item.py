"""The transcript item for an undo or a redo."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from otto.core.text import one_line, plural
from otto.presentation.wording import undo_headline
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import Part, PlainText, Row

if TYPE_CHECKING:
    from otto.core.event_types import UndoEvent
    from otto.core.json_types import RestoredFile

# A folded item lists at most this many of the restored files.
MAX_FOLDED_FILES = 5

_SYMBOLS = {"undo": "↶ ", "redo": "↷ "}


class UndoItem(TranscriptItem):
    """An undo and its files. Folding hides some of the restored files, but never a file that was skipped."""

    def __init__(self, event: UndoEvent) -> None:
        self._event = event
        # An interrupted undo lists the files that it planned to restore, but it may not have restored them.
        self._restored = event["files"] if event["stage"] == "done" else []
        self.foldable = len(self._restored) > MAX_FOLDED_FILES

    def is_finished_by(self, later: UndoEvent) -> bool:
        """Whether this undo was interrupted, and `later` is the try that finished it."""
        is_same_undo = later["action"] == self._event["action"] and later["turns"] == self._event["turns"]
        return is_same_undo and self._event["stage"] == "begun" and later["stage"] == "done"

    def build_parts(self) -> Iterable[Part]:
        event = self._event
        is_incomplete = event["open"]
        symbol = (_SYMBOLS[event["action"]], "warning" if is_incomplete else "secondary")
        yield PlainText(undo_headline(event), "warning" if is_incomplete else "bold", ("  ", ""), symbol)
        for skipped in event["skipped"]:
            text = f"{one_line(skipped['path'], 400)}: {one_line(skipped['reason'])}"
            yield PlainText(text, "warning", gutter=(" " * 12, ""), first_gutter=("  left      ", "warning"))
        for file in self._shown_files():
            yield Row(((f"  {file['change']:<10}", "muted"),), (one_line(file["path"], 400), ""))
        if self.foldable:
            yield self._more_row(f"{plural(len(self._restored), 'file')} in all")

    def estimated_height(self) -> int:
        return 2 + len(self._event["skipped"]) + len(self._shown_files())

    def _shown_files(self) -> list[RestoredFile]:
        return self._restored if self.open else self._restored[:MAX_FOLDED_FILES]
