"""Running one approved call: live output, the clamp, the result."""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from otto.agent.call_recorder import CallRecorder, for_the_model
from otto.agent.change_recording import change_fields
from otto.agent.journal import Journal
from otto.agent.output_limit import BoundedOutput
from otto.agent.results import output_draft_slot, record_result
from otto.context.seen_files import last_seen, was_shown_by_command
from otto.core.entries import from_otto
from otto.core.errors import NeedsInput, ToolError
from otto.core.events import LIVE_OUTPUT_CHARS
from otto.core.gates import CheckedCall, Gate, ToolHooks
from otto.core.messages import Json
from otto.core.models import ModelClient
from otto.core.statuses import CallOutcome
from otto.core.text import one_line, well_formed
from otto.core.tools import Access, AgentTool, ToolContext, ToolOutput, TurnControl
from otto.masking.masker import mask
from otto.routing.budget import Budget
from otto.snapshots.call_changes import CallChanges

LIVE_SECONDS = 0.05

_PUT = ToolOutput("The turn ended with this question. The person's next message answers it.", summary="asked")


class LiveOutput:
    """Passes on the newest output a few times a second, however fast it comes."""

    def __init__(self, journal: Journal, call_id: str) -> None:
        self._journal = journal
        self._id = call_id
        self.tail = ""
        self._unsent = ""
        self._timer: asyncio.TimerHandle | None = None

    def add(self, text: str) -> None:
        if text:
            self._unsent = (self._unsent + text[-LIVE_OUTPUT_CHARS:])[-LIVE_OUTPUT_CHARS:]
            self._timer = self._timer or asyncio.get_running_loop().call_later(LIVE_SECONDS, self.flush)

    def flush(self) -> None:
        if not self._timer:
            return
        self._timer.cancel()
        text, self._unsent, self._timer = self._unsent, "", None
        self.tail = (self.tail + text)[-LIVE_OUTPUT_CHARS:]
        self._journal.draft(output_draft_slot(self._id), self.tail, extend=False)
        self._journal.emit({"type": "tool_output", "id": self._id, "text": text})


