"""One changed file in the diff view. It is compared only once it has come into view."""

from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from otto.core.messages import Json
from otto.core.text import one_line, visible
from otto.files.diffs import Diff
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import Blank, Part, PlainText, Row, Span, diff_parts

_TONES = {"added": "success", "deleted": "error"}


class FileDiffItem(TranscriptItem):
    """`want` asks for `compared` to be filled in."""

    foldable = True
    open = True
    gap_above = False

    def __init__(self, index: int, change: Json, kind: str, want: Callable[["FileDiffItem"], None]) -> None:
        self.index, self.change = index, change
        self.compared: tuple[Diff | None, str] | None = None
        self._kind, self._want = kind, want

    def build_parts(self) -> Iterable[Part]:
        if self.compared is None:
            self._want(self)
        diff, remark = self.compared or (None, "")
        counts: list[Span] = [(f" +{diff.added:,}", "success")] if diff and diff.added else []
        counts += [(f" -{diff.removed:,}", "error")] if diff and diff.removed else []
        left = (
            ("❯ " if self.marked else "  ", "key"),
            (f"{self._kind:<8}", _TONES.get(self._kind, "primary")),
        )
        name = one_line(self.change["path"], 400)
        yield Row(left, (name, "key" if self.marked else "bold" if self.open else ""), tuple(counts))
        if not self.open:
            return
        if remark := remark.removeprefix(f"{self._kind}, "):
            yield PlainText(remark, "muted", (" " * 10, ""))
        if diff:
            yield from diff_parts(visible(diff.text), PurePosixPath(name).name, 0)
        yield Blank()

    def estimated_height(self) -> int:
        diff = self.compared and self.compared[0]
        return 1 if not self.open else diff.text.count("\n") if diff else 3
