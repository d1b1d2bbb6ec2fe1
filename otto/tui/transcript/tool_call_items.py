"""Creating and updating the transcript's items for tool calls, from the calls' events.

In this file, a job is a caller other than the main conversation, such as the judge or a delegate.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from otto.presentation.reply_assembler import ChildJob
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import CallItem, CallItemResult
from otto.tui.transcript.parts import StepKey

if TYPE_CHECKING:
    from otto.core.event_types import ToolResultEvent, ToolStartedEvent
    from otto.presentation.reply_assembler import ToolEvent


class _CallKey(NamedTuple):
    """What identifies a call. Its id alone can repeat in another turn or job."""

    turn: int
    job: str | None
    call_id: str


class _RunningCallItem(NamedTuple):
    """A call that has no result yet."""

    call: CallItem
    # The item that draws it: the call itself, or the `delegate` call that it is a step of. It is None while
    # `hold_back` keeps the call hidden.
    shown_by: CallItem | None


class ToolCallIndex:
    """The running tool calls, and the items that show them."""

    def __init__(self, item_list: ItemList) -> None:
        self._item_list = item_list
        self._running: dict[_CallKey, _RunningCallItem] = {}
        self._held_back_by_turn: dict[int, list[CallItem]] = {}

    def apply(self, event: ToolEvent, turn: int, job: ChildJob | None) -> None:
        key = _CallKey(turn, job.id if job else None, event["id"])
        running = self._running.get(key)
        # A call that was refused has a result but no start.
        if not running and event["type"] != "tool_output":
            running = self._start(event, key, job)
        if not running:
            return
        if event["type"] == "tool_output":
            running.call.extend(event["text"])
        elif event["type"] == "tool_result":
            result = CallItemResult(event["outcome"], event["summary"], event["seconds"])
            running.call.finish(result, event["text"], event["diff"] or "")
            del self._running[key]
        self._redraw(running)

    def hold_back(self, turn: int) -> None:
        """Hide the turn's further calls until `close_turn`, so that they don't mix into the next turn."""
        self._held_back_by_turn[turn] = []

    def close_turn(self, turn: int) -> None:
        """Show the turn's unfinished calls as interrupted, and add those that were held back."""
        for key in [key for key in self._running if key.turn == turn]:
            running = self._running.pop(key)
            running.call.finish(CallItemResult("interrupted"), running.call.output)
            self._redraw(running)
        for index, call in enumerate(self._held_back_by_turn.pop(turn, ())):
            self._item_list.add(call)
            if index == 0:
                call.gap_above = True

    def _start(
        self, event: ToolStartedEvent | ToolResultEvent, key: _CallKey, job: ChildJob | None
    ) -> _RunningCallItem | None:
        """Create the call's item. Return None for a step of a delegate that isn't running."""
        arguments = event.get("arguments") if event["type"] == "tool_started" else None
        call = CallItem(event["name"], event["target"], arguments)
        shown_by: CallItem | None = call
        if job and job.is_delegate:
            delegate = self._running.get(_CallKey(key.turn, None, job.id))
            if not delegate:
                return None
            delegate.call.children.append(call)
            shown_by = delegate.call
        else:
            call.job = key.job
            if step := event.get("step"):
                call.step_key = StepKey(key.turn, key.job, step)
            if key.turn in self._held_back_by_turn:
                self._held_back_by_turn[key.turn].append(call)
                shown_by = None
            else:
                self._item_list.add(call)
        self._running[key] = _RunningCallItem(call, shown_by)
        return self._running[key]

    def _redraw(self, running: _RunningCallItem) -> None:
        if running.shown_by:
            self._item_list.mark_changed(running.shown_by)
