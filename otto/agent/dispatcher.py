"""Deciding which of a reply's tool calls may run, and running them in a safe order.

Each call has its arguments checked, passes the gates and the user's hooks, and is approved by the user if a
gate asks for that. A call that fails any of these gets a result that tells the model why.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from otto.agent.arguments import check_arguments
from otto.agent.consent import Approver
from otto.agent.results import CallLabel, record_result
from otto.agent.tool_runner import ToolRunner
from otto.core.entries import from_otto
from otto.core.errors import OttoError, ToolError
from otto.core.gates import Ask, CheckedCall, Deny, Hold
from otto.core.messages import Json, ToolCall
from otto.core.statuses import CallOutcome
from otto.core.steps import step_number
from otto.core.text import one_line
from otto.core.tools import AgentTool, Effect, Preview, ToolOutput

MAX_PARALLEL_CALLS = 8

_UNATTENDED = (
    "Not run: this needs approval, and nobody is here to give it. {why} Don't work around that. Do what you "
    "can without it, say what is left, and mention that `--permissions full` or a rule saved with "
    "`otto permissions` allows it."
)


class _Refusal(NamedTuple):
    """Why a call will not run: its outcome, and the result that the model gets."""

    outcome: CallOutcome
    output: ToolOutput


@dataclass(frozen=True, kw_only=True)
class Dispatcher:
    """Takes the tool calls of one reply, and makes sure that each gets a result."""

    runner: ToolRunner
    tools: Mapping[str, AgentTool]
    # None when nobody is there to ask.
    approver: Approver | None
    # Awaited before each call that can change something.
    before_change: Callable[[], Awaitable[None]] | None
    # Returns the question to ask about a call that undo couldn't take back.
    undo_question: Callable[[AgentTool, CheckedCall], Awaitable[Ask | None]]

    async def run(self, calls: Sequence[ToolCall]) -> None:
        """Run the calls in order. Read-only calls that follow each other run at the same time."""
        batch: list[tuple[AgentTool, CheckedCall]] = []
        for written_call in calls:
            try:
                tool, call = self._check(written_call)
            except Exception as error:
                label = CallLabel(written_call.id, written_call.name)
                await self.runner.refuse(label, "error", self.runner.error_output(error))
                continue
            runs_alone = tool.runs_alone(call.arguments)
            if runs_alone or len(batch) == MAX_PARALLEL_CALLS:
                await self._run_in_parallel(batch)
                batch = []
            if refusal := await self._find_refusal(tool, call):
                await self.runner.refuse(CallLabel.of(call), refusal.outcome, refusal.output)
            elif runs_alone:
                await self.runner.run(tool, call)
            else:
                batch.append((tool, call))
        await self._run_in_parallel(batch)

    def refuse(self, calls: Sequence[ToolCall], text: str, summary: str) -> None:
        """Answer all the calls with an error. `text` is Otto's own, so it is neither shortened nor masked."""
        for call in calls:
            output = ToolOutput(text, ok=False, summary=summary)
            record_result(self.runner.journal, label_unstarted_call(call, self.tools), "error", output)

    def _check(self, call: ToolCall) -> tuple[AgentTool, CheckedCall]:
        """Find the call's tool, check its arguments, and work out what the gates need to know."""
        tool, arguments = resolve_call(call, self.tools)
        step = step_number(self.runner.journal.entries, call.id)
        return tool, checked_call(tool, arguments, call_id=call.id, step=step)

    async def _run_in_parallel(self, batch: Sequence[tuple[AgentTool, CheckedCall]]) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for tool, call in batch:
                    group.create_task(self.runner.run(tool, call))
        except ExceptionGroup as errors:
            first = errors.exceptions[0]
            raise (first if isinstance(first, OttoError) else errors) from None

    async def _find_refusal(self, tool: AgentTool, call: CheckedCall) -> _Refusal | None:
        """Why the call must not run, or None if it may.

        The order is: a gate's denial, the user's hooks, a gate's hold, and last the user's approval.
        """
        journal = self.runner.journal
        if self.before_change and call.effect is not Effect.READ:
            await self.before_change()
        if self.runner.budget.work_seconds_left <= 0:
            return _refusal("interrupted", "Not run: the turn ran out of time.", "out of time")
        objections = [gate.before_tool(journal.entries, call) for gate in self.runner.gates]
        for objection in objections:
            if isinstance(objection, Deny):
                return _refusal("denied", objection.text, objection.summary)
        if self.runner.hooks and (reason := await self.runner.hooks.before_tool(call)):
            text = f"Not run: the person's hook blocked it. Don't work around that. Its reason: {reason}"
            return _refusal("denied", text, f"blocked by a hook: {one_line(reason, 100)}")
        for objection in objections:
            if isinstance(objection, Hold):
                journal.record("hold", {"key": objection.key, "text": objection.text})
                return _refusal("held", objection.text, "held")
        ask = next((objection for objection in objections if isinstance(objection, Ask)), None)
        if about_undo := await self.undo_question(tool, call):
            ask = replace(ask, why=f"{ask.why} {about_undo.why}") if ask else about_undo
        return await self._ask_user(tool, call, ask) if ask else None

    async def _ask_user(self, tool: AgentTool, call: CheckedCall, ask: Ask) -> _Refusal | None:
        """Return None if the user approves the call."""
        if self.approver is None:
            text = from_otto(_UNATTENDED.format(why=ask.why))
            return _refusal("denied", text, "needs approval; --permissions full allows it")
        try:
            preview = await tool.preview(call.arguments, self.runner.tool_context(call))
        except Exception as error:
            return _Refusal("error", self.runner.error_output(error))
        preview = preview or Preview(json.dumps(call.arguments, indent=2, ensure_ascii=False), "json")
        decision = await self.approver(call, ask, preview)
        if decision.choice == "no":
            return _declined(decision.reason)
        if decision.choice == "session":
            self.runner.journal.record("grant", {"scopes": list(ask.scopes)})
        return None


