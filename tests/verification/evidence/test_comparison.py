"""Comparing runs test by test."""

import itertools

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.comparison import ComparedTest, CrossedRun, compare
from otto.verification.evidence.report import Report, ReportedTest, Selection
from otto.verification.evidence.run import CheckRun

CHECK = Check("make", ("test",), runner="make")
RESULTS = ("passed", "failed", "skipped", "absent", "unknown")


def run(outcomes=None, *, unloaded=(), exit_code=None):
    """A run with these outcomes by id. An id is `FILE::NAME`. With no outcomes, the run has no report."""
    report = None
    if outcomes is not None:
        files = {name: name.partition("::")[0] for name in outcomes}
        tests = {name: ReportedTest(name, outcomes[name], files[name], files[name]) for name in outcomes}
        report = Report(tests, dict.fromkeys(unloaded, "ImportError"))
    if exit_code is None:
        exit_code = int(bool(unloaded) or "failed" in outcomes.values())
    return CheckRun(check=CHECK, files="after", exit_code=exit_code, report=report)


def results(*runs):
    return {test.id: (test.before, test.after) for test in compare(*runs)}


def test_the_tests_of_a_file_that_fails_to_load_have_failed():
    before = run({"a.py::x": "passed", "b.py::y": "passed"})
    after = run({"b.py::y": "passed"}, unloaded=["a.py"])
    assert results(before, after) == {"a.py::x": ("passed", "failed"), "b.py::y": ("passed", "passed")}


def test_a_new_file_that_fails_to_load_is_a_new_failing_test():
    (test,) = compare(run({}), run({}, unloaded=["new.py"]))
    assert (test.id, test.is_new_and_failing, test.test.message) == ("new.py", True, "ImportError")


def test_deleting_a_file_that_failed_to_load_removes_a_failing_test():
    (test,) = compare(run({}, unloaded=["a.py"]), run({}))
    assert (test.id, test.before, test.is_removed) == ("a.py", "failed", True)


def test_a_run_that_fails_before_its_report_fails_every_test():
    assert results(run({"a.py::x": "passed"}), run(exit_code=2)) == {"a.py::x": ("passed", "failed")}


def test_a_run_that_succeeds_with_no_report_has_lost_its_tests():
    assert results(run({"a.py::x": "failed"}), run(exit_code=0)) == {"a.py::x": ("failed", "absent")}


def test_a_command_with_no_report_is_one_test():
    assert results(run(exit_code=1), run(exit_code=0)) == {"make test": ("failed", "passed")}


def test_a_failure_that_no_test_explains_is_the_commands_own():
    tests = {"a.py::x": "passed"}
    assert results(run(tests), run(tests, exit_code=2))["make test"] == ("passed", "failed")


def test_an_error_outside_a_files_passing_tests_breaks_that_file():
    tests = {"a.js::x": "passed", "b.js::y": "failed"}
    assert results(run(tests), run(tests, unloaded=["a.js"]))["a.js"] == ("passed", "failed")


def test_an_error_outside_every_file_breaks_the_command():
    tests = {"a.js::x": "passed"}
    assert results(run(tests), run(tests, unloaded=[""]))["make test"] == ("passed", "failed")


def test_finding_no_tests_is_not_a_failing_test():
    assert results(run({}, exit_code=5), run({}, exit_code=5)) == {}


def test_a_test_deleted_from_a_file_that_did_not_load_is_found_by_the_old_tests():
    before = run({}, unloaded=["a.py"])
    after = run({"a.py::easy": "passed", "a.py::new": "passed"})
    old_form = CrossedRun(run({"a.py::easy": "passed", "a.py::hard": "failed"}), None)
    easy, new, hard = compare(before, after, old_form, CrossedRun(before, None))
    assert easy.is_fixed(may_edit_tests=False) and not easy.is_new
    assert new.is_fixed(may_edit_tests=False) and new.is_new
    assert (hard.id, hard.before, hard.is_removed) == ("a.py::hard", "failed", True)


def test_a_crossed_run_of_one_file_says_nothing_about_the_others():
    both = run({"a.py::x": "passed", "b.py::y": "passed"})
    old_form = CrossedRun(run({"a.py::x": "failed"}), Selection(files=("a.py",)))
    assert [test.is_edited for test in compare(both, both, old_form)] == [True, False]


@pytest.mark.parametrize("may_edit_tests", [False, True])
def test_whatever_the_results_a_fixed_test_passes_now_and_failed_somewhere_on_the_old_code(may_edit_tests):
    for before, after, old_form, on_old_code in itertools.product(RESULTS, repeat=4):
        test = ComparedTest(
            test=ReportedTest("t", "passed"),
            before=before,
            after=after,
            old_form=old_form,
            on_old_code=on_old_code,
        )
        if test.is_fixed(may_edit_tests=may_edit_tests):
            assert after == "passed" and "failed" in (before, on_old_code)
            assert may_edit_tests or before != "failed" or not test.is_edited


def run_with_subtests(outcome, **subtests):
    tests = [ReportedTest("t", outcome, "a.py")]
    tests += [ReportedTest(name, result, "a.py", parent="t") for name, result in subtests.items()]
    report = Report({test.id: test for test in tests})
    return CheckRun(check=CHECK, files="after", exit_code=int(outcome == "failed"), report=report)


def test_a_test_that_lists_no_subtests_stands_for_all_of_them():
    failing = run_with_subtests("failed", one="passed", two="failed")
    assert results(run_with_subtests("passed"), failing) == {
        "t": ("passed", "failed"),
        "one": ("passed", "passed"),
        "two": ("passed", "failed"),
    }


def test_a_subtest_can_break_inside_a_test_that_already_failed():
    before = run_with_subtests("failed", one="passed", two="failed", gone="passed")
    after = run_with_subtests("failed", one="failed", two="failed")
    assert [test.id for test in compare(before, after) if test.is_broken] == ["one"]
