"""Noticing a changed setting that decides only a run's exit status, such as a coverage limit."""

from collections.abc import Sequence

from otto.verification.evidence.comparison import WHOLE_COMMAND, ComparedTest, CrossedRun, command_as_test
from otto.verification.evidence.run import CheckRun
from otto.verification.evidence.test_files.crossing import Crossing
from otto.verification.evidence.test_files.paths import defines_tests


def command_that_old_settings_fail(
    crossing: Crossing, tests: Sequence[ComparedTest], before: CheckRun, after: CheckRun, old_form: CrossedRun
) -> list[ComparedTest]:
    """The whole command as an edited test, if it passes only with the new settings. Otherwise nothing.

    Where only tests changed, the old ones may miss a coverage limit merely because the code is new.
    """
    edits_settings = any(
        not defines_tests(path) and not path.endswith(".rs") for path in crossing.edited_paths
    )
    is_explained = any(test.old_form == "failed" or test.test.unit == WHOLE_COMMAND for test in tests)
    fails_only_in_old_form = before.exit_code == after.exit_code == 0 and old_form.run.exit_code
    if not edits_settings or is_explained or old_form.selection or not fails_only_in_old_form:
        return []
    whole = command_as_test(after)
    return [
        ComparedTest(test=whole, before="passed", after="passed", old_form="failed", on_old_code="passed")
    ]
