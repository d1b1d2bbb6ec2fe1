"""Modes: the kinds of work that a turn can move between, such as planning and solving."""

from collections.abc import Sequence
from dataclasses import dataclass

from otto.core.entries import Entry, newest_first


@dataclass(frozen=True)
class Mode:
    """One kind of work."""

    name: str
    # The seat whose model does the work.
    seat: str
    # The mode's rank among the others. A move to a higher one after a failure is an escalation.
    strength: int
    # A few words for a list of the modes.
    description: str
    # What the model is told when it enters the mode.
    guidance: str


MODES = {
    mode.name: mode
    for mode in (
        Mode(
            name="solve",
            seat="reason",
            strength=1,
            description="do the work",
            guidance="Do the work, following the plan if there is one.",
        ),
        Mode(
            name="plan",
            seat="plan",
            strength=2,
            description="think hard before acting",
            guidance="Read what you need and weigh the options, changing nothing yet. "
            "Write a short numbered plan that names the files, and how each step will be checked.",
        ),
        Mode(
            name="summarize",
            seat="summarize",
            strength=0,
            description="condense material",
            guidance="Condense what you are given or can read. "
            "Keep names, numbers and decisions exact. Add nothing.",
        ),
        Mode(
            name="find",
            seat="chat_fast",
            strength=0,
            description="search and read",
            guidance="Search widely, then read only what matters. Give each finding with its path and line.",
        ),
    )
}
SOLVE = MODES["solve"]


def current_mode(entries: Sequence[Entry], turn: int | None = None) -> Mode:
    """The mode that applies in `turn`.

    A mode that the model chose lasts for one turn. A mode that the user chose lasts until it is changed.
    """
    for entry in newest_first(entries):
        if entry.kind == "mode" and (entry.turn == turn or entry.body["by"] == "person"):
            return MODES[entry.body["mode"]]
    return SOLVE


def is_escalation(entry: Entry) -> bool:
    """Whether the entry moves a failing turn to a stronger mode."""
    return entry.kind == "mode" and entry.body["escalated"]
