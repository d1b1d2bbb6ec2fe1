"""The wording of a receipt, shared by every front end. `end` is a `turn_end` or a `receipt` event."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from otto.core.cache_folders import is_cache
from otto.core.change_notes import rebuilt_note, run_later_note
from otto.core.events import Event
from otto.core.statuses import JUDGED_STATUSES
from otto.core.text import dollars, duration, escape_markdown, one_line, plural

MAX_TEXT_CHARS = 2000


class StatusStyle(NamedTuple):
    """No two outcomes differ by `tone` alone."""

    symbol: str
    word: str
    tone: str


OUTCOME_STYLES = {
    "answered": StatusStyle("·", "Not checked", "muted"),
    "verified": StatusStyle("✓", "Verified", "success"),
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
_HOLDS = {
    "evidence": "Nothing has passed since the last change, so Otto asked for a check.",
    "claimed_action": "The reply claims work that no step did, so Otto sent it back.",
    "own_tests": "Only the model's own tests have passed, so Otto asked it to use what it built.",
    "launch": "What was built has only been started, so Otto asked the model to use it.",
}

_BASES = {"answer": "Rests on the answer's own text", "check": "Decided by code, not by the judge"}
_NO_VERDICT = "The checking never finished."


def outcome_style(end: Event) -> StatusStyle:
    return OUTCOME_STYLES.get(end["status"]) or StatusStyle("■", one_line(end["status"], 20), "warning")


def criterion_style(mark: Event) -> StatusStyle:
    return CRITERION_STYLES.get(mark["met"], CRITERION_STYLES["unknown"])


def has_receipt(end: Event) -> bool:
    """Conversation has none."""
    if end["type"] == "receipt" and end["status"] == "answered":
        return False
    shown = ("criteria", "files", "not_undoable", "runs_later")
    beyond_caches = any(not is_cache(name) for name in end.get("rebuilt") or ())
    return end["status"] in JUDGED_STATUSES or any(map(end.get, shown)) or beyond_caches


def criteria_tally(end: Event) -> str:
    marks = end.get("criteria") or ()
    if all(mark["met"] == "unknown" for mark in marks):
        return ""
    met = sum(mark["met"] == "yes" for mark in marks)
    return f"{met} of {len(marks)} met"


def end_reasons(end: Event) -> list[str]:
    """Why the turn ended as it did, apart from its marks."""
    if end.get("pending"):
        return [_NO_VERDICT]
    if end["status"] == "cancelled" and not end.get("reason"):
        return ["Stopped. The work may be unfinished."]
    return list(dict.fromkeys(filter(None, (end.get("reason"), end.get("error")))))


def criterion_finding(mark: Event) -> str:
    """Anything short of met is spelled out, so that it doesn't hang on one symbol."""
    why = one_line(mark.get("why") or "", MAX_TEXT_CHARS)
    if mark["met"] == "yes":
        return why
    return f"{criterion_style(mark).word}: {why}" if why else criterion_style(mark).word


def basis_note(mark: Event) -> str:
    return _BASES.get(mark.get("basis", ""), "")


def step_name(step: Event, turn: int | None) -> str:
    earlier = f"turn {step['turn']} " if step.get("turn") not in (None, turn) and turn else ""
    return f"{earlier}{one_line(step.get('job') or 'step', 20)} {step['step']}"


def step_action(step: Event) -> str:
    """A command speaks for itself; any other call needs its tool's name."""
    target = one_line(step["target"], 400)
    return target if step["name"] == "execute_bash" else f"{one_line(step['name'], 60)} {target}".strip()


def step_result(step: Event) -> str:
    if step.get("exit_code") is not None:
        return f"exit {step['exit_code']}"
    return one_line(step.get("summary") or step["outcome"], 80) + " · stale" * bool(step.get("stale"))


def uncited_walks(end: Event) -> list[Event]:
    """Those that no mark shows already."""
    shown = [step for mark in end.get("criteria") or () for step in mark.get("evidence") or ()]
    keys = {(step.get("turn"), step.get("job"), step["step"]) for step in shown}
    return [walk for walk in end.get("walks") or () if (walk["turn"], walk["job"], walk["step"]) not in keys]


def receipt_turn(end: Event) -> int | None:
    turn: int | None = end.get("of", end.get("turn"))
    return turn


def file_change(file: Event) -> str:
    return "mode changed" if file["change"] == "mode" else one_line(file["change"], 20)


def line_counts(file: Event) -> tuple[str, str]:
    added, removed = file.get("added"), file.get("removed")
    return f"+{added:,}" if added else "", f"-{removed:,}" if removed else ""


def changed_file_count(end: Event) -> int:
    return max(end.get("files_changed") or 0, len(end.get("files") or ()))


def file_remark(file: Event) -> str:
    return "(may not be Otto's)" if file.get("uncertain") else ""


def file_notes(end: Event) -> list[StatusStyle]:
    """What the list of files leaves out, a sentence each."""
    notes = [StatusStyle("!", run_later_note(row), "warning") for row in end.get("runs_later") or ()]
    notes += [
        StatusStyle("!", one_line(gap, MAX_TEXT_CHARS), "warning") for gap in end.get("not_undoable") or ()
    ]
    if rebuilt := end.get("rebuilt"):
        notes.append(StatusStyle("·", rebuilt_note(rebuilt), "muted"))
    return notes


def models_used(end: Event) -> str:
    calls: Counter[str] = Counter()
    for used in end.get("models") or ():
        calls[one_line(used["model"], 100)] += used["calls"]
    return ", ".join(f"{model} ×{count}" if len(calls) > 1 else model for model, count in calls.items())


