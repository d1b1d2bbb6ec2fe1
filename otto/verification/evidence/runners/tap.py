"""Results from output in the Test Anything Protocol (TAP), as Bats, tape and `prove -v` print it.

A *stream* is the output of one program: its test lines, and a *plan* such as `1..3` before or after them.
Indented lines belong to subtests, whose result is also in the line of the test that holds them.
"""

import posixpath
import re
from collections import Counter

from otto.verification.evidence.report import MAX_MESSAGE_CHARS, Outcome, Report, ReportedTest
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.report_parts import ENDED_EARLY

_COLOR = re.compile(r"\x1b\[[\d;]*m")
_VERSION = re.compile(r"TAP version \d+")
_PLAN = re.compile(r"1\.\.(\d{1,9})(?: +#.*)?")
_TEST = re.compile(r"(not )?ok(?: +(\d{1,9}))?(?: +(.*))?")
_DIRECTIVE = re.compile(r"(?:^|\s)#\s*(skip|todo|time=)", re.IGNORECASE)
# The line with which `prove` starts each file.
_FILE_HEADING = re.compile(r"(\S+) \.{2,}")


def read_tap_report(output: str, place: RunPlace) -> Report | None:
    """The results in `output`, or None if it isn't TAP."""
    reader = _TapReader(place)
    for line in _COLOR.sub("", output).removeprefix("\ufeff").splitlines():
        reader.read(line.rstrip())
    reader.end_stream()
    return reader.report if reader.is_tap and reader.report.tests else None


class _TapReader:
    """Reads the lines of one or more streams."""

    def __init__(self, place: RunPlace) -> None:
        self.report = Report()
        # Other programs print "ok" too, so only a plan or a version line shows that the output is TAP.
        self.is_tap = False
        self._place = place
        self._file = ""
        self._uses: Counter[str] = Counter()
        # The stream's plan, and how many tests it has had.
        self._planned: int | None = None
        self._count = 0
        # The failed test that the lines being read explain.
        self._explained = ""

    def read(self, line: str) -> None:
        test = _TEST.fullmatch(line)
        if test and (test[2] or (test[3] or "").startswith("- ") or self._count < (self._planned or 0)):
            self._add_test(bool(test[1]), test[2], test[3] or "")
        elif plan := _PLAN.fullmatch(line):
            if self._planned is not None:
                self.end_stream()
            self.is_tap = True
            self._planned = int(plan[1])
            if self._count:
                self.end_stream()
        elif _VERSION.fullmatch(line):
            self.end_stream()
            self.is_tap = True
        elif line.startswith("Bail out!"):
            self.report.load_errors[""] = line[:MAX_MESSAGE_CHARS]
        elif heading := _FILE_HEADING.fullmatch(line):
            self.end_stream()
            path = posixpath.normpath(posixpath.join(self._place.folder, heading[1]))
            self._file = path if self._place.tree.has_file(path) else ""
        elif self._explained and line.startswith(("#", " ")):
            failed = self.report.tests[self._explained]
            message = f"{failed.message}\n{line}".lstrip()[:MAX_MESSAGE_CHARS]
            self.report.tests[failed.id] = failed._replace(message=message)

    def end_stream(self) -> None:
        if self._count != (self._planned or 0):
            self.report.load_errors.setdefault(self._file, ENDED_EARLY)
        self._planned, self._count, self._explained = None, 0, ""

    def _add_test(self, has_failed: bool, number: str | None, text: str) -> None:
        if number == "1" and self._count:
            self.end_stream()
        self._count += 1
        outcome: Outcome = "failed" if has_failed else "passed"
        message = ""
        if directive := _DIRECTIVE.search(text):
            if directive[1] != "time=":
                outcome, message = "skipped", text[directive.start(1) :][:MAX_MESSAGE_CHARS]
            text = text[: directive.start()]
        name = text.removeprefix("- ").replace(f"{self._place.root}/", "").strip() or f"test {self._count}"
        test_id = f"{self._file}::{name}" if self._file else name
        self._uses[test_id] += 1
        if self._uses[test_id] > 1:
            test_id += f" #{self._uses[test_id]}"
        self.report.tests[test_id] = ReportedTest(test_id, outcome, self._file, self._file, message)
        self._explained = test_id if outcome == "failed" else ""
