"""Criteria, verdicts and the ends of turns, a receipt that comes late among them."""

from collections.abc import Iterator

from otto.core.events import Event
from otto.core.text import one_line
from otto.presentation import receipts
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import AnswerItem, CallItem, NoticeItem, PromptItem, TranscriptItem
from otto.tui.transcript.progress_items import ChecklistItem, RejectionItem
from otto.tui.transcript.receipt_item import ReceiptItem
from otto.tui.transcript.tool_call_items import ToolCallIndex

# The criteria call runs beside the worker's, so even a greeting makes two.
_PLAIN_CALLS = 2


class TurnEndBuilder:
    """While a log is replayed, `settled` holds the turns whose receipts are in it. No other will come."""

    def __init__(self, item_list: ItemList, steps: ToolCallIndex) -> None:
        self.settled: set[int] | None = None
        self._item_list, self._steps = item_list, steps
        self._checklist: ChecklistItem | None = None
        self._pending: dict[int, tuple[NoticeItem | None, AnswerItem | None]] = {}

    def criteria(self, event: Event) -> None:
        again = self._fold_checklist()
        if receipts.checklist(event):
            self._checklist = ChecklistItem(event, again)
            self._item_list.add(self._checklist)

    def rework(self, verdict: Event) -> None:
        self._reject(self._answer())
        self._item_list.add(RejectionItem(verdict))

    def end(self, event: Event, turn: int) -> None:
        listed = self._fold_checklist() or bool(event.get("criteria"))
        self._show_unseen_text(event)
        if event.get("pending") and (self.settled is None or turn in self.settled):
            mark = NoticeItem("Still being checked", "…", "muted") if listed else None
            self._pending[turn] = (mark, self._answer())
            self._steps.defer(turn)
            if mark:
                self._item_list.add(mark)
            return
        self._steps.close(turn)
        if event["status"] == "rejected":
            self._reject(self._answer())
        if event["status"] == "needs_input":
            self._item_list.add(NoticeItem(f"Otto needs an answer to go on: {event['text']}", "?"))
        if item := ReceiptItem(event) if receipts.has_receipt(event) else self._last_word(event):
            self._item_list.add(item)

    def receipt(self, event: Event) -> None:
        turn, outcome = event["of"], receipts.outcome_style(event)
        mark, answer = self._pending.pop(turn, (None, None))
        self._steps.close(turn)
        if not receipts.has_receipt(event):
            if mark:
                self._item_list.remove(mark)
            return
        if mark:
            self._item_list.replace(
                mark, NoticeItem(f"{outcome.word}; the receipt is below", outcome.symbol, outcome.tone)
            )
        if event["status"] == "rejected":
            self._reject(answer)
        asked = next(
            (prompt.text for prompt in self._item_list.newest_first(PromptItem) if prompt.turn == turn), ""
        )
        self._item_list.add(ReceiptItem(event, one_line(asked, 400) or f"message {turn}"))

    def _this_turn(self) -> Iterator[TranscriptItem]:
        for item in reversed(self._item_list.items):
            if isinstance(item, PromptItem) and item.turn is not None:
                return
            yield item

    def _answer(self) -> AnswerItem | None:
        return next((item for item in self._this_turn() if isinstance(item, AnswerItem)), None)

    def _reject(self, answer: AnswerItem | None) -> None:
        if answer:
            answer.rejected = True
            self._item_list.mark_changed(answer)

    def _fold_checklist(self) -> bool:
        checklist, self._checklist = self._checklist, None
        if checklist:
            checklist.open = False
            self._item_list.mark_changed(checklist)
        return checklist is not None

    def _show_unseen_text(self, event: Event) -> None:
        """A document's closing words are written by code, so no reply has shown them."""
        text = "".join(event.get("text", "").split())
        if text and event["status"] != "needs_input":
            answers = [item.text for item in self._this_turn() if isinstance(item, AnswerItem)]
            if text not in "".join("".join(reversed(answers)).split()):
                self._item_list.add(AnswerItem(event["text"]))

    def _last_word(self, event: Event) -> NoticeItem | None:
        match event["status"]:
            case "failed":
                return NoticeItem(event["error"], "✗", "error")
            case "over_budget":
                return NoticeItem(f"Over budget. {event['reason']}", "■")
            case "cancelled":
                return NoticeItem(event.get("reason", "Stopped."), "■")
        if event["calls"] > _PLAIN_CALLS or any(isinstance(item, CallItem) for item in self._this_turn()):
            return NoticeItem(receipts.turn_figures(event), "─", "muted")
        return None