def turn_figures(end: Event) -> str:
    found = [plural(end["calls"], "call")]
    if end.get("seconds") is not None:
        found.append(duration(end["seconds"]))
    if end.get("cost") is not None:
        found.append(dollars(end["cost"], end.get("cost_partial", False)))
    return " · ".join(found)


def checklist(criteria: Event) -> list[str]:
    """The points of a `criteria` event."""
    checks = [f"`{command}` exits 0" for command in criteria.get("checks") or ()]
    return [one_line(text, MAX_TEXT_CHARS) for text in (*criteria["criteria"], *checks)]


def checklist_title(criteria: Event, again: bool = False) -> str:
    notes = {"person": " (edited by you)", "earlier": " (carried over)"}
    return "Done means" + notes.get(criteria.get("by", ""), " (rewritten)" if again else "")


def status_note(event: Event) -> str:
    """One line on why the work took a turn, or nothing for an event that gives none."""
    match event["type"]:
        case "mode" if event.get("escalated"):
            return f"Escalated to {one_line(event['mode'], 40)} mode, starting again from the criteria."
        case "mode":
            return f"Mode: {one_line(event['mode'], 40)}" + (
                "" if event["by"] == "person" else ", for this turn"
            )
        case "note" if event.get("lesson"):
            return f"Lesson: {one_line(event['lesson'], MAX_TEXT_CHARS)}"
        case "hold":
            return _HOLDS.get(event["key"], "")
    return ""


def outline_size(outline: Event) -> str:
    cost = outline.get("cost")
    price = "cost unknown" if cost is None else f"about {dollars(cost, outline.get('cost_partial', False))}"
    return f"{plural(len(outline['sections']), 'section')} · {plural(outline['words'], 'word')} · {price}"


def as_lines(end: Event) -> Iterator[str]:
    outcome = outcome_style(end)
    yield ": ".join(filter(None, (f"{outcome.symbol} {outcome.word.upper()}", criteria_tally(end))))
    yield from (f"  {one_line(cause, MAX_TEXT_CHARS)}" for cause in end_reasons(end))
    for mark in end.get("criteria") or ():
        yield f"  {criterion_style(mark).symbol} {one_line(mark['text'], MAX_TEXT_CHARS)}"
        yield from (f"      {note}" for note in (criterion_finding(mark), basis_note(mark)) if note)
        for step in mark.get("evidence") or ():
            yield f"      {step_name(step, receipt_turn(end))}: {step_action(step)} ({step_result(step)})"
    for walk in uncited_walks(end):
        yield f"  {step_name(walk, receipt_turn(end))}: {step_action(walk)} ({step_result(walk)})"
    files = end.get("files") or ()
    for file in files:
        yield " ".join(
            filter(
                None,
                (
                    f"  {file_change(file)}",
                    one_line(file["path"], 400),
                    *line_counts(file),
                    file_remark(file),
                ),
            )
        )
    if more := changed_file_count(end) - len(files):
        yield f"  and {plural(more, 'more file')}"
    yield from (f"  {note.symbol} {note.word}" for note in file_notes(end))
    yield f"  {_footer(end)}"


def as_markdown(end: Event) -> str:
    """For a pull request. Whatever a model or a file name holds is shown, never interpreted."""
    outcome = outcome_style(end)
    blocks = ["### " + ": ".join(filter(None, (f"{outcome.symbol} {outcome.word}", criteria_tally(end))))]
    blocks += [f"> {_sentence(cause)}" for cause in end_reasons(end)]
    blocks.append("\n".join(line for mark in end.get("criteria") or () for line in _bullets(mark, end)))
    if walks := uncited_walks(end):
        blocks += ["**Walked through**", "\n".join(f"- {_step_bullet(walk, end)}" for walk in walks)]
    if files := end.get("files"):
        rows = [
            " ".join(filter(None, (_code(f["path"]), file_change(f), *line_counts(f), file_remark(f))))
            for f in files
        ]
        rows += [f"and {more:,} more"] if (more := changed_file_count(end) - len(files)) else []
        blocks += [
            f"**{plural(changed_file_count(end), 'file')} changed**",
            "\n".join(f"- {row}" for row in rows),
        ]
    blocks += [_sentence(note.word) for note in file_notes(end)]
    blocks.append(f"Otto · {escape_markdown(_footer(end))}")
    return "\n\n".join(filter(None, blocks))


def _footer(end: Event) -> str:
    return " · ".join(filter(None, (models_used(end), turn_figures(end))))


def _bullets(mark: Event, end: Event) -> Iterator[str]:
    met = mark["met"] == "yes"
    checkbox = "[x]" if met else f"[ ] **{criterion_style(mark).word}:**"
    yield f"- {checkbox} {escape_markdown(mark['text'])}"
    yield from (f"  - {_sentence(note)}" for note in (mark.get("why"), basis_note(mark)) if note)
    yield from (f"  - {_step_bullet(step, end)}" for step in mark.get("evidence") or ())


def _step_bullet(step: Event, end: Event) -> str:
    name = escape_markdown(step_name(step, receipt_turn(end)))
    return f"{_code(step_action(step))} → {escape_markdown(step_result(step))} ({name})"


def _sentence(text: str) -> str:
    """At the start of a block, a dash or a number would open a list."""
    return re.sub(r"^(\d*)([-+.)])(?=\s|-|$)", r"\1\\\2", escape_markdown(text))


def _code(text: str) -> str:
    text = one_line(text, 400)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"
