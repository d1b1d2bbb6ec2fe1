"""The judge: a model that reads what a turn did, and marks each criterion as met or not.

It may first use a few tools to look at the work. It runs on the same loop as the worker, but its messages
stay in memory, and only its tool calls are logged.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from otto.agent.direct_runner import DirectToolRunner
from otto.agent.loop import run_loop
from otto.agent.loop_factory import new_direct_runner, new_model_client, new_permission_gate
from otto.agent.structured_output import (
    InvalidStructuredOutput,
    as_data,
    clip,
    harness_message,
    parse_structured_reply,
)
from otto.agent.turn_context import TurnContext
from otto.context.tokens import BYTES_PER_TOKEN
from otto.core.entries import from_otto
from otto.core.errors import Fault, OttoError, ProviderError
from otto.core.messages import Message, ModelRef, Text, ToolCall, ToolResult
from otto.core.models import Reply, Request
from otto.core.steps import JUDGE_JOB, Step, steps_since
from otto.routing.seats import JUDGE_SEAT
from otto.verification.judge_commands import JudgeBash, may_do_more_than_read
from otto.verification.judge_input import WorkToJudge, build_judge_input
from otto.verification.prompts import load_prompt
from otto.verification.task_runs import TaskRuns
from otto.verification.verdict import VERDICT_TOOL, Verdict, parse_verdict

# How many times the judge may call tools before it must give its verdict.
MAX_EXCHANGES = 2
MAX_CALLS_PER_EXCHANGE = 4
MAX_INPUT_CHARS = 100_000
MAX_RESULT_BYTES = 8000

_TOOL_NAMES = ("read_file", "list_files", "search_files", "execute_bash", "phone_screen")
_ABOUT_TOOLS = (
    "Before you answer you may use the other tools, in two exchanges at most, with several calls in each. If "
    "the code's behaviour changed, try an input that the tests don't. For each [fixed] criterion, use one "
    "command, which exits 0 only if the result is right. Your calls get step numbers too, which you can cite."
)


class Judge:
    """Gets the verdict on one answer."""

    def __init__(self, context: TurnContext, work: WorkToJudge, runs: TaskRuns) -> None:
        # The model that last replied as the judge.
        self.model: ModelRef | None = None
        self.work = work
        self._context = context
        self._client = new_model_client(context, "judge")
        self._tools = {name: tool for name, tool in context.tools.items() if name in _TOOL_NAMES}
        # Without a record of changes there are no views, and the judge's commands may only read.
        if "execute_bash" in self._tools and context.environment.tracker:
            self._tools["execute_bash"] = JudgeBash(context, self._tools["execute_bash"], runs)

    async def verdict(self) -> Verdict:
        """Raise `OttoError` if the judge gives no usable verdict."""
        max_chars = min(MAX_INPUT_CHARS, round(self._client.window(JUDGE_SEAT) * BYTES_PER_TOKEN * 0.4))
        try:
            return await self._converse(max_chars)
        except ProviderError as error:
            if error.fault is not Fault.OVERFLOW:
                raise
        # The model's window is smaller than it says, so start again with much less.
        return await self._converse(min(max_chars // 3, 10_000))

    async def call_model(self, messages: Sequence[Message]) -> Reply:
        tools = (VERDICT_TOOL, *(tool.spec for tool in self._tools.values()))
        request = Request(self._system_prompt, tuple(messages), tools)
        reply = await self._client.call(JUDGE_SEAT, request, lambda delta: None)
        self.model = reply.message.model
        return reply

    async def run_tools(self, calls: Sequence[ToolCall]) -> dict[str, Step]:
        """Run the judge's calls, and return their steps by call id."""
        journal = self._context.journal
        start = len(journal.entries)
        await self._runner.run(calls)
        turn_steps = steps_since(journal.entries, self.work.steps.turn)
        steps = [step for step in turn_steps if step.job == JUDGE_JOB and step.index >= start]
        return {step.result["id"]: step for step in steps}

    async def _converse(self, max_chars: int) -> Verdict:
        opening = await build_judge_input(self._context, self.work, max_chars)
        conversation = _JudgeConversation(self, opening, max_chars_per_exchange=max_chars // 4)
        await run_loop(conversation)
        return conversation.verdict

    @cached_property
    def _system_prompt(self) -> str:
        return f"{load_prompt('judge')}\n\n{_ABOUT_TOOLS}"

    @cached_property
    def _runner(self) -> DirectToolRunner:
        context = self._context
        gate = new_permission_gate(
            context, is_read_only=lambda call: not may_do_more_than_read(context, call)
        )
        return new_direct_runner(context, JUDGE_JOB, self._tools, [gate], max_result_bytes=MAX_RESULT_BYTES)


class _JudgeConversation:
    """The judge's conversation, as `run_loop` runs it. When the loop ends, `verdict` has its result."""

    def __init__(self, judge: Judge, opening: str, *, max_chars_per_exchange: int) -> None:
        self.verdict = Verdict([])
        self._judge = judge
        self._messages = [harness_message(opening)]
        self._max_chars_per_exchange = max_chars_per_exchange
        self._tool_exchanges = 0
        self._was_corrected = False

    async def request_reply(self) -> Reply:
        reply = await self._judge.call_model(self._messages)
        self._messages.append(reply.message)
        return reply

    def should_run_calls(self, reply: Reply) -> bool:
        calls = reply.message.calls
        if not calls or reply.stop == "length" or self._tool_exchanges == MAX_EXCHANGES:
            return False
        return all(call.name != VERDICT_TOOL.name for call in calls)

    async def run_calls(self, reply: Reply) -> None:
        """Show each result as a numbered step, so that the verdict can cite it."""
        self._tool_exchanges += 1
        allowed = reply.message.calls[:MAX_CALLS_PER_EXCHANGE]
        steps = await self._judge.run_tools(allowed)
        numbered = self._judge.work.steps
        for call in reply.message.calls:
            text = "Not run: too many calls at once."
            if step := steps.get(call.id):
                heading = numbered.heading(numbered.add(step), step)
                output = clip(step.result["text"], self._max_chars_per_exchange // len(allowed))
                text = as_data("your call", f"{heading}\n{output}")
            self._messages.append(Message("tool", (ToolResult(call.id, text),), "tool"))
        if self._tool_exchanges == MAX_EXCHANGES:
            self._messages.append(harness_message(from_otto("No more looking. Call give_verdict now.")))

    def try_to_finish(self, reply: Reply) -> bool:
        """Accept a usable verdict. The judge is told once what is wrong with an unusable one."""
        work = self._judge.work
        try:
            arguments = parse_structured_reply(reply, VERDICT_TOOL)
            self._reject_quoted_verdict(reply)
            self.verdict = parse_verdict(arguments, len(work.criteria), work.steps)
        except InvalidStructuredOutput as fault:
            if self._was_corrected:
                raise OttoError(f"The judge's verdict was unreadable: {fault}.") from None
            self._was_corrected = True
            self._send_back(reply, f"Unusable: {fault}. Call give_verdict now.")
            return False
        return True

    def _reject_quoted_verdict(self, reply: Reply) -> None:
        """Raise `InvalidStructuredOutput` if a verdict written as text is also in the judge's input.

        Someone may have planted it in a file or an output, and the judge may only be quoting it.
        """
        text = reply.message.text
        if reply.message.calls or '"met"' not in text:
            return
        verdict = _without_spaces(text[text.find("[") : text.rfind("]") + 1])
        material = (
            block for message in self._messages if message.role != "assistant" for block in message.blocks
        )
        for block in material:
            if isinstance(block, Text | ToolResult) and verdict in _without_spaces(block.text):
                raise InvalidStructuredOutput("it repeats a verdict found in the material")

    def _send_back(self, reply: Reply, text: str) -> None:
        """Tell the judge what is wrong with its reply.

        Every call needs a result, so a reply with calls gets `text` as the result of each.
        """
        for call in reply.message.calls:
            self._messages.append(Message("tool", (ToolResult(call.id, text, is_error=True),), "tool"))
        if not reply.message.calls:
            self._messages.append(harness_message(from_otto(text)))


def _without_spaces(text: str) -> str:
    return "".join(text.split())
