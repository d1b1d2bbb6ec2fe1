"""Running one agent on one task for `otto eval-compare`, in a new workspace and home folder.

Each of the two agents is called an arm, and its side is its name, "before" or "after". The result of one arm
on one task is called a row. Any error becomes the row's outcome.
"""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from otto.config.env import save_variable
from otto.config.home import Home
from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import listing, one_line, well_formed
from otto.evals.compare.answers import (
    CORRECT,
    MISSING,
    OPERATIONAL_FAILURE,
    REFUSAL,
    UNGRADABLE,
    UNSUPPORTED,
    WRONG,
    RowVerdict,
    grade_answer,
    is_refusal,
)
from otto.evals.compare.arms import SIDES, Arm
from otto.evals.compare.launch import ProcessResult, isolated_environ, launch
from otto.evals.compare.questions import is_question, required_features, write_question_files
from otto.evals.compare.replies import ArmReply, read_reply
from otto.evals.isolated_home import PortableConfig
from otto.evals.task import Attempt, Task, TrialEnvironment
from otto.evals.tasks.benchmark import FolderBenchmark
from otto.evals.trial import TrialResult
from otto.masking.masker import mask, mask_body

# The time limit for a row, if neither the task nor --max-seconds sets one.
DEFAULT_SECONDS = 1800.0

# How much is kept of the end of stdout and of stderr, and of the end of the answer.
_MAX_TRANSCRIPT_CHARS = 1_000_000
_MAX_ANSWER_CHARS = 4000


def missing_row(task: Task, side: str) -> Json:
    """The row for a task that the arm has not run. It has every field that a finished row has."""
    return {
        "task": task.id,
        "stratum": task.stratum,
        "arm": side,
        # `RunFolder` names a row's file by its task and trial, so each side needs its own trial number.
        "trial": SIDES.index(side) + 1,
        **asdict(RowVerdict(MISSING)),
        **dict.fromkeys(("exit_status", "output_sha256", "output_bytes", "seconds", "transcript")),
        **dict.fromkeys(("answer", "status", "calls", "cost", "models")),
    }


