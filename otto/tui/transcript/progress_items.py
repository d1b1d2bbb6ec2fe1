"""Transcript items that show a turn's goals and progress.

They show its criteria, the criteria that an answer failed, and a long document's outline and progress bar.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from otto.core.text import one_line, plural
from otto.presentation import receipts
from otto.presentation.wording import OutlineSummary, SectionProgress
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import Part, PlainText, Row

if TYPE_CHECKING:
    from otto.core.event_types import CriteriaEvent, VerdictEvent

_BAR_WIDTH = 16


class ChecklistItem(TranscriptItem):
    """The "Done means" list of a turn's criteria. It folds when new criteria or the receipt replace it."""

    foldable = True
    open = True

    def __init__(self, event: CriteriaEvent, *, replaces_earlier: bool) -> None:
        self._title = receipts.checklist_title(event, replaces_earlier=replaces_earlier)
        self._points = receipts.checklist(event)

    def build_parts(self) -> Iterable[Part]:
        title = (("◇ ", "secondary"), self._fold_label(self._title, "bold"), self._fold_arrow(), (" ", ""))
        if not self.open:
            yield Row(title, ("; ".join(self._points), "muted"))
            return
        yield Row(title)
        for point in self._points:
            yield PlainText(point, gutter=("    ", ""), first_gutter=("  ○ ", "secondary"))

    def estimated_height(self) -> int:
        return 2 + len(self._points) if self.open else 2


class ReworkItem(TranscriptItem):
    """Why an answer goes back to the model: the criteria that it failed, or that no test shows yet."""

    def __init__(self, verdict: VerdictEvent) -> None:
        self._marks = receipts.unmet_criteria(verdict)
        self._style = receipts.rework_style(verdict)
        self._is_rejection = verdict["status"] != "checked"

    def build_parts(self) -> Iterable[Part]:
        tone = self._style.tone
        bar = "┃" if self._is_rejection else "│"
        gutter = (f"{bar}   ", tone)
        if self._is_rejection:
            badge = ((f"{bar} ", tone), (" ✗ REJECTED ", "error badge"), (" ", ""))
            yield Row(badge, ("Sent back for rework", tone))
        else:
            yield PlainText(self._style.word, tone, (f"{bar} ", tone))
        for mark in self._marks:
            symbol = (f"{bar} {receipts.criterion_style(mark).symbol} ", tone)
            yield PlainText(one_line(mark["text"], receipts.MAX_TEXT_CHARS), "bold", gutter, symbol)
            yield PlainText(receipts.rework_finding(mark), tone, gutter)

    def estimated_height(self) -> int:
        return 2 + 2 * len(self._marks)


class OutlineItem(TranscriptItem):
    """A long document's outline. When writing resumes, it is shown again with written sections ticked."""

    def __init__(self, outline: OutlineSummary) -> None:
        self._outline = outline

    def build_parts(self) -> Iterable[Part]:
        outline = self._outline
        yield PlainText(outline.title, "bold", gutter=("  ", ""), first_gutter=("§ ", "secondary"))
        for number, section in enumerate(outline.sections, 1):
            label = ("   ✓ ", "success") if number <= outline.written else (f"{number:>4} ", "muted")
            yield Row((label,), (section.heading, ""), ((plural(section.words, "word"), "muted"),))
        yield PlainText(f"{outline.path} · {outline.size}", "muted", gutter=("  ", ""))

    def estimated_height(self) -> int:
        return 3 + len(self._outline.sections)


class SectionProgressItem(TranscriptItem):
    """A bar that shows how many sections of a long document are written."""

    def __init__(self, progress: SectionProgress) -> None:
        self._progress = progress

    def build_parts(self) -> Iterable[Part]:
        done = self._progress.done
        total = max(1, self._progress.total)
        filled = min(_BAR_WIDTH, _BAR_WIDTH * done // total)
        bar = (("█" * filled, "secondary"), ("░" * (_BAR_WIDTH - filled), "faint"))
        count = (f" {done} of {total} ", "bold")
        yield Row((("§ ", "secondary"), *bar, count), (self._progress.heading, "muted"))