def checked_call(tool: AgentTool, arguments: Json, *, call_id: str, step: int = 0) -> CheckedCall:
    """A call with valid arguments, and what the gates need to know about it."""
    effect = tool.effect(arguments)
    target = tool.target(arguments)
    needs = tool.permission_needs(arguments)
    return CheckedCall(
        id=call_id,
        name=tool.spec.name,
        arguments=arguments,
        effect=effect,
        target=target,
        scopes=tool.scopes(arguments, needs),
        step=step,
        needs=needs,
    )


def resolve_call(call: ToolCall, tools: Mapping[str, AgentTool]) -> tuple[AgentTool, Json]:
    """The tool that a call means, and its checked arguments. Raise `ToolError` if either is wrong."""
    tool = _find_tool(call.name, tools)
    arguments = check_arguments(call, tool.spec, tool.validation_schema)
    if forwarded := tool.forwarded_call(arguments):
        tool, forwarded_arguments = forwarded
        arguments = check_arguments(
            replace(call, arguments=forwarded_arguments), tool.spec, tool.validation_schema
        )
    return tool, arguments


def label_unstarted_call(call: ToolCall, tools: Mapping[str, AgentTool]) -> CallLabel:
    """The id, name and target of a call that will not run. The target is empty if the call is invalid."""
    try:
        tool, arguments = resolve_call(call, tools)
        return CallLabel(call.id, tool.spec.name, tool.target(arguments))
    except ToolError:
        return CallLabel(call.id, call.name)


def _find_tool(name: str, tools: Mapping[str, AgentTool]) -> AgentTool:
    """The tool that `name` means.

    A tool that the model is offered may map the name to another tool, even to one that is not offered.
    """
    if offered := tools.get(name):
        return offered.resolve_name(name) or offered
    for tool in tools.values():
        if meant := tool.resolve_name(name):
            return meant
    raise ToolError(f"There is no tool named '{one_line(name, 60)}'. Use one of: {', '.join(tools)}.")


def _refusal(outcome: CallOutcome, text: str, summary: str, user_words: str = "") -> _Refusal:
    return _Refusal(outcome, ToolOutput(text, ok=False, summary=summary, user_words=user_words))


def _declined(reason: str) -> _Refusal:
    if not reason:
        return _refusal(
            "denied", "Not run: the person said no. Don't retry it or work around it.", "declined"
        )
    text = f"Not run: the person said no. Their reason: {reason}"
    return _refusal("denied", text, f"declined: {one_line(reason, 120)}", user_words=reason)
