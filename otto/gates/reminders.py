"""A gate that reminds the model of the unmet criteria during a long turn."""

from collections.abc import Sequence

from otto.core.entries import Entry, this_turn
from otto.core.gates import CheckedCall, Gate
from otto.core.text import one_line
from otto.core.tools import ToolOutput

# The number of steps from one reminder to the next.
REMINDER_PERIOD = 10

_SCRIPT_HINT = "If many steps like these remain, would one small script do them?"


class ReminderGate(Gate):
    """Adds a reminder to the result of every tenth step, and suggests a script for repeated work."""

    def after_tool(self, entries: Sequence[Entry], action: CheckedCall, output: ToolOutput) -> str | None:
        if not action.step or action.step % REMINDER_PERIOD:
            return None
        unmet = " ".join(f"({one_line(text, 160)})" for text in _unmet_criteria(entries))
        goal = f"Still to be shown: {unmet}" if unmet else "Check what is still open in the request."
        return f"That was step {action.step}. {goal} {_SCRIPT_HINT}"


def _unmet_criteria(entries: Sequence[Entry]) -> list[str]:
    for entry in this_turn(entries):
        if entry.kind == "verdict":
            return [mark["text"] for mark in entry.body["criteria"] if mark["met"] != "yes"]
        if entry.kind == "criteria":
            return list(entry.body["criteria"])
    return []
