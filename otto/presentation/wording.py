"""The sentences that every front end uses to describe an event. A receipt's wording is in receipts.py."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from otto.core.events import SET_ASIDE, Event
from otto.core.text import dollars, one_line, plural, tokens, turn_range

if TYPE_CHECKING:
    from otto.core.event_types import (
        ApprovalRequestEvent,
        CheckProgressEvent,
        CompactionEvent,
        DocumentOutlineEvent,
        DocumentSectionEvent,
        NoteEvent,
        PortOpenedEvent,
        UndoEvent,
    )
    from otto.core.json_types import CheckRunJson

# Which files a check ran on, by the `files` field of its run.
_RUN_FILES = {
    "before": "on the starting files",
    "after": "on the final files",
    "old tests on new code": "with the old tests on the new code",
    "new tests on old code": "with the new tests on the old code",
}
# The line to show for a hold, by the `key` field of its event. Other holds are not shown.
_HOLD_NOTES = {
    "evidence": "Otto has no check to run, so it asked the model for one.",
    "claimed_action": "The reply claims work that no step did, so Otto sent it back to the model.",
    "own_tests": "Only the model's own tests have passed, so Otto asked it to try out what it built.",
    "launch": "The model has only started what it built, so Otto asked it to try it out.",
}
_PAST_TENSE = {"undo": "undid", "redo": "redid"}
# A larger count or cost in a `document` entry means that the entry is corrupt.
_MAX_PLAUSIBLE_NUMBER = 10**12


def approval_title(request: ApprovalRequestEvent) -> str:
    """The question at the top of an approval prompt, such as "Allow edit_file calc.py?"."""
    target = f" {one_line(request['target'])}" if request["language"] == "diff" else ""
    if request["call"] == SET_ASIDE:
        return f"Keep the command's change to{target}?"
    outside = " outside the sandbox" if request["outside"] else ""
    return f"Allow {one_line(request['name'], 60)}{target}{outside}?"


def run_title(run: CheckRunJson | CheckProgressEvent) -> str:
    """Name one of Otto's runs of a check, such as "pytest -q, on the starting files"."""
    title = f"{one_line(run['command'], 400)}, {_RUN_FILES.get(run['files']) or one_line(run['files'])}"
    return f"{title}, to confirm" if run.get("confirms") else title


def attachment_line(note: NoteEvent) -> str:
    return f"Attached {one_line(note.get('name', ''), 300)} ({one_line(note.get('about', ''), 100)})"


def port_line(event: PortOpenedEvent) -> str:
    return f"Port {event['port']} of the sandbox is open at {event['url']}"


def undo_headline(event: UndoEvent) -> str:
    """The first line about an undo or a redo, such as "Undid turn 3: 2 files"."""
    action = event["action"]
    turns = turn_range(event["turns"])
    if event["stage"] == "begun":
        return f"The {action} of {turns} was interrupted. Use /{action} to finish it."
    verb = f"Partly {_PAST_TENSE[action]}" if event["open"] else _PAST_TENSE[action].capitalize()
    headline = f"{verb} {turns}: {plural(len(event['files']), 'file')}"
    if event["skipped"]:
        headline += f", {len(event['skipped']):,} left alone"
    return headline


def compaction_line(event: CompactionEvent) -> str:
    """A compaction and its warnings, on one line."""
    sizes = f"Compacted the conversation from {tokens(event['before'])} to {tokens(event['after'])} tokens."
    return " ".join([sizes, *compaction_warnings(event)])


def compaction_warnings(event: CompactionEvent) -> list[str]:
    """What every front end must tell the user about a compaction. Usually there is nothing."""
    warnings = []
    if event["flag"]:
        warnings.append(f"The model didn't write a summary, so Otto made a simpler one. {event['flag']}")
    shortened = []
    if event["abridged"]:
        shortened.append(plural(len(event["abridged"]), "long paste"))
    if event["released"]:
        shortened.append(plural(len(event["released"]), "older message"))
    if shortened:
        warnings.append(
            f"Some of your earlier messages were shortened to fit ({' and '.join(shortened)}). "
            "Otto can still look them up."
        )
    return warnings


def status_note(event: Event) -> str:
    """One line on why the work changed direction: a new mode, a lesson or a hold. Other events give ""."""
    match event["type"]:
        case "mode":
            mode = one_line(event["mode"], 40)
            if event.get("escalated"):
                return f"Switched to the stronger {mode} mode, and started again from the criteria."
            return f"Mode: {mode}" if event["by"] == "person" else f"Mode: {mode}, for this turn"
        case "note" if event.get("lesson"):
            return f"Lesson: {one_line(event['lesson'], 2000)}"
        case "hold":
            return _HOLD_NOTES.get(event["key"], "")
    return ""


def remark_line(event: Event) -> str:
    """One line for an event that isn't a message, a tool call or a result. Some events give ""."""
    match event["type"]:
        case "notice":
            return event["text"]
        case "compaction":
            return compaction_line(event)
        case "undo":
            return undo_headline(event)
        case "document" if "stage" in event:
            if event["stage"] == "outline":
                outline = read_outline(event)
                return f"Outline of {outline.path}: {outline.size}"
            if event["stage"] == "section":
                progress = read_section_progress(event)
                return f"Section {progress.done} of {progress.total}: {progress.heading}"
    return status_note(event)


def code_block(text: str, language: str = "") -> str:
    """Put text in a Markdown code block, with a fence longer than any run of backticks inside it."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


class OutlineRow(NamedTuple):
    """One planned section of a long document."""

    heading: str
    words: int


class OutlineSummary(NamedTuple):
    """A long document's outline, ready to show."""

    title: str
    path: str
    sections: list[OutlineRow]
    # How many of the first sections were written in an earlier turn.
    written: int
    # Its sections, words and estimated cost, such as "4 sections · 6,000 words · about $0.12".
    size: str


class SectionProgress(NamedTuple):
    """How far the writing of a long document has come. `heading` is that of the latest section."""

    heading: str
    done: int
    total: int


def read_outline(event: DocumentOutlineEvent) -> OutlineSummary:
    """Read an outline event. A damaged field reads as empty, so that the session can still be shown."""
    planned: object = event.get("sections")
    sections = [
        OutlineRow(_checked_text(section.get("heading")), _checked_count(section.get("words")))
        for section in (planned if isinstance(planned, list) else ())
        if isinstance(section, dict)
    ]
    written = _checked_count(event.get("kept"))
    cost = event.get("cost")
    price = "cost unknown"
    if isinstance(cost, int | float) and 0 <= cost < _MAX_PLAUSIBLE_NUMBER:
        price = f"about {dollars(cost, event.get('cost_partial') is True)}"
        if written:
            price += " for the rest"
    words = _checked_count(event.get("words"))
    return OutlineSummary(
        title=_checked_text(event.get("title")),
        path=_checked_text(event.get("path")),
        sections=sections,
        written=written,
        size=f"{plural(len(sections), 'section')} · {plural(words, 'word')} · {price}",
    )


def read_section_progress(event: DocumentSectionEvent) -> SectionProgress:
    """Read a section event. A damaged field reads as empty, so that the session can still be shown."""
    return SectionProgress(
        heading=_checked_text(event.get("heading")),
        done=_checked_count(event.get("index")) + 1,
        total=_checked_count(event.get("total")),
    )


def _checked_count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < _MAX_PLAUSIBLE_NUMBER else 0


def _checked_text(value: object) -> str:
    return one_line(value) if isinstance(value, str) else ""
