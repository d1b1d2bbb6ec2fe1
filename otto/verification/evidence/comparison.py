"""Comparing the runs of one check, test by test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from otto.verification.evidence.check import Check
from otto.verification.evidence.output_excerpt import excerpt
from otto.verification.evidence.report import MAX_MESSAGE_CHARS, Report, ReportedTest, Selection
from otto.verification.evidence.run import CheckRun

# A test is "absent" from a run that doesn't have it. It is "unknown" if the run has no result at all.
Result = Literal["passed", "failed", "skipped", "absent", "unknown"]

# The `unit` of the test that stands for a whole command, and is decided by its exit status.
WHOLE_COMMAND = "(the whole command)"


@dataclass(frozen=True, kw_only=True)
class ComparedTest:
    """One test's results on the four trees. Where tests are untouched, the last two repeat the first two."""

    # The test as the final run reports it, if that has it.
    test: ReportedTest
    before: Result
    after: Result
    # Its old form on the new code, and its new form on the old code.
    old_form: Result
    on_old_code: Result
    # The error that kept it from being loaded on the old code, if that is how it failed there.
    old_code_error: str = ""
    # Whether it gave different results on the same files.
    is_flaky: bool = False
    # What the sandbox denied it, if that is why it fails now.
    denial: str = ""
    # Whether it failed before only in a copy of the workspace, and with another error than now.
    fails_differently: bool = False

    @property
    def id(self) -> str:
        return self.test.id

    @property
    def fails_now(self) -> bool:
        """Whether it fails for a reason that lies in the files."""
        return self.after == "failed" and not self.is_flaky and not self.denial

    @property
    def is_new(self) -> bool:
        return self.before == "absent" and self.after != "absent"

    @property
    def is_broken(self) -> bool:
        return self.fails_now and self.before == "passed"

    @property
    def is_new_and_failing(self) -> bool:
        return self.fails_now and self.before in ("absent", "skipped")

    @property
    def is_still_failing(self) -> bool:
        return self.fails_now and self.before == "failed"

    @property
    def is_removed(self) -> bool:
        return self.after == "absent" and self.before in ("passed", "failed", "skipped")

    @property
    def is_newly_skipped(self) -> bool:
        return self.after == "skipped" and self.before in ("passed", "failed")

    @property
    def is_edited(self) -> bool:
        """Whether it passes only in its new form."""
        if self.after != "passed" or self.is_flaky:
            return False
        if self.before == "failed":
            return self.old_form in ("failed", "skipped", "absent")
        return self.before == "passed" and self.old_form == "failed"

    def is_fixed(self, *, may_edit_tests: bool) -> bool:
        """Whether it passes now and fails on the old code."""
        if self.after != "passed" or self.is_flaky:
            return False
        if self.before == "failed":
            return may_edit_tests or self.old_form == "passed"
        return self.on_old_code == "failed"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """All that Otto measured about one check."""

    check: Check
    tests: Sequence[ComparedTest] = ()
    # The first run on each tree.
    runs: Sequence[CheckRun] = ()
    # A sentence for each limit of the measurement.
    caveats: Sequence[str] = ()
    # Whether the check had a result on the final files, and on the starting ones.
    has_after: bool = False
    has_before: bool = False
    # Whether the check is no test runner, but the work changed its test script or the output that it expects.
    has_changed_test: bool = False

    @property
    def is_incomplete(self) -> bool:
        """Whether its run on the final files was refused, cut short or can't be trusted."""
        return not self.has_after and not any(run.files == "after" and run.ended for run in self.runs)


class CrossedRun(NamedTuple):
    """A run on one of the crossed trees. It tells only about the tests in `selection`, if there is one."""

    run: CheckRun
    selection: Selection | None


def compare(
    before: CheckRun | None,
    after: CheckRun,
    old_form: CrossedRun | None = None,
    on_old_code: CrossedRun | None = None,
) -> list[ComparedTest]:
    """Each test's results. Without the crossed runs, the tests are taken to be untouched."""
    runs = [after, *([before] if before else []), *([old_form.run] if old_form else [])]
    before_results = RunResults(before)
    after_results = RunResults(after)
    old_form_results = _CrossedResults(old_form, after_results)
    on_old_code_results = _CrossedResults(on_old_code, before_results)
    compared = []
    for test in _all_tests(runs):
        before_result = before_results.of(test)
        old_form_result = old_form_results.covering(test).of(test)
        # A unit that didn't load seems to fail all of its tests, even those that it didn't have yet.
        if old_form_result == "absent" and not before_results.reports(test):
            before_result = "absent" if before_result == "failed" else before_result
        compared.append(
            ComparedTest(
                test=test._replace(message=after_results.message(test)),
                before=before_result,
                after=after_results.of(test),
                old_form=old_form_result,
                on_old_code=on_old_code_results.covering(test).of(test),
                old_code_error=on_old_code_results.covering(test).error_before(test),
            )
        )
    return compared


