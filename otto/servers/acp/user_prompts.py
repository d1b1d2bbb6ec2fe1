"""The questions that Otto puts to the person through their editor."""

from collections.abc import Mapping
from dataclasses import dataclass

from acp import RequestError, schema
from acp.agent import AgentSideConnection
from pydantic import ValidationError

from otto.core.errors import NeedsInput
from otto.core.events import Event
from otto.core.gates import ApprovalDecision
from otto.core.text import one_line, visible
from otto.presentation.wording import code_block
from otto.servers.acp.tool_calls import markdown_content
from otto.servers.acp.update_sender import UpdateSender, new_id

Choices = Mapping[str, tuple[str, schema.PermissionOptionKind]]

_ANSWERS = {
    "once": ApprovalDecision("once"),
    "session": ApprovalDecision("session"),
    "always": ApprovalDecision("always"),
}


class Dismissed(Exception):
    """The client withdrew the question, which it does when the person stops the turn."""


@dataclass(frozen=True)
class Asker:
    """Whatever isn't a clear yes is a no. `forms` says that the client has elicitation."""

    client: AgentSideConnection
    session: str
    channel: UpdateSender
    forms: bool

    async def approve(self, request: Event, call: schema.ToolCallUpdate) -> ApprovalDecision:
        scopes, rules = (one_line(", ".join(request[key]), 300) for key in ("scopes", "rules"))
        choices: dict[str, tuple[str, schema.PermissionOptionKind]] = {
            "once": ("Yes, once", "allow_once"),
            "session": (f"Yes, and for this session: {scopes}", "allow_always"),
            "always": (f"Yes, always in this workspace: {rules}", "allow_always"),
            "no": ("No", "reject_once"),
        }
        if not rules:
            del choices["always"]
        return _ANSWERS.get(await self._choose(call, choices), ApprovalDecision("no"))

    async def confirm(self, title: str, about: str, choices: Choices, kind: schema.ToolKind = "other") -> str:
        """A question of Otto's own, as a call for the client to hang it on. Empty for a no."""
        name, chosen = new_id(), ""
        content = [markdown_content(code_block(visible(about)))]
        self.channel.send(
            schema.ToolCallStart(
                tool_call_id=name, title=title, kind=kind, status="pending", content=[*content]
            )
        )
        try:
            call = schema.ToolCallUpdate(tool_call_id=name, title=title, kind=kind, content=[*content])
            chosen = await self._choose(call, choices)
        finally:
            self.channel.send(
                schema.ToolCallProgress(tool_call_id=name, status="completed" if chosen else "failed")
            )
        return chosen

    async def question(self, request: Event) -> str | NeedsInput:
        """Without a form, or with one that was dismissed, the next prompt is the answer."""
        question, choices = request["question"], request["choices"]
        later = NeedsInput("\n".join([question, *(f"- {choice}" for choice in choices)]))
        if not self.forms:
            return later
        fields = {"answer": schema.ElicitationStringPropertySchema(type="string", title="Your answer")}
        if choices:
            fields["answer"].title = "Or in your own words"
            choice = schema.ElicitationStringPropertySchema(type="string", title="Choose", enum=choices)
            fields = {"choice": choice, **fields}
        form = schema.ElicitationSchema(type="object", properties={**fields})
        try:
            reply = await self.client.create_elicitation(
                question, schema.ElicitationFormSessionMode(session_id=self.session, requested_schema=form)
            )
        except (RequestError, ValidationError):
            return later
        if isinstance(reply, schema.AcceptElicitationResponse):
            return "\n".join(str(said) for name in fields if (said := (reply.content or {}).get(name)))
        return "" if isinstance(reply, schema.DeclineElicitationResponse) else later

    async def _choose(self, call: schema.ToolCallUpdate, choices: Choices) -> str:
        options = [
            schema.PermissionOption(option_id=key, name=name, kind=kind)
            for key, (name, kind) in choices.items()
        ]
        try:
            outcome = (await self.client.request_permission(self.session, call, options)).outcome
        except (RequestError, ValidationError):
            self.channel.send_notice(
                "The editor gave no answer to a permission request, so that counts as a no."
            )
            return ""
        if not isinstance(outcome, schema.AllowedOutcome):
            raise Dismissed
        allows = outcome.option_id in choices and choices[outcome.option_id][1].startswith("allow")
        return outcome.option_id if allows else ""
