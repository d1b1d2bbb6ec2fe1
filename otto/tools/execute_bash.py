import asyncio
import codecs
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.entries import from_otto
from otto.core.errors import ToolError
from otto.core.executor import Process
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import listing, one_line
from otto.core.tools import Access, Effect, PermissionNeeds, Preview, Tool, ToolContext, ToolOutput
from otto.execution.environment import ExecutionEnvironment
from otto.execution.jobs import Job
from otto.execution.sandbox.confining_executor import ConfiningExecutor
from otto.execution.sandbox.denial_detection import detect_denial
from otto.files.path_text import check_path_text
from otto.tools.background_jobs import (
    START_SECONDS,
    JobCommands,
    wait_for_startup,
    without_trailing_ampersand,
)
from otto.tools.base import field, reporting_os_errors, schema, text_argument
from otto.tools.sandbox_advice import with_sandbox_advice

if TYPE_CHECKING:
    from otto.tools.shell.classify import CommandClassification

MAX_TIMEOUT = 3600

_SHELL_DESCRIPTIONS = {
    "Git Bash": "Git Bash on Windows (bash syntax, forward slashes)",
    "PowerShell": "PowerShell on Windows (not bash syntax)",
    "sh": "POSIX sh (not bash)",
}
_SANDBOX_ARGUMENTS = {
    "outside": field("boolean", "Ask to leave the sandbox: for the network, .git or to write elsewhere"),
    "read": field("string", "Ask to read this hidden folder"),
}
_JOB_ARGUMENTS = {
    "background": field("boolean", "For a server or watcher: start it as a job"),
    "job": field("integer", "With command read, wait or stop"),
}
_ASK_TO_LEAVE_ADVICE = (
    "The sandbox seems to have stopped this: {cause}. If the task needs it, run just that part again with "
    "`outside: true`, and the person will be asked."
)
_READ_ONLY_ADVICE = (
    "The sandbox seems to have stopped this. Here the workspace is read-only too; $TMPDIR can be written."
)
_TAIL_CHARS = 16_000
_TIMEOUT_EXIT_CODE = 124


class OutputTail:
    """Passes output on, and keeps its end."""

    def __init__(self, stream: Callable[[str], None]) -> None:
        self._stream = stream
        self.text = ""

    def add(self, text: str) -> None:
        if text:
            self._stream(text)
            self.text = (self.text + text[-_TAIL_CHARS:])[-_TAIL_CHARS:]


