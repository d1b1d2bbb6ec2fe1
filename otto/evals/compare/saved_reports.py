"""The paired table for two reports of the one runner."""

from fractions import Fraction
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import plural
from otto.evals.compare.arms import SIDES
from otto.evals.compare.comparison import FORMAT, VERSION
from otto.evals.compare.pairs import Pair, paired_tables
from otto.evals.plan import check_comparable
from otto.evals.report_text import report_cautions
from otto.evals.run_folder import REPORT_FILE, read_json


def compare_reports(before: Path, after: Path) -> Json:
    """Each is a report, or a run's folder."""
    files = [place / REPORT_FILE if place.is_dir() else place for place in (before, after)]
    reports = dict(zip(SIDES, map(read_json, files), strict=True))
    try:
        check_comparable(*reports.values())
        if reports["before"] == reports["after"]:
            raise ConfigError("Those are the same report. Name one from before, and one from after.")
        return _compared(reports)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise ConfigError(
            f"{files[0]} or {files[1]} is not a whole report of a benchmark. Name each run's {REPORT_FILE}."
        ) from None


def _compared(reports: Json) -> Json:
    trials = reports["after"]["conditions"]["settings"]["trials"]
    rows: dict[str, dict[str, Json]] = {}
    for side, report in reports.items():
        for trial in report["trials"]:
            if trial["task"] not in rows:
                # What a task is worth comes from the plan, so a trial that is missing counts as failed.
                blank = {"stratum": str(trial["stratum"]), "total": trial["out_of"] * trials, "passed": 0}
                rows[trial["task"]] = {
                    each: {"task": str(trial["task"]), "arm": each, **blank} for each in SIDES
                }
            row = rows[trial["task"]][side]
            rows[trial["task"]][side] = {**row, "passed": row["passed"] + trial["points"]}
    if len(rows) != reports["after"]["tasks"]:
        raise ValueError
    pairs = [
        Pair(row["after"]["stratum"], *(Fraction(row[s]["passed"], max(1, row[s]["total"])) for s in SIDES))
        for row in rows.values()
    ]
    arms = {
        side: {
            **{name: sum(row[side][name] for row in rows.values()) for name in ("passed", "total")},
            **{name: report[name] for name in ("subject", "folder", "calls", "tokens", "cost", "seconds")},
        }
        for side, report in reports.items()
    }
    notes = [
        f"{side.capitalize()}: {note}" for side, report in reports.items() for note in report_cautions(report)
    ]
    for side, report in reports.items():
        if missing := len(rows) * trials - len(report["trials"]):
            notes.append(f"{side.capitalize()}: {plural(missing, 'trial')} missing, and counted as failed.")
    ours, theirs = (reports[side]["subject"] for side in SIDES)
    differ = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
    notes.append(f"The runs differ in: {', '.join(differ) or 'nothing, so any difference is noise'}.")
    return {
        "format": FORMAT,
        "version": VERSION,
        **{name: arms["after"][name] for name in ("passed", "total")},
        "fingerprint": reports["after"]["fingerprint"],
        "arms": arms,
        **paired_tables(pairs),
        "test": "exact McNemar" if all(row["after"]["total"] == 1 for row in rows.values()) else "exact sign",
        "cautions": notes,
        "rows": [row[side] for row in rows.values() for side in SIDES],
    }
