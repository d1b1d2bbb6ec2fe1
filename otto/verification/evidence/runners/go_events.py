"""Reading the events that `go test -json` prints. `go doc test2json` describes them."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from otto.core.text import well_formed
from otto.verification.evidence.report import Outcome, Report, ReportedTest
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.report_parts import (
    ENDED_EARLY,
    add_test,
)
from otto.verification.evidence.runners.run_scripts import WrapperLog
from otto.verification.evidence.runners.run_text import as_message

_OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_EVENT_STARTS = ('{"Time":', '{"Action":', '{"ImportPath":')
# The lines that Go prints only because it was asked for events.
_PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME) |\s*--- (PASS|SKIP): |PASS$")
# Before version 1.24, a failed build is plain text.
_FAILED_BUILD = re.compile(r"FAIL\t(\S+) \[(?:build|setup) failed\]")
# The name of the package when `go test` is given files.
_NAMED_FILES = "command-line-arguments"


def read_go_events(logs: Sequence[WrapperLog], place: RunPlace) -> Report | None:
    """The results in the logs, or None if `go test` wrote none of them."""
    report = None
    for log in logs:
        events = _PackageEvents(log.text)
        if not events.packages and log.exit_code is None:
            continue
        report = report or Report()
        sources = _GoSources(place, log.folder)
        for package in events.packages:
            events.add_package(report, package, sources)
        if log.exit_code and not events.packages:
            report.load_errors.setdefault("", as_message(log.text))
        elif not events.packages <= events.package_actions.keys():
            report.load_errors.setdefault("", ENDED_EARLY)
    return report


def text_of_go_events(output: str) -> str:
    """The output with each event replaced by its text. Like Go, it leaves out what passing tests print."""
    lines = [(line, _event(line)) for line in output.split("\n")]
    quiet = {
        (event.get("Package"), event["Test"])
        for _, event in lines
        if event and "Test" in event and event["Action"] in ("pass", "skip")
    }
    parts = []
    for line, event in lines:
        if not event:
            parts.append(f"{line}\n")
        elif (event.get("Package"), event.get("Test")) not in quiet:
            text = event.get("Output", "")
            parts.append("" if _PROGRESS.match(text) else text)
    return "".join(parts).removesuffix("\n")


def _event(line: str) -> dict[str, str] | None:
    """The text fields of the event on a line."""
    if not line.startswith(_EVENT_STARTS):
        return None
    try:
        event = {key: well_formed(value) for key, value in json.loads(line).items() if isinstance(value, str)}
    except (ValueError, RecursionError):
        return None
    return event if "Action" in event and ("Package" in event or "ImportPath" in event) else None


class _GoSources:
    """Finds the file that defines a test, which events don't say."""

    def __init__(self, place: RunPlace, folder: str) -> None:
        self._tree = place.tree
        self._folder = folder

    @cached_property
    def _files_by_package(self) -> dict[str, list[str]]:
        modules = {}
        for path in self._tree.states:
            if posixpath.basename(path) == "go.mod":
                name = re.search(r'(?m)^module[ \t]+"?([^\s"]+)', self._tree.text(path))
                modules[posixpath.dirname(path)] = name[1] if name else ""
        files = defaultdict(list)
        for path in sorted(path for path in self._tree.states if path.endswith("_test.go")):
            module = folder = posixpath.dirname(path)
            while module and module not in modules:
                module = posixpath.dirname(module)
            files[f"{modules.get(module)}/{folder[len(module) :].lstrip('/')}".rstrip("/")].append(path)
            if folder == self._folder:
                files[_NAMED_FILES].append(path)
        return files

    def files_by_function(self, package: str) -> dict[str, str]:
        return {
            name: path
            for path in self._files_by_package.get(package, ())
            for name in re.findall(r"(?m)^func (\w+)\(", self._tree.text(path))
        }


class _PackageEvents:
    """The events of one call of `go test`, by package."""

    def __init__(self, text: str) -> None:
        self.packages: set[str] = set()
        # The last action of each package that ended.
        self.package_actions: dict[str, str] = {}
        # Each test's outcome by package and name. It is None while the test runs.
        self._outcomes: dict[str, dict[str, Outcome | None]] = defaultdict(dict)
        # The text by package and test. The test is "" for the package's own text.
        self._texts: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._build_texts: dict[str, list[str]] = defaultdict(list)
        self._plain_lines: list[str] = []
        for line in text.split("\n"):
            if event := _event(line):
                self._add_event(event)
            else:
                self._plain_lines.append(line)
        if '"Action":' in text or "\n# " in f"\n{text}":
            for failed in filter(None, map(_FAILED_BUILD.match, self._plain_lines)):
                self._add_event({"Action": "fail", "Package": failed[1], "FailedBuild": failed[1]})

    def _add_event(self, event: dict[str, str]) -> None:
        action, package, test = event["Action"], event.get("Package", ""), event.get("Test", "")
        if not package:
            self._build_texts[event.get("ImportPath", "")].append(event.get("Output", ""))
            return
        self.packages.add(package)
        outcomes = self._outcomes[package]
        if action == "output" and not _PROGRESS.match(event.get("Output", "")):
            self._texts[package, test].append(event.get("Output", ""))
        elif not test and action in _OUTCOMES:
            self.package_actions[package] = action
            if "FailedBuild" in event:
                build_text = self._build_texts.get(event["FailedBuild"]) or ["\n".join(self._plain_lines)]
                self._texts[package, ""][:0] = build_text
        # With `-count`, a test runs several times, and one failure is enough.
        elif test and outcomes.get(test) != "failed" and (action == "run" or action in _OUTCOMES):
            outcomes[test] = _OUTCOMES.get(action)

    def add_package(self, report: Report, package: str, sources: _GoSources) -> None:
        action = self.package_actions.get(package)
        # A benchmark has no event for its end.
        outcomes = {
            name: outcome
            for name, outcome in self._outcomes[package].items()
            if outcome or not name.startswith("Benchmark")
        }
        files = sources.files_by_function(package) if outcomes else {}
        own_text = "".join(self._texts[package, ""])
        stopped_by = ""
        for name, outcome in outcomes.items():
            text = "" if outcome == "passed" else "".join(self._texts[package, name])
            if not outcome:
                text = f"The run stopped during this test.\n{text}"
            if not outcome or (outcome == "failed" and re.search(r"(?m)^panic: ", text)):
                stopped_by = stopped_by or f"The package's tests stopped during {name}.\n{text}"
            file = files.get(name.partition("/")[0], "")
            add_test(
                report,
                ReportedTest(f"{package}.{name}", outcome or "failed", package, file, as_message(text)),
            )
        if stopped_by or not action or (action == "fail" and "failed" not in outcomes.values()):
            error = stopped_by or own_text or "The package's tests did not finish."
            report.load_errors.setdefault(package, as_message(error))
