"""Folder tasks as a benchmark."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from otto.core.errors import OttoError
from otto.evals.benchmark import WEB_TOOLS, Attempt, Benchmark, Grade, Task, TrialEnvironment
from otto.evals.tasks.changes import Mark, changed_paths, snapshot_workspace
from otto.evals.tasks.folders import CHECK, SETUP, read_tasks
from otto.evals.tasks.scripts import BROKEN, ScriptResult, available_sandbox, run_script
from otto.execution.sandbox.backends import SandboxBackend

if TYPE_CHECKING:
    from otto.evals.agent import TrialAgent

_LISTED_CHANGES = 50


@dataclass(frozen=True)
class FolderBenchmark(Benchmark):
    """Unless `confined`, only checkers get the sandbox, and only if there is one."""

    folders: tuple[Path, ...]
    confined: bool = True
    name = "tasks"
    script_seconds = 600.0

    def load(self) -> Sequence[Task]:
        return read_tasks(self.folders)

    def hidden_paths(self) -> Sequence[Path]:
        return self.folders

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        await self.run_author_script(task, SETUP, folder)
        yield TrialEnvironment(
            folder, excluded_tools=WEB_TOOLS, state=await asyncio.to_thread(snapshot_workspace, folder)
        )

    async def grade(
        self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: "TrialAgent"
    ) -> Grade:
        return await self.check(task, stage, attempt)

    async def check(self, task: Task, stage: TrialEnvironment, attempt: Attempt) -> Grade:
        workspace = stage.workspace
        if not workspace or workspace.is_symlink() or not workspace.is_dir():
            return Grade(False, "The workspace is gone.", details={"changed": True})
        changed = await asyncio.to_thread(changed_paths, workspace, cast(Mapping[str, Mark], stage.state))
        texts = {"ANSWER_FILE": attempt.answer, "CHANGES_FILE": "".join(f"{line}\n" for line in changed)}
        ran = await run_script(
            task, CHECK, workspace, self.folders, await self._sandbox(), texts, STATUS=attempt.status
        )
        if ran.code == BROKEN:
            raise OttoError(f"{CHECK} broke down: {ran.last_line or f'it exited with {BROKEN}.'}")
        why = (ran.last_line or f"{CHECK} exited with {ran.code}.") if ran.code else ""
        listed = [line.encode(errors="replace").decode() for line in changed[:_LISTED_CHANGES]]
        return Grade(ran.code == 0, why, details={"changed": bool(changed), "changes": listed})

    async def run_author_script(
        self, task: Task, name: str, workspace: Path, codes: Sequence[int] = (0,)
    ) -> ScriptResult:
        """A script that is the author's alone, and so must work."""
        confinement = await self._sandbox() if self.confined else SandboxBackend("none")
        try:
            async with asyncio.timeout(self.script_seconds):
                ran = await run_script(task, name, workspace, self.folders, confinement)
        except TimeoutError:
            raise OttoError(f"{name} took over {self.script_seconds:g} s.") from None
        if ran.code not in codes:
            raise OttoError(f"{name} exited with {ran.code}. {ran.last_line}".strip())
        return ran

    async def _sandbox(self) -> SandboxBackend:
        found = await asyncio.to_thread(available_sandbox)
        if self.confined and found.name == "none":
            raise OttoError("There is no sandbox here. Install bubblewrap, or pass --permissions full.")
        return found
