"""A gate that asks for evidence: after changing code, the model must run something that passes."""

import re
from collections.abc import Sequence

from otto.core.entries import Entry, this_turn
from otto.core.gates import Gate, Hold, was_held_this_turn
from otto.core.lazy_regex import lazy_compile
from otto.core.steps import last_code_change, task_steps
from otto.core.text import listing

KEY = "evidence"

_NOTHING_TO_RUN = lazy_compile(r"nothing\s+to\s+(?:run|test)", re.IGNORECASE)


class EvidenceGate(Gate):
    """Holds the answer once if code was changed and no program has run successfully since.

    A command that only looks at files or moves them doesn't count. An answer that says "nothing to run" is
    not held.
    """

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        steps = task_steps(entries)
        change = last_code_change(steps)
        if change is None or any(step.passed and step.ran_after(change) for step in steps):
            return None
        answer = next(this_turn(entries, "reply")).message
        if was_held_this_turn(entries, KEY) or (answer and _NOTHING_TO_RUN.search(answer.text)):
            return None
        files = listing(change.changed_code_files)
        return Hold(
            KEY,
            f"No check has passed since you changed {files}. Run something that would "
            "fail if any part of the work were wrong, then give your whole answer again. If there is nothing "
            'to run, say "nothing to run" and why.',
        )
