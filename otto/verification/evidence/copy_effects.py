"""Telling what the work did to a test from what running in a copy did.

Without mounts, the final files run in the workspace and all other trees in a copy. A test that depends on the
workspace's path then differs between the runs, whatever the work was.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from otto.core.text import listing
from otto.verification.evidence.check_runs import CheckRuns
from otto.verification.evidence.comparison import ComparedTest, Result, RunResults
from otto.verification.evidence.output_excerpt import cause_of
from otto.verification.evidence.run import CheckRun

# A word with a digit or a slash in it may be an address, a time, a line number or a temporary path.
_VARYING_WORD = re.compile(r"(?<!\S)(?=\S*[\d/\\])\S+")


async def without_effects_of_copy(
    runs: CheckRuns, tests: list[ComparedTest], after: CheckRun, others: Sequence[CheckRun]
) -> list[ComparedTest]:
    """The tests, without the results that they may have only because they ran in a copy."""
    differing = [test for test in tests if _may_differ_by_place(test)]
    if after.was_in_copy or not differing or not any(run.was_in_copy for run in others):
        return tests
    selections = [runs.scope]
    if all(test.after != "absent" for test in differing):
        selections.insert(0, runs.select([test.test for test in differing], ()))
    # The whole scope has the last word, because a test may need those that run before it.
    for selection in dict.fromkeys(selections):
        run = await runs.run(runs.trees.final, "after", selection, may_run_in_place=False)
        results = RunResults(run)
        affected = [test.id for test in differing if _is_affected_by_copy(test, results.of(test.test))]
        if not affected:
            return tests
    runs.caveats.append(
        f"{runs.name} gives another result in a copy of the workspace, so Otto can't tell how "
        f"{listing(affected, 3)} did on the starting files."
    )
    return _without_results_from_copy(tests, set(affected))


def _may_differ_by_place(test: ComparedTest) -> bool:
    """Whether running in a copy could explain why the test's results differ."""
    if test.is_flaky:
        return False
    others = {test.old_form, test.on_old_code}
    if not test.is_new:
        others.add(test.before)
    return bool(others - {test.after, "unknown"})


def _is_affected_by_copy(test: ComparedTest, in_copy: Result) -> bool:
    """Whether the test's result on the final files in a copy puts its other results in doubt."""
    # Only a pass can excuse a broken test. A run with no result can't.
    return in_copy == "passed" if test.is_broken else in_copy != test.after


def with_other_errors_marked(
    tests: Sequence[ComparedTest], before: CheckRun, after: CheckRun
) -> list[ComparedTest]:
    """The tests, with `fails_differently` set. Such a test may never pass in a copy, and be broken now."""
    if after.was_in_copy or not before.was_in_copy:
        return list(tests)
    earlier = RunResults(before)
    return [
        replace(test, fails_differently=_gist(earlier.message(test.test)) != _gist(test.test.message))
        if test.is_still_failing
        else test
        for test in tests
    ]


def _gist(message: str) -> str:
    """What two runs of a test have in common if they fail in the same way."""
    details = [line for line in message.splitlines() if line.startswith("E ")]
    return _VARYING_WORD.sub("", details[0] if details else cause_of(message))


def _without_results_from_copy(
    tests: Sequence[ComparedTest], affected: Collection[str]
) -> list[ComparedTest]:
    """The tests, of which those with the `affected` ids are known to have another result in a copy."""
    kept = []
    for test in tests:
        # A test that fails now may also have failed before only because of the copy.
        if test.id not in affected and not test.is_still_failing:
            kept.append(test)
        elif test.after != "absent":
            kept.append(replace(test, before="unknown", old_form="unknown", on_old_code="unknown"))
    return kept
