"""Turning events into a trace for each turn."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from otto.core.events import Event
from otto.tracing.records import TRACE_NAME, Observation, Score, TraceRecord, random_id
from otto.tracing.redaction import Redactor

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
MAX_KEPT_TURNS = 8
MAX_SESSIONS = 256
MAX_MESSAGES = 100


@dataclass(frozen=True)
class TimedEvent:
    """An event, when it happened, and the secrets to keep out of it."""

    session: str
    event: Event
    time: int
    secrets: Collection[str]


class SpanBuilder:
    """Each session's latest turns. They are kept after their ends, for work in the background."""

    def __init__(self, emit: Callable[[TraceRecord], None]) -> None:
        self._emit = emit
        self._turns: dict[str, list[_TurnTrace]] = {}

    def add_event(self, seen: TimedEvent) -> None:
        turns = self._turns[seen.session] = self._turns.pop(seen.session, [])
        if not turns or seen.event["type"] == "prompt":
            if turns and not turns[-1].closed:
                turns[-1].close()
            turns.append(_TurnTrace(seen.session, seen.event.get("turn"), seen.time, self._emit))
            if len(turns) > MAX_KEPT_TURNS:
                turns.pop(0).close()
        if len(self._turns) > MAX_SESSIONS:
            idle = (session for session, others in self._turns.items() if others[-1].closed)
            for turn in self._turns.pop(next(idle, next(iter(self._turns)))):
                turn.close()
        if owner := _owner(turns, seen.event):
            owner.take(seen.event, seen.time, Redactor(seen.secrets))

    def close(self) -> None:
        while self._turns:
            for turn in self._turns.popitem()[1]:
                turn.close()


def _owner(turns: list["_TurnTrace"], event: Event) -> "_TurnTrace | None":
    if "of" in event:
        return next((turn for turn in reversed(turns) if turn.number == event["of"]), None)
    if not event.get("late") and event.get("job") != "lessons":
        return turns[-1]
    # A late call doesn't name its turn.
    ended = [turn for turn in reversed(turns) if turn.closed] or turns[-1:]
    if event["type"] == "call_ended":
        return next((turn for turn in reversed(ended) if turn.awaits(event)), ended[0])
    return next((turn for turn in ended if turn.pending and event.get("job") != "lessons"), ended[0])


