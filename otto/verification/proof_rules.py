"""The rules that say whether Otto's runs meet a `fixed`, `kept`, `passes` or `fails` criterion.

They apply once the judge has said "yes". They can take that away, but never give it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from otto.core.text import listing
from otto.verification.evidence.comparison import WHOLE_COMMAND, ComparedTest, Comparison
from otto.verification.evidence.measurement import Measurement, tests_of
from otto.verification.named_tests import tests_named_by_judge, tests_named_in

if TYPE_CHECKING:
    from otto.core.json_types import Met, Proof

FIXED = "failed before, passes now"
_NOT_RUN = "Otto could not run it"


class CitedCheck(NamedTuple):
    """A check that the judge cites, as Otto measured it."""

    comparison: Comparison
    # Whether the cited step itself exited with 0.
    succeeded_in_step: bool
    # Whether that was the check's own exit status, and not that of a filter or an `echo` after it.
    passed_in_step: bool
    # Whether it only reads files, as `diff` and `grep -q` do.
    only_reads: bool
    # Whether it only looks something up, so that neither of its results is a pass or a fault.
    is_search: bool


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A criterion that the judge calls met, with what was measured for it."""

    text: str
    cited: Sequence[CitedCheck]
    # The names of the tests that the judge says it is about.
    test_names: Sequence[str]
    # Whether a cited step ran something that Otto can't run again, such as a walk, and that succeeded.
    cites_other_run: bool
    measurement: Measurement


@dataclass(frozen=True)
class Ruling:
    """What the runs say about a criterion. It is "unknown" if they neither show it nor contradict it."""

    met: Met
    # The finding in a few words, and the tests that it is about.
    measured: str
    tests: Sequence[ComparedTest] = ()
    # Whether a run that could have gone the other way shows it.
    is_shown: bool = False
    # Whether a new test from the worker could show it.
    wants_test: bool = False


def rule_on(proof: Proof, claim: Claim) -> Ruling:
    rules: dict[Proof, Callable[[Claim], Ruling]] = {
        "fixed": _rule_on_fixed,
        "kept": _rule_on_kept,
        "passes": _rule_on_passes,
        "fails": _rule_on_fails,
    }
    return rules[proof](claim)


def _rule_on_fixed(claim: Claim) -> Ruling:
    """The first rule that applies decides. Stronger evidence, for or against, comes first."""
    measurement = claim.measurement
    asserting = _asserting(claim)
    cited_tests = tests_of(one.comparison for one in asserting)
    all_tests = tests_of([*measurement.project, *(one.comparison for one in asserting)])
    named = _named_tests(claim, all_tests, all_tests)
    if failing := _failing([*named, *_commands_that_stopped_passing(asserting)]):
        return _unmet(failing)
    # A test that runs the code shows the fix, whatever else still fails.
    running_code = [*measurement.project, *(one.comparison for one in asserting if not one.only_reads)]
    if fixed := _fixed(claim, named) or _fixed(claim, tests_of(running_code)):
        return Ruling("yes", FIXED, fixed, is_shown=True)
    never_passed = [test for test in _failing(cited_tests) if test.before != "passed"]
    if failing := never_passed or list(measurement.related_failures):
        return _unmet(failing)
    if measurement.trees and measurement.trees.reverted:
        return _reverted(measurement.trees.reverted)
    # A command that only reads, such as `grep -q`, counts only now that nothing speaks against it.
    if fixed := _fixed(claim, cited_tests):
        return Ruling("yes", FIXED, fixed, is_shown=True)
    if gone := _searches_that_no_longer_match(claim):
        return Ruling("yes", "found before, not found now", gone)
    if failing := _failing(tests_of(one.comparison for one in asserting if one.succeeded_in_step)):
        return _unmet(failing)
    if denied := [test for test in cited_tests or all_tests if test.denial]:
        return _blocked(denied)
    if not cited_tests and any(one.comparison.has_after for one in asserting):
        return Ruling("no", "the cited command runs no test")
    # Nothing shows the fix, and nothing contradicts it.
    comparisons = [*measurement.project, *(one.comparison for one in asserting)]
    has_no_start = not measurement.trees or not measurement.trees.start
    if has_no_start or (comparisons and not any(one.has_before for one in comparisons)):
        return Ruling("unknown", "Otto could not compare it with the old code")
    return Ruling("unknown", "no check fails on the old code", wants_test=not claim.cites_other_run)


def _rule_on_kept(claim: Claim) -> Ruling:
    measurement = claim.measurement
    tests = tests_of(one for one in measurement.comparisons if one.check.runner or one in measurement.project)
    if broken := [test for test in tests if test.is_broken]:
        return _unmet(broken)
    if denied := [test for test in tests if test.denial and test.before == "passed"]:
        return _blocked(denied)
    if unclear := [test for test in tests if test.fails_now and test.before == "unknown"]:
        return Ruling("unknown", "fails now; there is no result from before", unclear)
    if any(test.after == "passed" for test in tests):
        return Ruling("yes", "nothing that passed before fails now")
    if not all(comparison.has_after for comparison in measurement.project):
        return Ruling("unknown", _NOT_RUN)
    return Ruling("yes", "")


