"""The wording of a receipt: how a turn ended, which criteria it met, and what it changed and cost.

The full-screen chat lays the pieces out itself. The other front ends use `as_lines` or `as_markdown`. The
wording of Otto's own runs is in measurements.py, which is imported on use, to keep start-up fast.
Throughout, `end` is a `turn_end` or a `receipt` event, and a `mark` is the verdict on one criterion.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from otto.core.cache_folders import is_cache
from otto.core.entries import Entry, newest_first
from otto.core.events import event_of
from otto.core.statuses import JUDGED_STATUSES
from otto.core.steps import WALK_TOOL
from otto.core.text import dollars, duration, escape_markdown, listing, one_line, plural

if TYPE_CHECKING:
    from otto.core.event_types import CriteriaEvent, ReceiptEvent, TurnEndEvent, VerdictEvent
    from otto.core.json_types import ChangedFile, CriterionMark, StepEvidence, WalkStepEvidence

    EndEvent = TurnEndEvent | ReceiptEvent

# A criterion, a reason or a note is cut to this length.
MAX_TEXT_CHARS = 2000

NO_RECEIPT = "There is no receipt yet"
NO_RUNS = "Otto ran no check for this receipt"
_NOTHING_SHOWN = "Nothing was found wrong, but no run proves the work."


class StatusStyle(NamedTuple):
    """How a status is shown. No two statuses differ by their colour (`tone`) alone."""

    symbol: str
    word: str
    tone: str


class ReceiptHints(NamedTuple):
    """What the user types, in one front end, to change the test commands and to see the output of runs."""

    change_tests: str
    show_runs: str


class FileNote(NamedTuple):
    """A sentence below a receipt's list of files, with the symbol and the colour to show it in."""

    symbol: str
    text: str
    tone: str


CHAT_HINTS = ReceiptHints("/tests", "/runs")
OUTCOME_STYLES = {
    "answered": StatusStyle("·", "Not checked", "muted"),
    "verified": StatusStyle("✓", "Verified", "success"),
    "checked": StatusStyle("○", "Checked", "primary"),
    "rejected": StatusStyle("✗", "Rejected", "error"),
    "blocked": StatusStyle("⊘", "Blocked", "warning"),
    "unverified": StatusStyle("?", "Unverified", "warning"),
    "needs_input": StatusStyle("?", "Needs input", "warning"),
    "failed": StatusStyle("✗", "Failed", "error"),
    "over_budget": StatusStyle("■", "Over budget", "warning"),
    "cancelled": StatusStyle("■", "Stopped", "warning"),
}
CRITERION_STYLES = {
    "yes": StatusStyle("✓", "Met", "success"),
    "no": StatusStyle("✗", "Not met", "error"),
    "blocked": StatusStyle("⊘", "Blocked", "warning"),
    "unknown": StatusStyle("?", "Not checked", "warning"),
}
# The style of a criterion that Otto's runs neither prove nor disprove.
_NOT_PROVEN = StatusStyle("○", "Not proven", "primary")
# What to say about a criterion that was not judged from steps, by the `basis` field of its mark.
_BASIS_NOTES = {
    "answer": "Judged from the answer's own text",
    "check": "Checked by Otto itself, not by the judge",
}
# The note after the criteria's heading, "Done means". The key says where the criteria came from.
_AUTHOR_NOTES = {"person": "edited by you", "earlier": "carried over"}


# The outcome.


def has_receipt(end: EndEvent) -> bool:
    """Whether the turn gets a receipt. Plain conversation, with nothing checked or changed, doesn't."""
    if end["type"] == "receipt" and end["status"] == "answered":
        return False
    if end["status"] in JUDGED_STATUSES or end.get("criteria"):
        return True
    if end.get("files") or end.get("not_undoable") or end.get("runs_later"):
        return True
    return bool(_rebuilt_without_caches(end))


def latest_receipt(entries: Sequence[Entry]) -> EndEvent | None:
    for entry in newest_first(entries):
        if entry.kind == "turn_end" or entry.kind == "receipt":
            end = event_of(entry)
            if has_receipt(end):
                return end
    return None


def receipt_turn(end: EndEvent) -> int | None:
    """The turn that the receipt is about.

    If the user sends a message while an answer is being checked, its `receipt` comes during a later turn.
    """
    return end["of"] if end["type"] == "receipt" else end.get("turn")


def outcome_style(end: EndEvent) -> StatusStyle:
    return OUTCOME_STYLES.get(end["status"]) or StatusStyle("■", one_line(end["status"], 20), "warning")


def outcome_remark(end: EndEvent) -> str:
    """The words after the status, such as "2 of 3 met"."""
    # "Checked: 2 of 2 met" could be read as proof.
    return _join(", ", ["not proven" if end["status"] == "checked" else "", _criteria_tally(end)])


