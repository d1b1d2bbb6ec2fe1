"""Reading the JUnit XML that pytest writes when Otto's hooks don't reach it, with the usual test ids."""

import posixpath
import re
from collections import defaultdict

from otto.verification.evidence.report import Report, ReportedTest
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.junit_xml import parse_cases
from otto.verification.evidence.runners.python_reports import PYTEST_FALLBACK_FILE
from otto.verification.evidence.runners.report_parts import ENDED_EARLY, add_test, report_files

# The last line of a run, such as "1 failed, 2 passed in 0.03s".
_SUMMARY = re.compile(r"^(?:=+ )?(?:\d+ \w+, )*\d+ \w+ in [\d.]+ ?s", re.MULTILINE)
# What pytest prints when `-x` on its command line stops it. Otto's own options come earlier, and lose.
_STOPPED = re.compile(r"! stopping after \d+ failures !")


def read_fallback_report(output: str, place: RunPlace) -> Report | None:
    content = next(report_files(place.scratch, PYTEST_FALLBACK_FILE), None)
    cases = parse_cases(content) if content else None
    # If pytest ran twice, the file has only the last run.
    if cases is None or len(_SUMMARY.findall(output)) > 1:
        return None
    modules = _ModuleFiles(place)
    report = Report(load_errors={"": ENDED_EARLY} if _STOPPED.search(output) else {})
    for case in cases:
        # A case without a class name stands for a whole file.
        file, classes = modules.split(case.class_name or case.name)
        if case.class_name:
            test_id = "::".join(filter(None, (file, *classes, case.name.replace(str(place.root), "."))))
            add_test(report, ReportedTest(test_id, case.outcome, file, file, case.message))
        elif case.outcome == "failed":
            report.load_errors[file] = case.message
    return report


class _ModuleFiles:
    """Finds files by their dotted names. Such a name starts at pytest's rootdir, which may be any folder."""

    def __init__(self, place: RunPlace) -> None:
        self._folder = f"{place.folder}/" if place.folder else ""
        self._files_by_name: dict[str, list[str]] = defaultdict(list)
        for path in place.tree.states:
            if path.endswith(".py"):
                self._files_by_name[posixpath.basename(path).removesuffix(".py")].append(path)

    def split(self, dotted_name: str) -> tuple[str, list[str]]:
        """The file in which the name ends, or "", and the classes that follow it in the name."""
        parts = dotted_name.split(".")
        for index in reversed(range(len(parts))):
            ending = f".{'.'.join(parts[: index + 1])}.py"
            files = self._files_by_name.get(parts[index], ())
            if matches := [path for path in files if f".{path.replace('/', '.')}".endswith(ending)]:
                nearest = min(matches, key=lambda path: (not path.startswith(self._folder), len(path), path))
                return nearest, parts[index + 1 :]
        return "", parts
