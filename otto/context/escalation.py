"""An escalation drops the failed attempt from what the model sees. The log keeps it."""

from collections.abc import Sequence

from otto.core.entries import ATTACHMENT_TOPIC, Entry
from otto.core.modes import is_escalation

# These say how things stand, not how the attempt went.
_KEPT_TOPICS = ("mode", "instructions", "workspace", "lesson", "undo", ATTACHMENT_TOPIC)


def dropped_indexes(entries: Sequence[Entry]) -> set[int]:
    """The places of the replies, results and notes that came before an escalation in its turn."""
    places: set[int] = set()
    turn = None
    for place in range(len(entries) - 1, -1, -1):
        entry = entries[place]
        if is_escalation(entry):
            turn = entry.turn
        elif entry.turn == turn and (
            entry.kind in ("reply", "tool_result")
            or (entry.kind == "note" and entry.body["topic"] not in _KEPT_TOPICS)
        ):
            places.add(place)
    return places
