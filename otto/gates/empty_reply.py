"""A reply with nothing in it is asked for again, a few times."""

from collections.abc import Sequence
from itertools import islice

from otto.core.entries import Entry, this_turn
from otto.core.gates import Gate, Hold

MAX_EMPTY_REPLIES = 3


class EmptyReplyGate(Gate):
    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        recent = [_empty(entry) for entry in islice(this_turn(entries, "reply"), MAX_EMPTY_REPLIES)]
        if not recent[0] or recent.count(True) == MAX_EMPTY_REPLIES:
            return None
        return Hold("empty_reply", "Your reply was empty. Call a tool, or write your answer.")


def _empty(entry: Entry) -> bool:
    assert entry.message
    return not entry.message.text.strip() and not entry.message.calls
