"""The `execute_python` tool: run Python code in an interpreter that keeps its variables between calls."""

import sys
from typing import TYPE_CHECKING

from otto.core.entries import from_otto
from otto.core.errors import ToolError
from otto.core.executor import Executor
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import listing, one_line
from otto.core.tools import Access, Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.execution.sandbox.confining_executor import ConfiningExecutor
from otto.execution.sandbox.denial_detection import detect_denial
from otto.tools.base import field, reporting_os_errors, schema, text_argument
from otto.tools.execute_bash import MAX_TIMEOUT, OutputTail
from otto.tools.optional import OptionalTool, ToolDependencies
from otto.tools.sandbox_advice import with_sandbox_advice

if TYPE_CHECKING:
    from collections.abc import Callable

    from otto.execution.python.interpreter import PythonInterpreter, PythonOutcome

NAME = "execute_python"

_STATE_LOST = "State was lost: {why}. Variables and imports from earlier calls are gone."
_ONE_SHOT = "This interpreter is one-shot: nothing is kept for the next call."


class _InterpreterHolder:
    """Holds the interpreter of the main conversation or of one delegate. The interpreter may be replaced."""

    def __init__(self) -> None:
        self.interpreter: PythonInterpreter | None = None
        # This identifies the files that deny rules covered when the interpreter started. If it changes, the
        # interpreter is restarted, because it might be able to read them.
        self.denied_version: object = None

    async def close(self) -> None:
        interpreter = self.interpreter
        self.interpreter = None
        if interpreter:
            await interpreter.close()


class ExecutePython(OptionalTool):
    """Runs code in a Python interpreter, and tells the model whenever its variables were lost.

    The main conversation and each delegate have their own interpreter. In a container, or with the
    `python_session` setting off, each call gets a new one.
    """

    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self._keeps_state = (
            dependencies.settings.python_session and not dependencies.environment.container_name
        )
        state = (
            "Variables and imports last between calls" if self._keeps_state else "Nothing lasts between calls"
        )
        self.spec = ToolSpec(
            NAME,
            f"Run Python in the workspace's environment. {state}. A final expression is shown.",
            schema({"code": field("string")}, {"timeout": field("number", minimum=0, maximum=MAX_TIMEOUT)}),
        )

    @staticmethod
    def missing_requirement(has_program: "Callable[[str], bool]") -> str:
        # Otto's own Python is enough, except in a container, which doesn't have it.
        if any(map(has_program, ("python3", "python", sys.executable))):
            return ""
        return "Install Python 3."

    def effect(self, arguments: Json) -> Effect:
        return Effect.WORKSPACE

    def target(self, arguments: Json) -> str:
        return one_line(arguments["code"])

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        return PermissionNeeds(runs_code=True, spellings=(arguments["code"],))

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        return ("run Python code",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        return Preview(_checked_code(arguments), "python")

    async def release(self, job: str) -> None:
        await self.dependencies.session_objects.drop((NAME, job))

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        environment = self.dependencies.environment
        code = _checked_code(arguments)
        seconds = arguments.get("timeout") or self.dependencies.settings.command_timeout
        is_first_call = self.dependencies.session_objects.peek((NAME, context.job)) is None
        holder = self.dependencies.session_objects.get((NAME, context.job), _InterpreterHolder)
        interpreter, why_state_lost = await self._ensure_interpreter(holder, context)
        if is_first_call and self._keeps_state and not context.job and self._was_used_earlier():
            why_state_lost = "the session was resumed"

        tail = OutputTail(context.stream)
        try:
            outcome = await interpreter.run(code, tail.add, seconds)
        finally:
            if not self._keeps_state:
                await holder.close()
        if not await interpreter.is_alive():
            holder.interpreter = None

        ok = not (outcome.exception_name or outcome.timed_out or outcome.exit_code)
        summary, outcome_note = _describe_outcome(outcome, seconds, self._keeps_state)
        notes = [_STATE_LOST.format(why=why_state_lost)] if why_state_lost else []
        if outcome_note:
            notes.append(outcome_note)
        if not self._keeps_state:
            notes.append(_ONE_SHOT)
        executor = environment.executor(context.access)
        is_confined = executor is not environment.base_executor
        denial = detect_denial(tail.text, 1) if is_confined and not ok else None
        if denial:
            summary = "stopped by the sandbox"
            notes.append(f"The sandbox seems to have stopped this: {denial}.")
            if context.access is not Access.READ:
                notes.append("Only execute_bash can ask to leave it.")
        text = from_otto(" ".join(notes)) if notes else ""
        # A run that used outdated modules proves nothing about the files as they are now.
        output = ToolOutput(text, ok=ok, summary=summary, ran="" if outcome.outdated_modules else "first")
        return await with_sandbox_advice(output, executor, environment.cwd, command=code, printed=tail.text)

    async def _ensure_interpreter(
        self, holder: _InterpreterHolder, context: ToolContext
    ) -> "tuple[PythonInterpreter, str]":
        """The interpreter for this call, which is started or restarted if necessary.

        Also returns why the previous one was replaced, or "" if it wasn't or the model already knows.
        """
        from otto.execution.python.interpreter import PythonInterpreter, find_python

        environment = self.dependencies.environment
        old = holder.interpreter
        why_state_lost = ""
        executor = environment.executor(context.access)
        program = await find_python(environment.base_executor, environment.cwd) or sys.executable
        if old and not await old.is_alive():
            why_state_lost = "the last call was stopped, and had to be killed"
        elif old and old.started_with != (executor, program, environment.cwd):
            why_state_lost = (
                "the permissions, the workspace or its Python changed, so the interpreter was restarted"
            )
        elif old and holder.denied_version != await _denied_version(executor):
            why_state_lost = "a file under a deny rule appeared or changed, so the interpreter was restarted"
        elif old:
            return old, ""
        await holder.close()
        with reporting_os_errors("start", program):
            holder.interpreter = await PythonInterpreter.start(executor, program, environment.cwd)
        holder.denied_version = await _denied_version(executor)
        return holder.interpreter, why_state_lost

    def _was_used_earlier(self) -> bool:
        """Whether the log shows an earlier call of this tool that was allowed to run."""
        results = (entry.body for entry in self.dependencies.log.entries if entry.kind == "tool_result")
        return any(body["name"] == NAME and body["outcome"] not in ("denied", "held") for body in results)


async def _denied_version(executor: Executor) -> object:
    return await executor.denied_files_version() if isinstance(executor, ConfiningExecutor) else None


def _checked_code(arguments: Json) -> str:
    code = text_argument(arguments, "code", allow_nul=False)
    if not code.strip():
        raise ToolError("`code` is empty. Give Python to run.")
    return code


def _describe_outcome(outcome: "PythonOutcome", seconds: float, keeps_state: bool) -> tuple[str, str]:
    """A short summary for the screen, and a note that tells the model what the output itself doesn't."""
    if outcome.timed_out:
        note = f"Timed out after {seconds:g} s."
        if keeps_state and outcome.killed:
            note += " " + _STATE_LOST.format(why="it ignored the interrupt and was killed")
        elif keeps_state:
            note += " State is kept."
        return "timed out", note
    if outcome.exit_code is not None:
        note = f"Exit code {outcome.exit_code}."
        if keeps_state:
            note = _STATE_LOST.format(why=f"the interpreter exited with code {outcome.exit_code}")
        return f"exit {outcome.exit_code}", note
    note = ""
    if outcome.outdated_modules:
        note = f"Changed on disk since it was imported: {listing(outcome.outdated_modules)}. Import it again."
    return outcome.exception_name or "ok", note
