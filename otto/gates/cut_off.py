"""A gate that has the model continue an answer that hit its output limit."""

from collections.abc import Sequence

from otto.core.entries import Entry, this_turn
from otto.core.gates import Gate, Hold

KEY = "cut_off"
MAX_CONTINUATIONS = 3


class CutOffGate(Gate):
    """Holds an answer that was cut off, up to `MAX_CONTINUATIONS` times in a turn."""

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        reply = next(this_turn(entries, "reply"))
        if reply.body["stop"] != "length" or not (reply.message and reply.message.text):
            return None
        if sum(hold.body["key"] == KEY for hold in this_turn(entries, "hold")) >= MAX_CONTINUATIONS:
            return None
        return Hold(KEY, "Your reply hit the output limit. Go on from its last word, repeating nothing.")
