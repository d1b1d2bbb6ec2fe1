"""Finding an agent's answer in its log. An answer can be spread over several replies."""

from collections.abc import Sequence

from otto.core.entries import Entry, this_turn
from otto.gates.evidence import KEY as EVIDENCE_HOLD


def latest_answer(entries: Sequence[Entry], *, allow_partial: bool) -> str:
    """The text of the turn's latest reply, joined to any earlier replies that it continues.

    With `allow_partial`, a reply that was interrupted counts too.
    """
    answer = ""
    was_held_for_evidence = False
    for entry in this_turn(entries):
        if entry.kind == "hold":
            was_held_for_evidence = entry.body["key"] == EVIDENCE_HOLD
        if entry.kind != "reply" or not entry.message:
            continue
        stop = entry.body["stop"]
        text = entry.message.text
        # After the evidence gate holds an answer, the model may reply with just a short "nothing to run" and
        # its reason. That reply is added to the earlier answer, and doesn't replace it.
        if (
            answer
            and was_held_for_evidence
            and len(answer) < len(text)
            and "nothing to run" in answer.lower()
        ):
            return f"{text.strip()}\n\n{answer.strip()}"
        is_continued_by_answer = stop == "length" and not entry.message.calls
        if answer and not is_continued_by_answer:
            break
        if text.strip() and (allow_partial or stop != "interrupted"):
            answer = text + answer
    return answer.strip()
