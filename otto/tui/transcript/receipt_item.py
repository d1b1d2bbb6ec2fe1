"""The transcript item for a turn's receipt, drawn as a box."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from otto.core.text import one_line, plural
from otto.presentation import receipts
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import (
    BoxEdge,
    BoxedPart,
    Part,
    PlainText,
    Row,
    RunKey,
    Span,
    StepKey,
    split_text,
)

if TYPE_CHECKING:
    from otto.core.json_types import ChangedFile, CriterionMark, StepEvidence
    from otto.presentation.receipts import EndEvent

# A folded receipt lists at most this many files.
MAX_FOLDED_FILES = 5

_INDENT = ("  ", "")
_NOTE_INDENT = ("    ", "")
_NOTE_ARROW = ("  ↳ ", "faint")


class ReceiptItem(TranscriptItem):
    """A turn's receipt.

    When it is folded, it hides some of the files, the reasons why criteria were met, and the worker's steps
    for a criterion that Otto measured itself. It always shows why something failed.

    A receipt can arrive after the user has sent another message. It then quotes `earlier_prompt`, the message
    that it is about.
    """

    def __init__(self, end: EndEvent, earlier_prompt: str = "") -> None:
        self.end = end
        self.runs = end.get("runs") or []
        self._earlier_prompt = earlier_prompt
        self._turn = receipts.receipt_turn(end)
        self._outcome = receipts.outcome_style(end)
        self._marks = end.get("criteria") or []
        self._files = end.get("files") or []
        self._walks = receipts.uncited_walks(end)
        self._has_heavy_border = end["status"] not in ("verified", "checked", "answered")
        has_hidden_reasons = any(mark["met"] == "yes" and mark.get("why") for mark in self._marks)
        has_hidden_steps = any(
            receipts.shown_steps(mark) != (mark.get("evidence") or []) for mark in self._marks
        )
        self.foldable = has_hidden_reasons or has_hidden_steps or len(self._files) > MAX_FOLDED_FILES

    @property
    def cited_steps(self) -> list[StepKey]:
        """The steps that the receipt links to, in order and without repeats."""
        evidence = [step for mark in self._marks for step in mark.get("evidence") or ()]
        return list(dict.fromkeys(self._step_key(step) for step in (*evidence, *self._walks)))

    def build_parts(self) -> Iterable[Part]:
        yield self._top_edge()
        if self._earlier_prompt:
            yield self._boxed(Row((("For ", "muted"), ("▌", "primary")), (self._earlier_prompt, "")))
        verdict_parts = [*self._measured_parts(), *self._reason_parts(), *self._criteria_parts()]
        verdict_parts += [self._step_part(walk, "↳ ") for walk in self._walks]
        if verdict_parts:
            yield from verdict_parts
            yield BoxEdge("middle", self._outcome.tone, self._has_heavy_border)
        yield from self._file_parts()
        yield from self._test_command_parts()
        figures = (receipts.turn_figures(self.end), receipts.models_used(self.end))
        yield self._boxed(PlainText(" · ".join(text for text in figures if text), "muted"))
        yield self._bottom_edge()

    def estimated_height(self) -> int:
        criteria_height = 3 * len(self._marks) + len(self._walks)
        files_height = len(self._shown_files()) + 2 * len(receipts.file_notes(self.end))
        measured_height = 2 * ("tests" in self.end) + len(self.end.get("caveats", ()))
        return 5 + measured_height + criteria_height + files_height

    def _top_edge(self) -> BoxEdge:
        outcome = self._outcome
        title: list[Span] = [(f" {outcome.symbol} {outcome.word.upper()} ", f"{outcome.tone} badge")]
        if remark := receipts.outcome_remark(self.end):
            title.append((f" {remark}", "bold"))
        fold_control: tuple[Span, ...] = ()
        if self.foldable:
            fold_control = (self._fold_label("less" if self.open else "more", "muted"), self._fold_arrow())
        return BoxEdge("top", outcome.tone, self._has_heavy_border, left=tuple(title), right=fold_control)

    def _bottom_edge(self) -> BoxEdge:
        outcome = self._outcome
        hints: tuple[Span, ...] = (("alt+r", "key"), (" copy", "muted"))
        if self.cited_steps:
            hints = (("^g", "key"), (" steps  ", "muted"), *hints)
        if self.runs:
            hints = (("alt+g", "key"), (" output  ", "muted"), *hints)
        # A long receipt's title scrolls out of view, so its last line repeats the outcome.
        label = (f"{outcome.symbol} {outcome.word}", outcome.tone)
        return BoxEdge("bottom", outcome.tone, self._has_heavy_border, left=(label,), right=hints)

    def _boxed(self, part: PlainText | Row, link: StepKey | RunKey | None = None) -> BoxedPart:
        return BoxedPart(part, self._outcome.tone, self._has_heavy_border, link)

    def _measured_parts(self) -> Iterable[Part]:
        from otto.presentation import measurements

        if summary := measurements.summarize_tests(self.end):
            yield self._boxed(PlainText(summary, "bold"), link=RunKey(0) if self.runs else None)
        for line in measurements.detail_lines(self.end):
            yield self._boxed(PlainText(line.text, line.tone, _INDENT, first_gutter=("", "")))

    def _test_command_parts(self) -> Iterable[Part]:
        from otto.presentation import measurements

        hint = ((receipts.CHAT_HINTS.change_tests, "key"), (" to change", "muted"))
        for command in measurements.chosen_commands(self.end):
            yield self._boxed(Row((("tests   ", "muted"),), (command, ""), hint))

    def _reason_parts(self) -> Iterable[Part]:
        for reason in receipts.end_reasons(self.end):
            yield from (self._boxed(PlainText(piece, self._outcome.tone)) for piece in split_text(reason))

    def _criteria_parts(self) -> Iterable[Part]:
        for mark in self._marks:
            style = receipts.criterion_style(mark)
            is_met = mark["met"] == "yes"
            text = one_line(mark["text"], receipts.MAX_TEXT_CHARS)
            symbol = (f"{style.symbol} ", style.tone)
            yield self._boxed(PlainText(text, "" if is_met else "bold", _INDENT, symbol))
            if measured := receipts.measured_note(mark):
                tone = "muted" if is_met and not mark.get("shown") else style.tone
                yield self._boxed(PlainText(measured, tone, _NOTE_INDENT, _NOTE_ARROW), self._first_run(mark))
            finding = receipts.criterion_finding(mark)
            if finding and (self.open or not is_met):
                yield self._boxed(PlainText(finding, "muted" if is_met else style.tone, _INDENT))
            steps = mark.get("evidence") if self.open else receipts.shown_steps(mark)
            yield from (self._step_part(step, "  ↳ ") for step in steps or ())
            if basis := receipts.basis_note(mark):
                yield self._boxed(PlainText(basis, "thought", _NOTE_INDENT, _NOTE_ARROW))

    def _first_run(self, mark: CriterionMark) -> RunKey | None:
        return next((RunKey(index) for index in mark.get("runs", ()) if index < len(self.runs)), None)

    def _step_part(self, step: StepEvidence, prefix: str) -> Part:
        name = ((prefix, "faint"), (receipts.step_name(step, self._turn), "link"), (" ", ""))
        passed = step["outcome"] == "ok" and not step.get("exit_code")
        result = (receipts.step_result(step), "muted" if passed else "error")
        row = Row(name, (receipts.step_action(step), "muted"), (result,))
        return self._boxed(row, link=self._step_key(step))

    def _step_key(self, step: StepEvidence) -> StepKey:
        return StepKey(step.get("turn") or self._turn or 0, step.get("job"), step["step"])

    def _shown_files(self) -> list[ChangedFile]:
        return self._files if self.open else self._files[:MAX_FOLDED_FILES]

    def _file_parts(self) -> Iterable[Part]:
        shown_files = self._shown_files()
        for file in shown_files:
            change = (f"{receipts.file_change(file):<7} ", "muted")
            path = f"{one_line(file['path'], 400)} {receipts.file_remark(file)}".rstrip()
            added, removed = receipts.line_counts(file)
            counts = ((added, "success"), (" " if added and removed else "", ""), (removed, "error"))
            yield self._boxed(Row((change,), (path, ""), counts))
        if hidden_count := receipts.changed_file_count(self.end) - len(shown_files):
            yield self._boxed(PlainText(f"and {plural(hidden_count, 'more file')}", "muted"))
        for note in receipts.file_notes(self.end):
            yield self._boxed(PlainText(note.text, note.tone, _INDENT, (f"{note.symbol} ", note.tone)))
