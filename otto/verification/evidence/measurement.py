"""A measurement: all that Otto's runs found out about one piece of work."""

from __future__ import annotations

import asyncio
import posixpath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from otto.code.file_types import is_code
from otto.verification.evidence.comparison import WHOLE_COMMAND, ComparedTest, Comparison
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import ReportedTest
from otto.verification.evidence.run import CheckRun
from otto.verification.evidence.test_files.crossing import cross
from otto.verification.evidence.test_files.literals import SharedLiteral, literals_now_in_code
from otto.verification.evidence.test_files.run_detection import DetectingLine, new_lines_that_detect_tests
from otto.verification.evidence.test_files.touched import is_about_change
from otto.verification.evidence.unreached_runners import unreached_runners
from otto.verification.evidence.work_trees import WorkTrees

if TYPE_CHECKING:
    from otto.core.entry_bodies import MeasurementFields
    from otto.core.json_types import MeasuredTestsJson


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The comparisons of the project's tests, and of any other checks that count."""

    # It is None if the files were not read.
    trees: WorkTrees | None = None
    # Whether the user has allowed changing or removing tests.
    may_edit_tests: bool = False
    project: Sequence[Comparison] = ()
    others: Sequence[Comparison] = ()
    # The changed files that hold tests, their data or their settings, and those where more than adding was
    # done.
    changed_test_files: Sequence[str] = ()
    edited_test_files: Sequence[str] = ()
    # The project's tests that failed before, still fail, and are about the changed code.
    related_failures: Sequence[ComparedTest] = ()
    literals: Sequence[SharedLiteral] = ()
    detecting_lines: Sequence[DetectingLine] = ()
    # The edited data files that a fixed test names. They count as code, but may be that test's own data.
    data_of_fixed_tests: Sequence[str] = ()
    # Why the files could not be read, if that was tried.
    problem: str = ""

    @property
    def comparisons(self) -> list[Comparison]:
        return list({one.check: one for one in (*self.project, *self.others)}.values())

    @cached_property
    def tests(self) -> list[ComparedTest]:
        return tests_of(self.comparisons)

    @cached_property
    def runs(self) -> list[CheckRun]:
        return [run for comparison in self.comparisons for run in comparison.runs]

    @property
    def caveats(self) -> list[str]:
        sentences = [self.problem] if self.problem else []
        if self.trees and self.comparisons:
            sentences += self.trees.caveats
        sentences += [sentence for comparison in self.comparisons for sentence in comparison.caveats]
        return list(dict.fromkeys(sentences))

    def is_fixed(self, test: ComparedTest) -> bool:
        return test.is_fixed(may_edit_tests=self.may_edit_tests)

    def to_json(self) -> MeasurementFields:
        fields: MeasurementFields = {}
        if self.trees and self.trees.start:
            fields["tree"] = self.trees.final.hash
        if any(comparison.has_after for comparison in self.comparisons):
            fields["tests"] = self._tests_json()
        if self.runs:
            fields["runs"] = [run.to_json() for run in self.runs]
        if self.caveats:
            fields["caveats"] = self.caveats
        return fields

    def _tests_json(self) -> MeasuredTestsJson:
        def ids(is_wanted: Callable[[ComparedTest], object]) -> list[str]:
            wanted = {test.id: test.test.parent for test in self.tests if is_wanted(test)}
            return [test_id for test_id, parent in wanted.items() if parent not in wanted]

        return {
            "ran": len(ids(lambda test: test.after in ("passed", "failed"))),
            "fixed": ids(self.is_fixed),
            "broken": ids(lambda test: test.is_broken),
            "still_failing": ids(lambda test: test.fails_now and test.before in ("failed", "unknown")),
            "removed": ids(lambda test: test.is_removed),
            "skipped": ids(lambda test: test.is_newly_skipped),
            "edited": ids(lambda test: test.is_edited),
            "new_failing": ids(lambda test: test.is_new_and_failing),
            "flaky": ids(lambda test: test.is_flaky),
            "blocked": ids(lambda test: test.denial),
            "added": len(ids(lambda test: test.is_new and test.test.unit != WHOLE_COMMAND)),
            "changed_files": list(self.changed_test_files),
            "commands": [one.check.label(500) for one in self.project],
        }


