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
from otto.tools.base import failing_as, field, schema, text_argument
from otto.tools.execute_bash import MAX_TIMEOUT, Tail
from otto.tools.optional import OptionalTool, ToolDependencies
from otto.tools.sandbox_advice import with_sandbox_advice

if TYPE_CHECKING:
    from collections.abc import Callable

    from otto.execution.python.interpreter import PythonInterpreter, PythonOutcome

NAME = "execute_python"

_LOST = "State was lost: {why}. Variables and imports from earlier calls are gone."
_ONE_SHOT = "This interpreter is one-shot: nothing is kept for the next call."


class _Slot:
    def __init__(self) -> None:
        self.interpreter: PythonInterpreter | None = None
        self.denied_version: object = None

    async def close(self) -> None:
        interpreter, self.interpreter = self.interpreter, None
        if interpreter:
            await interpreter.close()


class ExecutePython(OptionalTool):
    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self._keeps = dependencies.settings.python_session and not dependencies.environment.container_name
        state = "Variables and imports last between calls" if self._keeps else "Nothing lasts between calls"
        self.spec = ToolSpec(
            NAME,
            f"Run Python in the workspace's environment. {state}. A final expression is shown.",
            schema({"code": field("string")}, {"timeout": field("number", minimum=0, maximum=MAX_TIMEOUT)}),
        )

    @staticmethod
    def missing_requirement(has: "Callable[[str], bool]") -> str:
        # Otto's own Python will do, except in a container.
        return "" if has("python3") or has("python") or has(sys.executable) else "Install Python 3."

    def effect(self, arguments: Json) -> Effect:
        return Effect.WORKSPACE

    def target(self, arguments: Json) -> str:
        return one_line(arguments["code"])

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        return PermissionNeeds(runs_code=True, spellings=(arguments["code"],))

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        return ("run Python code",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        return Preview(_code(arguments), "python")

    async def release(self, job: str) -> None:
        await self.dependencies.kept.drop((NAME, job))

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        code, seconds = (
            _code(arguments),
            arguments.get("timeout") or self.dependencies.settings.command_timeout,
        )
        first = self.dependencies.kept.peek((NAME, context.job)) is None
        slot = self.dependencies.kept.get((NAME, context.job), _Slot)
        interpreter, lost = await self._ready(slot, context)
        if first and self._keeps and not context.job and self._used_before():
            lost = "the session was resumed"
        tail = Tail(context.stream)
        try:
            outcome = await interpreter.run(code, tail.add, seconds)
        finally:
            if not self._keeps:
                await slot.close()
        if not await interpreter.is_alive():
            slot.interpreter = None
        summary, remark = _told(outcome, seconds, self._keeps)
        ok = not (outcome.exception_name or outcome.timed_out or outcome.exit_code)
        remarks = [lost and _LOST.format(why=lost), remark, "" if self._keeps else _ONE_SHOT]
        confined = (
            self.dependencies.environment.executor(context.access)
            is not self.dependencies.environment.base_executor
        )
        if confined and not ok and (cause := detect_denial(tail.text, 1)):
            summary = "stopped by the sandbox"
            way = "" if context.access is Access.READ else " Only execute_bash can ask to leave it."
            remarks.append(f"The sandbox seems to have stopped this: {cause}.{way}")
        text = " ".join(filter(None, remarks))
        # Old code proves nothing about the files as they are.
        output = ToolOutput(
            text and from_otto(text), ok, summary, ran="" if outcome.outdated_modules else "first"
        )
        return await with_sandbox_advice(
            output, self.dependencies.environment, context.access, code, tail.text
        )

    async def _ready(self, slot: _Slot, context: ToolContext) -> "tuple[PythonInterpreter, str]":
        """An interpreter that fits this call, and why the last one is gone, if the model doesn't know."""
        from otto.execution.python.interpreter import PythonInterpreter, find_python

        environment, old, lost = self.dependencies.environment, slot.interpreter, ""
        executor = environment.executor(context.access)
        program = await find_python(environment.base_executor, environment.cwd) or sys.executable
        if old and not await old.is_alive():
            lost = "the last call was stopped, and had to be killed"
        elif old and old.started_with != (executor, program, environment.cwd):
            lost = "the permissions, the workspace or its Python changed, so the interpreter was restarted"
        elif old and slot.denied_version != await _denied_version(executor):
            lost = "a file under a deny rule appeared or changed, so the interpreter was restarted"
        elif old:
            return old, ""
        await slot.close()
        with failing_as("start", program):
            slot.interpreter = await PythonInterpreter.start(executor, program, environment.cwd)
        slot.denied_version = await _denied_version(executor)
        return slot.interpreter, lost

    def _used_before(self) -> bool:
        results = (entry.body for entry in self.dependencies.log.entries if entry.kind == "tool_result")
        return any(body["name"] == NAME and body["outcome"] not in ("denied", "held") for body in results)


async def _denied_version(executor: Executor) -> object:
    return await executor.denied_files_version() if isinstance(executor, ConfiningExecutor) else None


def _code(arguments: Json) -> str:
    if not (code := text_argument(arguments, "code", allow_nul=False)).strip():
        raise ToolError("`code` is empty. Give Python to run.")
    return code


def _told(outcome: "PythonOutcome", seconds: float, keeps: bool) -> tuple[str, str]:
    """In a few words for the screen, and what the output doesn't tell the model."""
    if outcome.timed_out:
        state = (
            _LOST.format(why="it ignored the interrupt and was killed")
            if outcome.killed
            else "State is kept."
        )
        return "timed out", f"Timed out after {seconds:g} s. {state * keeps}".strip()
    if outcome.exit_code is not None:
        why = f"the interpreter exited with code {outcome.exit_code}"
        return f"exit {outcome.exit_code}", _LOST.format(
            why=why
        ) if keeps else f"Exit code {outcome.exit_code}."
    old = f"Changed on disk since it was imported: {listing(outcome.outdated_modules)}. Import it again."
    return outcome.exception_name or "ok", old if outcome.outdated_modules else ""
