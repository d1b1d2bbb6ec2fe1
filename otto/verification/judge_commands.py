"""The judge's `execute_bash`. Each command runs in a view of the final files, so it changes nothing."""

from collections.abc import Sequence
from pathlib import Path

from otto.agent.turn_context import TurnContext
from otto.core.errors import OttoError, ToolError
from otto.core.gates import CheckedCall
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.steps import JUDGE_JOB, task_steps
from otto.core.tools import Access, AgentTool, Effect, PermissionNeeds, ToolContext, ToolOutput
from otto.tools.base import field, schema, text_argument
from otto.verification.evidence.check import Check
from otto.verification.evidence.check_runner import RunRequest
from otto.verification.evidence.views.base import Reach
from otto.verification.task_runs import TaskRuns


class JudgeBash(AgentTool):
    """Runs a command for the judge. `shell_tool` is the worker's, and says what a command would do."""

    def __init__(self, context: TurnContext, shell_tool: AgentTool, runs: TaskRuns) -> None:
        self._context = context
        self._shell_tool = shell_tool
        self._runs = runs
        shell = context.environment.execution.base_executor.shell
        self.spec = ToolSpec(
            "execute_bash",
            f"Run a command in {shell}, on the final files. Whatever it writes is thrown away when it ends.",
            schema({"command": field("string")}, {}),
        )

    def effect(self, arguments: Json) -> Effect:
        return self._shell_tool.effect(_only_command(arguments))

    def runs_alone(self, arguments: Json) -> bool:
        return True

    def target(self, arguments: Json) -> str:
        return self._shell_tool.target(_only_command(arguments))

    def writes(self, arguments: Json) -> Sequence[Path] | None:
        # Without a sandbox, nothing keeps a command from naming the workspace's real files.
        return () if self._context.confinement.confine else None

    def shell_command(self, arguments: Json) -> str:
        return str(arguments["command"])

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        return self._shell_tool.permission_needs(_only_command(arguments))

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        return self._shell_tool.scopes(_only_command(arguments), needs)

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        check = Check(text_argument(arguments, "command", allow_nul=False))
        try:
            trees = await self._runs.trees()
        except OttoError as error:
            raise ToolError(f"Not run. {error}") from None
        runner = await self._runs.runner()
        reach: Reach = "sandboxed" if self._context.confinement.confine else "unconfined"
        # A command that the worker ran outside the sandbox may need a server that runs there.
        if context.access is Access.OUTSIDE and self._was_run_by_worker(check.command):
            reach = "unconfined"
        run = await runner.run(
            RunRequest(check=check, reach=reach, tree=trees.final, files="after", is_plain=True)
        )
        if run.problem:
            raise ToolError(f"This has no result. {run.problem}")
        ending = "" if run.exit_code == 0 else f"\n[{run.summary}]"
        return ToolOutput(
            f"{run.output}{ending}".strip(),
            ok=run.exit_code == 0,
            summary=run.summary,
            exit_code=run.exit_code,
        )

    def _was_run_by_worker(self, command: str) -> bool:
        return any(
            step.job != JUDGE_JOB and step.did_run and step.arguments.get("command") == command
            for step in task_steps(self._context.journal.entries)
        )


def may_do_more_than_read(context: TurnContext, call: CheckedCall) -> bool:
    """Whether a call of the judge's is free to write in its view. The user is never asked about such a call.

    Where a sandbox can make the workspace read-only, the gate allows the command anyway.
    """
    mode = context.permission_mode
    return (
        call.name == "execute_bash"
        and call.effect is Effect.WORKSPACE
        # Without a record of changes there are no views, and the command would change the real files.
        and context.environment.tracker is not None
        and call.needs.has_all_spellings
        and (mode == "full" or (mode == "auto" and context.confinement.confine))
    )


def _only_command(arguments: Json) -> Json:
    return {"command": arguments["command"]}