def tests_of(comparisons: Iterable[Comparison]) -> list[ComparedTest]:
    """The tests of these comparisons. A test that several of them ran is taken from the first.

    A runner also finds the test files of the projects inside its folder, and often can't load them. That is
    no failure of a file that runs in its own project.
    """
    pairs = [(comparison.check.folder, test) for comparison in comparisons for test in comparison.tests]
    # For each test file that was loaded, the innermost folder that it was run from.
    own_folders: dict[str, str] = {}
    for folder, test in pairs:
        if test.after == "passed" and test.id != test.test.unit:
            own_folders[test.test.file] = max(folder, own_folders.get(test.test.file, ""), key=len)
    tests: dict[tuple[str, str], ComparedTest] = {}
    for folder, test in pairs:
        never_loaded = test.id == test.test.file and test.after == "failed" and test.before != "passed"
        if not (never_loaded and len(own_folders.get(test.id, "")) > len(folder)):
            tests.setdefault((test.id, test.test.file), test)
    return list(tests.values())


async def measurement_of(
    trees: WorkTrees, project: Sequence[Comparison], *, may_edit_tests: bool
) -> Measurement:
    """The measurement of the project's tests, with what the two trees add to it."""
    start = trees.start
    if not start:
        return Measurement(trees=trees, may_edit_tests=may_edit_tests, project=project)

    def read_trees() -> Measurement:
        tests = tests_of(project)
        crossing = cross(start, trees.final, known_test_files={test.test.file for test in tests})
        fixed = [test.test for test in tests if test.is_fixed(may_edit_tests=may_edit_tests)]
        # A project that only depends on the changed one may have failed all along for reasons of its own.
        of_changed_projects = [one for one in project if trees.has_change_in(one.check.folder)]
        failing = [test for test in tests_of(of_changed_projects or project) if test.is_still_failing]
        return Measurement(
            trees=trees,
            may_edit_tests=may_edit_tests,
            project=project,
            changed_test_files=sorted(crossing.test_paths),
            edited_test_files=sorted(crossing.edited_paths),
            related_failures=[test for test in failing if is_related(test)],
            literals=literals_now_in_code(start, trees.final, fixed, crossing),
            detecting_lines=new_lines_that_detect_tests(start, trees.final, crossing),
            data_of_fixed_tests=_data_named_by(fixed, crossing.code_paths, start),
        )

    def is_related(test: ComparedTest) -> bool:
        # Where nothing changed, or the suite is a single test, no failure can be set apart from the task.
        if not trees.changed:
            return True
        if test.test.unit == WHOLE_COMMAND:
            return not any(test in one.tests and stops_before_its_runner(one) for one in project)
        return is_about_change(test.test, trees.final, trees.changed)

    def stops_before_its_runner(launcher: Comparison) -> bool:
        """Whether it fails at an earlier step, such as a linter, and Otto has run its tests another way."""
        measured = {(one.check.runner, one.check.folder) for one in project if one.has_after}
        unreached = {(one.runner, one.folder) for one in unreached_runners(launcher, (), start)}
        return bool(unreached) and unreached <= measured

    return await asyncio.to_thread(read_trees)


def _data_named_by(tests: Sequence[ReportedTest], paths: Iterable[str], start: FileTree) -> list[str]:
    data = [path for path in paths if start.has_file(path) and not is_code(path)]
    texts = [start.text(file) for file in {test.file for test in tests}] if data else []
    return sorted(path for path in data if any(posixpath.basename(path) in text for text in texts))
