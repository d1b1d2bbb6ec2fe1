"""The questions that Otto asks the user through their editor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from acp import RequestError, schema
from acp.agent import AgentSideConnection
from pydantic import ValidationError

from otto.core.errors import NeedsInput
from otto.core.gates import ApprovalDecision
from otto.core.text import one_line, visible
from otto.presentation.wording import code_block
from otto.servers.acp.tool_calls import markdown_content
from otto.servers.acp.update_sender import UpdateSender, new_id

if TYPE_CHECKING:
    from otto.core.event_types import ApprovalRequestEvent, QuestionRequestEvent


class EditorChoice(NamedTuple):
    """One button of a permission request. `kind` decides the button's look and keyboard shortcut."""

    label: str
    kind: schema.PermissionOptionKind


NO = EditorChoice("No", "reject_once")

_ALLOWING_DECISIONS = {
    "once": ApprovalDecision("once"),
    "session": ApprovalDecision("session"),
    "always": ApprovalDecision("always"),
}


class QuestionDismissed(Exception):
    """The editor withdrew a question, which it does when the user stops the turn."""


class EditorPrompter:
    """Asks one session's questions. Whatever isn't a clear yes is a no."""

    def __init__(
        self, client: AgentSideConnection, session_id: str, sender: UpdateSender, *, has_forms: bool
    ) -> None:
        """`has_forms` says that the editor can show a form, which the protocol calls elicitation."""
        self._client = client
        self._session_id = session_id
        self._sender = sender
        self._has_forms = has_forms

    async def ask_approval(
        self, request: ApprovalRequestEvent, call: schema.ToolCallUpdate
    ) -> ApprovalDecision:
        scopes = one_line(", ".join(request["scopes"]), 300)
        choices = {
            "once": EditorChoice("Yes, once", "allow_once"),
            "session": EditorChoice(f"Yes, and for this session: {scopes}", "allow_always"),
        }
        if rules := one_line(", ".join(request["rules"]), 300):
            choices["always"] = EditorChoice(f"Yes, always in this workspace: {rules}", "allow_always")
        choices["no"] = NO
        chosen = await self._request_permission(call, choices)
        return _ALLOWING_DECISIONS[chosen] if chosen else ApprovalDecision("no")

    async def choose(
        self, title: str, details: str, choices: Mapping[str, EditorChoice], kind: schema.ToolKind = "other"
    ) -> str | None:
        """Ask a question of Otto's own, and return the chosen key. Return None if the user says no.

        The protocol asks only about tool calls, so the question is announced as one.
        """
        call_id = new_id()
        content = [markdown_content(code_block(visible(details)))] if details else []
        self._sender.send(
            schema.ToolCallStart(
                tool_call_id=call_id, title=title, kind=kind, status="pending", content=[*content]
            )
        )
        chosen = None
        try:
            call = schema.ToolCallUpdate(tool_call_id=call_id, title=title, kind=kind, content=[*content])
            chosen = await self._request_permission(call, choices)
        finally:
            self._sender.send(
                schema.ToolCallProgress(tool_call_id=call_id, status="completed" if chosen else "failed")
            )
        return chosen

    async def ask_question(self, request: QuestionRequestEvent) -> str | NeedsInput:
        """Ask the model's question in a form, and return the answer.

        If there is no form, or it is dismissed, return `NeedsInput`. That ends the turn with the question, so
        that the user's next message is the answer.
        """
        question = request["question"]
        choices = request["choices"]
        answer_later = NeedsInput("\n".join([question, *(f"- {choice}" for choice in choices)]))
        if not self._has_forms:
            return answer_later
        fields = {}
        if choices:
            fields["choice"] = schema.ElicitationStringPropertySchema(
                type="string", title="Choose", enum=choices
            )
        title = "Or in your own words" if choices else "Your answer"
        fields["answer"] = schema.ElicitationStringPropertySchema(type="string", title=title)
        form = schema.ElicitationFormSessionMode(
            session_id=self._session_id,
            requested_schema=schema.ElicitationSchema(type="object", properties={**fields}),
        )
        try:
            reply = await self._client.create_elicitation(question, form)
        except (RequestError, ValidationError):
            return answer_later
        if isinstance(reply, schema.AcceptElicitationResponse):
            content = reply.content or {}
            return "\n".join(str(content[name]) for name in fields if content.get(name))
        return "" if isinstance(reply, schema.DeclineElicitationResponse) else answer_later

    async def _request_permission(
        self, call: schema.ToolCallUpdate, choices: Mapping[str, EditorChoice]
    ) -> str | None:
        """Show the choices as buttons. Return the key of the chosen one, or None if the answer is no."""
        options = [
            schema.PermissionOption(option_id=key, name=choice.label, kind=choice.kind)
            for key, choice in choices.items()
        ]
        try:
            outcome = (await self._client.request_permission(self._session_id, call, options)).outcome
        except (RequestError, ValidationError):
            self._sender.send_notice(
                "The editor gave no answer to a permission request, so that counts as a no."
            )
            return None
        if not isinstance(outcome, schema.AllowedOutcome):
            raise QuestionDismissed
        chosen = choices.get(outcome.option_id)
        return outcome.option_id if chosen and chosen.kind.startswith("allow") else None
