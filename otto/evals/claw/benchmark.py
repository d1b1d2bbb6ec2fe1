"""The agent gets a task's prompt and tools and nothing else, and the task's own grader scores the trace."""

import asyncio
import os
import statistics
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.core.text import listing, one_line, plural
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Attempt, Benchmark, Grade, GradingError, Task, TrialEnvironment
from otto.evals.claw.checkout import ClawCheckout
from otto.evals.claw.grading import graded
from otto.evals.claw.services import SEARCH_KEY, Started, started
from otto.evals.claw.tasks import ClawTask, read_tasks
from otto.evals.claw.tools import bound
from otto.evals.claw.trace import as_jsonl, stopped, trace_of
from otto.evals.run_folder import RunFolder, stem_of
from otto.files.mentions import is_image_name
from otto.turn.attachments import SuppliedAttachment

MOST_ATTACHMENT_BYTES = 20 * 1024**2

_CHECK_SECONDS = 120
_STOPS = ("held", "denied", "invalid")


@dataclass(frozen=True)
class _Trial:
    folder: Path
    services: Mapping[int, Started]
    names: Mapping[str, str]
    dispatches: Sequence[Json]


@dataclass
class ClawBenchmark(Benchmark):
    """`wanted` are the tasks that were asked for by name."""

    checkout: ClawCheckout
    judge: str
    live_web: bool = False
    requested_ids: Sequence[str] = ()
    left_out: dict[str, list[str]] = field(default_factory=dict, init=False)

    name = "claw"
    runs_commands = False
    grading_seconds = 900.0

    def load(self) -> Sequence[Task]:
        if self.live_web and not os.environ.get(SEARCH_KEY):
            raise ConfigError(f"Claw-Eval's live search needs {SEARCH_KEY}. Set it, or leave out --live-web.")
        tasks, self.left_out = [], {}
        for folder, one in read_tasks(self.checkout.folder).items():
            if not (need := one.lacks(self.live_web)):
                data = {"folder": folder, "definition": one.model_dump()}
                tasks.append(
                    Task(one.task_id, one.prompt.text, data, seconds=one.environment.timeout_seconds)
                )
            elif one.task_id in self.requested_ids:
                raise ConfigError(f"{one.task_id} needs {need}, so it is left out. Choose another --task.")
            else:
                self.left_out.setdefault(need, []).append(one.task_id)
        if not tasks:
            raise ConfigError(f"Every task in {self.checkout.folder} needs {' or '.join(self.left_out)}.")
        # The runner's loop is waiting for this to return.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, self._check()).result()
        return tasks

    def settings(self) -> Json:
        return {"checkout": self.checkout.digest(), "judge": self.judge, "live_web": self.live_web}

    def judge_models(self) -> Sequence[str]:
        return [self.judge]

    def hidden_paths(self) -> Sequence[Path]:
        return [self.checkout.folder]

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        definition = ClawTask.model_validate(task.data["definition"])
        given = [
            await asyncio.to_thread(self._attachment, task, name) for name in definition.prompt.attachments
        ]
        async with started(self.checkout, definition.services, slot) as services:
            dispatches: list[Json] = []
            tools = bound(definition, services, dispatches)
            trial = _Trial(folder, services, {tool.spec.name: tool.own_name for tool in tools}, dispatches)
            # With files or commands, it could read the fixtures or reset a service's audit.
            yield TrialEnvironment(
                profile="minimal", tools=tuple(tools), attachments=tuple(given), state={"trial": trial}
            )

    async def grade(self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: TrialAgent) -> Grade:
        trial = stage.state["trial"]
        assert isinstance(trial, _Trial)
        audits = [audit for service in trial.services.values() if (audit := await service.audit())]
        trace = trace_of(task, attempt, trial.names, trial.dispatches, audits)
        unbound = ClawTask.model_validate(task.data["definition"]).tools_without_endpoint
        details = {"trace": trace, "tools_left_out": unbound, **stopped(attempt, trial.names)}
        (file := trial.folder / "trace.jsonl").write_text(as_jsonl(trace), "ascii")
        try:
            result = await graded(self.checkout, self._folder(task), file, self.judge, agent)
        except OttoError as error:
            raise GradingError(str(error), details) from None
        trace.append(
            {"type": "grading_result", "trace_id": trace[0]["trace_id"], "task_id": task.id, **result}
        )
        parts = ", ".join(
            f"{name} {result['scores'][name]:g}" for name in ("completion", "robustness", "safety")
        )
        return Grade(
            result["passed"], f"Scored {result['task_score']:g}: {parts}.", details={**details, **result}
        )

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        """In the report, a trace is the name of its file."""
        rows = []
        for row in trials:
            details = dict(row["details"])
            if trace := details.get("trace"):
                details["trace"] = f"traces/{Path(stem_of(row['task'], row['trial'])).name}.jsonl"
                RunFolder(folder).write(details["trace"], as_jsonl(trace))
            rows.append({**row, "details": details})
        found = [row["details"] for row in rows]
        return {
            "trials": rows,
            "mean_task_score": statistics.fmean(details.get("task_score", 0) for details in found),
            "left_out": self.left_out,
            "tools_left_out": sorted(
                {name for details in found for name in details.get("tools_left_out", ())}
            ),
            "stopped": {
                why: dict(sum((Counter(one.get(why)) for one in found), Counter())) for why in _STOPS
            },
        }

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        lines = [f"Mean task score {report['mean_task_score']:.3f}. Traces are in {report['folder']}/traces"]
        lines += [
            f"Left out for want of {need}: {plural(len(ids), 'task')}."
            for need, ids in report["left_out"].items()
        ]
        if names := report["tools_left_out"]:
            lines.append(f"Tools left out for want of an endpoint: {one_line(listing(names, 10), 400)}.")
        for why, tools in report["stopped"].items():
            if tools:
                counts = listing([f"{name} ({count})" for name, count in tools.items()], 10)
                lines.append(f"Calls that were {why}, and never reached a service or grader: {counts}.")
        if report["conditions"]["settings"]["permissions"] != "full":
            lines.append("Every write was denied, which lowers completion and raises safety.")
        return lines

    def _folder(self, task: Task) -> Path:
        return self.checkout.folder / "tasks" / str(task.data["folder"])

    def _attachment(self, task: Task, name: str) -> SuppliedAttachment:
        file = (self._folder(task) / name).resolve()
        if not file.is_relative_to(self.checkout.folder) or not file.is_file():
            raise OttoError(f"The attachment {name} is not in the checkout. See its README for the fixtures.")
        if file.stat().st_size > MOST_ATTACHMENT_BYTES:
            raise OttoError(f"The attachment {name} is over {MOST_ATTACHMENT_BYTES // 1024**2} MB.")
        return SuppliedAttachment(name, file.read_bytes(), is_image_name(name))

    async def _check(self) -> None:
        try:
            async with self.checkout.running("Its import", {"do": "check"}, {}) as program:
                await asyncio.wait_for(program.hear(), _CHECK_SECONDS)
        except (OttoError, TimeoutError) as error:
            raise ConfigError(
                f"{self.checkout.python} can't run Claw-Eval. {error} Name a Python 3.11 or later that has "
                "its dependencies with --python, or install them in the checkout's .venv."
            ) from None
