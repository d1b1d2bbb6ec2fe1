"""Running one approved tool call: showing its output live, recording its changes and logging its result."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from otto.agent.call_recorder import CallRecorder, describe_blocked_changes
from otto.agent.change_recording import change_fields
from otto.agent.journal import Journal
from otto.agent.output_limit import BoundedOutput, saved_output_path
from otto.agent.results import CallLabel, output_draft_slot, record_result
from otto.context.seen_files import last_seen, was_shown_by_command
from otto.core.entries import from_otto
from otto.core.errors import NeedsInput, ToolError
from otto.core.events import LIVE_OUTPUT_CHARS
from otto.core.gates import CheckedCall, Gate, ToolHooks
from otto.core.models import ModelClient
from otto.core.statuses import CallOutcome
from otto.core.text import one_line, well_formed
from otto.core.tools import Access, AgentTool, ToolContext, ToolOutput, TurnControl
from otto.execution.run_queue import RunQueue
from otto.masking.command_variables import CommandVariables
from otto.masking.masker import mask
from otto.routing.budget import Budget
from otto.snapshots.call_changes import CallChanges

if TYPE_CHECKING:
    from otto.core.entry_bodies import ToolStartedBody
    from otto.core.json_types import FileChange

# How often a running call's output is sent to the screen.
LIVE_SECONDS = 0.05

_QUESTION_ENDED_TURN = ToolOutput(
    "The turn ended with this question. The person's next message answers it.", summary="asked"
)


@dataclass(frozen=True, kw_only=True)
class ToolRunner:
    """Runs the tool calls of one conversation, and logs a result for each."""

    journal: Journal
    budget: Budget
    gates: Sequence[Gate]
    # A result over this size is shortened, and its whole text is saved in `output_folder`.
    max_result_bytes: Callable[[], int]
    output_folder: Path
    secrets: Collection[str]
    explain_error: Callable[[Exception], str]
    # Says whether a call runs inside the sandbox or outside it.
    access: Callable[[CheckedCall], Access]
    command_variables: CommandVariables
    recorder: CallRecorder | None = None
    control: TurnControl | None = None
    model_client: ModelClient | None = None
    # The subagent, judge or check that makes the calls. It is empty for the worker.
    job: str = ""
    hooks: ToolHooks | None = None
    # Otto's own runs of checks, which give way to these calls. The judge's calls have none.
    run_queue: RunQueue | None = None
    # Makes calls that run in parallel log their results in the order in which they ended.
    result_lock: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def run(self, tool: AgentTool, call: CheckedCall) -> None:
        """Log that the call has started, run it, and log its result however it ends."""
        running = _RunningCall(self, tool, call)
        self.command_variables.note(tool.shell_command(call.arguments) or "", self.secrets)
        try:
            async with self._apart_from_runs(tool, call):
                output = await running.execute()
        except NeedsInput:
            await running.finish("ok", _QUESTION_ENDED_TURN)
            raise
        except asyncio.CancelledError:
            await running.finish("interrupted", _interrupted_output("the person stopped it"))
            raise
        except TimeoutError:
            await running.finish("interrupted", _interrupted_output("the turn ran out of time"))
        except Exception as error:
            await running.finish("error", self.error_output(error))
        else:
            await running.finish("ok" if output.ok else "error", output)

    async def refuse(self, call: CallLabel, outcome: CallOutcome, output: ToolOutput) -> None:
        """Log the result of a call that never started."""
        file = self.output_folder / f"{self.journal.entries[-1].id}-refused.txt"
        bounded = BoundedOutput(self.max_result_bytes(), file, self.secrets)
        bounded.write(output.text)
        try:
            await bounded.end()
        finally:
            record_result(self.journal, call, outcome, replace(output, text=bounded.finish(clean=False)))

    def tool_context(
        self, call: CheckedCall, stream: Callable[[str], None] = lambda text: None
    ) -> ToolContext:
        """What the tool may use while it runs this call. `stream` takes its live output."""
        entries = self.journal.entries
        return ToolContext(
            stream=stream,
            seen=partial(last_seen, entries),
            limit=self.max_result_bytes(),
            call_id=call.id,
            control=self.control,
            access=self.access(call),
            caller=self.model_client,
            job=self.job,
            secrets=self.secrets,
            shown_by_command=partial(was_shown_by_command, entries),
        )

    def error_output(self, error: Exception) -> ToolOutput:
        """The result that tells the model about an error."""
        text = str(error) if isinstance(error, ToolError) else self.explain_error(error)
        text = mask(well_formed(text), self.secrets)
        first_line = text.partition("\n")[0]
        return ToolOutput(text, ok=False, summary=one_line(first_line, 120))

    def _apart_from_runs(self, tool: AgentTool, call: CheckedCall) -> AbstractAsyncContextManager[None]:
        """A block that no run of a check overlaps, if the call runs code or edits files."""
        if self.run_queue and (call.needs.runs_code or tool.writes(call.arguments)):
            return self.run_queue.worker_call(runs_code=call.needs.runs_code)
        return nullcontext()


class _RunningCall:
    """One tool call, from its `tool_started` entry to its result. The constructor logs that entry."""

    def __init__(self, runner: ToolRunner, tool: AgentTool, call: CheckedCall) -> None:
        self._runner = runner
        self._tool = tool
        self._call = call
        recorder = runner.recorder
        self._is_observed = bool(recorder and recorder.is_observed(tool, call, runner.access(call)))
        body: ToolStartedBody = {
            "id": call.id,
            "step": call.step,
            "name": call.name,
            "target": call.target,
            "arguments": call.arguments,
        }
        if self._is_observed:
            body["observed"] = True
        started_entry = runner.journal.record("tool_started", body)
        self._started_at = time.monotonic()
        self._ended_at: float | None = None
        self._output = BoundedOutput(
            runner.max_result_bytes(),
            saved_output_path(runner.output_folder, started_entry.id),
            runner.secrets,
            command=tool.shell_command(call.arguments) or "",
        )
        self._live_output = _LiveOutput(runner.journal, call.id)
        self._last_streamed_char = ""
        self._changes = CallChanges()

    async def execute(self) -> ToolOutput:
        """Run the tool and the user's hooks, and collect the files that they change."""
        recorder = self._runner.recorder
        hooks = self._runner.hooks
        if not recorder:
            return await self._run_after_hook(await self._run_tool())
        async with recorder.reviewing_afterwards(self._changes):
            async with recorder.watching(
                self._changes, self._tool, self._call, is_observed=self._is_observed
            ):
                output = await self._run_tool()
                # The hook is watched with the call, so that what a formatter changes is undone with it.
                if not self._is_observed:
                    output = await self._run_after_hook(output)
            # The call's changes were reported by the sandbox. A hook runs outside the sandbox, so its changes
            # are found by comparing the workspace.
            if self._is_observed and hooks and hooks.has_after_hook(self._call):
                async with recorder.comparing_workspace(self._changes):
                    output = await self._run_after_hook(output)
            # Leaving this block may ask the user to approve changes. That wait is not part of the call's
            # time.
            self._ended_at = time.monotonic()
        return output

    async def finish(self, outcome: CallOutcome, output: ToolOutput) -> None:
        """Log the result: the streamed output followed by `output`, masked and shortened."""
        seconds = (self._ended_at or time.monotonic()) - self._started_at
        self._live_output.flush()
        text = output.text
        if blocked_changes := describe_blocked_changes(self._changes):
            text = f"{text} {from_otto(blocked_changes)}".lstrip()
        if text and self._last_streamed_char not in ("", "\n"):
            text = f"\n{text}"
        self._output.write(well_formed(text))
        try:
            async with self._runner.result_lock:
                await self._output.end()
        finally:
            # A call that has ended keeps its result, even if the turn is stopped now.
            self._record_result(outcome, output, seconds)

    async def _run_tool(self) -> ToolOutput:
        seconds = None if self._tool.waits_for_user else self._runner.budget.work_seconds_left
        async with asyncio.timeout(seconds):
            context = self._runner.tool_context(self._call, self._stream)
            return await self._tool.run(self._call.arguments, context)

    def _stream(self, text: str) -> None:
        if text:
            self._last_streamed_char = text[-1]
        self._live_output.add(self._output.write(text))

    async def _run_after_hook(self, output: ToolOutput) -> ToolOutput:
        """Run the user's hooks for after a call, and add what they print to the output."""
        if not self._runner.hooks:
            return output
        self._live_output.flush()
        with_streamed_text = replace(output, text=self._live_output.tail + output.text)
        hook_text = await self._runner.hooks.after_tool(self._call, with_streamed_text)
        if not hook_text:
            return output
        return replace(output, text=f"{output.text}\n[The person's hook says:]\n{hook_text}".lstrip())

    def _record_result(self, outcome: CallOutcome, output: ToolOutput, seconds: float) -> None:
        journal = self._runner.journal
        secrets = self._runner.secrets
        output = replace(
            output,
            # Terminal control codes are removed only from streamed output. The text of a file keeps them, or
            # the model couldn't edit that file.
            text=self._output.finish(clean=bool(self._last_streamed_char)),
            summary=mask(output.summary, secrets),
            diff=output.diff and mask(well_formed(output.diff), secrets),
            changed=self._changed_paths(output),
            files=self._changes.files,
        )
        for gap in self._changes.gaps:
            journal.notice_once(gap)
        record_result(
            journal,
            CallLabel.of(self._call),
            outcome,
            output,
            seconds=seconds,
            note=None if outcome == "interrupted" else self._gate_note(output),
            changes=change_fields(self._changes),
        )
        self._changes.mark_logged()

    def _changed_paths(self, output: ToolOutput) -> tuple[str, ...]:
        """The files that the tool says it changed, and those that it was seen to change."""
        seen = (
            change["path"]
            for change in self._changes.files
            if _is_file(change) and not change.get("background")
        )
        return tuple(well_formed(path) for path in dict.fromkeys([*output.changed, *seen]))

    def _gate_note(self, output: ToolOutput) -> str | None:
        """The first remark that a gate has for the model about this result."""
        for gate in self._runner.gates:
            if note := gate.after_tool(self._runner.journal.entries, self._call, output):
                return note
        return None


