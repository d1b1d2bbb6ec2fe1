"""Events as plain lines, for `otto run` and `otto chat`."""

from collections.abc import Iterator

from otto.core.entries import ATTACHMENT_TOPIC
from otto.core.events import Event
from otto.core.steps import CHECK_JOB, DOCUMENT_JOB, JUDGE_JOB
from otto.core.text import duration, one_line, tokens
from otto.presentation import receipts
from otto.presentation.wording import attachment_line, compaction_warnings


def progress_lines(event: Event) -> Iterator[str]:
    match event["type"]:
        case "tool_started":
            yield f"> {event['name']} {one_line(event['target'])}"
        case "tool_result":
            took = duration(event["seconds"]) if event["seconds"] is not None else ""
            outcome = ", ".join(filter(None, [one_line(event["summary"]) or event["outcome"], took]))
            name = f"{one_line(event['name'], 60)} {one_line(event['target'], 60)}".strip()
            yield f"{'ok' if event['ok'] else '!!'} {name} ({outcome})"
        case "child":
            job = event["job"] if event["job"] in (JUDGE_JOB, CHECK_JOB, DOCUMENT_JOB) else "delegate"
            yield from (f"  {job}: {line}" for line in progress_lines(event["event"]))
        case "compaction":
            change = f"Compacted: {tokens(event['before'])} to {tokens(event['after'])} tokens."
            yield " ".join([change, *compaction_warnings(event)])
        case "notice":
            yield event["text"]
        case "criteria" if points := receipts.checklist(event):
            yield f"{receipts.checklist_title(event)}:"
            yield from (f"  - {point}" for point in points)
        case "verdict" if event["rework"]:
            yield "The answer was rejected, and goes back for rework:"
            unmet = (mark for mark in event["criteria"] if mark["met"] != "yes")
            yield from (
                f"  - {one_line(mark['text'])} ({receipts.criterion_finding(mark)})" for mark in unmet
            )
        case "document" if event.get("stage") == "outline":
            yield f"Outline of {one_line(event['path'])}: {receipts.outline_size(event)}"
            yield from (f"  - {one_line(part['heading'])} ({part['words']:,})" for part in event["sections"])
        case "document" if event.get("stage") == "section":
            yield f"Section {event['index'] + 1} of {event['total']}: {one_line(event['heading'])}"
        case "note" if event["topic"] == ATTACHMENT_TOPIC:
            yield attachment_line(event)
        case _ if aside := receipts.status_note(event):
            yield aside
