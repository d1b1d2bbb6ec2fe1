"""A gate that makes the model confirm its target before a call that can't be taken back."""

from collections.abc import Sequence

from otto.core.entries import Entry, newest_first
from otto.core.gates import CheckedCall, Gate, Hold
from otto.core.modes import is_escalation
from otto.core.tools import Effect

_HOLD_TEXT = (
    "Held once, not run: this can't be taken back. Say what you have seen that shows this is the target "
    "the person means, then make the same call again and it will go ahead. If nothing shows it, look "
    "first or use ask_user."
)


class IrreversibleCallGate(Gate):
    """Holds the first irreversible call against each target, and lets the repeated call through."""

    def before_tool(self, entries: Sequence[Entry], action: CheckedCall) -> Hold | None:
        if action.effect is not Effect.IRREVERSIBLE:
            return None
        key = f"mutation {action.name} {action.target}"
        # A hold counts only if the model has replied since. A second call in the same reply was written
        # before the model could read it.
        has_reply_since = False
        for entry in newest_first(entries):
            has_reply_since = has_reply_since or entry.kind == "reply"
            # An escalation drops the attempt from the request, so the model no longer sees its holds.
            if is_escalation(entry):
                break
            if has_reply_since and entry.kind == "hold" and entry.body["key"] == key:
                return None
        return Hold(key, _HOLD_TEXT)