def end_reasons(end: EndEvent) -> list[str]:
    """Sentences on why the turn ended as it did, apart from its criteria."""
    if end.get("pending"):
        return ["Otto didn't finish checking this answer."]
    if end["status"] == "cancelled" and not end.get("reason"):
        return ["Stopped. The work may be unfinished."]
    reasons = [text for text in (end.get("reason"), end.get("error")) if text]
    # A criterion that is not proven gives its own reason.
    marks = end.get("criteria") or ()
    if end["status"] == "checked" and all(mark["met"] == "yes" and not mark.get("shown") for mark in marks):
        reasons.insert(0, _NOTHING_SHOWN)
    return list(dict.fromkeys(reasons))


def models_used(end: EndEvent) -> str:
    """The turn's models. If there were several, each has its number of calls."""
    calls: Counter[str] = Counter()
    for row in end.get("models") or ():
        calls[one_line(row["model"], 100)] += row["calls"]
    if len(calls) == 1:
        return next(iter(calls))
    return ", ".join(f"{model} ×{count}" for model, count in calls.items())


def turn_figures(end: EndEvent) -> str:
    """The turn's calls, time and cost, such as "3 calls · 4.2s · $0.01"."""
    figures = [plural(end["calls"], "call")]
    if (seconds := end.get("seconds")) is not None:
        figures.append(duration(seconds))
    if (cost := end.get("cost")) is not None:
        figures.append(dollars(cost, end.get("cost_partial", False)))
    return " · ".join(figures)


# The criteria, and the evidence for them.


def checklist(event: CriteriaEvent) -> list[str]:
    """What the turn has to achieve: its criteria, then the commands that must pass."""
    checks = [f"`{command}` exits 0" for command in event.get("checks") or ()]
    return [one_line(text, MAX_TEXT_CHARS) for text in (*event["criteria"], *checks)]


def checklist_title(event: CriteriaEvent, *, replaces_earlier: bool = False) -> str:
    note = _AUTHOR_NOTES.get(event.get("by", ""))
    if not note and replaces_earlier:
        note = "rewritten"
    return f"Done means ({note})" if note else "Done means"


def _criteria_tally(end: EndEvent) -> str:
    """How many criteria were met, such as "2 of 3 met". It is "" if none was checked."""
    marks = end.get("criteria") or ()
    if all(mark["met"] == "unknown" for mark in marks):
        return ""
    met_count = sum(mark["met"] == "yes" for mark in marks)
    return f"{met_count} of {len(marks)} met"


def unmet_criteria(verdict: VerdictEvent) -> list[CriterionMark]:
    return [mark for mark in verdict["criteria"] if mark["met"] != "yes"]


def rework_style(verdict: VerdictEvent) -> StatusStyle:
    """How to show an answer that goes back to the worker. Its `word` is a sentence with no full stop."""
    if verdict["status"] == "checked":
        return _NOT_PROVEN._replace(word="Nothing proves the work yet, so Otto asked for a test")
    return OUTCOME_STYLES["rejected"]._replace(word="The answer was rejected, and goes back for rework")


def rework_finding(mark: CriterionMark) -> str:
    """What was found about a criterion that is not met, on one line."""
    return measured_note(mark) or criterion_finding(mark).removesuffix(".")


def criterion_style(mark: CriterionMark) -> StatusStyle:
    if mark["met"] == "unknown" and mark.get("measured"):
        return _NOT_PROVEN
    return CRITERION_STYLES.get(mark["met"], CRITERION_STYLES["unknown"])


def criterion_finding(mark: CriterionMark) -> str:
    """The judge's reason for a mark. Unless the criterion was met, a label such as "Not met" comes first."""
    if mark["met"] == "yes" or _is_unmet_by_runs(mark):
        return _reason(mark)
    return _join(": ", [criterion_style(mark).word, _reason(mark)])


def measured_note(mark: CriterionMark) -> str:
    """What Otto's own runs found, with the tests that it is about: "failed before, passes now: test_add".

    If that is why the criterion was not met, a label such as "Not met" comes first.
    """
    label = criterion_style(mark).word if _is_unmet_by_runs(mark) else ""
    return _join(" · ", [label, _measured(mark)])


def shown_steps(mark: CriterionMark) -> list[StepEvidence]:
    """The cited steps that a receipt lists at first sight.

    Where Otto's runs measured the criterion, the worker's commands and edits are only claims, and a piped
    command's "exit 0" would mislead. A walk is the one step that Otto can't run again.
    """
    steps = mark.get("evidence") or []
    return [step for step in steps if step["name"] == WALK_TOOL] if mark.get("measured") else steps


def _measured(mark: CriterionMark) -> str:
    return _join(": ", [one_line(mark.get("measured", ""), MAX_TEXT_CHARS), listing(mark.get("tests", ()))])


