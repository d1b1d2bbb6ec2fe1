"""An answer that hit the output limit is continued."""

from collections.abc import Sequence

from otto.core.entries import Entry, this_turn
from otto.core.gates import Gate, Hold

MAX_CONTINUATIONS = 3


class CutOffGate(Gate):
    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        reply = next(this_turn(entries, "reply"))
        if reply.body["stop"] != "length" or not (reply.message and reply.message.text):
            return None
        if sum(hold.body["key"] == "cut_off" for hold in this_turn(entries, "hold")) >= MAX_CONTINUATIONS:
            return None
        return Hold(
            "cut_off", "Your reply hit the output limit. Go on from its last word, repeating nothing."
        )