class _LiveOutput:
    """Sends a running call's newest output to the screen at a steady rate, however fast it arrives."""

    def __init__(self, journal: Journal, call_id: str) -> None:
        self._journal = journal
        self._call_id = call_id
        # The end of the output that has been sent so far.
        self.tail = ""
        self._unsent = ""
        self._timer: asyncio.TimerHandle | None = None

    def add(self, text: str) -> None:
        if not text:
            return
        self._unsent = (self._unsent + text[-LIVE_OUTPUT_CHARS:])[-LIVE_OUTPUT_CHARS:]
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(LIVE_SECONDS, self.flush)

    def flush(self) -> None:
        """Send what is waiting now, and save the tail as a draft in case of a crash."""
        if not self._timer:
            return
        self._timer.cancel()
        self._timer = None
        text = self._unsent
        self._unsent = ""
        self.tail = (self.tail + text)[-LIVE_OUTPUT_CHARS:]
        self._journal.draft(output_draft_slot(self._call_id), self.tail, extend=False)
        self._journal.emit({"type": "tool_output", "id": self._call_id, "text": text})


def _is_file(change: FileChange) -> bool:
    """Whether the path was or is something other than a folder."""
    return any(state and state["kind"] != "folder" for state in (change["before"], change["after"]))


def _interrupted_output(reason: str) -> ToolOutput:
    text = f"[interrupted: {reason}; it may have done part of its work]"
    return ToolOutput(text, ok=False, summary="interrupted")