def _is_unmet_by_runs(mark: CriterionMark) -> bool:
    """Whether Otto's runs took the judge's "yes" away. The mark's `why` then only restates `measured`."""
    return mark["met"] != "yes" and bool(mark.get("measured"))


def _reason(mark: CriterionMark) -> str:
    return "" if _is_unmet_by_runs(mark) else one_line(mark.get("why") or "", MAX_TEXT_CHARS)


def basis_note(mark: CriterionMark) -> str:
    """What the verdict is based on, where that is not a list of steps."""
    return _BASIS_NOTES.get(mark.get("basis", ""), "")


def step_name(step: StepEvidence, turn: int | None) -> str:
    """Name a step that is cited as evidence: "step 3", or "judge 1" for the judge's own first step.

    If the step is not from the turn `turn`, the name starts with its own turn.
    """
    name = f"{one_line(step.get('job') or 'step', 20)} {step['step']}"
    if turn and step.get("turn") not in (None, turn):
        return f"turn {step['turn']} {name}"
    return name


def step_action(step: StepEvidence) -> str:
    """What a step did: a shell command as it is, or a tool's name and its target."""
    target = one_line(step["target"], 400)
    if step["name"] == "execute_bash":
        return target
    return f"{one_line(step['name'], 60)} {target}".strip()


def step_result(step: StepEvidence) -> str:
    if step.get("exit_code") is not None:
        return f"exit {step['exit_code']}"
    result = one_line(step.get("summary") or step["outcome"], 80)
    # Only a walk has this field. It means that the code changed after the walk.
    return f"{result} · stale" if step.get("stale") else result


def uncited_walks(end: EndEvent) -> list[WalkStepEvidence]:
    """The turn's walks that no criterion shows as its evidence. One that is stale is listed in any case."""
    cited = {
        (step.get("turn"), step.get("job"), step["step"])
        for mark in end.get("criteria") or ()
        for step in mark.get("evidence") or ()
    }
    return [
        walk
        for walk in end.get("walks") or ()
        if walk.get("stale") or (walk["turn"], walk["job"], walk["step"]) not in cited
    ]


# The files.


def changed_file_count(end: EndEvent) -> int:
    """How many files changed. If there are many, the event's `files` lists only some."""
    return max(end.get("files_changed") or 0, len(end.get("files") or ()))


def file_change(file: ChangedFile) -> str:
    """What happened to the file, such as "added" or "edited"."""
    return "mode changed" if file["change"] == "mode" else one_line(file["change"], 20)


def line_counts(file: ChangedFile) -> tuple[str, str]:
    """The lines added and removed, as "+2" and "-1". A count that is zero or unknown gives ""."""
    added = file.get("added")
    removed = file.get("removed")
    return f"+{added:,}" if added else "", f"-{removed:,}" if removed else ""


def file_remark(file: ChangedFile) -> str:
    return "(may not be Otto's)" if file.get("uncertain") else ""


def file_notes(end: EndEvent) -> list[FileNote]:
    """A sentence for each change that the list of files doesn't explain."""
    # This import is delayed to keep start-up fast. The chat loads this module before it has any receipt.
    from otto.core.change_notes import rebuilt_note, run_later_note

    notes = [FileNote("!", run_later_note(file), "warning") for file in end.get("runs_later") or ()]
    for sentence in end.get("not_undoable") or ():
        notes.append(FileNote("!", one_line(sentence, MAX_TEXT_CHARS), "warning"))
    if rebuilt := _rebuilt_without_caches(end):
        notes.append(FileNote("·", rebuilt_note(rebuilt), "muted"))
    return notes


def _rebuilt_without_caches(end: EndEvent) -> list[str]:
    """The rebuildable folders that are worth a mention. Almost every run of the tests changes a cache."""
    return [name for name in end.get("rebuilt") or () if not is_cache(name)]


# The whole receipt.