class ExecuteBash(Tool):
    def __init__(
        self, environment: ExecutionEnvironment, timeout: float, jobs: JobCommands | None = None
    ) -> None:
        self._environment, self._timeout, self._jobs = environment, timeout, jobs
        self._max_timeout = max(MAX_TIMEOUT, math.ceil(timeout))
        shell = environment.base_executor.shell
        self._is_powershell = shell == "PowerShell"
        self._last_classification: tuple[str, CommandClassification] | None = None
        # Where each `read` led when it was asked about. A symlink may lead elsewhere by the time it runs.
        self._folders_asked_about: dict[str, Path | ToolError | None] = {}
        start_folder = "the last one's folder" if environment.container_name else "the workspace"
        optional = {
            "timeout": field("number", f"Seconds; default {timeout:g}", minimum=0, maximum=self._max_timeout)
        }
        optional |= ({} if environment.container_name else _SANDBOX_ARGUMENTS) | (
            _JOB_ARGUMENTS if jobs else {}
        )
        self.spec = ToolSpec(
            "execute_bash",
            f"Run a command in {_SHELL_DESCRIPTIONS.get(shell, shell)}. Each call is a new shell in {start_folder}, "
            "with no stdin or terminal.",
            schema({"command": field("string")}, optional),
        )

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ if arguments.get("job") else self._classify(arguments["command"]).effect

    def runs_alone(self, arguments: Json) -> bool:
        # A wait only reads, but the calls after it are meant to come after it.
        waits = "sleep" in arguments["command"] or arguments.get("job") or arguments.get("background")
        # In a container, they start where it leaves off.
        moves = self._environment.container_name and "cd" in arguments["command"]
        return super().runs_alone(arguments) or bool(waits or moves or arguments.get("read"))

    def writes(self, arguments: Json) -> Sequence[Path] | None:
        waits = arguments.get("job") and arguments["command"] != "read"
        return None if waits else super().writes(arguments)

    def shell_command(self, arguments: Json) -> str:
        return "" if arguments.get("job") else str(arguments["command"])

    def target(self, arguments: Json) -> str:
        return one_line(arguments["command"]) + (f" job {arguments['job']}" if arguments.get("job") else "")

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        if arguments.get("job"):
            return PermissionNeeds()
        classification = self._classify(arguments["command"])
        leaves = ""
        if classification.effect is Effect.IRREVERSIBLE:
            leaves = "This reaches other people or machines, and can't be taken back."
        elif arguments.get("outside"):
            leaves = "This runs outside the sandbox, with the network and all your files."
        reach = PermissionNeeds(
            True,
            leaves,
            classification.parsed,
            classification.known,
            classification.deny_spellings,
            classification.all_parts,
            classification.changing_parts,
        )
        if (name := arguments.get("read")) and not leaves:
            self._folders_asked_about[name] = folder = self._folder_to_open(arguments)
            return replace(reach, hidden_folder=str(folder)) if isinstance(folder, Path) else reach
        return reach

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        return self._classify(arguments["command"]).scopes(outside=bool(reach.outside_reason))

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        return Preview(
            await self._checked_command(arguments), "powershell" if self._is_powershell else "bash"
        )

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        timeout = min(self._max_timeout, arguments.get("timeout") or self._timeout)
        if self._jobs and (arguments.get("job") or arguments.get("background")):
            output = await self._run_job_command(self._jobs, arguments, context, timeout)
        else:
            output = await self._run_to_end(arguments, context, timeout)
        news = self._jobs and self._jobs.take_exit_notices()
        return replace(output, text=f"{output.text} {from_otto(news)}".lstrip()) if news else output

    def _folder_to_open(self, arguments: Json) -> Path | ToolError | None:
        """An error waits until the call runs, as `read` means nothing outside the sandbox."""
        executor = self._environment.executor(Access.INSIDE)
        if not isinstance(executor, ConfiningExecutor):
            return None
        try:
            check_path_text(arguments["read"])
            return executor.folder_to_open(arguments["read"], self._environment.cwd)
        except ToolError as error:
            return error

    def _approved_folder(self, arguments: Json, context: ToolContext) -> Path | None:
        folder = (
            None
            if context.access is Access.OUTSIDE
            else self._folders_asked_about.get(arguments.get("read", ""))
        )
        if isinstance(folder, ToolError):
            raise folder
        return folder

    async def _spawn(self, command: str, context: ToolContext, extra_folder: Path | None) -> Process:
        executor = self._environment.executor(context.access)
        with reporting_os_errors("start", executor.shell):
            if extra_folder and isinstance(executor, ConfiningExecutor):
                return await executor.spawn_reading(command, self._environment.cwd, extra_folder)
            return await executor.spawn(command, self._environment.cwd)

    async def _run_to_end(self, arguments: Json, context: ToolContext, timeout: float) -> ToolOutput:
        command, extra_folder = (
            await self._checked_command(arguments),
            self._approved_folder(arguments, context),
        )
        process = await self._spawn(command, context, extra_folder)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        code, tail = None, OutputTail(context.stream)
        try:
            async with asyncio.timeout(timeout):
                while data := await process.read():
                    tail.add(decoder.decode(data))
                code = await process.wait()
        except TimeoutError:
            pass
        finally:
            if code is None:
                process.stop()
        tail.add(decoder.decode(b"", final=True))
        if code is None:
            longer = (
                f"pass a larger `timeout` (at most {self._max_timeout}) or "
                if timeout < self._max_timeout
                else ""
            )
            remark = f"Timed out after {timeout:g} s and was stopped. If it needs longer, {longer}"
            remark, summary = f"{remark}run it in the background.", "timed out"
        else:
            remark, summary = f"Exit code {code}." if code else "", f"exit {code}"
        output = ToolOutput(remark, code == 0, summary, code, ran=self._classify(command).ran)
        output = self._with_denial_advice(output, tail.text, context)
        return await with_sandbox_advice(
            output, self._environment, context.access, command, tail.text, extra_folder
        )

    async def _run_job_command(
        self, jobs: JobCommands, arguments: Json, context: ToolContext, timeout: float
    ) -> ToolOutput:
        verb, ports = arguments["command"].strip().lower(), set[int]()
        extra_folder = None if arguments.get("job") else self._approved_folder(arguments, context)
        if arguments.get("job"):
            job = jobs.find(arguments["job"], verb)
            if verb != "read":
                await (job.stop() if verb == "stop" else job.wait(timeout))
        else:
            jobs.require_free_slot()
            command = without_trailing_ampersand(await self._checked_command(arguments))
            ports_before = await self._environment.listening_ports(context.access)

            async def new_ports() -> set[int]:
                return await self._environment.listening_ports(context.access) - ports_before

            job = jobs.add(command, await self._spawn(command, context, extra_folder))
            ports = await wait_for_startup(job, new_ports, min(START_SECONDS, timeout))
        tail = OutputTail(context.stream)
        tail.add(job.take_output())
        job.exit_reported = job.exit_code is not None
        if job.exit_code is None or job.was_stopped:
            state = "running" if job.exit_code is None else "stopped"
            quiet = "" if tail.text or job.was_stopped else ", with no new output"
            urls = listing([f"localhost:{port}" for port in sorted(ports)])
            text = f"Job {job.number} is {state}{quiet}." + f" Now listening: {urls}." * bool(ports)
            output = ToolOutput(text, summary=f"job {job.number} {state}")
        else:
            output = self._with_denial_advice(self._describe_exit(jobs, job), tail.text, context)
        # A job's text is judged when it starts and if it fails, not at every look.
        text = "" if arguments.get("job") and output.ok else job.command
        return await with_sandbox_advice(
            output, self._environment, context.access, text, tail.text, extra_folder
        )

    def _describe_exit(self, jobs: JobCommands, job: Job) -> ToolOutput:
        text, summary = f"Job {job.number} has exited with code {job.exit_code}.", f"exit {job.exit_code}"
        if jobs.is_out_of_date(job):
            return ToolOutput(
                f"{text} Code has changed since it began.", job.exit_code == 0, f"{summary}, out of date"
            )
        return ToolOutput(
            text, job.exit_code == 0, summary, job.exit_code, ran=self._classify(job.command).ran
        )

    def _with_denial_advice(self, output: ToolOutput, tail: str, context: ToolContext) -> ToolOutput:
        """With what the sandbox had to do with it."""
        code = 0 if output.ok else output.exit_code or _TIMEOUT_EXIT_CODE
        if self._environment.executor(context.access) is self._environment.base_executor or not (
            cause := detect_denial(tail, code)
        ):
            return output
        advice = _READ_ONLY_ADVICE if context.access is Access.READ else _ASK_TO_LEAVE_ADVICE
        return replace(
            output,
            text=f"{output.text} {from_otto(advice.format(cause=cause))}".strip(),
            summary="exit 0, partly stopped" if output.ok else "stopped by the sandbox",
        )

    async def _checked_command(self, arguments: Json) -> str:
        command = text_argument(arguments, "command", allow_nul=False)
        if not command.strip():
            raise ToolError("`command` is empty. Give a command to run.")
        # A container's executor finds its own way back from a folder that is gone.
        if self._environment.container_name:
            return command
        with reporting_os_errors("enter", str(self._environment.cwd)):
            info = await self._environment.base_executor.stat(self._environment.cwd)
        if not info or info.kind != "folder":
            raise ToolError(
                f"The working folder, {self._environment.cwd}, no longer exists. "
                "Ask the person to restore it or to choose another workspace."
            )
        return command

    def _classify(self, command: str) -> "CommandClassification":
        from otto.tools.shell.classify import classify_command

        if not self._last_classification or self._last_classification[0] != command:
            self._last_classification = command, classify_command(command, posix=not self._is_powershell)
        return self._last_classification[1]
