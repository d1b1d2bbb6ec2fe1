"""The first irreversible call against a target is held once."""

from collections.abc import Sequence

from otto.core.entries import Entry, newest_first
from otto.core.gates import CheckedCall, Gate, Hold
from otto.core.modes import is_escalation
from otto.core.tools import Effect

_TEXT = (
    "Held once, not run: this can't be taken back. Say what you have seen that shows this is the target "
    "the person means, then make the same call again and it will go ahead. If nothing shows it, look "
    "first or use ask_user."
)


class IrreversibleCallGate(Gate):
    def before_tool(self, entries: Sequence[Entry], action: CheckedCall) -> Hold | None:
        if action.effect is not Effect.IRREVERSIBLE:
            return None
        key = f"mutation {action.name} {action.target}"
        # A twin call in the same reply was written before the model could read the hold.
        answered = False
        for entry in newest_first(entries):
            answered = answered or entry.kind == "reply"
            if is_escalation(entry):
                break
            if answered and entry.kind == "hold" and entry.body["key"] == key:
                return None
        return Hold(key, _TEXT)
