"""The speaker and the date that recall shows with an entry."""

from datetime import date

from otto.core.entries import Entry
from otto.core.text import one_line


def speaker(entry: Entry) -> str:
    match entry.kind:
        case "prompt" | "steer":
            return "user"
        case "reply":
            return "you"
        case "tool_started":
            return "call"
        case "tool_result":
            return one_line(f"{entry.body['name']} {entry.body.get('target', '')}", 60)
        case _:
            return entry.kind


def day(entry: Entry) -> str:
    """The local date, as YYYY-MM-DD."""
    try:
        return date.fromtimestamp(entry.at).isoformat() if entry.at else "undated"
    except (OverflowError, OSError, ValueError):
        return "undated"
