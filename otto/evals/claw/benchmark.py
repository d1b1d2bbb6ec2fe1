"""The Claw-Eval benchmark. The agent gets only a task's prompt and tools, and the task's grader scores it.

A task's tools call mock web services. The grader reads a trace, which is a record of the conversation and of
those calls, and each service's audit log, which lists what was done to that service.
"""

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
from otto.evals.benchmark import Benchmark
from otto.evals.claw.checkout import ClawCheckout
from otto.evals.claw.grading import grade_trace
from otto.evals.claw.services import SEARCH_KEY_VARIABLE, RunningService, start_services
from otto.evals.claw.tasks import ClawTask, read_tasks
from otto.evals.claw.tools import make_tools
from otto.evals.claw.trace import STOP_REASONS, build_trace, count_stopped_calls, to_jsonl
from otto.evals.run_folder import RunFolder, trial_file_stem
from otto.evals.task import Attempt, Grade, GradingError, Task, TrialEnvironment
from otto.files.mentions import is_image_name
from otto.turn.attachments import SuppliedAttachment

MAX_ATTACHMENT_BYTES = 20 * 1024**2

_IMPORT_CHECK_SECONDS = 120
_SCORE_PARTS = ("completion", "robustness", "safety")


@dataclass(frozen=True)
class _ClawTrial:
    """What grading needs from a trial, apart from the agent's attempt."""

    folder: Path
    services: Sequence[RunningService]
    # Maps the name of each tool as the agent sees it to the tool's name in the task's file.
    tool_names: Mapping[str, str]
    # A record of each request that a tool sent to a service. It grows during the trial.
    dispatches: Sequence[Json]


