"""What a turn sets out to do, and how far it has come."""

from collections.abc import Iterable

from otto.core.events import Event
from otto.core.text import one_line, plural
from otto.presentation import receipts
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import Part, PlainText, Row

_BAR_CELLS = 16
_HUGE = 10**12


class ChecklistItem(TranscriptItem):
    """Open until it is replaced, by new criteria or by the receipt."""

    foldable = True
    open = True

    def __init__(self, event: Event, again: bool) -> None:
        self._title = receipts.checklist_title(event, again)
        self._points = receipts.checklist(event)

    def build_parts(self) -> Iterable[Part]:
        left = (("◇ ", "secondary"), self._fold_label(self._title, "bold"), self._fold_arrow(), (" ", ""))
        yield Row(left, ("" if self.open else "; ".join(self._points), "muted"))
        for point in self._points if self.open else ():
            yield PlainText(point, "", ("    ", ""), ("  ○ ", "secondary"))

    def estimated_height(self) -> int:
        return 2 + len(self._points) * self.open


class RejectionItem(TranscriptItem):
    def __init__(self, verdict: Event) -> None:
        self._marks = [mark for mark in verdict["criteria"] if mark["met"] != "yes"]

    def build_parts(self) -> Iterable[Part]:
        edge = ("┃ ", "error")
        yield Row((edge, (" ✗ REJECTED ", "error badge"), (" ", "")), ("Sent back for rework", "error"))
        for mark in self._marks:
            text, first = (
                one_line(mark["text"], receipts.MAX_TEXT_CHARS),
                f"┃ {receipts.criterion_style(mark).symbol} ",
            )
            yield PlainText(text, "bold", ("┃   ", "error"), (first, "error"))
            yield PlainText(receipts.criterion_finding(mark), "error", ("┃   ", "error"))

    def estimated_height(self) -> int:
        return 2 + 2 * len(self._marks)


class OutlineItem(TranscriptItem):
    """Shown again on resuming, with the sections that are written ticked and the cost of the rest."""

    def __init__(self, event: Event) -> None:
        self._event, self._sections = event, _planned(event)

    def build_parts(self) -> Iterable[Part]:
        event, kept = self._event, _count(self._event, "kept")
        yield PlainText(_line(event, "title"), "bold", ("  ", ""), ("§ ", "secondary"))
        for number, section in enumerate(self._sections, 1):
            left = (f"{'✓':>4} ", "success") if number <= kept else (f"{number:>4} ", "muted")
            words = ((plural(_count(section, "words"), "word"), "muted"),)
            yield Row((left,), (_line(section, "heading"), ""), words)
        cost = event.get("cost")
        cost = cost if isinstance(cost, int | float) and 0 <= cost < _HUGE else None
        figures = {"sections": self._sections, "words": _count(event, "words"), "cost": cost}
        size = receipts.outline_size(figures | {"cost_partial": event.get("cost_partial") is True})
        rest = " for the rest" * bool(kept and cost is not None)
        yield PlainText(f"{_line(event, 'path')} · {size}{rest}", "muted", ("  ", ""))

    def estimated_height(self) -> int:
        return 3 + len(self._sections)


class SectionProgressItem(TranscriptItem):
    """The bar after a section, or after an outline, where it starts."""

    def __init__(self, event: Event) -> None:
        self._heading = _line(event, "heading")
        if event["stage"] == "outline":
            self._done, self._total = _count(event, "kept"), len(_planned(event))
        else:
            self._done, self._total = _count(event, "index") + 1, _count(event, "total")

    def build_parts(self) -> Iterable[Part]:
        done, total = self._done, max(1, self._total)
        cells = min(_BAR_CELLS, _BAR_CELLS * done // total)
        bar = (("█" * cells, "secondary"), ("░" * (_BAR_CELLS - cells), "faint"))
        yield Row((("§ ", "secondary"), *bar, (f" {done} of {total} ", "bold")), (self._heading, "muted"))


def _planned(outline: Event) -> list[Event]:
    sections = outline.get("sections")
    return (
        [section for section in sections if isinstance(section, dict)] if isinstance(sections, list) else []
    )


def _count(event: Event, name: str) -> int:
    value = event.get(name)
    return value if isinstance(value, int) and 0 <= value < _HUGE else 0


def _line(event: Event, name: str) -> str:
    value = event.get(name)
    return one_line(value) if isinstance(value, str) else ""
