"""Building one Langfuse trace for each turn, from the turn's events.

A trace is a tree of observations, each of which is a span of time: the turn itself, a model call or a tool
call. `otto.tracing.records` defines them. An event's `job` says what the work is for, such as judging, and
its `of` is the number of the turn that it belongs to.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from otto.core.events import Event
from otto.tracing.records import TRACE_NAME, Level, Observation, Score, TraceRecord, random_id
from otto.tracing.redaction import Redactor

if TYPE_CHECKING:
    from otto.core.event_types import (
        CallEndedEvent,
        CallStartedEvent,
        ReceiptEvent,
        ReplyEvent,
        ToolResultEvent,
        ToolStartedEvent,
        TurnEndEvent,
    )
    from otto.core.json_types import UsageJson
    from otto.core.statuses import Status

TRACED_EVENT_TYPES = (
    "prompt",
    "steer",
    "note",
    "call_started",
    "call_ended",
    "reply",
    "tool_started",
    "tool_result",
    "child",
    "turn_end",
    "receipt",
)
# The most turns that are kept for each session, and the most sessions that are kept.
MAX_KEPT_TURNS = 8
MAX_SESSIONS = 256
# The most messages that are recorded as the input of one model call.
MAX_MESSAGES = 100

OnRecord = Callable[[TraceRecord], None]


@dataclass(frozen=True)
class TimedEvent:
    """An event, with its session, its time in nanoseconds, and the secrets to mask in it."""

    session_id: str
    event: Event
    time: int
    secrets: Collection[str]


class SpanBuilder:
    """Gives each event to the trace of its turn, and calls `on_record` with each finished record.

    A session's last few turns are kept after they end, because verifying a turn and writing its lessons can
    continue after its end.
    """

    def __init__(self, on_record: OnRecord) -> None:
        self._on_record = on_record
        # The sessions are ordered from the least to the most recently active.
        self._turns_by_session: dict[str, list[_TurnTrace]] = {}

    def add_event(self, timed: TimedEvent) -> None:
        turns = self._turns_by_session.pop(timed.session_id, [])
        self._turns_by_session[timed.session_id] = turns
        if not turns or timed.event["type"] == "prompt":
            self._start_turn(turns, timed)
        if len(self._turns_by_session) > MAX_SESSIONS:
            self._forget_one_session()
        if turn := _find_turn(turns, timed.event):
            turn.add_event(timed.event, timed.time, Redactor(timed.secrets))

    def close(self) -> None:
        """Finish every trace, including those whose turns have not ended."""
        while self._turns_by_session:
            _, turns = self._turns_by_session.popitem()
            for turn in turns:
                turn.close()

    def _start_turn(self, turns: list[_TurnTrace], first: TimedEvent) -> None:
        if turns and not turns[-1].has_ended:
            turns[-1].close()
        # If the prompt was dropped from a full queue, the first event may have no turn number.
        number = first.event.get("turn")
        turn_number = number if isinstance(number, int) else None
        turns.append(_TurnTrace(first.session_id, turn_number, first.time, self._on_record))
        if len(turns) > MAX_KEPT_TURNS:
            turns.pop(0).close()

    def _forget_one_session(self) -> None:
        """Drop the least recently active session, preferring one that has no turn running."""
        idle = (session_id for session_id, turns in self._turns_by_session.items() if turns[-1].has_ended)
        oldest = next(iter(self._turns_by_session))
        for turn in self._turns_by_session.pop(next(idle, oldest)):
            turn.close()


def _find_turn(turns: list[_TurnTrace], event: Event) -> _TurnTrace | None:
    """The turn that an event belongs to, or None if that turn is no longer kept."""
    if event["type"] == "child" or event["type"] == "receipt":
        return _turn_with_number(turns, event["of"])
    if event["type"] == "call_started" or event["type"] == "call_ended":
        if "of" in event:
            return _turn_with_number(turns, event["of"])
        if event.get("late") or event.get("job") == "lessons":
            return _find_turn_of_late_call(turns, event)
    return turns[-1]


def _turn_with_number(turns: list[_TurnTrace], number: int) -> _TurnTrace | None:
    return next((turn for turn in reversed(turns) if turn.number == number), None)


def _find_turn_of_late_call(turns: list[_TurnTrace], event: CallStartedEvent | CallEndedEvent) -> _TurnTrace:
    """The most likely turn for a model call that runs after its turn's end, and doesn't name that turn."""
    ended_turns = [turn for turn in turns if turn.has_ended] or turns[-1:]
    latest = ended_turns[-1]
    job = event.get("job")
    if event["type"] == "call_ended":
        return next((turn for turn in ended_turns if turn.has_open_call(job)), latest)
    if job == "lessons":
        return latest
    return next((turn for turn in reversed(ended_turns) if turn.awaits_receipt), latest)


class _TurnTrace:
    """The trace of one turn: a root observation, with a child for each model call and each tool call."""

    def __init__(self, session_id: str, number: int | None, start: int, on_record: OnRecord) -> None:
        self.number = number
        self.has_ended = False
        # Whether the turn ended before it was judged. If so, its root observation is not sent until the
        # receipt arrives with the outcome.
        self.awaits_receipt = False
        self._on_record = on_record
        self._now = start
        self._root = Observation(
            "agent", TRACE_NAME, session_id, trace_id=random_id(16), parent_id=None, start=start
        )
        # The messages since the model's last reply. They stay until it replies, so a retry has them too.
        self._unanswered_messages: deque[dict[str, str]] = deque(maxlen=MAX_MESSAGES)
        self._open_calls: list[Observation] = []
        # Model calls that have ended, and are not sent yet because their `reply` event may still come.
        self._calls_awaiting_reply: list[Observation] = []
        # The key is the job, which is empty in the main conversation, and the tool call's id.
        self._open_tools: dict[tuple[str, str], Observation] = {}

    def add_event(self, event: Event, time: int, redact: Redactor) -> None:
        self._now = time
        match event["type"]:
            case "prompt":
                text = redact.text(event["text"])
                self._root.input = text
                self._unanswered_messages.append({"role": "user", "content": text})
            case "note" | "steer":
                self._unanswered_messages.append({"role": "user", "content": redact.text(event["text"])})
            case "call_started":
                self._open_calls.append(self._begin_call(event, redact))
            case "call_ended":
                self._end_call(event, redact)
            case "reply":
                self._add_reply(event, redact)
            case "tool_started" | "tool_result":
                self._add_tool_event(event, "", redact)
            case "child":
                self._add_tool_event(event["event"], event["job"], redact)
            case "turn_end" if not self.has_ended:
                self._end_turn(event, redact)
            case "receipt" if self.awaits_receipt:
                self._end_turn(event, redact)

    def has_open_call(self, job: str | None) -> bool:
        return any(call.metadata["job"] == job for call in self._open_calls)

    def close(self) -> None:
        """Send everything that is left. Whatever is still running is marked as unfinished."""
        unfinished = [*self._open_calls, *self._open_tools.values()]
        if not self.has_ended:
            unfinished.append(self._root)
        for observation in unfinished:
            observation.level = "WARNING"
            observation.status_message = "Its end was not seen."
            self._finish(observation)
        if self.awaits_receipt:
            self._finish(self._root)
        self._send_calls_awaiting_reply()
        self._open_calls.clear()
        self._open_tools.clear()
        self.has_ended = True
        self.awaits_receipt = False

    def _new_child(self, kind: Literal["generation", "tool"], name: str) -> Observation:
        root = self._root
        return Observation(kind, name, root.session_id, root.trace_id, parent_id=root.id, start=self._now)

    def _finish(self, observation: Observation) -> None:
        observation.end = max(self._now, observation.start)
        self._on_record(observation)

    def _send_calls_awaiting_reply(self) -> None:
        for call in self._calls_awaiting_reply:
            self._on_record(call)
        self._calls_awaiting_reply.clear()

    def _begin_call(self, event: CallStartedEvent | CallEndedEvent, redact: Redactor) -> Observation:
        call = self._new_child("generation", redact.text(event["seat"]))
        endpoint, call.model = _split_model(event["model"], redact)
        call.metadata = {"endpoint": endpoint, "job": event.get("job")}
        if _is_worker_call(call):
            call.input = list(self._unanswered_messages)
            self._send_calls_awaiting_reply()
        return call

    def _end_call(self, event: CallEndedEvent, redact: Redactor) -> None:
        start = self._now - int(event["seconds"] * 1e9)
        call = self._take_open_call(event, start, redact)
        if call is None:
            call = self._begin_call(event, redact)
            call.start = start
        call.end = max(self._now, call.start)
        call.cost = event["cost"]
        call.usage = _usage_details(event["usage"])
        if event["error"]:
            call.level = "ERROR"
            call.status_message = redact.text(event["error"])
        if _is_worker_call(call) and not self.has_ended:
            self._calls_awaiting_reply.append(call)
        else:
            self._on_record(call)

    def _take_open_call(self, event: CallEndedEvent, start: int, redact: Redactor) -> Observation | None:
        """Remove and return the open call that this event ends."""
        seat = redact.text(event["seat"])
        _, model = _split_model(event["model"], redact)
        candidates = [
            call
            for call in self._open_calls
            if call.name == seat and call.model == model and call.metadata["job"] == event.get("job")
        ]
        if not candidates:
            return None
        # Calls have no ids, so those of delegates that run in parallel differ only in their start times.
        closest = min(candidates, key=lambda call: abs(call.start - start))
        self._open_calls.remove(closest)
        return closest

    def _add_reply(self, event: ReplyEvent, redact: Redactor) -> None:
        """Make the reply the output of the latest call to its model, and send that call."""
        self._unanswered_messages.clear()
        _, model = _split_model(event["model"], redact)
        # An interrupted reply names no model, so it matches any call.
        candidates = [call for call in self._calls_awaiting_reply if model in ("", call.model)]
        if not candidates:
            return
        call = candidates[-1]
        output = {"role": "assistant", "content": redact.text(event["text"])}
        if event["thinking"]:
            output["thinking"] = redact.text(event["thinking"])
        call.output = output
        call.metadata["stop"] = event["stop"]
        self._calls_awaiting_reply.remove(call)
        self._on_record(call)

    def _add_tool_event(self, event: Event, job: str, redact: Redactor) -> None:
        if event["type"] == "tool_started":
            self._open_tools[job, event["id"]] = self._begin_tool(event, redact)
        elif event["type"] == "tool_result":
            self._end_tool(event, job, redact)

    def _begin_tool(self, event: ToolStartedEvent | ToolResultEvent, redact: Redactor) -> Observation:
        tool = self._new_child("tool", redact.text(event["name"]))
        # A call that was refused has no `tool_started` event, so only its target is known.
        tool.input = redact.data(event["arguments"] if event["type"] == "tool_started" else event["target"])
        return tool

    def _end_tool(self, event: ToolResultEvent, job: str, redact: Redactor) -> None:
        tool = self._open_tools.pop((job, event["id"]), None) or self._begin_tool(event, redact)
        text = redact.text(event["text"])
        tool.output = text
        tool.metadata = {"outcome": event["outcome"], "exit_code": event["exit_code"]}
        if not event["ok"]:
            tool.level = "ERROR" if event["outcome"] == "error" else "WARNING"
            tool.status_message = redact.text(event["summary"] or event["outcome"])
        if job:
            tool.metadata["job"] = redact.text(job)
        else:
            self._unanswered_messages.append({"role": "tool", "name": tool.name, "content": text})
        self._finish(tool)

    def _end_turn(self, event: TurnEndEvent | ReceiptEvent, redact: Redactor) -> None:
        root = self._root
        status = event["status"]
        root.output = redact.text(event["text"])
        root.status_message = redact.text(event.get("error") or event.get("reason"))
        root.level = _level_of(status)
        turn_number = event["of"] if event["type"] == "receipt" else event.get("turn")
        root.metadata = {"status": status, "calls": event["calls"], "turn": turn_number}
        if tests := event.get("tests"):
            root.metadata["tests_ran"] = tests["ran"]
            root.metadata["tests_fixed"] = len(tests["fixed"])
            root.metadata["tests_broken"] = len(tests["broken"])
        self.has_ended = True
        self.awaits_receipt = event.get("pending", False)
        self._send_calls_awaiting_reply()
        self._unanswered_messages.clear()
        if self.awaits_receipt:
            return
        self._finish(root)
        self._on_record(Score(root.trace_id, "verdict", status, self._now, comment=root.status_message))
        if status in ("verified", "rejected"):
            self._on_record(Score(root.trace_id, "verified", status == "verified", self._now))


def _level_of(status: Status) -> Level | None:
    if status in ("answered", "verified", "checked"):
        return None
    return "ERROR" if status == "failed" else "WARNING"


def _is_worker_call(call: Observation) -> bool:
    """Whether the call is part of the main conversation. Only those calls are followed by a `reply`."""
    return call.metadata["job"] in ("work", None)


def _split_model(model: str | None, redact: Redactor) -> tuple[str, str]:
    """Split `endpoint:name` in two. Langfuse knows a model by its name alone."""
    endpoint, _, name = redact.text(model).partition(":")
    return endpoint, name


def _usage_details(usage: UsageJson) -> dict[str, int]:
    """The token counts for Langfuse. It adds them up, so `input` must not include the cached tokens."""
    cache_read = usage["cache_read_tokens"]
    cache_written = usage["cache_write_tokens"]
    return {
        "input": max(0, usage["input_tokens"] - cache_read - cache_written),
        "cache_read_input_tokens": cache_read,
        "cache_creation_input_tokens": cache_written,
        "output": usage["output_tokens"],
    }
