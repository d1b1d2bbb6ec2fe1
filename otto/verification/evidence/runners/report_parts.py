"""Reading what a run left in its scratch folder, and putting a report together."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from otto.files.no_follow import read_file
from otto.verification.evidence.report import Report, ReportedTest

# The most that is read from all of a runner's report files together.
MAX_REPORT_BYTES = 128 * 1024**2

UNREADABLE_REPORT = f"A report is over {MAX_REPORT_BYTES // 1024**2} MB, or is not an ordinary file."
ENDED_EARLY = "The run ended before all of its tests had run."

_SEVERITY = {"skipped": 0, "passed": 1, "failed": 2}


def report_files(scratch: Path, prefix: str) -> Iterator[bytes | None]:
    """The content of each file in `scratch` whose name starts with `prefix`. None is an unreadable one.

    The run made these files, so a link is not followed. For the same reason they are never in a subfolder.
    """
    names = []
    with suppress(OSError):
        names = sorted(name for name in os.listdir(scratch) if name.startswith(prefix))  # noqa: PTH208
    remaining = MAX_REPORT_BYTES
    for name in names:
        content = read_file(str(scratch / name), remaining)
        remaining -= len(content or b"")
        yield content


def add_test(report: Report, test: ReportedTest) -> None:
    """Add a result. A test that ran several times failed if it ever did, and else passed if it ever did."""
    known = report.tests.get(test.id)
    if known is None or _SEVERITY[test.outcome] > _SEVERITY[known.outcome]:
        report.tests[test.id] = test


def merge_reports(reports: Iterable[Report | None]) -> Report | None:
    """One report with all the results, or None if every report is None."""
    merged = None
    for report in filter(None, reports):
        merged = merged or Report()
        for test in report.tests.values():
            add_test(merged, test)
        merged.load_errors = report.load_errors | merged.load_errors
    return merged
