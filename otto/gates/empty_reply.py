"""A gate that asks again when the model's reply is empty."""

from collections.abc import Sequence
from itertools import islice

from otto.core.entries import Entry, this_turn
from otto.core.gates import Gate, Hold

MAX_EMPTY_REPLIES = 3


class EmptyReplyGate(Gate):
    """Holds an empty reply, unless it is the last of `MAX_EMPTY_REPLIES` in a row."""

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        are_empty = [_is_empty(entry) for entry in islice(this_turn(entries, "reply"), MAX_EMPTY_REPLIES)]
        if not are_empty[0] or are_empty.count(True) == MAX_EMPTY_REPLIES:
            return None
        return Hold("empty_reply", "Your reply was empty. Call a tool, or write your answer.")


def _is_empty(entry: Entry) -> bool:
    assert entry.message
    return not entry.message.text.strip() and not entry.message.calls
