"""One row: one arm on one task, in a fresh workspace and home. Whatever goes wrong becomes its outcome."""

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
from otto.evals.benchmark import Attempt, Task, TrialEnvironment
from otto.evals.compare import answers
from otto.evals.compare.answers import CORRECT, FAILURE, MISSING, REFUSAL, UNGRADABLE, WRONG, RowVerdict
from otto.evals.compare.arms import SIDES, Arm
from otto.evals.compare.launch import ProcessResult, housed, launch
from otto.evals.compare.questions import is_question, lay_out
from otto.evals.compare.replies import ArmReply, read_reply
from otto.evals.isolated_home import PortableConfig
from otto.evals.tasks.benchmark import FolderBenchmark
from otto.evals.trial import TrialResult
from otto.masking.masker import mask, mask_body

USUAL_SECONDS = 1800.0

_KEPT_CHARS, _ANSWER_CHARS = 1_000_000, 4000


def blank(task: Task, side: str) -> Json:
    """The row of a task that the arm hasn't run."""
    return {
        "task": task.id,
        "stratum": task.stratum,
        "arm": side,
        # A run's folder keeps each row by its task and this number.
        "trial": SIDES.index(side) + 1,
        **asdict(RowVerdict(MISSING)),
        **dict.fromkeys(("exit_status", "output_sha256", "output_bytes", "seconds", "transcript")),
        **dict.fromkeys(("answer", "status", "calls", "cost", "models")),
    }


@dataclass(frozen=True)
class RowRunner:
    """`veil` goes before each command, and `models` is shared by the rows for what they download."""

    folders: FolderBenchmark
    setup: PortableConfig
    environ: Mapping[str, str]
    secrets: Collection[str]
    sandbox_prefix: tuple[str, ...]
    models: Path
    clock: str
    model: str
    max_seconds: float | None

    async def play(self, arm: Arm, task: Task) -> TrialResult:
        row, ended = dict(blank(task, arm.side)), ProcessResult()
        if lacks := [feature for feature in task.data.get("requires", ()) if feature not in arm.features]:
            return TrialResult(row | asdict(RowVerdict(answers.UNSUPPORTED, f"It lacks {listing(lacks)}.")))
        with tempfile.TemporaryDirectory(prefix="otto-arm-", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            try:
                async with self._staged(task, folder / "work") as stage:
                    ended = await self._run(arm, task, folder)
                    reply = read_reply(ended.out, "json" if arm.otto else arm.spec.output, arm.spec.answer)
                    if reply:
                        row |= {"answer": reply.text[-_ANSWER_CHARS:], "status": reply.status, **reply.usage}
                    verdict = await self._verdict(task, stage, ended, reply)
            except (OttoError, OSError) as error:
                verdict = RowVerdict(FAILURE, f"The task could not be set up: {one_line(str(error), 400)}")
        row |= asdict(verdict) | {"exit_status": ended.code, "seconds": ended.seconds}
        row |= {"output_sha256": ended.sha256, "output_bytes": ended.size}
        streams = (("stdout", ended.out), ("stderr", ended.err))
        kept = "".join(f"# {n}\n\n{text[-_KEPT_CHARS:]}\n" for n, text in streams if text)
        return TrialResult(mask_body(row, self.secrets), kept)

    @asynccontextmanager
    async def _staged(self, task: Task, workspace: Path) -> AsyncIterator[TrialEnvironment]:
        workspace.mkdir()
        if is_question(task):
            lay_out(task, workspace)
            yield TrialEnvironment(workspace)
        else:
            async with self.folders.prepare(task, workspace, 0) as stage:
                yield stage

    async def _run(self, arm: Arm, task: Task, folder: Path) -> ProcessResult:
        prompt = well_formed(f"Take the current date and time to be {self.clock}.\n\n{task.prompt}")
        (folder / "prompt.txt").write_bytes(prompt.encode())
        values = {
            "prompt": prompt,
            "prompt_file": str(folder / "prompt.txt"),
            "workspace": str(folder / "work"),
            "model": self.model,
            "model_name": self.model.partition(":")[2],
            "clock": self.clock,
        }
        environ = await asyncio.to_thread(self._furnish, arm, folder)
        seconds = min(filter(None, (task.seconds, self.max_seconds)), default=USUAL_SECONDS)
        stdin = "" if arm.uses("prompt", "prompt_file") else prompt
        ended = await launch(
            [*self.sandbox_prefix, *arm.command(values)], folder / "work", environ, seconds, stdin
        )
        return replace(ended, out=mask(ended.out, self.secrets), err=mask(ended.err, self.secrets))

    def _furnish(self, arm: Arm, folder: Path) -> dict[str, str]:
        """The keys that Otto has saved go only to an Otto."""
        if arm.home:
            shutil.copytree(arm.home, folder / "home")
        environ = housed(self.environ, folder)
        if arm.otto:
            place = folder / "home" / ".otto"
            variables = self.setup.create_home(place, None, self.environ, self.models)
            for name, key in self.setup.accepted_keys(variables).items():
                save_variable(Home(place, place / ".env"), name, key)
            environ = housed(variables, folder) | {
                n: v for n, v in variables.items() if n.startswith("OTTO_")
            }
        return environ | {"EVAL_CLOCK": self.clock} | arm.spec.env

    async def _verdict(
        self, task: Task, stage: TrialEnvironment, ended: ProcessResult, reply: ArmReply | None
    ) -> RowVerdict:
        if ended.fault or (ended.code and not (reply and reply.is_complete)):
            return RowVerdict(FAILURE, ended.complaint)
        if not reply:
            return RowVerdict(
                UNGRADABLE, "Its output holds no answer. Name the field with `answer` in its file."
            )
        if reply.refused:
            return RowVerdict(REFUSAL, "The model refused.")
        if reply.error:
            return RowVerdict(FAILURE, one_line(reply.error, 400))
        if is_question(task):
            return answers.grade_answer(reply.text, task.data["answers"], task.data["outdated"])
        try:
            async with asyncio.timeout(self.folders.grading_seconds):
                grade = await self.folders.check(task, stage, Attempt(reply.text, reply.status))
        except TimeoutError:
            return RowVerdict(UNGRADABLE, f"Grading took over {self.folders.grading_seconds:g} s.")
        except (OttoError, OSError) as error:
            return RowVerdict(UNGRADABLE, one_line(str(error), 400))
        if grade.passed:
            return RowVerdict(CORRECT)
        refused = answers.refuses(reply.text) and not grade.details["changed"]
        return RowVerdict(REFUSAL if refused else WRONG, grade.why)
