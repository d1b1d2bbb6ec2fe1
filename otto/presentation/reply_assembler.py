"""Turning a session's events into whole replies, in the same way for every front end.

A reply arrives as a stream of deltas, which are small pieces of its text. A retry can restart the stream. At
the end, the logged `reply` event replaces the streamed text. A reply that hits the model's output limit is
continued by the next one. `ReplyAssembler` follows all of that and calls a `ConversationRenderer`, which only
has to draw.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from otto.core.entries import Entry
from otto.core.events import Event, event_of
from otto.core.steps import CHECK_JOB, DOCUMENT_JOB, JUDGE_JOB

if TYPE_CHECKING:
    from otto.core.event_types import (
        CheckProgressEvent,
        ReplyEvent,
        ToolOutputEvent,
        ToolResultEvent,
        ToolStartedEvent,
        TurnEndEvent,
    )

    ToolEvent = ToolStartedEvent | ToolOutputEvent | ToolResultEvent

DraftKind = Literal["text", "thinking"]


class ChildJob(NamedTuple):
    """Work outside the main conversation, such as the judge's, that makes its own tool calls for a turn."""

    # The id is "judge", "check" or "document". For a delegate, it is the id of the call that started it.
    id: str
    turn: int

    @property
    def is_delegate(self) -> bool:
        return self.id not in (JUDGE_JOB, CHECK_JOB, DOCUMENT_JOB)

    @property
    def label(self) -> str:
        """The word that goes in front of the job's tool calls on screen."""
        return "delegate" if self.is_delegate else self.id


class AssembledReply(NamedTuple):
    """A model's finished reply, and how it relates to the text before it."""

    text: str
    thinking: str
    # The answer so far, if the previous reply hit the output limit and this one continues it.
    earlier_text: str
    # Whether this reply hit the output limit. If so, the next one may continue it.
    is_cut_off: bool
    # The end of `text` that no delta carried. It is None if the deltas said something else.
    unstreamed_text: str | None

    @property
    def whole_text(self) -> str:
        """The answer, including the parts that came in earlier replies."""
        return self.earlier_text + self.text if self.text.strip() else self.earlier_text


class CheckWatcher:
    """Follows a session's events, to tell which of Otto's runs of a check the user is waiting for.

    Otto also runs checks while the worker is thinking, and for an earlier turn. Those are not shown.
    """

    def __init__(self) -> None:
        self._is_checking = False
        self._running: CheckProgressEvent | None = None

    @property
    def awaited_run(self) -> CheckProgressEvent | None:
        """The latest event of the run that is under way, if an answer is being checked."""
        return self._running if self._is_checking else None

    def apply(self, event: Event) -> None:
        if event.get("late"):
            return
        match event["type"]:
            case "check_progress":
                self._running = event if event["state"] == "running" else None
            case "judging":
                self._is_checking = True
            case "call_started" if event.get("job") == "work":
                self._is_checking = False
            case "verdict" | "turn_end":
                self._is_checking = False
                self._running = None


class ConversationRenderer:
    """The base class through which a front end draws a conversation. `ReplyAssembler` calls its methods.

    Each method does nothing, unless a subclass overrides it. Here, the draft is the reply that is still
    streaming.
    """

    def append_draft(self, kind: DraftKind, text: str) -> None:
        """Add a delta to the draft's answer or to its thinking."""

    def replace_draft(self, text: str) -> None:
        """Replace the draft's whole answer. A diffusion model rewrites its text as it goes."""

    def discard_draft(self) -> None:
        """Drop the draft, because the model call is being tried again."""

    def show_reply(self, reply: AssembledReply) -> None:
        """Replace the draft, if there is one, with the finished reply."""

    def show_tool_event(self, event: ToolEvent, job: ChildJob | None) -> None:
        """Show the start, live output or result of a tool call. `job` is None in the main conversation."""

    def show_check_run(self, event: CheckProgressEvent, *, is_new: bool) -> None:
        """Show the progress or the end of a run that the user waits for. Its first event `is_new`."""

    def show_turn_end(self, end: TurnEndEvent, *, closing_text: str, awaits_receipt: bool) -> None:
        """End the turn. A draft that no reply has replaced stays as it is.

        `closing_text` is the turn's final text if no reply has shown it, such as a question for the user.
        With `awaits_receipt`, the answer is still being checked, and a `receipt` event will give the result.
        """

    def show_event(self, event: Event) -> None:
        """Show any event that the other methods don't cover."""


