"""Reading the records that `scripts/node_preload.cjs` writes for the runners that are Node programs.

Each process writes one file, with a JSON object on each line. Its `kind` is one of these:

- `file`: a test file has started.
- `test`: a test's `names`, `outcome` and `message`. A later record with the same `key` replaces it. The
  outcome may also be `running`, or `none` for something that is not a test that ran.
- `error`: a failure outside the tests, such as an import that fails.
- `exit_error`: the file's process failed. That is an error only if no test failed.
- `file_end`: the file ran to its end. Its `tests`, if it has them, replace the earlier ones.
- `end`: the process ran to its end.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from otto.core.text import well_formed
from otto.verification.evidence.report import Outcome, Report, ReportedTest
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.report_parts import (
    ENDED_EARLY,
    UNREADABLE_REPORT,
    add_test,
    report_files,
)
from otto.verification.evidence.runners.run_text import as_message, workspace_path

_OUTCOMES: dict[str, Outcome] = {
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped",
    "running": "failed",
}
_STOPPED_IN_TEST = "The run stopped during this test."
_STOPPED_IN_FILE = "The run stopped before all the tests of this file had finished."


@dataclass
class _FileRecords:
    """What one process recorded about one test file."""

    tests: dict[str, dict[str, Any]] = field(default_factory=dict)
    error: str = ""
    exit_error: str = ""
    ended: bool = False

    def add(self, record: dict[str, Any]) -> None:
        kind = record.get("kind")
        if kind == "test" and not self.ended:
            self.tests[str(record.get("key"))] = record
        elif kind == "error":
            self.error = self.error or str(record.get("message"))
        elif kind == "exit_error":
            self.exit_error = str(record.get("message"))
        elif kind == "file_end":
            self.ended = True
            if isinstance(tests := record.get("tests"), list):
                self.tests = {str(key): test for key, test in enumerate(tests) if isinstance(test, dict)}


def read_node_records(place: RunPlace, runner: str) -> Report | None:
    """The results of every process of `runner`, or None if none got as far as looking for tests."""
    report = None
    for content in report_files(place.scratch, f"{runner}-records-"):
        if content is None:
            return Report(load_errors={"": UNREADABLE_REPORT})
        files: dict[tuple[str, str], _FileRecords] = {}
        ended = False
        for record in _records(content):
            if record.get("kind") == "end":
                ended = True
            else:
                source = str(record.get("file", "")), str(record.get("project", ""))
                files.setdefault(source, _FileRecords()).add(record)
        if not files and not ended:
            continue
        report = report or Report()
        for (path, project), records in sorted(files.items()):
            _add_file(report, workspace_path(path, place) if path else "", project, records, place)
        # A process of `node --test` runs only its own file. The others may not have reached some files.
        if not ended and runner != "node":
            report.load_errors.setdefault("", ENDED_EARLY)
    return report


def _records(content: bytes) -> Iterator[dict[str, Any]]:
    for line in content.split(b"\n"):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict):
            yield record


def _add_file(report: Report, file: str, project: str, records: _FileRecords, place: RunPlace) -> None:
    seen: Counter[str] = Counter()
    has_failure = False
    error = records.error or ("" if records.ended else records.exit_error)
    for test in records.tests.values():
        outcome, names = _OUTCOMES.get(str(test.get("outcome"))), test.get("names")
        if not outcome or not isinstance(names, list):
            continue
        name = " > ".join([f"[{project}] {file}" if project else file, *map(str, names)])
        name = well_formed(name.replace(f"{place.root}/", ""))
        seen[name] += 1
        message = str(test.get("message") or "")
        if test["outcome"] == "running":
            message = f"{_STOPPED_IN_TEST} {error}"
        test_id = f"{name} #{seen[name]}" if seen[name] > 1 else name
        add_test(report, ReportedTest(test_id, outcome, file, file, as_message(message)))
        has_failure = has_failure or outcome == "failed"
    if not records.ended:
        error = error or _STOPPED_IN_FILE
    elif not has_failure:
        error = error or records.exit_error
    if error:
        report.load_errors.setdefault(file, as_message(error))
