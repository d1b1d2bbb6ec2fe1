"""Finding an agent's answer in its log. An answer can be spread over several replies."""

from collections.abc import Sequence

from otto.core.entries import Entry, this_turn


def latest_answer(entries: Sequence[Entry], *, allow_partial: bool) -> str:
    """The text of the turn's latest reply, joined to any earlier replies that it continues.

    With `allow_partial`, a reply that was interrupted counts too.
    """
    answer = ""
    for entry in this_turn(entries):
        if entry.kind != "reply" or not entry.message:
            continue
        stop = entry.body["stop"]
        text = entry.message.text
        is_continued_by_answer = stop == "length" and not entry.message.calls
        if answer and not is_continued_by_answer:
            break
        if text.strip() and (allow_partial or stop != "interrupted"):
            answer = text + answer
    return answer.strip()
