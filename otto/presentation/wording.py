"""The sentences that every front end uses to describe an event."""

from otto.core.events import SET_ASIDE, Event
from otto.core.text import one_line, plural, turn_range


def approval_title(request: Event) -> str:
    target = f" {one_line(request['target'])}" if request["language"] == "diff" else ""
    if request["call"] == SET_ASIDE:
        return f"Keep the command's change to{target}?"
    outside = " outside the sandbox" if request["outside"] else ""
    return f"Allow {one_line(request['name'], 60)}{target}{outside}?"


def attachment_line(event: Event) -> str:
    return f"Attached {one_line(event['name'], 300)} ({one_line(event['about'], 100)})"


def undo_headline(event: Event) -> str:
    action, turns = event["action"], turn_range(event["turns"])
    if event["stage"] == "begun":
        return f"The {action} of {turns} was cut short. /{action} finishes it."
    left = f", {len(event['skipped']):,} left alone" * bool(event["skipped"])
    done = ("Partly " + action[:2] if event["open"] else action[:2].capitalize()) + "did"
    return f"{done} {turns}: {plural(len(event['files']), 'file')}{left}"


def compaction_warnings(event: Event) -> list[str]:
    """What a person must be told about a compaction, on any front end."""
    warnings = [f"No summary could be had, so code wrote the notes. {event['flag']}"] if event["flag"] else []
    counts = ((event["abridged"], "long paste"), (event["released"], "older message"))
    if gone := " and ".join(plural(len(places), noun) for places, noun in counts if places):
        warnings.append(f"Your own words outgrew their share of the window: {gone} gave way to references.")
    return warnings


def port_line(event: Event) -> str:
    return f"Port {event['port']} of the sandbox is open at {event['url']}"
