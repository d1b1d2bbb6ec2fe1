"""The core's events as session updates: the same for a live turn as for a loaded one."""

from collections.abc import Sequence
from pathlib import Path

from acp import schema

from otto.core.entries import ATTACHMENT_TOPIC
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.text import escape_markdown, one_line, tokens
from otto.presentation import receipts
from otto.presentation.wording import attachment_line, compaction_warnings, undo_headline
from otto.servers.acp.tool_calls import ToolCallReporter
from otto.servers.acp.update_sender import UpdateSender, code_block


class UpdateMapper:
    def __init__(self, channel: UpdateSender, calls: ToolCallReporter) -> None:
        self._channel, self._calls = channel, calls
        self.replaying = False
        self.last_stop = ""
        self._replies: list[str] = []
        self._plan: list[schema.PlanEntry] = []

    def apply(self, event: Event, job: str = "") -> None:
        channel, calls = self._channel, self._calls
        match event["type"]:
            case "tool_started":
                calls.report_start(event, job)
            case "tool_output":
                calls.report_output(event, job)
            case "tool_result":
                calls.report_result(event, job)
            case _ if job:
                pass
            case "child":
                self.apply(event["event"], event["job"])
            case "text_delta":
                channel.stream("text", event["text"])
            case "thinking_delta":
                channel.stream("thinking", event["text"])
            case "text_replace":
                # A diffusion model's drafts are noise that couldn't be taken back, so the reply is awaited.
                channel.restart("text")
            case "reply_reset":
                channel.restart("text", "thinking")
            case "reply":
                self.last_stop = event["stop"]
                self._replies.append(event["text"])
                channel.finish(event["text"], event["thinking"], goes_on=event["stop"] == "length")
            case "prompt":
                self._replies, self.last_stop = [], ""
                if self.replaying:
                    calls.root = Path(event["workspace"] or calls.root)
                    channel.send_user_message(event["text"])
            case "steer":
                channel.send_user_message(event["text"])
            case "criteria":
                self._show_plan([_entry(point, "in_progress") for point in receipts.checklist(event)])
            case "verdict":
                self._mark_plan(event["criteria"], again=event["rework"])
                if event["rework"]:
                    channel.send_message(_rework(event["criteria"]))
            case "turn_end":
                self._end(event)
            case "receipt" if receipts.has_receipt(event):
                channel.send_message(f"The receipt of turn {event['of']}:\n\n{receipts.as_markdown(event)}")
            case "note" if event["topic"] == ATTACHMENT_TOPIC:
                self._attachment(event)
            case "notice" | "warning" if not self.replaying:
                channel.send_notice(event["text"])
            case _:
                if aside := _aside(event):
                    channel.send_remark(aside)

    def _attachment(self, event: Event) -> None:
        if "command" not in event:
            if self.replaying:
                self._channel.send_remark(attachment_line(event))
        elif self.replaying:
            self._channel.send_user_message(f"!{event['command']}")
            self._channel.send_message(code_block(event["content"]))

    def _end(self, end: Event) -> None:
        channel = self._channel
        channel.finish()
        self._calls.fail_open_calls()
        self._mark_plan(end.get("criteria") or (), again=False)
        # A question, or a document's summary, was in no reply.
        if _squeezed(end["text"]) not in _squeezed("".join(self._replies)):
            channel.send_message(end["text"])
        if end["status"] == "needs_input":
            return
        if receipts.has_receipt(end):
            channel.send_message(receipts.as_markdown(end))
        # A live failure is the error of the prompt's request.
        elif end["status"] != "answered" and (self.replaying or end["status"] not in ("failed", "cancelled")):
            channel.send_remark(
                " ".join([f"{receipts.outcome_style(end).word}:", *receipts.end_reasons(end)])
            )

    def _mark_plan(self, marks: Sequence[Event], *, again: bool) -> None:
        """The protocol has no failed entry, so its words say so."""
        entries = []
        for mark in marks:
            text = one_line(mark["text"], receipts.MAX_TEXT_CHARS)
            if mark["met"] == "yes":
                entries.append(_entry(text, "completed"))
            else:
                entries.append(
                    _entry(
                        f"{receipts.criterion_style(mark).word}: {text}",
                        "in_progress" if again else "pending",
                    )
                )
        self._show_plan(entries)

    def _show_plan(self, entries: list[schema.PlanEntry]) -> None:
        if entries != self._plan:
            self._plan = entries
            self._channel.send(schema.AgentPlanUpdate(entries=entries))


def _entry(text: str, status: schema.PlanEntryStatus) -> schema.PlanEntry:
    return schema.PlanEntry(content=text, priority="medium", status=status)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _rework(marks: Sequence[Event]) -> str:
    unmet = (f"{mark['text']} ({receipts.criterion_finding(mark)})" for mark in marks if mark["met"] != "yes")
    rows = "\n".join(f"- {escape_markdown(row)}" for row in unmet)
    return f"**✗ That answer was rejected, and goes back for rework.**\n\n{rows}"


def _aside(event: Event) -> str:
    match event["type"]:
        case "notice":
            return str(event["text"])
        case "compaction":
            change = f"Compacted: {tokens(event['before'])} to {tokens(event['after'])} tokens."
            return " ".join([change, *compaction_warnings(event)])
        case "undo" if event["stage"] == "done":
            return undo_headline(event)
        case "document" if event.get("stage") == "outline":
            return f"Outline of {event['path']}: {receipts.outline_size(event)}"
        case "document" if event.get("stage") == "section":
            return f"Section {event['index'] + 1} of {event['total']}: {event['heading']}"
    return receipts.status_note(event)


def prompt_response(end: Event | None, stopped: bool, last_stop: str) -> schema.PromptResponse:
    """Never `refusal`, which says that the prompt has left the history. Otto keeps it."""
    if end is None:
        return schema.PromptResponse(stop_reason="cancelled" if stopped else "end_turn")
    status = end["status"]
    reason: schema.StopReason = "max_tokens" if last_stop == "length" else "end_turn"
    if stopped or status == "cancelled":
        reason = "cancelled"
    elif status == "failed":
        raise OttoError(" ".join(receipts.end_reasons(end)))
    elif status == "over_budget":
        reason = "max_turn_requests"
    return schema.PromptResponse(
        stop_reason=reason, field_meta={"otto": {"status": status, "usage": end["usage"]}}
    )
