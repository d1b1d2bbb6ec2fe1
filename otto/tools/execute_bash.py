"""The `execute_bash` tool: run a shell command to its end, or start and manage it as a background job.

`otto.tools.shell` works out what a command would do, which decides the permissions that it needs.
"""

import asyncio
import codecs
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.entries import from_otto
from otto.core.errors import ToolError
from otto.core.executor import Executor, Process
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import listing, one_line
from otto.core.tools import Access, AgentTool, Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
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

# The largest `timeout` that a call may ask for, in seconds, unless the default timeout is set higher.
MAX_TIMEOUT = 3600
IRREVERSIBLE_WARNING = "This reaches other people or machines, and can't be taken back."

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
# This is used as the exit code of a command that Otto stopped. The `timeout` program uses the same code.
_TIMEOUT_EXIT_CODE = 124


class OutputTail:
    """Streams a command's output, and keeps the end of it in `text` so that a failure can be explained."""

    def __init__(self, stream: Callable[[str], None]) -> None:
        self._stream = stream
        self.text = ""

    def add(self, text: str) -> None:
        if text:
            self._stream(text)
            self.text = (self.text + text[-_TAIL_CHARS:])[-_TAIL_CHARS:]


class ExecuteBash(AgentTool):
    """Runs commands in the session's environment. Without `jobs`, it offers no background arguments."""

    def __init__(
        self, environment: ExecutionEnvironment, timeout: float, jobs: JobCommands | None = None
    ) -> None:
        self._environment = environment
        self._timeout = timeout
        self._jobs = jobs
        self._max_timeout = max(MAX_TIMEOUT, math.ceil(timeout))
        shell = environment.base_executor.shell
        self._is_powershell = shell == "PowerShell"
        self._last_classification: tuple[str, CommandClassification] | None = None
        # The folder that each `read` argument led to when the user was asked about it. That folder is the one
        # to open, because a symlink may lead elsewhere by the time the command runs.
        self._folders_asked_about: dict[str, Path | ToolError | None] = {}
        optional = {
            "timeout": field("number", f"Seconds; default {timeout:g}", minimum=0, maximum=self._max_timeout)
        }
        if not environment.container_name:
            optional |= _SANDBOX_ARGUMENTS
        if jobs:
            optional |= _JOB_ARGUMENTS
        start_folder = "the last one's folder" if environment.container_name else "the workspace"
        self.spec = ToolSpec(
            "execute_bash",
            f"Run a command in {_SHELL_DESCRIPTIONS.get(shell, shell)}. "
            f"Each call is a new shell in {start_folder}, with no stdin or terminal.",
            schema({"command": field("string")}, optional),
        )

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ if arguments.get("job") else self._classify(arguments["command"]).effect

    def runs_alone(self, arguments: Json) -> bool:
        # Waiting changes nothing, but the model means its later calls to run after the wait.
        waits = "sleep" in arguments["command"] or arguments.get("job") or arguments.get("background")
        # In a container, later calls start in the folder where this one ends.
        changes_folder = self._environment.container_name and "cd" in arguments["command"]
        return super().runs_alone(arguments) or bool(waits or changes_folder or arguments.get("read"))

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
        outside_reason = ""
        if classification.effect is Effect.IRREVERSIBLE:
            outside_reason = IRREVERSIBLE_WARNING
        elif arguments.get("outside"):
            outside_reason = "This runs outside the sandbox, with the network and all your files."
        hidden_folder = ""
        if arguments.get("read") and not outside_reason:
            folder = self._folder_to_open(arguments)
            self._folders_asked_about[arguments["read"]] = folder
            if isinstance(folder, Path):
                hidden_folder = str(folder)
        return PermissionNeeds(
            runs_code=True,
            outside_reason=outside_reason,
            is_parsed=classification.is_parsed,
            has_all_spellings=classification.has_all_spellings,
            spellings=classification.deny_spellings,
            outside_parts=classification.all_parts,
            inside_parts=classification.changing_parts,
            hidden_folder=hidden_folder,
        )

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        return self._classify(arguments["command"]).scopes(outside=bool(needs.outside_reason))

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
        exit_notices = self._jobs.take_exit_notices() if self._jobs else ""
        return (
            replace(output, text=f"{output.text} {from_otto(exit_notices)}".lstrip())
            if exit_notices
            else output
        )

    def _folder_to_open(self, arguments: Json) -> Path | ToolError | None:
        """The folder that the `read` argument asks the sandbox to show, or None if there is no sandbox.

        An error is returned instead of raised. It matters only if the call then runs inside the sandbox.
        """
        executor = self._environment.executor(Access.INSIDE)
        if not isinstance(executor, ConfiningExecutor):
            return None
        try:
            check_path_text(arguments["read"])
            return executor.folder_to_open(arguments["read"], self._environment.cwd)
        except ToolError as error:
            return error

    def _approved_folder(self, arguments: Json, context: ToolContext) -> Path | None:
        """The hidden folder that the user has allowed this call to read, if any."""
        if context.access is Access.OUTSIDE:
            return None
        folder = self._folders_asked_about.get(arguments.get("read", ""))
        if isinstance(folder, ToolError):
            raise folder
        return folder

    async def _spawn(self, command: str, executor: Executor, extra_folder: Path | None) -> Process:
        with reporting_os_errors("start", executor.shell):
            if extra_folder and isinstance(executor, ConfiningExecutor):
                return await executor.spawn_reading(command, self._environment.cwd, extra_folder)
            return await executor.spawn(command, self._environment.cwd)

    async def _run_to_end(self, arguments: Json, context: ToolContext, timeout: float) -> ToolOutput:
        command = await self._checked_command(arguments)
        extra_folder = self._approved_folder(arguments, context)
        executor = self._environment.executor(context.access)
        process = await self._spawn(command, executor, extra_folder)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        tail = OutputTail(context.stream)
        exit_code = None
        try:
            async with asyncio.timeout(timeout):
                while data := await process.read():
                    tail.add(decoder.decode(data))
                exit_code = await process.wait()
        except TimeoutError:
            pass
        finally:
            if exit_code is None:
                process.stop()
        tail.add(decoder.decode(b"", final=True))
        if exit_code is None:
            text = self._timeout_advice(timeout)
            summary = "timed out"
        else:
            text = f"Exit code {exit_code}." if exit_code else ""
            summary = f"exit {exit_code}"
        ran = self._classify(command).ran
        output = ToolOutput(text, ok=exit_code == 0, summary=summary, exit_code=exit_code, ran=ran)
        output = self._with_denial_advice(output, tail.text, executor, context.access)
        return await with_sandbox_advice(
            output,
            executor,
            self._environment.cwd,
            command=command,
            printed=tail.text,
            extra_folder=extra_folder,
        )

    def _timeout_advice(self, timeout: float) -> str:
        fix = "run it in the background"
        if timeout < self._max_timeout:
            fix = f"pass a larger `timeout` (at most {self._max_timeout}) or {fix}"
        return f"Timed out after {timeout:g} s and was stopped. If it needs longer, {fix}."

    async def _run_job_command(
        self, jobs: JobCommands, arguments: Json, context: ToolContext, timeout: float
    ) -> ToolOutput:
        """Start a background job, or read, wait for or stop the one that `job` names."""
        is_new_job = not arguments.get("job")
        executor = self._environment.executor(context.access)
        extra_folder = None
        ports: set[int] = set()
        if is_new_job:
            extra_folder = self._approved_folder(arguments, context)
            jobs.require_free_slot()
            command = without_trailing_ampersand(await self._checked_command(arguments))
            ports_before = await self._environment.listening_ports(context.access)

            async def new_ports() -> set[int]:
                return await self._environment.listening_ports(context.access) - ports_before

            job = jobs.add(command, await self._spawn(command, executor, extra_folder))
            ports = await wait_for_startup(job, new_ports, min(START_SECONDS, timeout))
        else:
            verb = arguments["command"].strip().lower()
            job = jobs.find(arguments["job"], verb)
            if verb == "stop":
                await job.stop()
            elif verb == "wait":
                await job.wait(timeout)
        tail = OutputTail(context.stream)
        tail.add(job.take_output())
        job.exit_reported = job.exit_code is not None
        if job.exit_code is None or job.was_stopped:
            output = _describe_job_state(job, ports, has_new_output=bool(tail.text))
        else:
            output = self._with_denial_advice(
                self._describe_exit(jobs, job), tail.text, executor, context.access
            )
        # Advice about the command's own text is given when the job starts or fails, not at every read.
        command = job.command if is_new_job or not output.ok else ""
        return await with_sandbox_advice(
            output,
            executor,
            self._environment.cwd,
            command=command,
            printed=tail.text,
            extra_folder=extra_folder,
        )

    def _describe_exit(self, jobs: JobCommands, job: Job) -> ToolOutput:
        text = f"Job {job.number} has exited with code {job.exit_code}."
        summary = f"exit {job.exit_code}"
        ok = job.exit_code == 0
        if jobs.is_out_of_date(job):
            return ToolOutput(
                f"{text} Code has changed since it began.", ok=ok, summary=f"{summary}, out of date"
            )
        return ToolOutput(
            text, ok=ok, summary=summary, exit_code=job.exit_code, ran=self._classify(job.command).ran
        )

    def _with_denial_advice(
        self, output: ToolOutput, tail: str, executor: Executor, access: Access
    ) -> ToolOutput:
        """Add advice to the result if the command's output shows that the sandbox refused it something."""
        if executor is self._environment.base_executor:
            return output
        exit_code = 0 if output.ok else output.exit_code or _TIMEOUT_EXIT_CODE
        cause = detect_denial(tail, exit_code)
        if not cause:
            return output
        advice = _READ_ONLY_ADVICE if access is Access.READ else _ASK_TO_LEAVE_ADVICE
        return replace(
            output,
            text=f"{output.text} {from_otto(advice.format(cause=cause))}".strip(),
            summary="exit 0, partly stopped" if output.ok else "stopped by the sandbox",
        )

    async def _checked_command(self, arguments: Json) -> str:
        """The `command` argument. Raises `ToolError` if it is empty or the working folder is gone."""
        command = text_argument(arguments, "command", allow_nul=False)
        if not command.strip():
            raise ToolError("`command` is empty. Give a command to run.")
        # In a container, the executor falls back to another folder by itself.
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
        """Classify a command. The last result is cached, because each call needs it several times."""
        from otto.tools.shell.classify import classify_command

        if not self._last_classification or self._last_classification[0] != command:
            self._last_classification = command, classify_command(command, posix=not self._is_powershell)
        return self._last_classification[1]


def _describe_job_state(job: Job, new_ports: set[int], *, has_new_output: bool) -> ToolOutput:
    """The result for a job that is still running, or that was stopped."""
    state = "running" if job.exit_code is None else "stopped"
    no_output = "" if has_new_output or job.was_stopped else ", with no new output"
    text = f"Job {job.number} is {state}{no_output}."
    if new_ports:
        urls = listing([f"localhost:{port}" for port in sorted(new_ports)])
        text += f" Now listening: {urls}."
    return ToolOutput(text, summary=f"job {job.number} {state}")