@dataclass(frozen=True)
class ToolRunner:
    """`limit` gives the clamp in bytes. Output past it is saved in `outputs`."""

    journal: Journal
    budget: Budget
    gates: Sequence[Gate]
    max_result_bytes: Callable[[], int]
    output_folder: Path
    secrets: Collection[str]
    explain_error: Callable[[Exception], str]
    access: Callable[[CheckedCall], Access]
    recorder: CallRecorder | None = None
    control: TurnControl | None = None
    model_client: ModelClient | None = None
    job: str = ""
    hooks: ToolHooks | None = None
    # Calls that run together are logged in the order in which they ended.
    _ending: asyncio.Lock = field(default_factory=asyncio.Lock)

    def context(self, action: CheckedCall, stream: Callable[[str], None] = lambda text: None) -> ToolContext:
        seen, access = partial(last_seen, self.journal.entries), self.access(action)
        return ToolContext(
            stream,
            seen,
            self.max_result_bytes(),
            action.id,
            self.control,
            access,
            self.model_client,
            self.job,
            self.secrets,
            partial(was_shown_by_command, self.journal.entries),
        )

    async def run(self, tool: AgentTool, action: CheckedCall) -> None:
        call: dict[str, object] = {
            "id": action.id,
            "step": action.step,
            "name": action.name,
            "target": action.target,
        }
        call["arguments"] = action.arguments
        observed = bool(self.recorder and self.recorder.is_observed(tool, action, self.access(action)))
        started = self.journal.record("tool_started", {**call, "observed": True} if observed else call)
        since = time.monotonic()
        command = tool.shell_command(action.arguments) or ""
        spool = BoundedOutput(
            self.max_result_bytes(), self.output_folder / f"{started.id}.txt", self.secrets, command=command
        )
        live = LiveOutput(self.journal, action.id)
        streamed = ""
        watch = CallChanges()
        ended: float | None = None

        def stream(text: str) -> None:
            nonlocal streamed
            streamed = text[-1:] or streamed
            live.add(spool.write(text))

        async def finish(outcome: CallOutcome, output: ToolOutput) -> None:
            seconds = (ended or time.monotonic()) - since
            live.flush()
            if said := for_the_model(watch):
                output = replace(output, text=f"{output.text} {from_otto(said)}".lstrip())
            gap = "\n" if output.text and streamed not in ("", "\n") else ""
            spool.write(gap + well_formed(output.text))
            try:
                async with self._ending:
                    await spool.end()
            finally:
                # A call that has ended keeps its result, even if the turn is stopped now.
                record(outcome, output, seconds)

        def record(outcome: CallOutcome, output: ToolOutput, seconds: float) -> None:
            output = replace(
                output,
                # A file's own control characters stay, or the model couldn't edit around them.
                text=spool.finish(clean=bool(streamed)),
                summary=mask(output.summary, self.secrets),
                diff=output.diff and mask(well_formed(output.diff), self.secrets),
            )
            output = self._with_changes(output, watch)
            notes = (gate.after_tool(self.journal.entries, action, output) for gate in self.gates)
            note = None if outcome == "interrupted" else next(filter(None, notes), None)
            record_result(
                self.journal,
                action.id,
                action.name,
                action.target,
                outcome,
                output,
                seconds=seconds,
                note=note,
                changes=change_fields(watch),
            )
            watch.mark_logged()

        try:
            async with self.recorder.recording(watch) if self.recorder else nullcontext():
                async with self._watching(watch, tool, action, observed):
                    seconds = None if tool.waits_for_user else self.budget.work_seconds_left
                    async with asyncio.timeout(seconds):
                        output = await tool.run(action.arguments, self.context(action, stream))
                    # Inside the watch, so that what a formatter changes is undone with the call.
                    if not observed:
                        output = await self._hooked(action, output, live)
                if observed and self.recorder and self.hooks and self.hooks.has_after_hook(action):
                    # A hook runs outside the sandbox, where no observer sees it.
                    async with self.recorder.scanning(watch):
                        output = await self._hooked(action, output, live)
                # A question about what was set aside comes next, and is not the call's time.
                ended = time.monotonic()
        except NeedsInput:
            await finish("ok", _PUT)
            raise
        except asyncio.CancelledError:
            await finish("interrupted", _stopped("the person stopped it"))
            raise
        except TimeoutError:
            await finish("interrupted", _stopped("the turn ran out of time"))
        except Exception as error:
            await finish("error", self.failure(error))
        else:
            await finish("ok" if output.ok else "error", output)

    async def _hooked(self, action: CheckedCall, output: ToolOutput, live: LiveOutput) -> ToolOutput:
        if not self.hooks:
            return output
        live.flush()
        whole = replace(output, text=live.tail + output.text)
        said = await self.hooks.after_tool(action, whole)
        return (
            replace(output, text=f"{output.text}\n[The person's hook says:]\n{said}".lstrip())
            if said
            else output
        )

    def _watching(
        self, watch: CallChanges, tool: AgentTool, action: CheckedCall, observed: bool
    ) -> AbstractAsyncContextManager[None]:
        return self.recorder.watching(watch, tool, action, observed) if self.recorder else nullcontext()

    def _with_changes(self, output: ToolOutput, watch: CallChanges) -> ToolOutput:
        for gap in watch.gaps:
            self.journal.notice_once(gap)
        own = (file["path"] for file in watch.files if _is_file(file) and not file.get("background"))
        changed = dict.fromkeys([*output.changed, *own])
        return replace(output, changed=tuple(map(well_formed, changed)), files=watch.files)

    def failure(self, error: Exception) -> ToolOutput:
        text = str(error) if isinstance(error, ToolError) else self.explain_error(error)
        text = mask(well_formed(text), self.secrets)
        return ToolOutput(text, ok=False, summary=one_line(text.partition("\n")[0], 120))

    async def refuse(
        self, call_id: str, name: str, target: str, outcome: CallOutcome, output: ToolOutput
    ) -> None:
        """Answer a call that never started."""
        spool = BoundedOutput(
            self.max_result_bytes(),
            self.output_folder / f"{self.journal.entries[-1].id}-refused.txt",
            self.secrets,
        )
        spool.write(output.text)
        try:
            await spool.end()
        finally:
            output = replace(output, text=spool.finish(clean=False))
            record_result(self.journal, call_id, name, target, outcome, output)


def _is_file(change: Json) -> bool:
    return any(side and side["kind"] != "folder" for side in (change["before"], change["after"]))


def _stopped(why: str) -> ToolOutput:
    return ToolOutput(f"[interrupted: {why}; it may have done part of its work]", False, "interrupted")
