"""One changed file in the `/diff` dialog, shown as a name that unfolds to the diff."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from otto.core.text import one_line, visible
from otto.files.diffs import Diff
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import Blank, Part, PlainText, Row, Span, diff_parts

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

_TONES_BY_KIND = {"added": "success", "deleted": "error"}


class FileDiffItem(TranscriptItem):
    """A file's name and its diff. `kind` says what happened to the file, such as "added".

    Computing a diff takes time, so it is done only when the item comes into view. The item then calls
    `request_diff`, and the dialog later fills in `compared`.
    """

    foldable = True
    open = True
    gap_above = False

    def __init__(
        self, index: int, change: FileChange, kind: str, request_diff: Callable[[FileDiffItem], None]
    ) -> None:
        # The item's index in the dialog's list of items.
        self.index = index
        self.change = change
        # The diff, if the file has one, and a remark such as "binary".
        self.compared: tuple[Diff | None, str] | None = None
        self._kind = kind
        self._request_diff = request_diff

    def build_parts(self) -> Iterable[Part]:
        if self.compared is None:
            self._request_diff(self)
        diff, remark = self.compared or (None, "")
        path = one_line(self.change["path"], 400)
        yield self._heading_row(path, diff)
        if not self.open:
            return
        if remark := remark.removeprefix(f"{self._kind}, "):
            yield PlainText(remark, "muted", gutter=(" " * 10, ""))
        if diff:
            yield from diff_parts(visible(diff.text), PurePosixPath(path).name, indent=0)
        yield Blank()

    def estimated_height(self) -> int:
        if not self.open:
            return 1
        diff, _ = self.compared or (None, "")
        return diff.text.count("\n") if diff else 3

    def _heading_row(self, path: str, diff: Diff | None) -> Row:
        counts: list[Span] = []
        if diff and diff.added:
            counts.append((f" +{diff.added:,}", "success"))
        if diff and diff.removed:
            counts.append((f" -{diff.removed:,}", "error"))
        pointer = ("❯ " if self.marked else "  ", "key")
        kind = (f"{self._kind:<8}", _TONES_BY_KIND.get(self._kind, "primary"))
        path_style = "bold" if self.open else ""
        return Row((pointer, kind), (path, "key" if self.marked else path_style), tuple(counts))
