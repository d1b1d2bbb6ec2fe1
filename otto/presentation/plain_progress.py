"""A turn's progress as lines of plain text, for `otto run` and `otto chat`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from otto.core.entries import ATTACHMENT_TOPIC
from otto.core.events import Event
from otto.core.text import duration, one_line
from otto.presentation import receipts, wording
from otto.presentation.reply_assembler import ChildJob, ConversationRenderer

if TYPE_CHECKING:
    from otto.core.event_types import CheckProgressEvent, ToolResultEvent, ToolStartedEvent
    from otto.presentation.reply_assembler import ToolEvent


class ProgressRenderer(ConversationRenderer):
    """Writes the steps of a turn as lines. It leaves out the replies and the turn's end."""

    def __init__(self, write_line: Callable[[str], object]) -> None:
        self._write_line = write_line

    def show_tool_event(self, event: ToolEvent, job: ChildJob | None) -> None:
        if event["type"] != "tool_output":
            self._write_line(tool_line(event, job))

    def show_check_run(self, event: CheckProgressEvent, *, is_new: bool) -> None:
        if is_new or event["state"] == "ended":
            self._write_line(check_run_line(event))

    def show_event(self, event: Event) -> None:
        for line in event_lines(event):
            self._write_line(line)


def tool_line(event: ToolStartedEvent | ToolResultEvent, job: ChildJob | None) -> str:
    """One line for the start or the result of a tool call.

    `job` is set if the call came from outside the main conversation, as from the judge. The line is then
    indented.
    """
    prefix = f"  {job.label}: " if job else ""
    if event["type"] == "tool_started":
        return f"{prefix}> {event['name']} {one_line(event['target'])}"
    call = f"{one_line(event['name'], 60)} {one_line(event['target'], 60)}".strip()
    outcome = one_line(event["summary"]) or event["outcome"]
    if event["seconds"] is not None:
        outcome += f", {duration(event['seconds'])}"
    return f"{prefix}{'ok' if event['ok'] else '!!'} {call} ({outcome})"


def check_run_line(event: CheckProgressEvent) -> str:
    """One line for the start or the end of one of Otto's own runs of a check."""
    if event["state"] == "running":
        return f"  checking: > {wording.run_title(event)}"
    return f"  checking: {wording.run_title(event)} ({one_line(event['text'])})"


def event_lines(event: Event) -> Iterator[str]:
    """The lines for an event that isn't a reply or a tool call. Most such events have none."""
    if remark := wording.remark_line(event):
        yield remark
    match event["type"]:
        case "criteria":
            if points := receipts.checklist(event):
                yield f"{receipts.checklist_title(event)}:"
                yield from (f"  - {point}" for point in points)
        case "verdict" if event["rework"]:
            yield f"{receipts.rework_style(event).word}:"
            for mark in receipts.unmet_criteria(event):
                yield f"  - {one_line(mark['text'])}"
                yield f"      {receipts.rework_finding(mark)}"
        case "document" if "stage" in event and event["stage"] == "outline":
            for section in wording.read_outline(event).sections:
                yield f"  - {section.heading} ({section.words:,})"
        case "note" if event["topic"] == ATTACHMENT_TOPIC:
            yield wording.attachment_line(event)
