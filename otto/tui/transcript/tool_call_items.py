"""Tool calls find their place: the worker's, a delegate's, and those that check the work."""

from otto.core.events import Event
from otto.core.steps import CHECK_JOB, DOCUMENT_JOB, JUDGE_JOB
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import CallItem

_OWN_JOBS = (JUDGE_JOB, CHECK_JOB, DOCUMENT_JOB)
_INTERRUPTED = {"outcome": "interrupted", "ok": False, "summary": "", "diff": "", "seconds": None}


class ToolCallIndex:
    def __init__(self, item_list: ItemList) -> None:
        self._item_list = item_list
        # By turn, job and call id: the call, and the item that draws it, if it is shown yet.
        self._running: dict[tuple[int, str | None, str], tuple[CallItem, CallItem | None]] = {}
        self._late: dict[int, list[CallItem]] = {}

    def apply(self, event: Event, turn: int, job: str | None = None) -> None:
        if event["type"] not in ("tool_started", "tool_output", "tool_result"):
            return
        key = (turn, job, event["id"])
        if key not in self._running and (event["type"] == "tool_output" or not self._start(event, turn, job)):
            return
        call, item = self._running[key]
        if event["type"] == "tool_output":
            call.extend(event["text"])
        elif event["type"] == "tool_result":
            call.finish(event)
            del self._running[key]
        if item:
            self._item_list.mark_changed(item)

    def defer(self, turn: int) -> None:
        """Keep this turn's further steps out of the next turn, until its receipt comes."""
        self._late[turn] = []

    def close(self, turn: int) -> None:
        for key in [key for key in self._running if key[0] == turn]:
            text = self._running[key][0].output
            self.apply({"type": "tool_result", "id": key[2], "text": text, **_INTERRUPTED}, turn, key[1])
        for number, call in enumerate(self._late.pop(turn, ())):
            self._item_list.add(call)
            call.gap_above = call.gap_above or not number

    def _start(self, event: Event, turn: int, job: str | None) -> bool:
        call = CallItem(event["name"], event["target"], event.get("arguments"))
        item: CallItem | None = call
        if job is None or job in _OWN_JOBS:
            call.job, call.step_key = job, (turn, job, event["step"]) if event.get("step") else None
            if turn in self._late:
                self._late[turn].append(call)
                item = None
            else:
                self._item_list.add(call)
        elif parent := self._running.get((turn, None, job)):
            item = parent[0]
            item.children.append(call)
        else:
            return False
        self._running[turn, job, event["id"]] = (call, item)
        return True