@dataclass
class ClawBenchmark(Benchmark):
    """The tasks of a Claw-Eval checkout, without those that need something that Otto can't provide."""

    checkout: ClawCheckout
    # The model that the graders use.
    judge: str
    # Whether to also run the tasks whose service searches the real web.
    live_web: bool = False
    # The tasks named with --task. It is an error if one of these has to be left out.
    requested_ids: Sequence[str] = ()
    # The ids of the tasks that `load` left out, grouped by what they need and Otto can't provide.
    left_out: dict[str, list[str]] = field(default_factory=dict, init=False)

    name = "claw"
    runs_commands = False
    grading_seconds = 900.0

    def load(self) -> Sequence[Task]:
        if self.live_web and not os.environ.get(SEARCH_KEY_VARIABLE):
            raise ConfigError(
                f"Claw-Eval's live search needs {SEARCH_KEY_VARIABLE}. Set it, or leave out --live-web."
            )
        tasks = []
        self.left_out = {}
        for folder_name, definition in read_tasks(self.checkout.folder).items():
            task_id = definition.task_id
            need = definition.unmet_need(self.live_web)
            if not need:
                data = {"folder": folder_name, "definition": definition.model_dump()}
                seconds = definition.environment.timeout_seconds
                tasks.append(Task(task_id, definition.prompt.text, data, seconds=seconds))
            elif task_id in self.requested_ids:
                raise ConfigError(f"{task_id} needs {need}, so it is left out. Choose another --task.")
            else:
                self.left_out.setdefault(need, []).append(task_id)
        if not tasks:
            raise ConfigError(f"Every task in {self.checkout.folder} needs {' or '.join(self.left_out)}.")
        # The runner's event loop is blocked in this call, so the check needs a loop in another thread.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, self._check_imports()).result()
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
        attachments = [
            await asyncio.to_thread(self._read_attachment, task, name)
            for name in definition.prompt.attachments
        ]
        async with start_services(self.checkout, definition.services, slot) as services:
            dispatches: list[Json] = []
            tools = make_tools(definition, services, dispatches)
            tool_names = {tool.spec.name: tool.name_in_task for tool in tools}
            yield TrialEnvironment(
                # With tools for files or commands, the agent could read the fixtures or reset an audit log.
                profile="minimal",
                tools=tuple(tools),
                attachments=tuple(attachments),
                state=_ClawTrial(folder, list(services.values()), tool_names, dispatches),
            )

    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        trial = environment.state_as(_ClawTrial)
        audits = [audit for service in trial.services if (audit := await service.read_audit())]
        trace = build_trace(task, attempt, trial.tool_names, dispatches=trial.dispatches, audits=audits)
        details = {
            "trace": trace,
            "tools_left_out": ClawTask.model_validate(task.data["definition"]).tools_without_endpoint,
            **count_stopped_calls(attempt, trial.tool_names),
        }
        trace_file = trial.folder / "trace.jsonl"
        trace_file.write_text(to_jsonl(trace), "ascii")
        try:
            result = await grade_trace(
                self.checkout, self._task_folder(task), trace_file, judge=self.judge, agent=agent
            )
        except OttoError as error:
            raise GradingError(str(error), details) from None
        trace_id = trace[0]["trace_id"]
        trace.append({"type": "grading_result", "trace_id": trace_id, "task_id": task.id, **result})
        parts = ", ".join(f"{name} {result['scores'][name]:g}" for name in _SCORE_PARTS)
        why = f"Scored {result['task_score']:g}: {parts}."
        return Grade(result["passed"], why, details={**details, **result})

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        rows = [_move_trace_to_file(row, RunFolder(folder)) for row in trials]
        all_details = [row["details"] for row in rows]
        tools_left_out = {name for details in all_details for name in details.get("tools_left_out", ())}
        stopped: dict[str, Counter[str]] = {reason: Counter() for reason in STOP_REASONS}
        for details in all_details:
            for reason, counts in stopped.items():
                counts.update(details.get(reason, {}))
        return {
            "trials": rows,
            "mean_task_score": statistics.fmean(details.get("task_score", 0) for details in all_details),
            "left_out": self.left_out,
            "tools_left_out": sorted(tools_left_out),
            "stopped": {reason: dict(counts) for reason, counts in stopped.items()},
        }

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        lines = [f"Mean task score {report['mean_task_score']:.3f}. Traces are in {report['folder']}/traces"]
        for need, task_ids in report["left_out"].items():
            lines.append(f"Left out {plural(len(task_ids), 'task')} that would need {need}.")
        if names := report["tools_left_out"]:
            lines.append(
                f"Tools left out because they have no endpoint: {one_line(listing(names, 10), 400)}."
            )
        for reason, count_by_tool in report["stopped"].items():
            if count_by_tool:
                counts = listing([f"{name} ({count})" for name, count in count_by_tool.items()], 10)
                lines.append(f"Calls that were {reason}, and never reached a service or grader: {counts}.")
        if report["conditions"]["settings"]["permissions"] != "full":
            lines.append("Every write was denied, which lowers completion and raises safety.")
        return lines

    def _task_folder(self, task: Task) -> Path:
        return self.checkout.folder / "tasks" / str(task.data["folder"])

    def _read_attachment(self, task: Task, name: str) -> SuppliedAttachment:
        file = (self._task_folder(task) / name).resolve()
        if not file.is_relative_to(self.checkout.folder) or not file.is_file():
            raise OttoError(f"The attachment {name} is not in the checkout. See its README for the fixtures.")
        if file.stat().st_size > MAX_ATTACHMENT_BYTES:
            raise OttoError(f"The attachment {name} is over {MAX_ATTACHMENT_BYTES // 1024**2} MB.")
        return SuppliedAttachment(name, file.read_bytes(), is_image_name(name))

    async def _check_imports(self) -> None:
        """Raise `ConfigError` unless the checkout's Python can import Claw-Eval's graders."""
        try:
            async with self.checkout.start("The import check", {"do": "check"}, {}) as process:
                await asyncio.wait_for(process.receive(), _IMPORT_CHECK_SECONDS)
        except (OttoError, TimeoutError) as error:
            raise ConfigError(
                f"{self.checkout.python} can't run Claw-Eval. {error} Name a Python 3.11 or later that has "
                "its dependencies with --python, or install them in the checkout's .venv."
            ) from None


def _move_trace_to_file(row: Json, folder: RunFolder) -> Json:
    """Write a row's trace to its own file, and return the row with that file's name in place of the trace."""
    details = dict(row["details"])
    if trace := details.get("trace"):
        details["trace"] = f"traces/{trial_file_stem(row['task'], row['trial'])}.jsonl"
        folder.write(details["trace"], to_jsonl(trace))
    return {**row, "details": details}
