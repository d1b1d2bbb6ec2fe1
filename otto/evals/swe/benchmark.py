"""The agent works in an instance's image, and `swebench` grades its patch in a fresh one."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import WEB_TOOLS, Attempt, Benchmark, Grade, GradingError, Task, TrialEnvironment
from otto.evals.run_folder import RunFolder
from otto.evals.swe.engine import ContainerEngine
from otto.evals.swe.grader import SweGrader, grade_from_logs, prediction
from otto.evals.swe.instances import architecture, read_instances
from otto.evals.swe.testbed import PatchTooLarge, Testbed, open_testbed

NATIVE, EMULATED = "native", "emulated"

# These reach the web from this machine, and could look the fix up.
_ON_THE_WEB = (*WEB_TOOLS, "exercise")
# For all of grading but the tests themselves.
_SPARE_SECONDS = 900


@dataclass
class _Instances(Benchmark):
    source: str
    split: str
    engine: ContainerEngine
    grader: SweGrader
    emulated_scale: float
    test_seconds: float
    offline: bool

    runs_commands = False

    def __post_init__(self) -> None:
        self.grading_seconds = self.test_seconds + _SPARE_SECONDS

    def load(self) -> Sequence[Task]:
        prompt = files(__package__).joinpath("prompt.md").read_text("utf-8")
        return [
            Task(
                instance["instance_id"],
                prompt.format(repo=instance["repo"], issue=instance["problem_statement"].strip()),
                instance,
                self._stratum(architecture(instance["image"])),
                needs_change=True,
            )
            for instance in read_instances(self.source, lambda name: self.grader.load(name, self.split))
        ]

    def settings(self) -> Json:
        names = ("emulated_scale", "test_seconds", "offline")
        return {"swebench": self.grader.version, **{name: getattr(self, name) for name in names}}

    def hidden_paths(self) -> Sequence[Path]:
        return [path.absolute()] if (path := Path(self.source)).exists() else []

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        name = task.data["image"]
        image, real = await self.engine.image(name, architecture(name), pull=not self.offline)
        if self._stratum(real) != task.stratum:
            raise OttoError(
                f"The image {name} is for {real}, so it would be wrongly counted as {task.stratum}. "
                "An image's name must have .arm64. in it if, and only if, it is for arm64."
            )
        yield TrialEnvironment(
            time_scale=self.emulated_scale if task.stratum == EMULATED else 1.0, state={"image": image}
        )

    async def _tested(self, task: Task, stage: TrialEnvironment, patch: str) -> Grade:
        # By its id, so that the agent and the grader have the same image even if a tag moves.
        instance, seconds = {**task.data, "image": stage.state["image"]}, self.test_seconds * stage.time_scale
        logs = await self.grader.logs(self.engine, instance, patch, seconds, offline=self.offline)
        return grade_from_logs(logs, control=not patch)

    def _stratum(self, image_architecture: str) -> str:
        return NATIVE if image_architecture == self.engine.architecture else EMULATED


class SweControlBenchmark(_Instances):
    """Whether each instance can tell a fix from none, on this machine."""

    name = "swe-control"
    needs_model = False

    async def attempt(self, task: Task, stage: TrialEnvironment, agent: TrialAgent) -> Attempt:
        return Attempt()

    async def grade(self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: TrialAgent) -> Grade:
        return await self._tested(task, stage, "")


class SweBenchmark(_Instances):
    name = "swe"

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        async with (
            super().prepare(task, folder, slot) as stage,
            open_testbed(self.engine, str(stage.state["image"]), task.data) as testbed,
        ):
            kept = {**stage.state, "testbed": testbed}
            yield replace(stage, container=testbed.container, without=_ON_THE_WEB, kept=kept)

    async def grade(self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: TrialAgent) -> Grade:
        testbed = stage.state["testbed"]
        assert isinstance(testbed, Testbed)
        try:
            patch = await testbed.patch()
        except PatchTooLarge as error:
            return Grade(False, str(error), details={"changed": True})
        details = {"patch": patch, "changed": bool(patch), "image": stage.state["image"]}
        details["removed"] = list(testbed.removed)
        if not patch:
            return Grade(False, "The patch is empty.", details=details)
        try:
            grade = await self._tested(task, stage, patch)
        except OttoError as error:
            raise GradingError(str(error), details) from None
        return replace(grade, details={**details, **grade.details})

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        """A file for each trial, as one holds a single patch for an instance. None is left out."""
        texts: dict[str, list[str]] = {}
        for row in trials:
            name = "predictions.jsonl" if row["trial"] == 1 else f"predictions-{row['trial']}.jsonl"
            texts.setdefault(name, []).append(
                prediction(row["task"], "otto", row["details"].get("patch", ""))
            )
        for name, lines in texts.items():
            RunFolder(folder).write(name, "".join(lines))
        return {"predictions": [str(folder / name) for name in texts]}

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        return [f"Predictions: {file}" for file in report["predictions"]]
