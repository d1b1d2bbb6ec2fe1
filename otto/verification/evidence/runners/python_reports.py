"""Putting Otto's hooks into the Python processes of a run, and reading what they record.

The hooks are in `python_hooks/`. They serve both pytest and unittest.
"""

import json
import os
import shlex
from pathlib import Path

from otto.core.text import well_formed
from otto.verification.evidence.report import MAX_MESSAGE_CHARS, Outcome, Report, ReportedTest, Selection
from otto.verification.evidence.runners.base import REPORT_FOLDER_VARIABLE, RunPlace
from otto.verification.evidence.runners.report_parts import (
    ENDED_EARLY,
    UNREADABLE_REPORT,
    add_test,
    merge_reports,
    report_files,
)

# Where pytest writes JUnit XML if the hooks don't reach it, as when a Makefile replaces `PYTHONPATH`.
PYTEST_FALLBACK_FILE = "fallback-pytest.xml"

_SOURCE_FOLDER = Path(__file__).parent / "python_hooks"
_OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed", "skipped": "skipped"}


def hooks_folder(place: RunPlace) -> Path:
    return place.scratch / "python"


def install_hooks(place: RunPlace) -> None:
    """Copy the hooks into the scratch folder and put them on `PYTHONPATH`, unless that has been done."""
    folder = hooks_folder(place)
    package = folder / "otto_test_hooks"
    if package.exists():
        return
    package.mkdir(parents=True)
    for source in _SOURCE_FOLDER.glob("*.py"):
        target = folder if source.name == "sitecustomize.py" else package
        (target / source.name).write_bytes(source.read_bytes())
    write_settings(place, selection=None, is_direct=False)
    others = place.variables.get("PYTHONPATH")
    place.variables["PYTHONPATH"] = f"{folder}{os.pathsep}{others}" if others else str(folder)


def write_settings(place: RunPlace, *, selection: Selection | None, is_direct: bool) -> None:
    """Tell the hooks which files' tests to run, and whether Otto starts the runner itself."""
    files = None if selection is None else {*selection.files, *(test.file for test in selection.tests)}
    settings = {
        "root": str(place.root),
        "files": None if files is None or "" in files else sorted(files),
        "is_direct": is_direct,
        "report_variable": REPORT_FOLDER_VARIABLE,
        "pytest_options": pytest_fallback_options(place),
        "max_message_chars": MAX_MESSAGE_CHARS,
    }
    (hooks_folder(place) / "settings.json").write_text(json.dumps(settings), encoding="utf-8")


def pytest_fallback_options(place: RunPlace) -> str:
    """The end of `PYTEST_ADDOPTS`. The hooks remove it wherever they are loaded."""
    report = f"--junitxml={place.scratch / PYTEST_FALLBACK_FILE}"
    return " " + shlex.join([report, "--continue-on-collection-errors", "--maxfail=0"])


def read_records(runner: str, place: RunPlace) -> Report | None:
    """The results of all the runs that `runner` made, or None if it made none."""
    report = merge_reports(map(_read_run, report_files(place.scratch, f"{runner}-results-")))
    if report:
        # The subtests of a passing test add nothing. There may be thousands, with random values as names.
        failed = {test.id for test in report.tests.values() if test.outcome == "failed"}
        report.tests = {
            test.id: test for test in report.tests.values() if not test.parent or test.parent in failed
        }
    return report


def _read_run(content: bytes | None) -> Report:
    if content is None:
        return Report(load_errors={"": UNREADABLE_REPORT})
    report = Report()
    running: dict[str, ReportedTest] = {}
    loading = ""
    has_ended = False
    for line in content.splitlines():
        record = _parse_record(line)
        file, name, message = (record.get(key, "") for key in ("file", "name", "message"))
        outcome = _OUTCOMES.get(record.get("outcome", ""), "skipped")
        test = ReportedTest(f"{file}::{name}" if file else name, outcome, file, file, message)
        match record.get("event"):
            case "loading":
                loading = file
            case "load_error":
                report.load_errors.setdefault(file, message)
            case "started":
                running[test.id] = test
            case "result" if label := record.get("label"):
                add_test(report, test._replace(id=test.id + label, parent=test.id))
            case "result":
                add_test(report, test)
            case "finished":
                running.pop(test.id, None)
                # A test that finished without a result was not run.
                add_test(report, test)
            case "end":
                has_ended = True
    for test in running.values():
        add_test(report, test._replace(outcome="failed", message="The run ended during this test."))
    if loading:
        report.load_errors.setdefault(loading, "The run ended while this file was being loaded.")
    if running or not has_ended:
        report.load_errors.setdefault("", ENDED_EARLY)
    return report


def _parse_record(line: bytes) -> dict[str, str]:
    """The text fields of one line. A line that was cut short, or is no record, has none."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    fields = record.items() if isinstance(record, dict) else ()
    return {key: well_formed(value[:MAX_MESSAGE_CHARS]) for key, value in fields if isinstance(value, str)}