def as_lines(end: EndEvent, hints: ReceiptHints = CHAT_HINTS) -> Iterator[str]:
    """The receipt as plain text. The first line is its headline."""
    from otto.presentation import measurements

    outcome = outcome_style(end)
    turn = receipt_turn(end)
    yield _join(": ", [f"{outcome.symbol} {outcome.word.upper()}", outcome_remark(end)])
    if summary := measurements.summarize_tests(end):
        yield f"  {summary}"
    yield from (f"  {line.text}" for line in measurements.detail_lines(end))
    for reason in end_reasons(end):
        yield f"  {one_line(reason, MAX_TEXT_CHARS)}"
    for mark in end.get("criteria") or ():
        yield f"  {criterion_style(mark).symbol} {one_line(mark['text'], MAX_TEXT_CHARS)}"
        notes = (measured_note(mark), criterion_finding(mark), basis_note(mark))
        yield from (f"      {note}" for note in notes if note)
        yield from (f"      {_plain_step(step, turn)}" for step in shown_steps(mark))
    for walk in uncited_walks(end):
        yield f"  {_plain_step(walk, turn)}"
    files = end.get("files") or ()
    for file in files:
        path = one_line(file["path"], 400)
        yield "  " + _join(" ", [file_change(file), path, *line_counts(file), file_remark(file)])
    if unlisted_count := changed_file_count(end) - len(files):
        yield f"  and {plural(unlisted_count, 'more file')}"
    for file_note in file_notes(end):
        yield f"  {file_note.symbol} {file_note.text}"
    if commands := measurements.chosen_commands(end):
        yield f"  Tested with {' and '.join(commands)} (to change that: {hints.change_tests})"
    if runs := end.get("runs"):
        yield f"  Output of {plural(len(runs), 'run')}: {hints.show_runs}"
    yield f"  {_footer(end)}"


def as_markdown(end: EndEvent, hints: ReceiptHints | None = None) -> str:
    """The receipt as Markdown. Text from a model or a file name is escaped.

    Without `hints`, it suits a reader who is not using Otto, as in a pull request.
    """
    from otto.presentation import measurements

    outcome = outcome_style(end)
    turn = receipt_turn(end)
    blocks = ["### " + _join(": ", [f"{outcome.symbol} {outcome.word}", outcome_remark(end)])]
    if summary := measurements.summarize_tests(end):
        blocks.append(f"**{summary}**")
    blocks += [_escape_block(line.text) for line in measurements.detail_lines(end)]
    blocks += [f"> {_escape_block(reason)}" for reason in end_reasons(end)]
    blocks.append("\n".join(_markdown_criterion(mark, turn) for mark in end.get("criteria") or ()))
    if walks := uncited_walks(end):
        blocks.append("**Walked through**")
        blocks.append("\n".join(f"- {_markdown_step(walk, turn)}" for walk in walks))
    if end.get("files"):
        blocks.append(f"**{plural(changed_file_count(end), 'file')} changed**")
        blocks.append("\n".join(_markdown_file_rows(end)))
    blocks += [_escape_block(note.text) for note in file_notes(end)]
    if commands := measurements.chosen_commands(end):
        hint = f" (to change that: `{hints.change_tests}`)" if hints else ""
        blocks.append(f"Tested with {' and '.join(map(_inline_code, commands))}{hint}")
    if hints and (runs := end.get("runs")):
        blocks.append(f"Output of {plural(len(runs), 'run')}: `{hints.show_runs}`")
    blocks.append(f"Otto · {escape_markdown(_footer(end))}")
    return _join("\n\n", blocks)


def _join(separator: str, parts: Iterable[str]) -> str:
    """Join the parts that aren't empty."""
    return separator.join(part for part in parts if part)


def _footer(end: EndEvent) -> str:
    return _join(" · ", [models_used(end), turn_figures(end)])


def _plain_step(step: StepEvidence, turn: int | None) -> str:
    return f"{step_name(step, turn)}: {step_action(step)} ({step_result(step)})"


def _markdown_step(step: StepEvidence, turn: int | None) -> str:
    name = escape_markdown(step_name(step, turn))
    return f"{_inline_code(step_action(step))} → {escape_markdown(step_result(step))} ({name})"


def _markdown_criterion(mark: CriterionMark, turn: int | None) -> str:
    checkbox = "[x]" if mark["met"] == "yes" else f"[ ] **{criterion_style(mark).word}:**"
    lines = [f"- {checkbox} {escape_markdown(mark['text'])}"]
    notes = (_measured(mark), _reason(mark), basis_note(mark))
    lines += [f"  - {_escape_block(note)}" for note in notes if note]
    lines += [f"  - {_markdown_step(step, turn)}" for step in shown_steps(mark)]
    return "\n".join(lines)


def _markdown_file_rows(end: EndEvent) -> Iterator[str]:
    files = end.get("files") or ()
    for file in files:
        path = _inline_code(file["path"])
        yield "- " + _join(" ", [path, file_change(file), *line_counts(file), file_remark(file)])
    if unlisted_count := changed_file_count(end) - len(files):
        yield f"- and {unlisted_count:,} more"


def _escape_block(text: str) -> str:
    """Escape text that starts a Markdown block, where a dash or a number would otherwise open a list."""
    return re.sub(r"^(\d*)([-+.)])(?=\s|-|$)", r"\1\\\2", escape_markdown(text))


def _inline_code(text: str) -> str:
    text = one_line(text, 400)
    if "`" not in text:
        return f"`{text}`"
    ticks = "`" * (1 + max(map(len, re.findall("`+", text))))
    return f"{ticks} {text} {ticks}"