def _rule_on_passes(claim: Claim) -> Ruling:
    measurement = claim.measurement
    gone = _searches_that_no_longer_match(claim)
    asserting = _asserting(claim)
    if gone and not asserting and not measurement.related_failures:
        return Ruling("yes", "found before, not found now", gone)
    comparisons = [one.comparison for one in asserting] or measurement.project
    covered = tests_of(comparisons)
    named = _named_tests(claim, covered, tests_of([*comparisons, *measurement.project]))
    tests = named or covered
    if failing := _failing(tests):
        return _unmet(failing)
    if denied := [test for test in tests if test.denial]:
        return _blocked(denied)
    if not comparisons or not all(comparison.has_after for comparison in comparisons):
        return _without_a_run(claim, was_tried=bool(comparisons))
    if not any(test.after == "passed" or test.is_flaky for test in tests):
        return Ruling("no", "no test ran", tests)
    if fixed := _fixed(claim, tests):
        return Ruling("yes", FIXED, fixed, is_shown=True)
    # Checks that passed all along can't stand in for a failing test of the changed code.
    # Once the work has fixed a test, that is no reason to doubt a check of another kind, such as a build.
    is_about_tests = any(one.check.runner for one in comparisons) or not _fixed(claim, measurement.tests)
    if measurement.related_failures and is_about_tests and not named:
        return _unmet(measurement.related_failures)
    if all(test.is_flaky for test in tests):
        return Ruling("unknown", "flaky", tests)
    passed_before = all(test.before == "passed" for test in tests if test.after == "passed")
    return Ruling("yes", "passed before, passes now" if passed_before else "passes now")


def _rule_on_fails(claim: Claim) -> Ruling:
    measurement = claim.measurement
    comparisons = [one.comparison for one in claim.cited] or measurement.project
    covered = tests_of(comparisons)
    named = _named_tests(claim, covered, tests_of([*comparisons, *measurement.project]))
    tests = named or covered
    failing = _failing(tests)
    if not any(comparison.has_after for comparison in comparisons):
        return _without_a_run(claim, was_tried=bool(comparisons))
    if new := [test for test in failing if test.is_new_and_failing]:
        return Ruling("yes", "new, and fails now", new, is_shown=True)
    # A test that the code broke is meant only if it is named. One that was rewritten to fail counts as new.
    meant = [
        test
        for test in failing
        if test.is_broken and (named or test.test.unit == WHOLE_COMMAND or test.old_form == "passed")
    ]
    if meant:
        return Ruling("yes", "passed before, fails now", meant, is_shown=True)
    if denied := [test for test in tests if test.denial]:
        return _blocked(denied)
    if new_and_passing := [test for test in tests if test.is_new and test.after == "passed"]:
        return Ruling("no", "new, and passes now", new_and_passing)
    if not failing:
        return Ruling("no", "nothing fails now", named)
    failed_before = all(test.before == "failed" for test in failing)
    return Ruling("yes", "failed before, fails now" if failed_before else "fails now", failing)


def rule_on_record(cited: Sequence[CitedCheck], measurement: Measurement) -> Ruling | None:
    """The ruling against a `record` criterion, if the work is gone, or a cited command no longer passes.

    A command that also passes on the starting files may only have looked at the old state.
    """
    if measurement.trees and measurement.trees.reverted and not measurement.trees.changed:
        return _reverted(measurement.trees.reverted)
    tests = tests_of(one.comparison for one in cited)
    failing = [test for test in _failing(tests) if test.before in ("failed", "absent")]
    return Ruling("no", "passed in its step, fails now", failing) if failing else None


def _without_a_run(claim: Claim, *, was_tried: bool) -> Ruling:
    if was_tried or claim.measurement.problem:
        return Ruling("unknown", _NOT_RUN)
    if claim.cites_other_run:
        return Ruling("yes", "")
    return Ruling("no", "only a run can show this, and Otto has nothing to run")


def _asserting(claim: Claim) -> list[CitedCheck]:
    """The cited checks that are meant to pass."""
    gone = _searches_that_no_longer_match(claim)
    return [
        one
        for one in claim.cited
        if not one.is_search and not any(test in gone for test in one.comparison.tests)
    ]


def _searches_that_no_longer_match(claim: Claim) -> list[ComparedTest]:
    """The cited searches that show that something is gone. `grep -q` is one if the worker saw it fail."""
    return [
        test
        for one in claim.cited
        if one.is_search or (one.comparison.check.start.startswith("grep ") and not one.succeeded_in_step)
        for test in one.comparison.tests
        if test.is_broken
    ]


def _commands_that_stopped_passing(cited: Sequence[CitedCheck]) -> list[ComparedTest]:
    """The commands that passed for the worker and fail on the final files.

    One that only read the old state is left out.
    """
    return [
        test
        for one in cited
        if one.passed_in_step and not one.comparison.check.runner
        for test in one.comparison.tests
        if not (one.only_reads and test.before == "passed")
    ]


def _named_tests(
    claim: Claim, for_text: Sequence[ComparedTest], for_judge: Sequence[ComparedTest]
) -> list[ComparedTest]:
    return tests_named_by_judge(claim.test_names, for_judge) or tests_named_in(claim.text, for_text)


def _failing(tests: Sequence[ComparedTest]) -> list[ComparedTest]:
    return [test for test in tests if test.fails_now]


def _fixed(claim: Claim, tests: Sequence[ComparedTest]) -> list[ComparedTest]:
    return [test for test in tests if claim.measurement.is_fixed(test)]


def _unmet(failing: Sequence[ComparedTest]) -> Ruling:
    if all(test.before == "failed" for test in failing):
        return Ruling("no", "failed before, still fails", failing)
    if all(test.before == "passed" for test in failing):
        return Ruling("no", "passed before, fails now", failing)
    return Ruling("no", "fails now", failing)


def _reverted(paths: Sequence[str]) -> Ruling:
    files = listing(paths, 3)
    return Ruling("no", f"the change to {files} is no longer there")


def _blocked(denied: Sequence[ComparedTest]) -> Ruling:
    return Ruling("blocked", f"stopped by the sandbox: {denied[0].denial}", denied)
