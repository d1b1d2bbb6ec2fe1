"""The kinds of work that a turn can move between. Each has a seat, and a few lines of guidance."""

from collections.abc import Sequence
from dataclasses import dataclass

from otto.core.entries import Entry


@dataclass(frozen=True)
class Mode:
    """A move to a greater `strength` after a failure is an escalation."""

    name: str
    seat: str
    strength: int
    description: str
    guidance: str


MODES = {
    mode.name: mode
    for mode in (
        Mode("solve", "reason", 1, "do the work", "Do the work, following the plan if there is one."),
        Mode(
            "plan",
            "plan",
            2,
            "think hard before acting",
            "Read what you need and weigh the options, changing nothing yet. "
            "Write a short numbered plan that names the files, and how each step will be checked.",
        ),
        Mode(
            "summarize",
            "summarize",
            0,
            "condense material",
            "Condense what you are given or can read. Keep names, numbers and decisions exact. Add nothing.",
        ),
        Mode(
            "find",
            "chat_fast",
            0,
            "search and read",
            "Search widely, then read only what matters. Give each finding with its path and line.",
        ),
    )
}
SOLVE = MODES["solve"]


def current_mode(entries: Sequence[Entry], turn: int | None = None) -> Mode:
    """A model's choice lasts for its `turn`, and a person's until they change it."""
    for entry in reversed(entries):
        if entry.kind == "mode" and (entry.turn == turn or entry.body["by"] == "person"):
            return MODES[entry.body["mode"]]
    return SOLVE


def is_escalation(entry: Entry) -> bool:
    return entry.kind == "mode" and entry.body["escalated"]