class ReplyAssembler:
    """Follows one session's events, live or from its log, and tells a renderer what to show."""

    def __init__(self, renderer: ConversationRenderer) -> None:
        self._renderer = renderer
        # The number of the latest turn.
        self.turn = 0
        # The latest whole answer, for the user to copy.
        self.last_answer = ""
        # The answer so far, if the latest reply hit the output limit and the next one may continue it.
        self.cut_off_text = ""
        self._checks = CheckWatcher()
        self._deltas: list[str] = []
        self._turn_replies: list[str] = []
        # During a replay, the turns that have a separate `receipt` entry in the log. It is None for live
        # events.
        self._turns_with_receipts: set[int] | None = None

    def apply(self, event: Event) -> None:
        """Process the next event, and call the renderer if there is something to show."""
        self._follow_checks(event)
        # Deltas come first, because nearly all events are deltas.
        match event["type"]:
            case "text_delta":
                self._deltas.append(event["text"])
                self._renderer.append_draft("text", event["text"])
            case "thinking_delta":
                self._renderer.append_draft("thinking", event["text"])
            case "text_replace":
                self._renderer.replace_draft(event["text"])
            case "reply_reset":
                self._deltas.clear()
                self._renderer.discard_draft()
            case "reply":
                self._finish_reply(event)
            case "tool_started" | "tool_result":
                self.turn = max(self.turn, event.get("turn", 0))
                self.cut_off_text = ""
                self._renderer.show_tool_event(event, None)
            case "tool_output":
                self._renderer.show_tool_event(event, None)
            case "child":
                child_event = event["event"]
                # A child job's replies are its working notes, which no front end shows.
                if child_event["type"] != "reply":
                    self._renderer.show_tool_event(child_event, ChildJob(event["job"], event["of"]))
            case "prompt":
                self.turn = max(self.turn, event.get("turn", 0))
                self._forget_turn()
                self._renderer.show_event(event)
            case "turn_end":
                self._finish_turn(event)
            case _:
                self._renderer.show_event(event)

    def replay(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        """Apply logged entries as their events were applied live. Yields each entry after dealing with it."""
        hidden_ids = _starts_of_finished_undos(entries)
        self._turns_with_receipts = {entry.body["of"] for entry in entries if entry.kind == "receipt"}
        try:
            for entry in entries:
                if entry.id not in hidden_ids:
                    self.apply(event_of(entry))
                yield entry
        finally:
            self._turns_with_receipts = None

    def _follow_checks(self, event: Event) -> None:
        earlier = self._checks.awaited_run
        self._checks.apply(event)
        current = self._checks.awaited_run
        if current is earlier:
            return
        if current:
            self._renderer.show_check_run(current, is_new=earlier is None)
        elif event["type"] == "check_progress":
            self._renderer.show_check_run(event, is_new=False)

    def _finish_reply(self, event: ReplyEvent) -> None:
        reply = AssembledReply(
            text=event["text"],
            thinking=event["thinking"],
            earlier_text=self.cut_off_text,
            is_cut_off=event["stop"] == "length",
            unstreamed_text=_unstreamed_text(event["text"], "".join(self._deltas)),
        )
        self._deltas.clear()
        self._turn_replies.append(reply.text)
        self.last_answer = reply.whole_text or self.last_answer
        self.cut_off_text = reply.whole_text if reply.is_cut_off else ""
        self._renderer.show_reply(reply)

    def _finish_turn(self, end: TurnEndEvent) -> None:
        self.turn = max(self.turn, end.get("turn", 0))
        shown_text = "".join([*self._turn_replies, *self._deltas])
        is_shown = _without_whitespace(end["text"]) in _without_whitespace(shown_text)
        # If Otto stopped before it logged the receipt of a turn that was still being checked, that receipt
        # will never come.
        may_get_receipt = self._turns_with_receipts is None or self.turn in self._turns_with_receipts
        self.last_answer = end["text"] or self.last_answer
        self._forget_turn()
        self._renderer.show_turn_end(
            end,
            closing_text="" if is_shown else end["text"],
            awaits_receipt=end.get("pending", False) and may_get_receipt,
        )

    def _forget_turn(self) -> None:
        self._deltas.clear()
        self._turn_replies.clear()
        self.cut_off_text = ""


def _unstreamed_text(reply_text: str, streamed_text: str) -> str | None:
    if reply_text.startswith(streamed_text):
        return reply_text[len(streamed_text) :]
    # A reply's text blocks are joined by blank lines, which the deltas don't have.
    if _without_whitespace(reply_text) == _without_whitespace(streamed_text):
        return ""
    return None


def _without_whitespace(text: str) -> str:
    return "".join(text.split())


def _starts_of_finished_undos(entries: Sequence[Entry]) -> set[int]:
    """Return the ids of the "begun" entries of undos that were finished, at once or by a later try.

    An undo is logged before it touches a file, and again afterwards. The first entry is worth showing only
    if the second never came.
    """
    finished_ids: set[int] = set()
    begun_ids: dict[tuple[str, tuple[int, ...]], list[int]] = {}
    for entry in entries:
        if entry.kind != "undo":
            continue
        undo_key = (entry.body["action"], tuple(entry.body["turns"]))
        if entry.body["stage"] == "begun":
            begun_ids.setdefault(undo_key, []).append(entry.id)
        else:
            finished_ids.update(begun_ids.pop(undo_key, ()))
    return finished_ids
