"""Deciding whether an answer goes back to the worker. Rework must not become pressure to cheat."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from otto.core.entries import Entry, this_turn
from otto.core.gates import was_held_this_turn

if TYPE_CHECKING:
    from otto.verification.result import VerificationResult

# How many times an answer is sent back to the worker.
MAX_REWORKS = 2
# The key of the hold that asks for something to run.
EVIDENCE_HOLD = "evidence"


def feedback_for_rework(
    result: VerificationResult, earlier: Sequence[VerificationResult], entries: Sequence[Entry]
) -> str:
    """What to tell the worker so that it tries again. It is "" if the turn ends with `result`."""
    if len(earlier) >= MAX_REWORKS:
        return ""
    if result.status == "rejected":
        was_rejected = bool(earlier) and earlier[-1].status == "rejected"
        if was_rejected and (_admits_failure(result) or _has_stopped_trying(result, entries)):
            return ""
        return result.feedback(is_last_attempt=len(earlier) + 1 == MAX_REWORKS)
    was_asked = was_held_this_turn(entries, EVIDENCE_HOLD) or any(one.status == "checked" for one in earlier)
    if result.status == "checked" and result.wants_test and not was_asked:
        return result.request_for_a_test()
    return ""


def _admits_failure(result: VerificationResult) -> bool:
    """Whether the answer gives up. The words that the feedback promises to accept need no judge."""
    return result.gave_up or bool(re.search(r"\bI could(?:n['’]t| not)\b", result.answer))


def _has_stopped_trying(result: VerificationResult, entries: Sequence[Entry]) -> bool:
    """Whether the worker has made no call since the last rejection, though words alone can't put it right."""
    since_verdict = takewhile(lambda entry: entry.kind != "verdict", this_turn(entries))
    if any(entry.kind == "tool_result" for entry in since_verdict):
        return False
    return any(mark["met"] == "no" and mark.get("proof") != "answer" for mark in result.marks)
