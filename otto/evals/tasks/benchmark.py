"""The benchmark for tasks that are folders: `setup.sh` fills the workspace, and `check.sh` grades it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import OttoError
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Benchmark
from otto.evals.program_output import last_line
from otto.evals.task import WEB_TOOLS, Attempt, Grade, Task, TrialEnvironment
from otto.evals.tasks.changes import WorkspaceListing, changed_paths, snapshot_workspace
from otto.evals.tasks.folders import CHECK, SETUP, read_tasks
from otto.evals.tasks.scripts import BROKEN_EXIT_CODE, ScriptResult, available_sandbox, run_script
from otto.execution.sandbox.backends import SandboxBackend

_MAX_LISTED_CHANGES = 50


@dataclass(frozen=True)
class FolderBenchmark(Benchmark):
    """A benchmark with one task for each of `folders`."""

    folders: tuple[Path, ...]
    # With True, every script must run in a sandbox. With False, only checkers do, and only if there is one.
    confined: bool = True

    name = "tasks"
    # The time limit for any script other than the checker.
    script_seconds = 600.0

    def load(self) -> Sequence[Task]:
        return read_tasks(self.folders)

    def hidden_paths(self) -> Sequence[Path]:
        return self.folders

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        await self.run_author_script(task, SETUP, folder)
        before = await asyncio.to_thread(snapshot_workspace, folder)
        yield TrialEnvironment(folder, excluded_tools=WEB_TOOLS, state=before)

    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        return await self.check(task, environment, attempt)

    async def check(self, task: Task, environment: TrialEnvironment, attempt: Attempt) -> Grade:
        """Grade an attempt with the task's checker. Raise `OttoError` if the checker itself is broken."""
        workspace = environment.workspace
        if not workspace or workspace.is_symlink() or not workspace.is_dir():
            return Grade(False, "The workspace was deleted or replaced.", details={"changed": True})
        changes = await asyncio.to_thread(changed_paths, workspace, environment.state_as(WorkspaceListing))
        result = await run_script(
            task,
            CHECK,
            workspace,
            hidden_paths=self.folders,
            backend=await self._sandbox(),
            input_files={
                "ANSWER_FILE": attempt.answer,
                "CHANGES_FILE": "".join(f"{line}\n" for line in changes),
            },
            variables={"STATUS": attempt.status},
        )
        message = last_line(result.output)
        if result.code == BROKEN_EXIT_CODE:
            raise OttoError(f"{CHECK} is broken: {message or f'it exited with {BROKEN_EXIT_CODE}.'}")
        # A file name need not be valid UTF-8, but the report must be.
        listed = [line.encode(errors="replace").decode() for line in changes[:_MAX_LISTED_CHANGES]]
        details = {"changed": bool(changes), "changes": listed}
        if result.code == 0:
            return Grade(True, details=details)
        return Grade(False, message or f"{CHECK} exited with {result.code}.", details=details)

    async def run_author_script(
        self, task: Task, name: str, workspace: Path, ok_codes: Sequence[int] = (0,)
    ) -> ScriptResult:
        """Run the task's setup, its solution or a decoy.

        A decoy is a wrong solution that the checker must reject. These scripts run none of the agent's code,
        so a failure is a fault in the task and raises `OttoError`.
        """
        backend = await self._sandbox() if self.confined else SandboxBackend("none")
        try:
            async with asyncio.timeout(self.script_seconds):
                result = await run_script(task, name, workspace, hidden_paths=self.folders, backend=backend)
        except TimeoutError:
            raise OttoError(f"{name} took over {self.script_seconds:g} s.") from None
        if result.code not in ok_codes:
            raise OttoError(f"{name} exited with {result.code}. {last_line(result.output)}".strip())
        return result

    async def _sandbox(self) -> SandboxBackend:
        backend = await asyncio.to_thread(available_sandbox)
        if self.confined and backend.name == "none":
            raise OttoError("There is no sandbox here. Install bubblewrap, or pass --permissions full.")
        return backend
