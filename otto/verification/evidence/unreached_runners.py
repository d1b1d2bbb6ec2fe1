"""The test runners that a launcher never reached, as when `npm run lint && jest` stops at the linter."""

from collections.abc import Sequence
from dataclasses import replace

from otto.verification.evidence.check import Check
from otto.verification.evidence.comparison import Comparison, compare
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.launched_checks import is_launcher, launched_checks
from otto.verification.evidence.finding.wrappers import INSTALLED_RUNNERS


def unreached_runners(launcher: Comparison, chosen: Sequence[Check], tree: FileTree) -> list[Check]:
    """The runners to start directly, because the launcher failed with no test results. It blocks.

    `chosen` are the checks that run anyway.
    """
    runs = (run for run in launcher.runs if run.files in ("before", "after"))
    if not is_launcher(launcher.check) or not any(run.exit_code and run.report is None for run in runs):
        return []
    suites = {(check.runner, check.folder) for check in chosen}
    checks = []
    for part in launched_checks(launcher.check, tree):
        if part.runner and (part.runner, part.folder) not in suites:
            suites.add((part.runner, part.folder))
            # A package script finds these programs in `node_modules`, and a shell doesn't.
            is_installed = part.start.split()[0] in INSTALLED_RUNNERS
            checks.append(replace(part, start=f"npx --no-install {part.start}") if is_installed else part)
    return checks


def as_one_test(launcher: Comparison) -> Comparison:
    """The launcher's comparison by its exit status alone. A test that it never reached did not fail."""
    ends = [run for run in launcher.runs if run.files in ("before", "after")]
    has_other_cause = any(test.denial or test.is_flaky or test.is_edited for test in launcher.tests)
    if not launcher.has_before or has_other_cause or all(run.report is None for run in ends):
        return launcher
    before, after = (replace(run, report=None) for run in ends)
    return replace(launcher, tests=compare(before, after))
