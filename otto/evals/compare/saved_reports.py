"""`otto eval-compare --reports`, which compares two finished runs of a benchmark and runs nothing.

The two runs are called sides, and are named "before" and "after".
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import plural
from otto.evals.compare.arms import SIDES
from otto.evals.compare.comparison import FORMAT, VERSION
from otto.evals.compare.pairs import Pair, paired_tables
from otto.evals.plan import check_comparable, differing_keys
from otto.evals.report_text import report_cautions
from otto.evals.run_folder import REPORT_FILE, read_run_file

# The fields of each run's report that are copied into the comparison's.
_COPIED_FIELDS = ("subject", "folder", "calls", "tokens", "cost", "seconds")


@dataclass
class _TaskPoints:
    """The points that each side earned on one task, over all of its trials."""

    task_id: str
    stratum: str
    possible: int
    earned: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SIDES, 0))

    def to_pair(self) -> Pair:
        before, after = (Fraction(self.earned[side], max(1, self.possible)) for side in SIDES)
        return Pair(self.stratum, before, after)

    def to_row(self, side: str) -> Json:
        return {
            "task": self.task_id,
            "arm": side,
            "stratum": self.stratum,
            "total": self.possible,
            "passed": self.earned[side],
        }


def compare_reports(before: Path, after: Path) -> Json:
    """Return the report of the comparison. Each path is a run's folder, or the report file in it."""
    files = [path / REPORT_FILE if path.is_dir() else path for path in (before, after)]
    reports = dict(zip(SIDES, map(read_run_file, files), strict=True))
    try:
        check_comparable(reports["before"], reports["after"])
        if reports["before"] == reports["after"]:
            raise ConfigError("Those are the same report. Name one from before, and one from after.")
        return _compare(reports)
    # A file can have the right format and version, and still have any field missing or of the wrong type.
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise ConfigError(
            f"{files[0]} or {files[1]} is not a whole report of a benchmark. Name each run's {REPORT_FILE}."
        ) from None


def _compare(reports: Mapping[str, Json]) -> Json:
    trials_per_task = reports["after"]["conditions"]["settings"]["trials"]
    tasks = _points_by_task(reports, trials_per_task)
    if len(tasks) != reports["after"]["tasks"]:
        raise ValueError("A task has no trials in either report.")
    arms = {
        side: {
            "passed": sum(task.earned[side] for task in tasks),
            "total": sum(task.possible for task in tasks),
            **{name: report[name] for name in _COPIED_FIELDS},
        }
        for side, report in reports.items()
    }
    return {
        "format": FORMAT,
        "version": VERSION,
        "passed": arms["after"]["passed"],
        "total": arms["after"]["total"],
        "fingerprint": reports["after"]["fingerprint"],
        "arms": arms,
        **paired_tables([task.to_pair() for task in tasks]),
        "test": "exact McNemar" if all(task.possible == 1 for task in tasks) else "exact sign",
        "cautions": list(_cautions(reports, planned_trials=len(tasks) * trials_per_task)),
        "rows": [task.to_row(side) for task in tasks for side in SIDES],
    }


def _points_by_task(reports: Mapping[str, Json], trials_per_task: int) -> list[_TaskPoints]:
    tasks: dict[str, _TaskPoints] = {}
    for side, report in reports.items():
        for row in report["trials"]:
            if row["task"] not in tasks:
                # This uses the planned number of trials, so a trial that is missing counts as failed.
                possible = row["out_of"] * trials_per_task
                tasks[row["task"]] = _TaskPoints(str(row["task"]), str(row["stratum"]), possible)
            tasks[row["task"]].earned[side] += row["points"]
    return list(tasks.values())


def _cautions(reports: Mapping[str, Json], planned_trials: int) -> Iterator[str]:
    for side, report in reports.items():
        for caution in report_cautions(report):
            yield f"{side.capitalize()}: {caution}"
    for side, report in reports.items():
        if missing := planned_trials - len(report["trials"]):
            yield f"{side.capitalize()}: {plural(missing, 'trial')} missing, and counted as failed."
    differences = differing_keys(reports["before"]["subject"], reports["after"]["subject"])
    yield f"The runs differ in: {', '.join(differences) or 'nothing, so any difference is noise'}."
