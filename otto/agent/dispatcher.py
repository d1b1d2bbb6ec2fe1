"""The calls of one reply: checked, gated, approved, and run in an order that is safe."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from otto.agent.arguments import check_arguments
from otto.agent.consent import Approver
from otto.agent.results import record_result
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


def resolve_call(call: ToolCall, tools: Mapping[str, AgentTool]) -> tuple[AgentTool, Json]:
    """The tool that a call really means, and its checked arguments."""
    named = tools.get(call.name)
    meant = (tool.resolve_name(call.name) for tool in ([named] if named else tools.values()))
    if not (tool := next(filter(None, meant), named)):
        raise ToolError(
            f"There is no tool named '{one_line(call.name, 60)}'. Use one of: {', '.join(tools)}."
        )
    arguments = check_arguments(call, tool.spec, tool.validation_schema)
    if forwarded := tool.forwarded_call(arguments):
        tool = forwarded[0]
        arguments = check_arguments(replace(call, arguments=forwarded[1]), tool.spec, tool.validation_schema)
    return tool, arguments


def name_and_target(call: ToolCall, tools: Mapping[str, AgentTool]) -> tuple[str, str]:
    """For a call that will not run. It has a target only if its arguments name one."""
    try:
        tool, arguments = resolve_call(call, tools)
        return tool.spec.name, tool.target(arguments)
    except ToolError:
        return call.name, ""


@dataclass(frozen=True)
class Dispatcher:
    """`approver` is None when nobody is there to ask. No call that changes anything starts before `ready`.

    `undo_question` gives the question to ask about a call that undo couldn't take back.
    """

    runner: ToolRunner
    tools: Mapping[str, AgentTool]
    approver: Approver | None
    before_change: Callable[[], Awaitable[None]] | None = None
    undo_question: Callable[[AgentTool, CheckedCall], Awaitable[Ask | None]] | None = None

    async def run(self, calls: Sequence[ToolCall]) -> None:
        """Neighbouring read-only calls run together; any other call runs alone, in its place."""
        reads: list[tuple[AgentTool, CheckedCall]] = []
        for call in calls:
            if not (checked := await self._checked(call)):
                continue
            tool, action = checked
            alone = tool.runs_alone(action.arguments)
            if alone or len(reads) == MAX_PARALLEL_CALLS:
                await self._together(reads)
                reads = []
            if not await self._admitted(tool, action):
                continue
            if alone:
                await self.runner.run(tool, action)
            else:
                reads.append(checked)
        await self._together(reads)

    def refuse(self, calls: Sequence[ToolCall], text: str, summary: str) -> None:
        """`text` is a sentence of Otto's own, so it needs neither the clamp nor a search for secrets."""
        for call in calls:
            name, target = name_and_target(call, self.tools)
            record_result(
                self.runner.journal, call.id, name, target, "error", ToolOutput(text, False, summary)
            )

    async def _together(self, actions: Sequence[tuple[AgentTool, CheckedCall]]) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for tool, action in actions:
                    group.create_task(self.runner.run(tool, action))
        except ExceptionGroup as errors:
            first = errors.exceptions[0]
            raise (first if isinstance(first, OttoError) else errors) from None

    async def _checked(self, call: ToolCall) -> tuple[AgentTool, CheckedCall] | None:
        try:
            tool, arguments = resolve_call(call, self.tools)
            effect, target = tool.effect(arguments), tool.target(arguments)
            step = step_number(self.runner.journal.entries, call.id)
            reach = tool.permission_needs(arguments)
            scopes = tool.scopes(arguments, reach)
            return tool, CheckedCall(call.id, tool.spec.name, arguments, effect, target, scopes, step, reach)
        except Exception as error:
            await self.runner.refuse(call.id, call.name, "", "error", self.runner.failure(error))
            return None

    async def _admitted(self, tool: AgentTool, action: CheckedCall) -> bool:
        journal = self.runner.journal
        if self.before_change and action.effect is not Effect.READ:
            await self.before_change()
        if self.runner.budget.work_seconds_left <= 0:
            return await self._stop(
                action, "interrupted", "Not run: the turn ran out of time.", "out of time"
            )
        verdicts = [gate.before_tool(journal.entries, action) for gate in self.runner.gates]
        for verdict in verdicts:
            if isinstance(verdict, Deny):
                return await self._stop(action, "denied", verdict.text, verdict.summary)
        if self.runner.hooks and (reason := await self.runner.hooks.before_tool(action)):
            text = f"Not run: the person's hook blocked it. Don't work around that. Its reason: {reason}"
            return await self._stop(action, "denied", text, f"blocked by a hook: {one_line(reason, 100)}")
        for verdict in verdicts:
            if isinstance(verdict, Hold):
                journal.record("hold", {"key": verdict.key, "text": verdict.text})
                return await self._stop(action, "held", verdict.text, "held")
        ask = next((verdict for verdict in verdicts if isinstance(verdict, Ask)), None)
        if self.undo_question and (about_undo := await self.undo_question(tool, action)):
            ask = replace(ask, why=f"{ask.why} {about_undo.why}") if ask else about_undo
        return ask is None or await self._approved(tool, action, ask)

    async def _approved(self, tool: AgentTool, action: CheckedCall, ask: Ask) -> bool:
        if self.approver is None:
            text = from_otto(_UNATTENDED.format(why=ask.why))
            return await self._stop(action, "denied", text, "needs approval; --permissions full allows it")
        try:
            preview = await tool.preview(action.arguments, self.runner.context(action))
        except Exception as error:
            failure = self.runner.failure(error)
            return await self._stop(action, "error", failure.text, failure.summary)
        preview = preview or Preview(json.dumps(action.arguments, indent=2, ensure_ascii=False), "json")
        answer = await self.approver(action, ask, preview)
        if answer.choice == "no":
            advice = (
                f"Their reason: {answer.reason}" if answer.reason else "Don't retry it or work around it."
            )
            summary = f"declined: {one_line(answer.reason, 120)}" if answer.reason else "declined"
            return await self._stop(
                action, "denied", f"Not run: the person said no. {advice}", summary, answer.reason
            )
        if answer.choice == "session":
            self.runner.journal.record("grant", {"scopes": list(ask.scopes)})
        return True

    async def _stop(
        self, action: CheckedCall, outcome: CallOutcome, text: str, summary: str, said: str = ""
    ) -> bool:
        await self.runner.refuse(
            action.id, action.name, action.target, outcome, ToolOutput(text, False, summary, user_words=said)
        )
        return False