class _TurnTrace:
    """A `pending` turn has ended unjudged. Its root is sent with the receipt, which has its outcome."""

    def __init__(
        self, session: str, number: int | None, now: int, emit: Callable[[TraceRecord], None]
    ) -> None:
        self.number = number
        self.closed = self.pending = False
        self._emit = emit
        self._now = now
        self._root = Observation("agent", TRACE_NAME, session, random_id(16), None, now)
        # What the model hasn't yet answered, so that a retry shows the same input.
        self._messages: deque[dict[str, str]] = deque(maxlen=MAX_MESSAGES)
        self._calls: list[Observation] = []
        # Calls that have ended, and that a reply may still follow.
        self._ended: list[Observation] = []
        self._tools: dict[tuple[str, str], Observation] = {}

    def take(self, event: Event, now: int, redact: Redactor) -> None:
        self._now = now
        match event["type"]:
            case "prompt":
                self._root.input = text = redact.text(event.get("text"))
                self._messages.append({"role": "user", "content": text})
            case "note" | "steer":
                self._messages.append({"role": "user", "content": redact.text(event.get("text"))})
            case "call_started":
                self._calls.append(self._begin_call(event, redact))
            case "call_ended":
                self._end_call(event, redact)
            case "reply":
                self._reply(event, redact)
            case "tool_started" | "tool_result":
                self._step(event, "", redact)
            case "child":
                self._step(event["event"], event["job"], redact)
            case "turn_end" if not self.closed:
                self._end(event, redact)
            case "receipt" if self.pending:
                self._end(event, redact)

    def awaits(self, ended: Event) -> bool:
        return any(call.metadata["job"] == ended.get("job") for call in self._calls)

    def close(self) -> None:
        """Send all that is still open, marked as unfinished."""
        for observation in (*self._calls, *self._tools.values(), *([] if self.closed else [self._root])):
            observation.level, observation.message = "WARNING", "Its end was not seen."
            self._finish(observation)
        if self.pending:
            self._finish(self._root)
        self._release(self._ended)
        self._calls, self._tools, self.closed, self.pending = [], {}, True, False

    def _child(self, kind: Literal["generation", "tool"], name: str) -> Observation:
        root = self._root
        return Observation(kind, name, root.session, root.trace, root.id, self._now)

    def _finish(self, observation: Observation) -> None:
        observation.end = max(self._now, observation.start)
        self._emit(observation)

    def _release(self, calls: list[Observation]) -> None:
        for call in list(calls):
            self._ended.remove(call)
            self._emit(call)

    def _begin_call(self, event: Event, redact: Redactor) -> Observation:
        call = self._child("generation", redact.text(event.get("seat")))
        call.metadata["endpoint"], call.model = _model(event, redact)
        call.metadata["job"] = event.get("job")
        if _works(call):
            call.input = list(self._messages)
            self._release(self._ended)
        return call

    def _end_call(self, event: Event, redact: Redactor) -> None:
        kind = (redact.text(event.get("seat")), _model(event, redact)[1], event.get("job"))
        began = self._now - int((event.get("seconds") or 0) * 1e9)
        alike = (call for call in self._calls if (call.name, call.model, call.metadata["job"]) == kind)
        # Delegates call side by side, and only their times tell them apart.
        if call := min(alike, key=lambda call: abs(call.start - began), default=None):
            self._calls.remove(call)
        else:
            call = self._begin_call(event, redact)
            call.start = began
        call.end, call.cost = max(self._now, call.start), event.get("cost")
        call.usage = _usage(event.get("usage") or {})
        if event.get("error"):
            call.level, call.message = "ERROR", redact.text(event["error"])
        self._ended.append(call)
        if self.closed or not _works(call):
            self._release([call])

    def _reply(self, event: Event, redact: Redactor) -> None:
        self._messages.clear()
        # An interrupted reply names no model.
        model = _model(event, redact)[1]
        if call := next((call for call in reversed(self._ended) if model in ("", call.model)), None):
            output = {"role": "assistant", "content": redact.text(event.get("text"))}
            call.output = output | (
                {"thinking": redact.text(event["thinking"])} if event.get("thinking") else {}
            )
            call.metadata["stop"] = event.get("stop")
            self._release([call])

    def _begin_tool(self, event: Event, redact: Redactor) -> Observation:
        tool = self._child("tool", redact.text(event.get("name")))
        # A call that never started has only its target.
        tool.input = redact.data(event.get("arguments", event.get("target")))
        return tool

    def _step(self, event: Event, job: str, redact: Redactor) -> None:
        if event["type"] == "tool_started":
            self._tools[job, event["id"]] = self._begin_tool(event, redact)
        elif event["type"] == "tool_result":
            self._end_tool(event, job, redact)

    def _end_tool(self, event: Event, job: str, redact: Redactor) -> None:
        tool = self._tools.pop((job, event["id"]), None) or self._begin_tool(event, redact)
        tool.output = text = redact.text(event.get("text"))
        tool.metadata = {name: redact.data(event.get(name)) for name in ("outcome", "exit_code")}
        if not event.get("ok"):
            tool.level = "ERROR" if event.get("outcome") == "error" else "WARNING"
            tool.message = redact.text(event.get("summary") or event.get("outcome"))
        if job:
            tool.metadata["job"] = redact.text(job)
        else:
            self._messages.append({"role": "tool", "name": tool.name, "content": text})
        self._finish(tool)

    def _end(self, event: Event, redact: Redactor) -> None:
        root, status = self._root, event["status"]
        root.output = redact.text(event.get("text"))
        root.message = redact.text(event.get("error") or event.get("reason"))
        root.metadata = {
            "status": status,
            "calls": event.get("calls"),
            "turn": event.get("of", event.get("turn")),
        }
        root.level = (
            None if status in ("answered", "verified") else "ERROR" if status == "failed" else "WARNING"
        )
        self.closed, self.pending = True, bool(event.get("pending"))
        self._release(self._ended)
        self._messages.clear()
        if self.pending:
            return
        self._finish(root)
        self._emit(Score(root.trace, "verdict", status, self._now, root.message))
        if status in ("verified", "rejected"):
            self._emit(Score(root.trace, "verified", status == "verified", self._now))


def _works(call: Observation) -> bool:
    """Only the worker reads the conversation, and only its calls are followed by a `reply`."""
    return call.metadata["job"] in ("work", None)


def _model(event: Event, redact: Redactor) -> tuple[str, str]:
    """The endpoint, and the bare name by which Langfuse knows a model."""
    endpoint, _, name = redact.text(event.get("model")).partition(":")
    return endpoint, name


def _usage(usage: Event) -> dict[str, int]:
    """Langfuse adds these up, so `input` must leave the cached tokens out."""
    read, written = usage.get("cache_read_tokens", 0), usage.get("cache_write_tokens", 0)
    return {
        "input": max(0, usage.get("input_tokens", 0) - read - written),
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output": usage.get("output_tokens", 0),
    }
