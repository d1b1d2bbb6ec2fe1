"""The judge's conversation: up to two exchanges of looking, and then a verdict."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from otto.agent.direct_runner import DirectToolRunner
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
from otto.core.gates import CheckedCall
from otto.core.messages import Json, Message, ModelRef, ToolCall, ToolResult
from otto.core.models import Reply, Request, ToolSpec
from otto.core.steps import JUDGE_JOB, Step, paths_changed_by, steps_since
from otto.core.text import listing
from otto.core.tools import Effect
from otto.masking.masker import mask
from otto.snapshots.change_format import net_changes, unescape_name
from otto.snapshots.report import diff_text
from otto.verification.criteria import JUDGE_SEAT
from otto.verification.judge_input import NumberedSteps, format_judge_input
from otto.verification.prompts import load_prompt
from otto.verification.user_request import earlier_conversation, join_within, request_parts
from otto.verification.verdict_checks import parse_verdict

MAX_EXCHANGES = 2
MAX_CALLS_PER_EXCHANGE = 4
MAX_INPUT_CHARS = 100_000
MAX_RESULT_BYTES = 8000

_MOST_IGNORED = 20
_TOOLS = ("read_file", "list_files", "search_files", "execute_bash", "phone_screen")
_ITEM: Json = {
    "met": {"type": "string", "enum": ["yes", "no", "blocked"]},
    "steps": {"type": "array", "items": {"type": "integer"}},
    "why": {"type": "string"},
}
_ITEMS: Json = {"type": "array", "items": {"type": "object", "properties": _ITEM, "required": list(_ITEM)}}
_VERDICT = ToolSpec(
    "give_verdict",
    "Mark every criterion, in order.",
    {"type": "object", "properties": {"criteria": _ITEMS}, "required": ["criteria"]},
)
_LOOKING = (
    "Where the record leaves a doubt, you may first use the other tools, in two exchanges at most, to read "
    "or to run something that would fail if the work weren't done. The workspace is read-only to you, so a "
    "command that fails to write there shows nothing. Your calls get step numbers too."
)


class Judge:
    """`model` is the one that last answered."""

    def __init__(self, context: TurnContext, since: int) -> None:
        self.model: ModelRef | None = None
        self._context, self._since = context, since
        self._caller = new_model_client(context, "judge")
        self._tools = {name: tool for name, tool in context.environment.tools.items() if name in _TOOLS}

    async def verdict(self, criteria: Sequence[str], answer: str, record: NumberedSteps) -> list[Json]:
        """Raises `OttoError` where there is none to be had."""
        room = min(MAX_INPUT_CHARS, round(self._caller.window(JUDGE_SEAT) * BYTES_PER_TOKEN * 0.4))
        try:
            return await self._hear(criteria, answer, record, room)
        except ProviderError as error:
            if error.fault is not Fault.OVERFLOW:
                raise
        return await self._hear(criteria, answer, record, min(room // 3, 10_000))

    async def _hear(
        self, criteria: Sequence[str], answer: str, record: NumberedSteps, room: int
    ) -> list[Json]:
        text = await self._dossier(criteria, answer, record, room)
        specs = (_VERDICT, *(tool.spec for tool in self._tools.values()))
        request = Request(f"{load_prompt('judge')}\n\n{_LOOKING}", (harness_message(text),), specs)
        looks, retried = 0, False
        while True:
            reply = await self._caller.call(JUDGE_SEAT, request, lambda delta: None)
            self.model, calls = reply.message.model, reply.message.calls
            looking = calls and reply.stop != "length" and all(call.name != _VERDICT.name for call in calls)
            if looking and looks < MAX_EXCHANGES:
                looks += 1
                more = await self._look(calls, record, room // 4, last=looks == MAX_EXCHANGES)
            else:
                try:
                    return parse_verdict(_own_form(reply, request), criteria, record, answer)
                except InvalidStructuredOutput as fault:
                    if retried:
                        raise OttoError(f"The judge's verdict was unreadable: {fault}.") from None
                    retried, more = True, _sent_back(calls, f"Unusable: {fault}. Call give_verdict now.")
            request = replace(request, messages=(*request.messages, reply.message, *more))

    async def _dossier(self, criteria: Sequence[str], answer: str, record: NumberedSteps, room: int) -> str:
        path, blob_store = self._context.journal.entries, self._context.environment.blob_store
        request = join_within(request_parts(path, self._since), room // 6)
        if before := earlier_conversation(path, self._since, min(3000, room // 10)):
            request = f"Earlier:\n{before}\n\nNow:\n{request}"
        answer = clip(answer, room // 3)
        room -= len(request) + len(answer)
        recorded = net_changes(change for step in record.steps for change in step.result.get("files", ()))
        changes = await asyncio.to_thread(self._readable, _worth_showing(recorded))
        secrets = self._context.router.config.secrets.values
        diff = await asyncio.to_thread(diff_text, blob_store, changes, room // 2, secrets) if changes else ""
        if not recorded:
            diff = clip("".join(step.result["diff"] or "" for step in record.steps), room // 2)
        diff = mask(diff, secrets)
        return format_judge_input(request, criteria, record.text(room - len(diff)), diff, answer)

    def _readable(self, changes: list[Json]) -> list[Json]:
        """Without the files that the person has a rule against reading, or that were moved from one."""
        workspace = self._context.environment.workspace
        if not workspace or not (denied := workspace.denied_files()):
            return changes
        hidden = [c for c in changes if denied.denying_rule(workspace.root / unescape_name(c["path"]))]
        contents = {c[side]["digest"] for c in hidden for side in ("before", "after") if c[side]}
        return [
            c for c in changes if c not in hidden and not (c["after"] and c["after"]["digest"] in contents)
        ]

    async def _look(
        self, calls: Sequence[ToolCall], record: NumberedSteps, room: int, *, last: bool
    ) -> list[Message]:
        journal, run = self._context.journal, calls[:MAX_CALLS_PER_EXCHANGE]
        start = len(journal.entries)
        await self._hands.run(run)
        steps = [
            s for s in steps_since(journal.entries, record.turn) if s.job == JUDGE_JOB and s.index >= start
        ]
        if files := paths_changed_by(steps):
            raise OttoError(f"{listing(files)} changed while the judge was looking, so its verdict is void.")
        by_id: dict[str, Step] = {step.result["id"]: step for step in steps}
        messages = []
        for call in calls:
            text = "Not run: too many calls at once."
            if step := by_id.get(call.id):
                heading = record.heading(record.add(step), step)
                text = as_data("your call", f"{heading}\n{clip(step.result['text'], room // len(run))}")
            messages.append(Message("tool", (ToolResult(call.id, text),), "tool"))
        return [*messages, *[harness_message(from_otto("No more looking. Call give_verdict now."))] * last]

    @cached_property
    def _hands(self) -> DirectToolRunner:
        """It only reads, except to repeat a command that the worker ran without changing a file."""
        context = self._context
        steps = steps_since(context.journal.entries, self._since)
        clean = (step for step in steps if step.did_run and not step.result["changed"])
        harmless = {step.arguments["command"] for step in clean if step.result["name"] == "execute_bash"}

        def reads_only(action: CheckedCall) -> bool:
            again = action.effect is Effect.WORKSPACE and action.arguments.get("command") in harmless
            unasked = context.permission_mode == "full" or (
                context.permission_mode == "auto" and context.environment.execution.confinement.confine
            )
            return not (
                again and unasked and action.needs.has_all_spellings and not action.needs.outside_reason
            )

        return new_direct_runner(
            context,
            JUDGE_JOB,
            self._tools,
            [new_permission_gate(context, is_read_only=reads_only)],
            max_result_bytes=MAX_RESULT_BYTES,
        )


def _own_form(reply: Reply, request: Request) -> Json:
    """A verdict written as text might be a quotation of one planted in the material."""
    form = parse_structured_reply(reply, _VERDICT)
    if not reply.message.calls and '"met"' in (text := reply.message.text):
        quoted = "".join(text[text.find("[") : text.rfind("]") + 1].split())
        material = (
            block for message in request.messages if message.role != "assistant" for block in message.blocks
        )
        if any(quoted in "".join(getattr(block, "text", "").split()) for block in material):
            raise InvalidStructuredOutput("it repeats a verdict found in the material")
    return form


def _sent_back(calls: Sequence[ToolCall], text: str) -> list[Message]:
    results = [Message("tool", (ToolResult(call.id, text, True),), "tool") for call in calls]
    return results or [harness_message(from_otto(text))]


def _worth_showing(changes: list[Json]) -> list[Json]:
    """A few ignored files may be the work itself, but many are a build's output."""
    tracked = [change for change in changes if not change.get("ignored")]
    return changes if len(changes) - len(tracked) <= _MOST_IGNORED else tracked
