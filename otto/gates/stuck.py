"""A gate that tells the model when it seems to be stuck."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from otto.core.code_files import can_change_behaviour
from otto.core.entries import Entry, this_turn
from otto.core.gates import CheckedCall, Gate
from otto.core.lazy_regex import lazy_compile
from otto.core.modes import is_escalation
from otto.core.text import one_line
from otto.core.tools import ToolOutput

if TYPE_CHECKING:
    from otto.core.entry_bodies import ToolResultBody

# The model is told when it has written one file this many times with nothing run in between.
STUCK_WRITES = 3

_MAX_ENTRIES_READ = 160
_MAX_FILES_CHECKED = 20
# Durations, clock times and memory addresses differ between two runs of the same failure, so they are
# ignored.
_TIMES_AND_ADDRESSES = lazy_compile(r"\d++\.\d++ ?m?s\b|\b\d++ ?ms\b|0x[0-9a-f]++|\d\d:\d\d:\d\d")


class StuckGate(Gate):
    """Adds a note when a call fails twice in the same way, or a file is rewritten and never run."""

    def after_tool(self, entries: Sequence[Entry], action: CheckedCall, output: ToolOutput) -> str | None:
        if not output.ok and _repeats_last_failure(entries, action, output):
            return (
                "Stuck: this call has now failed twice in the same way. Don't try it again as it is. "
                "Read the error, test what you assume, and take another route, or switch_mode to plan."
            )
        if output.ran:
            return None
        for file in output.changed[:_MAX_FILES_CHECKED]:
            if _writes_since_last_run(entries, file) == STUCK_WRITES:
                check = "Run it" if can_change_behaviour(file) else "Read it through"
                return (
                    f"Stuck: you have written {one_line(file)} three times with nothing run between. "
                    f"{check} before you change it again."
                )
        return None


def _recent_results(entries: Sequence[Entry]) -> Iterator[ToolResultBody]:
    """The turn's latest results, newest first, back to any escalation."""
    for entry in islice(this_turn(entries), _MAX_ENTRIES_READ):
        if is_escalation(entry):
            return
        if entry.kind == "tool_result":
            yield entry.body


def _repeats_last_failure(entries: Sequence[Entry], action: CheckedCall, output: ToolOutput) -> bool:
    """Whether the previous call of this tool on this target failed in the same way."""
    for result in _recent_results(entries):
        if (result["name"], result["target"]) == (action.name, action.target):
            has_same_text = _TIMES_AND_ADDRESSES.sub("", result["text"]) == _TIMES_AND_ADDRESSES.sub(
                "", output.text
            )
            return result["outcome"] == "error" and result["summary"] == output.summary and has_same_text
    return False


def _writes_since_last_run(entries: Sequence[Entry], file: str) -> int:
    """How many times the file has been written since a program last ran, counting this call."""
    count = 1
    for result in _recent_results(entries):
        if result.get("ran") or (result["exit_code"] is not None and not result["changed"]):
            break
        if file in result["changed"]:
            count += 1
    return count
