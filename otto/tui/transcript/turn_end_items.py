"""Adding the transcript items for a turn's criteria, its rejected answers, its end and its receipt."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from otto.core.text import one_line
from otto.presentation import receipts
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import AnswerItem, CallItem, NoticeItem, PromptItem, TranscriptItem
from otto.tui.transcript.progress_items import ChecklistItem, ReworkItem
from otto.tui.transcript.receipt_item import ReceiptItem
from otto.tui.transcript.tool_call_items import ToolCallIndex

if TYPE_CHECKING:
    from otto.core.event_types import CriteriaEvent, ReceiptEvent, TurnEndEvent, VerdictEvent

# Even a greeting makes two model calls: one for the reply and one for the criteria.
_CALLS_IN_A_PLAIN_REPLY = 2


class _PendingTurnItems(NamedTuple):
    """The items of a turn that has ended but is still being checked. Its receipt will update them."""

    # The "Still being checked" line.
    placeholder: NoticeItem | None = None
    answer: AnswerItem | None = None


class TurnEndBuilder:
    """Shows how each turn is checked and how it ends.

    If the user sends a message while an answer is being checked, that turn ends at once. Its receipt comes
    late, during the next turn.
    """

    def __init__(self, item_list: ItemList, tool_calls: ToolCallIndex) -> None:
        self._item_list = item_list
        self._tool_calls = tool_calls
        self._checklist: ChecklistItem | None = None
        self._pending_by_turn: dict[int, _PendingTurnItems] = {}

    def add_criteria(self, event: CriteriaEvent) -> None:
        had_checklist = self._fold_checklist()
        if receipts.checklist(event):
            self._checklist = ChecklistItem(event, replaces_earlier=had_checklist)
            self._item_list.add(self._checklist)

    def add_rework(self, verdict: VerdictEvent) -> None:
        if verdict["status"] == "rejected":
            self._mark_rejected(self._latest_answer())
        self._item_list.add(ReworkItem(verdict))

    def add_turn_end(self, end: TurnEndEvent, turn: int, *, closing_text: str, awaits_receipt: bool) -> None:
        has_criteria = self._fold_checklist() or bool(end.get("criteria"))
        needs_input = end["status"] == "needs_input"
        if closing_text and not needs_input:
            self._item_list.add(AnswerItem(closing_text))
        if awaits_receipt:
            placeholder = NoticeItem("Still being checked", "…", "muted") if has_criteria else None
            self._pending_by_turn[turn] = _PendingTurnItems(placeholder, self._latest_answer())
            self._tool_calls.hold_back(turn)
            if placeholder:
                self._item_list.add(placeholder)
            return
        self._tool_calls.close_turn(turn)
        if end["status"] == "rejected":
            self._mark_rejected(self._latest_answer())
        if needs_input:
            self._item_list.add(NoticeItem(f"Otto needs an answer to go on: {end['text']}", "?"))
        if receipts.has_receipt(end):
            self._item_list.add(ReceiptItem(end))
        elif notice := self._closing_notice(end):
            self._item_list.add(notice)

    def add_late_receipt(self, event: ReceiptEvent) -> None:
        turn = event["of"]
        pending = self._pending_by_turn.pop(turn, _PendingTurnItems())
        self._tool_calls.close_turn(turn)
        if not receipts.has_receipt(event):
            if pending.placeholder:
                self._item_list.remove(pending.placeholder)
            return
        if pending.placeholder:
            outcome = receipts.outcome_style(event)
            pointer = NoticeItem(f"{outcome.word}; the receipt is below", outcome.symbol, outcome.tone)
            self._item_list.replace(pending.placeholder, pointer)
        if event["status"] == "rejected":
            self._mark_rejected(pending.answer)
        prompts = (prompt.text for prompt in self._item_list.newest_first(PromptItem) if prompt.turn == turn)
        self._item_list.add(ReceiptItem(event, one_line(next(prompts, ""), 400) or f"message {turn}"))

    def _this_turn_newest_first(self) -> Iterator[TranscriptItem]:
        for item in reversed(self._item_list.items):
            if isinstance(item, PromptItem) and item.turn is not None:
                return
            yield item

    def _latest_answer(self) -> AnswerItem | None:
        return next((item for item in self._this_turn_newest_first() if isinstance(item, AnswerItem)), None)

    def _mark_rejected(self, answer: AnswerItem | None) -> None:
        if answer:
            answer.rejected = True
            self._item_list.mark_changed(answer)

    def _fold_checklist(self) -> bool:
        """Fold the turn's checklist, and return whether it had one."""
        if not self._checklist:
            return False
        self._checklist.open = False
        self._item_list.mark_changed(self._checklist)
        self._checklist = None
        return True

    def _closing_notice(self, end: TurnEndEvent) -> NoticeItem | None:
        """The last line of a turn that has no receipt: why it stopped, or what it cost if it did any work."""
        match end["status"]:
            case "failed":
                return NoticeItem(end["error"], "✗", "error")
            case "over_budget":
                return NoticeItem(f"Over budget. {end['reason']}", "■")
            case "cancelled":
                return NoticeItem(end.get("reason", "Stopped."), "■")
        used_tools = any(isinstance(item, CallItem) for item in self._this_turn_newest_first())
        if used_tools or end["calls"] > _CALLS_IN_A_PLAIN_REPLY:
            return NoticeItem(receipts.turn_figures(end), "─", "muted")
        return None
