"""The SWE-bench benchmark, and a control run that checks its instances without an agent.

An instance is one task: a bug report for a repository, with a container image of that repository.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Benchmark
from otto.evals.run_folder import RunFolder
from otto.evals.scores import group_by
from otto.evals.swe.engine import ContainerEngine
from otto.evals.swe.grader import SweGrader, grade_from_logs, prediction_line
from otto.evals.swe.instances import architecture_from_name, read_instances
from otto.evals.swe.testbed import PatchTooLarge, Testbed, open_testbed
from otto.evals.task import WEB_TOOLS, Attempt, Grade, GradingError, Task, TrialEnvironment

# These are the two strata. An image is emulated if it was built for a different processor from the one that
# Docker or Podman runs on. Emulation is slower.
NATIVE = "native"
EMULATED = "emulated"

# These tools reach the web from outside the container, so the agent could use them to look up the fix.
_EXCLUDED_TOOLS = (*WEB_TOOLS, "exercise")
# The time that grading may take in addition to running the tests.
_GRADING_OVERHEAD_SECONDS = 900


@dataclass
class _SweBenchmarkBase(Benchmark):
    """What the benchmark and its control share: loading instances, finding images and running tests."""

    # A data set on Hugging Face or a local path, and the part of it to read, such as "test".
    source: str
    split: str
    engine: ContainerEngine
    grader: SweGrader
    # Time limits are multiplied by this for an emulated image.
    emulated_scale: float
    test_seconds: float
    # If this is True, no image is pulled, and the tests get no network.
    offline: bool

    runs_commands = False

    def __post_init__(self) -> None:
        self.grading_seconds = self.test_seconds + _GRADING_OVERHEAD_SECONDS

    def load(self) -> Sequence[Task]:
        template = files(__package__).joinpath("prompt.md").read_text("utf-8")
        instances = read_instances(self.source, lambda name: self.grader.load_records(name, self.split))
        return [
            Task(
                id=instance["instance_id"],
                prompt=template.format(repo=instance["repo"], issue=instance["problem_statement"].strip()),
                data=instance,
                stratum=self._stratum_for(architecture_from_name(instance["image"])),
                needs_change=True,
            )
            for instance in instances
        ]

    def settings(self) -> Json:
        return {
            "swebench": self.grader.version,
            "emulated_scale": self.emulated_scale,
            "test_seconds": self.test_seconds,
            "offline": self.offline,
        }

    def hidden_paths(self) -> Sequence[Path]:
        path = Path(self.source)
        return [path.absolute()] if path.exists() else []

    async def _find_image_id(self, task: Task) -> str:
        """Pull the task's image if needed, and return its id. Unlike a tag, an id can't change in a trial."""
        name = task.data["image"]
        image_id, architecture = await self.engine.find_image(
            name, architecture_from_name(name), pull=not self.offline
        )
        if self._stratum_for(architecture) != task.stratum:
            raise OttoError(
                f"The image {name} is for {architecture}, so it would be wrongly counted as {task.stratum}. "
                "An image's name must have .arm64. in it if, and only if, it is for arm64."
            )
        return image_id

    async def _run_tests(self, task: Task, image_id: str, patch: str) -> Grade:
        """Grade a patch in a new container.

        An empty patch is a control run, which passes if only the bug's tests fail.
        """
        logs = await self.grader.run_tests(
            self.engine,
            {**task.data, "image": image_id},
            patch,
            seconds=self.test_seconds * self._time_scale(task),
            offline=self.offline,
        )
        return grade_from_logs(logs, control=not patch)

    def _time_scale(self, task: Task) -> float:
        return self.emulated_scale if task.stratum == EMULATED else 1.0

    def _stratum_for(self, image_architecture: str) -> str:
        return NATIVE if image_architecture == self.engine.architecture else EMULATED


class SweControlBenchmark(_SweBenchmarkBase):
    """Runs each instance's tests with no patch, to check that on this machine only the bug's tests fail."""

    name = "swe-control"
    needs_model = False

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        yield TrialEnvironment(time_scale=self._time_scale(task), state=await self._find_image_id(task))

    async def attempt(self, task: Task, environment: TrialEnvironment, agent: TrialAgent) -> Attempt:
        return Attempt()

    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        image_id = environment.state_as(str)
        return await self._run_tests(task, image_id, patch="")


class SweBenchmark(_SweBenchmarkBase):
    """The agent works in a container of the instance's image, and its patch is tested in a new one."""

    name = "swe"

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        async with open_testbed(self.engine, await self._find_image_id(task), task.data) as testbed:
            yield TrialEnvironment(
                container=testbed.container,
                time_scale=self._time_scale(task),
                excluded_tools=_EXCLUDED_TOOLS,
                state=testbed,
            )

    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        testbed = environment.state_as(Testbed)
        try:
            patch = await testbed.patch()
        except PatchTooLarge as error:
            return Grade(False, str(error), details={"changed": True})
        details = {
            "patch": patch,
            "changed": bool(patch),
            "image": testbed.image,
            "removed": list(testbed.removed_files),
        }
        if not patch:
            return Grade(False, "The patch is empty.", details=details)
        try:
            grade = await self._run_tests(task, testbed.image, patch)
        except OttoError as error:
            raise GradingError(str(error), details) from None
        return replace(grade, details={**details, **grade.details})

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        """Write the patches in SWE-bench's own format, with an empty one for any trial that made none.

        That format has one patch for each instance, so the first trials of all instances share one file, the
        second trials share another, and so on.
        """
        paths = []
        for trial, rows in group_by(trials, "trial").items():
            name = "predictions.jsonl" if trial == 1 else f"predictions-{trial}.jsonl"
            lines = (prediction_line(row["task"], row["details"].get("patch", "")) for row in rows)
            RunFolder(folder).write(name, "".join(lines))
            paths.append(str(folder / name))
        return {"predictions": paths}

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        return [f"Predictions: {file}" for file in report["predictions"]]