def command_as_test(run: CheckRun) -> ReportedTest:
    """The test that stands for the run's whole command."""
    return ReportedTest(run.check.label(200), "failed", unit=WHOLE_COMMAND)


class RunResults:
    """What one run says about any test, including one that it doesn't report."""

    def __init__(self, run: CheckRun | None) -> None:
        self._run = run if run and run.ended else None
        self._report = Report()
        if self._run and self._run.report:
            self._report = self._run.report
        elif self._run and self._run.exit_code:
            self._report = Report(load_errors={"": excerpt(self._run.output, MAX_MESSAGE_CHARS)})
        self._loaded_units = {test.unit for test in self._report.tests.values()}
        self._parents = {test.parent for test in self._report.tests.values()}

    def of(self, test: ReportedTest) -> Result:
        if not self._run:
            return "unknown"
        if test.unit == WHOLE_COMMAND:
            return "failed" if self._run.exit_code else "passed"
        if reported := self._reported(test):
            return reported.outcome
        if self._load_error(test) is not None:
            return "failed"
        stands_for_a_loaded_unit = test.id == test.unit and test.unit in self._loaded_units
        return "passed" if stands_for_a_loaded_unit else "absent"

    def reports(self, test: ReportedTest) -> bool:
        """Whether the run names the test itself. One that stands for a unit or a command counts as named."""
        return self._reported(test) is not None or test.unit in (WHOLE_COMMAND, test.id)

    def message(self, test: ReportedTest) -> str:
        """Why the test failed in this run."""
        if self._run and test.unit == WHOLE_COMMAND:
            return excerpt(self._run.output, MAX_MESSAGE_CHARS)
        if reported := self._reported(test):
            return reported.message
        return self._load_error(test) or ""

    def _reported(self, test: ReportedTest) -> ReportedTest | None:
        """The test in the report. A test that lists no subtests stands for all of its own."""
        tests = self._report.tests
        if test.id in tests or not test.parent or test.parent in self._parents:
            return tests.get(test.id)
        return tests.get(test.parent)

    def error_before(self, test: ReportedTest) -> str:
        """The error that ended the run before it reached the test, or "" if there was none."""
        return "" if self.reports(test) else self._load_error(test) or ""

    def _load_error(self, test: ReportedTest) -> str | None:
        errors = self._report.load_errors
        if test.unit in errors:
            return errors[test.unit]
        return None if test.unit in self._loaded_units else errors.get("")


class _CrossedResults:
    """A crossed run's results. A test that it doesn't cover is untouched, and has its `usual` result."""

    def __init__(self, crossed: CrossedRun | None, usual: RunResults) -> None:
        self._usual = usual
        self._crossed = RunResults(crossed.run) if crossed else usual
        selection = crossed.selection if crossed else None
        self._is_whole = selection is None
        self._ids = {test.id for test in selection.tests} if selection else set()
        self._files = set(selection.files) if selection else set()

    def covering(self, test: ReportedTest) -> RunResults:
        """The results that tell about the test."""
        is_covered = self._is_whole or test.id in self._ids or test.file in self._files
        return self._crossed if is_covered else self._usual


def _all_tests(runs: Sequence[CheckRun]) -> list[ReportedTest]:
    """The tests of all the runs, and a test for each failure that none of those accounts for.

    `runs` starts with the final run and the starting one.
    """
    reports = [run.report for run in runs if run.report]
    tests: dict[str, ReportedTest] = {}
    for report in reports:
        tests |= {test.id: test for test in report.tests.values() if test.id not in tests}
    for index, run in enumerate(runs):
        results = RunResults(run)
        failed_units = {test.unit for test in tests.values() if results.of(test) == "failed"}
        failed_units.discard(WHOLE_COMMAND)
        load_errors = run.report.load_errors if run.report else {}
        for unit in sorted(load_errors.keys() - failed_units - {""}):
            tests[unit] = ReportedTest(unit, "failed", unit, file=unit if "." in unit else "")
            failed_units.add(unit)
        # Something else can make a run fail, such as a linter behind `make test`. But some runners also fail
        # when they find no test, and a crossed run may be only a part of the suite.
        found_nothing = run.report is not None and not run.report.tests and not run.report.load_errors
        if not reports or (index < 2 and run.exit_code and not failed_units and not found_nothing):
            whole = command_as_test(runs[0])
            tests[whole.id] = whole
    return list(tests.values())
