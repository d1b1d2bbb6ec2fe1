"""Turning a session's events into updates for the editor, both live and when it loads a session.

The updates are those of the Agent Client Protocol (ACP), in which the editor is the client.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acp import schema

from otto.core.entries import ATTACHMENT_TOPIC, Entry
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.text import escape_markdown, one_line
from otto.presentation import receipts, wording
from otto.presentation.reply_assembler import (
    AssembledReply,
    ChildJob,
    ConversationRenderer,
    DraftKind,
    ReplyAssembler,
)
from otto.servers.acp.tool_calls import ToolCallReporter
from otto.servers.acp.update_sender import UpdateSender

if TYPE_CHECKING:
    from otto.core.event_types import CheckProgressEvent, NoteEvent, TurnEndEvent, VerdictEvent
    from otto.core.json_types import CriterionMark
    from otto.presentation.reply_assembler import ToolEvent


class UpdateMapper(ConversationRenderer):
    """Sends the client an update for each event. The turn's criteria appear as ACP's "plan", a checklist."""

    def __init__(self, sender: UpdateSender, tool_calls: ToolCallReporter) -> None:
        # Whether the turn's latest reply hit the model's output limit.
        self.last_reply_was_cut_off = False
        self._sender = sender
        self._tool_calls = tool_calls
        self._assembler = ReplyAssembler(self)
        self._is_replaying = False
        self._plan: list[schema.PlanEntry] = []

    def apply(self, event: Event) -> None:
        self._assembler.apply(event)

    def replay(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        """Send a stored conversation. Yields after each entry, so that the caller can let other tasks run."""
        self._is_replaying = True
        try:
            yield from self._assembler.replay(entries)
        finally:
            self._is_replaying = False

    def append_draft(self, kind: DraftKind, text: str) -> None:
        self._sender.send_delta(kind, text)

    def replace_draft(self, text: str) -> None:
        # A diffusion model keeps rewriting its text, and sent text can't be taken back. So only the finished
        # reply is sent.
        self._sender.restart_drafts("text")

    def discard_draft(self) -> None:
        self._sender.restart_drafts("text", "thinking")

    def show_reply(self, reply: AssembledReply) -> None:
        self.last_reply_was_cut_off = reply.is_cut_off
        self._sender.send_reply(reply)

    def show_tool_event(self, event: ToolEvent, job: ChildJob | None) -> None:
        match event["type"]:
            case "tool_started":
                self._tool_calls.report_start(event, job)
            case "tool_output":
                self._tool_calls.report_output(event, job)
            case "tool_result":
                self._tool_calls.report_result(event, job)

    def show_check_run(self, event: CheckProgressEvent, *, is_new: bool) -> None:
        self._tool_calls.report_check_run(event, is_new=is_new)

    def show_turn_end(self, end: TurnEndEvent, *, closing_text: str, awaits_receipt: bool) -> None:
        self._sender.finish()
        self._tool_calls.fail_open_calls()
        self._send_checked_plan(end.get("criteria") or (), unmet_status="pending")
        self._sender.send_message(closing_text)
        status = end["status"]
        if status == "needs_input" or awaits_receipt:
            return
        # Except in a replay, the response to the client's request already says that the turn failed or was
        # cancelled.
        is_in_response = status in ("failed", "cancelled") and not self._is_replaying
        if receipts.has_receipt(end):
            self._sender.send_message(receipts.as_markdown(end, receipts.CHAT_HINTS))
        elif status != "answered" and not is_in_response:
            reasons = receipts.end_reasons(end)
            self._sender.send_remark(" ".join([f"{receipts.outcome_style(end).word}:", *reasons]))

    def show_event(self, event: Event) -> None:
        sender = self._sender
        match event["type"]:
            case "prompt":
                self.last_reply_was_cut_off = False
                # Except in a replay, the client has already shown the message that it sent.
                if self._is_replaying:
                    self._tool_calls.root = Path(event["workspace"] or self._tool_calls.root)
                    sender.send_user_message(event["text"])
            case "steer":
                sender.send_user_message(event["text"])
            case "criteria":
                self._send_plan([_plan_entry(point, "in_progress") for point in receipts.checklist(event)])
            case "verdict" if event["rework"]:
                self._send_checked_plan(event["criteria"], unmet_status="in_progress")
                sender.send_message(_rework_message(event))
            case "verdict":
                self._send_checked_plan(event["criteria"], unmet_status="pending")
            case "receipt" if receipts.has_receipt(event):
                markdown = receipts.as_markdown(event, receipts.CHAT_HINTS)
                sender.send_message(f"The receipt of turn {event['of']}:\n\n{markdown}")
            case "note" if event["topic"] == ATTACHMENT_TOPIC:
                if self._is_replaying:
                    self._replay_attachment(event)
            case "notice" | "warning" if not self._is_replaying:
                sender.send_notice(event["text"])
            case _:
                if remark := wording.remark_line(event):
                    sender.send_remark(remark)

    def _replay_attachment(self, note: NoteEvent) -> None:
        if "command" in note:
            self._sender.send_user_message(f"!{note['command']}")
            self._sender.send_message(wording.code_block(note["content"]))
        else:
            self._sender.send_remark(wording.attachment_line(note))

    def _send_checked_plan(
        self, marks: Sequence[CriterionMark], *, unmet_status: schema.PlanEntryStatus
    ) -> None:
        """Show checked criteria as the plan. ACP has no status for a failed entry, so its text says so."""
        entries = []
        for mark in marks:
            text = one_line(mark["text"], receipts.MAX_TEXT_CHARS)
            if mark["met"] == "yes":
                entries.append(_plan_entry(text, "completed"))
            else:
                entries.append(_plan_entry(f"{receipts.criterion_style(mark).word}: {text}", unmet_status))
        self._send_plan(entries)

    def _send_plan(self, entries: list[schema.PlanEntry]) -> None:
        if entries != self._plan:
            self._plan = entries
            self._sender.send(schema.AgentPlanUpdate(entries=entries))


def _plan_entry(text: str, status: schema.PlanEntryStatus) -> schema.PlanEntry:
    return schema.PlanEntry(content=text, priority="medium", status=status)


def _rework_message(verdict: VerdictEvent) -> str:
    bullets = [
        "- " + escape_markdown(f"{mark['text']} ({receipts.rework_finding(mark)})")
        for mark in receipts.unmet_criteria(verdict)
    ]
    style = receipts.rework_style(verdict)
    return "\n".join([f"**{style.symbol} {style.word}.**", "", *bullets])


def prompt_response(end: TurnEndEvent | None, stopped: bool, was_cut_off: bool) -> schema.PromptResponse:
    """Build the response to a prompt request, or raise for a failed turn. `end` is None if no turn ran.

    The stop reason is never `refusal`. In ACP that means that the prompt was removed from the history, and
    Otto keeps it.
    """
    if end is None:
        return schema.PromptResponse(stop_reason="cancelled" if stopped else "end_turn")
    status = end["status"]
    reason: schema.StopReason = "max_tokens" if was_cut_off else "end_turn"
    if stopped or status == "cancelled":
        reason = "cancelled"
    elif status == "failed":
        raise OttoError(" ".join(receipts.end_reasons(end)))
    elif status == "over_budget":
        reason = "max_turn_requests"
    return schema.PromptResponse(
        stop_reason=reason, field_meta={"otto": {"status": status, "usage": end["usage"]}}
    )
