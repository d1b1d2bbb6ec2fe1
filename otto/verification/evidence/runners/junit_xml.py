"""Results from JUnit XML files that a run writes anywhere in the workspace, as Maven and Gradle do."""

import shlex
from typing import NamedTuple
from xml.etree import ElementTree

from otto.verification.evidence.report import MAX_MESSAGE_CHARS, Outcome, Report, ReportedTest
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.report_parts import UNREADABLE_REPORT, add_test, report_files

_COPY_PREFIX = "junit-copy-"
_FOLDERS_NOT_SEARCHED = (".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__")
# A file is from this run if its time is between those of two marks. The pause lets the clock for file times,
# which moves in steps, pass the first mark.
_WRAPPER = """: > {began}; sleep 0.02 2> /dev/null
(
{command}
)
otto_exit_status=$?
: > {ended}
find {root}/ \\( {skipped} \\) -prune -o -type f -name '*.xml' -newer {began} ! -newer {ended} \\
  -exec sh -c {copy} {prefix} {{}} + 2> /dev/null
(exit $otto_exit_status)"""
_COPY = 'n=0; for file do n=$((n + 1)); if grep -q "<testsuite" "$file"; then cp "$file" "$0$$-$n"; fi; done'


class JunitCase(NamedTuple):
    """One `testcase` element."""

    # Its `classname`, which is "" if it has none.
    class_name: str
    name: str
    outcome: Outcome
    message: str
    # The name of the `testsuite` that holds it, and the `file` of the case or the suite.
    suite: str
    file: str


def with_reports_copied(command: str, place: RunPlace) -> str:
    """A command line that runs `command`, and copies the JUnit XML that it wrote to the scratch folder.

    The copies are needed because a view's files are thrown away. The exit status is that of `command`.
    """
    return _WRAPPER.format(
        command=command,
        root=shlex.quote(place.root.as_posix()),
        began=shlex.quote((place.scratch / "run-began").as_posix()),
        ended=shlex.quote((place.scratch / "run-ended").as_posix()),
        skipped=" -o ".join(f"-name {name}" for name in _FOLDERS_NOT_SEARCHED),
        copy=shlex.quote(_COPY),
        prefix=shlex.quote((place.scratch / _COPY_PREFIX).as_posix()),
    )


def read_junit_report(place: RunPlace) -> Report | None:
    """The results in the copied files, or None if they have no test."""
    report = Report()
    for content in report_files(place.scratch, _COPY_PREFIX):
        cases = parse_cases(content) if content else None
        if cases is None:
            problem = "A JUnit XML file is incomplete, or is not valid." if content else UNREADABLE_REPORT
            report.load_errors[""] = problem
        for case in cases or ():
            add_test(report, _as_test(case, place))
    return report if report.tests else None


def parse_cases(content: bytes) -> list[JunitCase] | None:
    """The cases in a file, or None if it is not valid XML. XML of another kind has no cases."""
    # An entity can make a small file expand without limit, and no runner declares one.
    if b"<!ENTITY" in content or b"\0" in content:
        return None
    try:
        top = ElementTree.fromstring(content.removeprefix(b"\xef\xbb\xbf").lstrip())
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    if top.tag not in ("testsuites", "testsuite"):
        return []
    return [_read_case(case, suite) for suite in top.iter() for case in suite if case.tag == "testcase"]


def _read_case(case: ElementTree.Element, suite: ElementTree.Element) -> JunitCase:
    failures = [child for child in case if child.tag in ("failure", "error")]
    skips = case.findall("skipped")
    outcome: Outcome = "passed"
    if failures:
        outcome = "failed"
    elif skips or case.get("status") in ("notrun", "skipped", "disabled"):
        outcome = "skipped"
    message = ""
    for child in (failures or skips)[:1]:
        summary, text = child.get("message", ""), (child.text or "").strip()
        message = text if summary in text[:MAX_MESSAGE_CHARS] else f"{summary}\n{text}".strip()
    return JunitCase(
        class_name=case.get("classname", ""),
        name=case.get("name", ""),
        outcome=outcome,
        message=message[:MAX_MESSAGE_CHARS],
        suite=suite.get("name", ""),
        file=case.get("file") or suite.get("file", ""),
    )


def _as_test(case: JunitCase, place: RunPlace) -> ReportedTest:
    root = f"{place.root.as_posix()}/"
    unit = (case.class_name or case.suite).replace(root, "")
    name = case.name.replace(root, "")
    paths = (f"{place.folder}/{case.file}", case.file.removeprefix(root))
    file = next(filter(place.tree.has_file, paths), "")
    test_id = name if unit in ("", name) else f"{unit}::{name}"
    return ReportedTest(test_id, case.outcome, unit if unit != test_id else "", file, case.message)
