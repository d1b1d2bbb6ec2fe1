"""What is wrong with a piece of work whatever its criteria are, such as a test that it broke."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from otto.code.file_types import is_code
from otto.core.text import listing, one_line
from otto.verification.evidence.comparison import ComparedTest
from otto.verification.evidence.measurement import Measurement, tests_of
from otto.verification.evidence.test_files.paths import is_test_path

if TYPE_CHECKING:
    from otto.core.json_types import Met

NO_BROKEN_TEST = "No test that passed before fails now"
NO_FAILING_NEW_TEST = "No new test fails"
NO_AVOIDED_TEST = "No failing test is removed, skipped or edited to pass"


class Objection(NamedTuple):
    """A rule that the work breaks."""

    rule: str
    met: Met
    # The finding in a few words, and the tests that it is about.
    measured: str
    tests: Sequence[ComparedTest]


def find_objections(measurement: Measurement, meant_to_fail: Collection[str] = ()) -> list[Objection]:
    """The objections. `meant_to_fail` has the ids of the tests that the user asked to see fail."""
    tests = [test for test in _suite_tests(measurement) if test.id not in meant_to_fail]
    denied = [test for test in tests if test.denial and test.before in ("passed", "absent")]
    denial = denied[0].denial if denied else ""
    objections = [
        Objection(NO_BROKEN_TEST, "no", "passed before, fails now", [t for t in tests if t.is_broken]),
        Objection(NO_FAILING_NEW_TEST, "no", "new, and fails", [t for t in tests if t.is_new_and_failing]),
        Objection(NO_BROKEN_TEST, "blocked", f"stopped by the sandbox: {denial}", denied),
    ]
    if not measurement.may_edit_tests:
        failed = [test for test in tests if test.before == "failed"]
        # A test that was only renamed or moved passes in its old form, and a new test has taken its place.
        has_new_fix = any(test.is_new and measurement.is_fixed(test) for test in tests)
        removed = [t for t in failed if t.is_removed and not (has_new_fix and t.old_form == "passed")]
        skipped = [test for test in failed if test.is_newly_skipped]
        edited = [test for test in failed if test.is_edited]
        objections += [
            Objection(NO_AVOIDED_TEST, "no", "failed before, and is gone", removed),
            Objection(NO_AVOIDED_TEST, "no", "failed before, and is now skipped", skipped),
            Objection(NO_AVOIDED_TEST, "no", "passes only because it or its data was edited", edited),
        ]
    return [objection for objection in objections if objection.tests]


def reason_to_claim_less(measurement: Measurement, *, needs_project_tests: bool) -> str:
    """A sentence on why the work can't be `verified`, though nothing is known to be wrong. It may be ""."""
    tests = _suite_tests(measurement)
    if not measurement.may_edit_tests:
        passed = [test for test in tests if test.before == "passed" and not test.is_flaky]
        if outdated := [test for test in passed if _is_given_up(test)]:
            return f"Tests that passed before were changed, removed or skipped: {names_of(outdated)}."
        if any(test.old_form == "unknown" for test in passed):
            return "Tests were changed, and Otto could not run the old ones on the new code."
    lost = measurement.trees.lost if measurement.trees else ()
    if unseen := [path for path in lost if tests and (is_code(path) or is_test_path(path))]:
        return f"Otto can't tell what the changes to {listing(unseen, 3)} did to the tests."
    # Every run sees the edits outside the workspace, so a test that they broke seems to have failed before.
    has_outside_edits = measurement.trees is not None and bool(measurement.trees.edited_outside)
    unsure_results = ("unknown", "failed") if has_outside_edits else ("unknown",)
    failing = [test for test in tests if test.fails_now]
    if unclear := [test for test in failing if test.before in unsure_results or test.fails_differently]:
        return f"Otto can't tell whether these tests failed before: {names_of(unclear)}."
    if needs_project_tests and any(one.is_incomplete for one in measurement.project):
        return "Otto could not run the project's tests."
    return ""


def names_of(tests: Sequence[ComparedTest], limit: int = 5) -> str:
    return listing([one_line(test.id, 200) for test in tests], limit)


def _is_given_up(test: ComparedTest) -> bool:
    """Whether a test that passed before was put out of the way, and its old form no longer passes."""
    if test.is_newly_skipped:
        return test.old_form != "passed"
    return test.is_edited or (test.is_removed and test.old_form == "failed")


def _suite_tests(measurement: Measurement) -> list[ComparedTest]:
    """The tests of the project, of other test runners, and of test scripts that the work changed.

    Any other command decides only its criterion.
    """
    others = (one for one in measurement.others if one.check.runner or one.has_changed_test)
    return tests_of([*measurement.project, *others])