@dataclass(frozen=True)
class RowRunner:
    """Runs and grades rows, under conditions that are the same for both arms."""

    folder_benchmark: FolderBenchmark
    config: PortableConfig
    environ: Mapping[str, str]
    # These are masked in everything that is saved.
    secrets: Collection[str]
    # These words go before each arm's command. They start a sandbox that hides the answers.
    sandbox_prefix: tuple[str, ...]
    # All rows share the models that they download here.
    models_folder: Path
    # The arms are told that this is the current date and time.
    clock: str
    model: str
    max_seconds: float | None

    async def run(self, arm: Arm, task: Task) -> TrialResult:
        row = dict(missing_row(task, arm.side))
        if absent := [feature for feature in required_features(task) if feature not in arm.features]:
            return TrialResult(row | asdict(RowVerdict(UNSUPPORTED, f"It lacks {listing(absent)}.")))
        process = ProcessResult()
        with tempfile.TemporaryDirectory(prefix="otto-arm-", ignore_cleanup_errors=True) as temporary:
            folder = Path(temporary).resolve()
            try:
                async with self._prepare(task, folder / "work") as environment:
                    process = await self._run_arm(arm, task, folder)
                    output_format = "json" if arm.is_otto else arm.spec.output
                    reply = read_reply(process.out, output_format, arm.spec.answer)
                    if reply:
                        row.update(reply.usage, answer=reply.text[-_MAX_ANSWER_CHARS:], status=reply.status)
                    verdict = await self._grade(task, environment, process, reply)
            except (OttoError, OSError) as error:
                why = f"The task could not be set up: {one_line(str(error), 400)}"
                verdict = RowVerdict(OPERATIONAL_FAILURE, why)
        row |= {
            **asdict(verdict),
            "exit_status": process.code,
            "seconds": process.seconds,
            "output_sha256": process.out_sha256,
            "output_bytes": process.out_bytes,
        }
        return TrialResult(mask_body(row, self.secrets), _transcript(process))

    @asynccontextmanager
    async def _prepare(self, task: Task, workspace: Path) -> AsyncIterator[TrialEnvironment]:
        workspace.mkdir()
        if is_question(task):
            write_question_files(task, workspace)
            yield TrialEnvironment(workspace)
        else:
            async with self.folder_benchmark.prepare(task, workspace, 0) as environment:
                yield environment

    async def _run_arm(self, arm: Arm, task: Task, folder: Path) -> ProcessResult:
        """Run the arm's command, and return its result with secrets masked."""
        workspace = folder / "work"
        prompt = well_formed(f"Take the current date and time to be {self.clock}.\n\n{task.prompt}")
        prompt_file = folder / "prompt.txt"
        prompt_file.write_bytes(prompt.encode())
        placeholders = {
            "prompt": prompt,
            "prompt_file": str(prompt_file),
            "workspace": str(workspace),
            "model": self.model,
            "model_name": self.model.partition(":")[2],
            "clock": self.clock,
        }
        environ = await asyncio.to_thread(self._create_home, arm, folder)
        limits = [limit for limit in (task.seconds, self.max_seconds) if limit]
        result = await launch(
            [*self.sandbox_prefix, *arm.command(placeholders)],
            cwd=workspace,
            environ=environ,
            max_seconds=min(limits, default=DEFAULT_SECONDS),
            stdin="" if arm.takes_prompt else prompt,
        )
        return replace(result, out=mask(result.out, self.secrets), err=mask(result.err, self.secrets))

    def _create_home(self, arm: Arm, folder: Path) -> dict[str, str]:
        """Make the arm's home folder in `folder`, and return the arm's environment variables.

        The arm gets Otto's saved API keys only if it is a version of Otto.
        """
        if arm.home:
            shutil.copytree(arm.home, folder / "home")
        environ = isolated_environ(self.environ, folder)
        if arm.is_otto:
            otto_home = folder / "home" / ".otto"
            variables = self.config.create_home(otto_home, None, self.environ, self.models_folder)
            for name, key in self.config.accepted_keys(variables).items():
                save_variable(Home(otto_home, otto_home / ".env"), name, key)
            otto_variables = {name: value for name, value in variables.items() if name.startswith("OTTO_")}
            environ = isolated_environ(variables, folder) | otto_variables
        return environ | {"EVAL_CLOCK": self.clock} | arm.spec.env

    async def _grade(
        self, task: Task, environment: TrialEnvironment, process: ProcessResult, reply: ArmReply | None
    ) -> RowVerdict:
        has_complete_reply = reply is not None and reply.is_complete
        if process.fault or (process.code and not has_complete_reply):
            return RowVerdict(OPERATIONAL_FAILURE, process.failure_reason)
        if not reply:
            why = "No answer was found in its output. Set `answer` in the arm's file to the answer's field."
            return RowVerdict(UNGRADABLE, why)
        if reply.refused:
            return RowVerdict(REFUSAL, "The model refused.")
        if reply.error:
            return RowVerdict(OPERATIONAL_FAILURE, one_line(reply.error, 400))
        if is_question(task):
            return grade_answer(reply.text, task.data["answers"], task.data["outdated"])
        return await self._grade_with_checker(task, environment, reply)

    async def _grade_with_checker(
        self, task: Task, environment: TrialEnvironment, reply: ArmReply
    ) -> RowVerdict:
        seconds = self.folder_benchmark.grading_seconds
        try:
            async with asyncio.timeout(seconds):
                grade = await self.folder_benchmark.check(
                    task, environment, Attempt(reply.text, reply.status)
                )
        except TimeoutError:
            return RowVerdict(UNGRADABLE, f"Grading took over {seconds:g} s.")
        except (OttoError, OSError) as error:
            return RowVerdict(UNGRADABLE, one_line(str(error), 400))
        if grade.passed:
            return RowVerdict(CORRECT)
        refused = is_refusal(reply.text) and not grade.details["changed"]
        return RowVerdict(REFUSAL if refused else WRONG, grade.why)


def _transcript(process: ProcessResult) -> str:
    streams = {"stdout": process.out, "stderr": process.err}
    return "".join(f"# {name}\n\n{text[-_MAX_TRANSCRIPT_CHARS:]}\n" for name, text in streams.items() if text)
