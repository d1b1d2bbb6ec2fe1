"""A note for a model that keeps writing without running, or repeats a failure."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from otto.core.code_files import is_code
from otto.core.entries import Entry, this_turn
from otto.core.gates import CheckedCall, Gate
from otto.core.messages import Json
from otto.core.modes import is_escalation
from otto.core.text import one_line
from otto.core.tools import ToolOutput

STUCK_WRITES = 3

_LOOK_BACK = 40
_VARYING = re.compile(r"\d++\.\d++ ?m?s\b|\b\d++ ?ms\b|0x[0-9a-f]++|\d\d:\d\d:\d\d")


class StuckGate(Gate):
    def after_tool(self, entries: Sequence[Entry], action: CheckedCall, output: ToolOutput) -> str | None:
        if not output.ok and _repeats(entries, action, output):
            return (
                "Stuck: this call has now failed twice in the same way. Don't try it again as it is. "
                "Read the error, test what you assume, and take another route, or switch_mode to plan."
            )
        for file in output.changed[:20] if not output.ran else ():
            if _writes(entries, file) == STUCK_WRITES:
                check = "Run it" if is_code(file) else "Read it through"
                return (
                    f"Stuck: you have written {one_line(file)} three times with nothing run between. "
                    f"{check} before you change it again."
                )
        return None


def _results(entries: Sequence[Entry]) -> Iterator[Json]:
    """The latest of this attempt, newest first."""
    for entry in islice(this_turn(entries), 4 * _LOOK_BACK):
        if is_escalation(entry):
            return
        if entry.kind == "tool_result":
            yield entry.body


def _repeats(entries: Sequence[Entry], action: CheckedCall, output: ToolOutput) -> bool:
    for result in _results(entries):
        if (result["name"], result["target"]) == (action.name, action.target):
            same = _VARYING.sub("", result["text"]) == _VARYING.sub("", output.text)
            return result["outcome"] == "error" and result["summary"] == output.summary and same
    return False


def _writes(entries: Sequence[Entry], file: str) -> int:
    count = 1
    for result in _results(entries):
        if result.get("ran") or (result["exit_code"] is not None and not result["changed"]):
            break
        count += file in result["changed"]
    return count
