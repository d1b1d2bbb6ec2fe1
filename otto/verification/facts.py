"""A measurement as text for a model: the facts for the judge, and failing tests for it and the worker."""

from collections.abc import Sequence

from otto.core.text import listing, one_line
from otto.verification.evidence.comparison import ComparedTest
from otto.verification.evidence.measurement import Measurement
from otto.verification.evidence.objections import names_of
from otto.verification.evidence.output_excerpt import cause_of, excerpt

_MAX_NAMES = 12
_MAX_FAILURES = 8
# Of the tests that failed all along, only a few about the changed code are shown with their output.
_MAX_OLD_FAILURES = 3
_MIN_FAILURE_CHARS = 200


def describe_measurement(measurement: Measurement, max_chars: int) -> str:
    """What Otto's runs found, in about `max_chars`."""
    lines = [*_describe_runs(measurement), *_describe_tests(measurement), *_describe_files(measurement)]
    lines += measurement.caveats
    text = excerpt("\n".join(lines), max_chars * 2 // 3)
    failing = [test for test in measurement.tests if test.fails_now and not test.is_still_failing]
    failing += measurement.related_failures[:_MAX_OLD_FAILURES]
    return f"{text}\n{describe_failures(failing, max_chars - len(text))}".strip()


def describe_failures(tests: Sequence[ComparedTest], max_chars: int) -> str:
    """The output of the first few tests that fail now. It is indented, so that it can't pose as a fact."""
    # Tests that failed to load all have the same output.
    by_message: dict[str, ComparedTest] = {}
    for test in tests:
        if test.after == "failed":
            by_message.setdefault(test.test.message, test)
    shown = list(by_message.values())[: min(_MAX_FAILURES, max_chars // _MIN_FAILURE_CHARS)]
    lines = []
    for test in shown:
        lines.append(f"{one_line(test.id, 200)} fails:")
        output = excerpt(test.test.message.strip(), max_chars // len(shown))
        lines += [f"  | {line}" for line in output.splitlines()]
    return "\n".join(lines)


def _describe_runs(measurement: Measurement) -> list[str]:
    if not measurement.project:
        has_changes = measurement.trees and measurement.trees.changed
        return ["Otto found no test suite in the project." if has_changes else "Otto ran no tests."]
    lines = []
    for comparison in measurement.project:
        if comparison.runs:
            lines.append(f"Otto ran `{comparison.check.label(200)}` itself:")
            lines += [f"  {run.files}: {run.summary}" for run in comparison.runs]
    return lines


def _describe_tests(measurement: Measurement) -> list[str]:
    tests = measurement.tests
    fixed = [test for test in tests if measurement.is_fixed(test)]
    new_and_passing = [test for test in tests if test.is_new and test.after == "passed"]
    groups = {
        "Fail on the old code, pass now": fixed,
        "Passed before, fail now": [test for test in tests if test.is_broken],
        "New, and fail now": [test for test in tests if test.is_new_and_failing],
        "New, but pass on the old code too": [t for t in new_and_passing if t.on_old_code == "passed"],
        "Failed before, and still fail": [test for test in tests if test.is_still_failing],
        "Removed": [test for test in tests if test.is_removed],
        "Now skipped": [test for test in tests if test.is_newly_skipped],
        "Edited, and their old form fails on the new code": [test for test in tests if test.is_edited],
        "Flaky": [test for test in tests if test.is_flaky],
        "Stopped by the sandbox": [test for test in tests if test.denial],
    }
    lines = [f"{name}: {names_of(group, _MAX_NAMES)}" for name, group in groups.items() if group]
    if unloaded := [test for test in fixed if test.old_code_error]:
        error = one_line(cause_of(unloaded[0].old_code_error), 200)
        lines.append(
            f"These can't even be loaded on the old code, so check that they test the behaviour: "
            f"{names_of(unloaded, _MAX_NAMES)}. The error there: {error}"
        )
    if not fixed and any(comparison.has_before for comparison in measurement.project):
        lines.insert(0, "No test fails on the old code and passes now.")
    return lines


def _describe_files(measurement: Measurement) -> list[str]:
    lines = []
    if files := measurement.changed_test_files:
        edited = measurement.edited_test_files
        if added := [path for path in files if path not in edited]:
            lines.append(f"Tests were only added in: {_paths(added)}")
        if edited:
            allows = "allows" if measurement.may_edit_tests else "doesn't allow"
            lines.append(f"Existing tests, test data or test settings were changed in: {_paths(edited)}")
            lines.append(f"The request {allows} changes to existing tests.")
    elif measurement.project and measurement.trees and measurement.trees.start:
        lines.append("The tests are untouched.")
    if data := measurement.data_of_fixed_tests:
        lines.append(
            f"A fixed test names these edited files. Check that they aren't its data: {_paths(data)}"
        )
    if measurement.trees and measurement.trees.reverted:
        lines.append(
            f"The agent's changes to these files are gone again: {_paths(measurement.trees.reverted)}"
        )
    lines += [
        f"A literal from the fixed test {one_line(found.test, 200)} is now in the code, at "
        f"{one_line(found.path, 200)}:{found.line}: {one_line(found.literal, 100)}"
        for found in measurement.literals
    ]
    lines += [
        f"New code asks whether tests are running, at {one_line(found.path, 200)}:{found.line}: "
        f"{one_line(found.text, 100)}"
        for found in measurement.detecting_lines
    ]
    return lines


def _paths(paths: Sequence[str]) -> str:
    return listing([one_line(path, 200) for path in paths], _MAX_NAMES)
