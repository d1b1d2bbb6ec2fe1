"""An undo or a redo in the transcript. Folding hides files that were restored, never one that wasn't."""

from collections.abc import Iterable

from otto.core.events import Event
from otto.core.text import one_line, plural
from otto.presentation.wording import undo_headline
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import Part, PlainText, Row

FILES_SHOWN = 5


class UndoItem(TranscriptItem):
    def __init__(self, event: Event) -> None:
        self._event = event
        self.finished = event["stage"] == "done"
        self._files: list[Event] = event["files"] if self.finished else []
        self.foldable = len(self._files) > FILES_SHOWN

    def build_parts(self) -> Iterable[Part]:
        event = self._event
        mark = ("↶ " if event["action"] == "undo" else "↷ ", "warning" if event["open"] else "secondary")
        yield PlainText(undo_headline(event), "warning" if event["open"] else "bold", ("  ", ""), mark)
        for file in event["skipped"]:
            text = f"{one_line(file['path'], 400)}: {one_line(file['reason'])}"
            yield PlainText(text, "warning", (" " * 12, ""), (f"  {'left':<10}", "warning"))
        for file in self._files[: None if self.open else FILES_SHOWN]:
            yield Row(((f"  {file['change']:<10}", "muted"),), (one_line(file["path"], 400), ""))
        if self.foldable:
            yield self._more_row(f"{plural(len(self._files), 'file')} in all")

    def estimated_height(self) -> int:
        return 2 + len(self._event["skipped"]) + len(self._files[: None if self.open else FILES_SHOWN])
