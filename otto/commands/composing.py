"""The texts, limits and rules that every chat uses while the user writes and sends messages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from otto.core.statuses import JUDGED_STATUSES

if TYPE_CHECKING:
    from otto.core.event_types import TurnEndEvent

# The message that is sent if the user presses Enter with no text after a turn that failed.
GO_ON = "Go on."

# The question that follows a turn in plan mode, and the message that is sent if the user agrees.
PLAN_QUESTION = "Run the plan?"
PLAN_DETAILS = "Otto leaves plan mode and carries the plan out."
# Each key is the permission mode in which the plan would run.
PLAN_CHOICES = {
    "auto": "Yes, in auto: it asks only to leave the sandbox",
    "ask": "Yes, and ask before each change",
}
PLAN_APPROVED = "The plan is approved. Carry it out."

# The name of the saved draft that holds what the user typed or queued in a session, but didn't send.
UNSENT_DRAFT = "unsent"
# How many earlier messages the user can bring back with the Up key.
MAX_HISTORY = 200


def join_messages(*messages: str) -> str:
    """Several unsent messages as one text, with a blank line between them. Empty ones are left out."""
    return "\n\n".join(message for message in messages if message)


def gave_full_answer(end: TurnEndEvent) -> bool:
    """Whether the turn ended as expected, so that the messages queued behind it still make sense.

    A turn that ends with a question doesn't count, since the next message would be taken as the answer.
    """
    return end["status"] in ("answered", *JUDGED_STATUSES) and not end.get("error")


def can_go_on(end: TurnEndEvent) -> bool:
    """Whether Enter with no text continues the turn.

    It does if the turn was cut short, but not by the user.
    """
    was_cut_by_crash = end["status"] == "cancelled" and "reason" in end
    return was_cut_by_crash or end["status"] in ("failed", "over_budget")
