"""Finds the entries that an escalation hides from the model. The log still keeps them.

An escalation moves a failing turn to a stronger model, which starts without seeing the failed attempt.
"""

from collections.abc import Sequence

from otto.core.entries import ATTACHMENT_TOPIC, Entry
from otto.core.modes import is_escalation

# Notes on these topics are still true after the failed attempt, so the model keeps them.
_KEPT_TOPICS = ("mode", "instructions", "workspace", "lesson", "undo", ATTACHMENT_TOPIC)


def dropped_indexes(entries: Sequence[Entry]) -> set[int]:
    """The indexes of the replies, results and notes that came before an escalation in the same turn."""
    indexes: set[int] = set()
    escalated_turn = None
    for index in range(len(entries) - 1, -1, -1):
        entry = entries[index]
        if is_escalation(entry):
            escalated_turn = entry.turn
        elif entry.turn == escalated_turn and _is_part_of_attempt(entry):
            indexes.add(index)
    return indexes


def _is_part_of_attempt(entry: Entry) -> bool:
    if entry.kind == "note":
        return entry.body["topic"] not in _KEPT_TOPICS
    return entry.kind in ("reply", "tool_result")
