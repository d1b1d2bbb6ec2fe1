"""The receipt that closes a turn. Folding hides detail, never a cause."""

from collections.abc import Iterable

from otto.core.events import Event
from otto.core.text import one_line, plural
from otto.presentation import receipts
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import BoxEdge, BoxedPart, Part, PlainText, Row, Span, StepKey, split_text

FILES_SHOWN = 5

_INDENT = ("  ", "")


def _key(step: Event, turn: int | None) -> StepKey:
    return step.get("turn") or turn or 0, step.get("job"), step["step"]


class ReceiptItem(TranscriptItem):
    """`message` names the turn of a receipt that comes after the person has moved on."""

    def __init__(self, end: Event, message: str = "") -> None:
        self.end, self._message = end, message
        self._outcome = receipts.outcome_style(end)
        self._marks: list[Event] = end.get("criteria") or []
        self._files: list[Event] = end.get("files") or []
        self._walks = receipts.uncited_walks(end)
        self._heavy = end["status"] not in ("verified", "answered")
        self.foldable = len(self._files) > FILES_SHOWN or any(
            mark["met"] == "yes" and mark.get("why") for mark in self._marks
        )

    @property
    def cited_steps(self) -> list[StepKey]:
        turn = receipts.receipt_turn(self.end)
        steps = (step for mark in self._marks for step in mark.get("evidence") or ())
        return list(dict.fromkeys(_key(step, turn) for step in (*steps, *self._walks)))

    def build_parts(self) -> Iterable[Part]:
        mark, word, tone = self._outcome
        tally = receipts.criteria_tally(self.end)
        title: list[Span] = [(f" {mark} {word.upper()} ", f"{tone} badge")]
        title += [(f" {tally}", "bold")] * bool(tally)
        fold = (
            (self._fold_label("less" if self.open else "more", "muted"), self._fold_arrow())
            if self.foldable
            else ()
        )
        yield BoxEdge("top", tone, self._heavy, tuple(title), fold)
        walks = [self._step(walk, "↳ ") for walk in self._walks]
        sections = [[*self._causes(), *self._criteria(), *walks], [*self._changes(), *self._figures()]]
        for number, section in enumerate(filter(None, sections)):
            if number:
                yield BoxEdge("middle", tone, self._heavy)
            yield from section
        keys = (("^g", "key"), (" proof  ", "muted")) if self.cited_steps else ()
        # A long receipt's title scrolls away, so its last line repeats the outcome.
        yield BoxEdge(
            "bottom",
            tone,
            self._heavy,
            ((f"{mark} {word}", tone),),
            (*keys, ("alt+r", "key"), (" copy", "muted")),
        )

    def estimated_height(self) -> int:
        files = len(self._files[: None if self.open else FILES_SHOWN])
        return 5 + 3 * len(self._marks) + len(self._walks) + files + 2 * len(receipts.file_notes(self.end))

    def _framed(self, part: PlainText | Row, link: StepKey | None = None) -> BoxedPart:
        return BoxedPart(part, self._outcome.tone, self._heavy, link)

    def _causes(self) -> Iterable[Part]:
        if self._message:
            yield self._framed(Row((("For ", "muted"), ("▌", "primary")), (self._message, "")))
        for cause in receipts.end_reasons(self.end):
            yield from (self._framed(PlainText(run, self._outcome.tone)) for run in split_text(cause))

    def _criteria(self) -> Iterable[Part]:
        for mark in self._marks:
            sign, met = receipts.criterion_style(mark), mark["met"] == "yes"
            text = one_line(mark["text"], receipts.MAX_TEXT_CHARS)
            yield self._framed(
                PlainText(text, "" if met else "bold", _INDENT, (f"{sign.symbol} ", sign.tone))
            )
            if (finding := receipts.criterion_finding(mark)) and (self.open or not met):
                yield self._framed(PlainText(finding, "muted" if met else sign.tone, _INDENT))
            yield from (self._step(step, "  ↳ ") for step in mark.get("evidence") or ())
            if basis := receipts.basis_note(mark):
                yield self._framed(PlainText(basis, "thought", ("    ", ""), ("  ↳ ", "faint")))

    def _step(self, step: Event, lead: str) -> Part:
        turn = receipts.receipt_turn(self.end)
        left = ((lead, "faint"), (receipts.step_name(step, turn), "link"), (" ", ""))
        passed = step["outcome"] == "ok" and not step.get("exit_code")
        result = (receipts.step_result(step), "muted" if passed else "error")
        return self._framed(Row(left, (receipts.step_action(step), "muted"), (result,)), _key(step, turn))

    def _changes(self) -> Iterable[Part]:
        shown = self._files[: None if self.open else FILES_SHOWN]
        for file in shown:
            added, removed = receipts.line_counts(file)
            counts = ((added, "success"), (" " * bool(added and removed), ""), (removed, "error"))
            left = ((f"{receipts.file_change(file):<7} ", "muted"),)
            yield self._framed(
                Row(
                    left, (f"{one_line(file['path'], 400)} {receipts.file_remark(file)}".rstrip(), ""), counts
                )
            )
        if more := receipts.changed_file_count(self.end) - len(shown):
            yield self._framed(PlainText(f"and {plural(more, 'more file')}", "muted"))
        for note in receipts.file_notes(self.end):
            yield self._framed(PlainText(note.word, note.tone, _INDENT, (f"{note.symbol} ", note.tone)))

    def _figures(self) -> Iterable[Part]:
        facts = (receipts.turn_figures(self.end), receipts.models_used(self.end))
        yield self._framed(PlainText(" · ".join(filter(None, facts)), "muted"))
