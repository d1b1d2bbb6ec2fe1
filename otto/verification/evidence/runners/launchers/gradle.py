"""The launcher for Gradle, whose test tasks write JUnit XML."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.launchers.task_names import are_test_tasks
from otto.verification.evidence.runners.words import (
    has_option,
    positional_values,
    program_name,
    without_options,
)

_WITH_VALUE = ("--tests", "-p", "--project-dir", "-x", "--exclude-task", "--console", "-I", "--init-script")
_INESSENTIAL = (
    *("-q", "--quiet", "-i", "--info", "-s", "--stacktrace", "--console", "--fail-fast", "--continue"),
    *("-t", "--continuous", "--daemon", "--no-daemon"),
)
_BUILD_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
# Such as `cleanTest`, `integrationTest` and `testDebugUnitTest`.
_TEST_TASK = re.compile(r"(clean|unit|integration|functional|jvm|test\w+Unit)Test")
# Gradle skips a test task whose inputs are unchanged, and then writes no report.
_ALWAYS_RUN_TESTS = """allprojects {
    tasks.withType(Test) {
        outputs.upToDateWhen { false }
        outputs.cacheIf { false }
    }
}
"""


class GradleLauncher(Runner):
    """Runs tests with `gradle test`."""

    name = "gradle"
    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        if not words or program_name(words[0]) not in ("gradle", "gradlew"):
            return 0
        names = [task.rpartition(":")[2] for task in positional_values(words[1:], _WITH_VALUE)]
        are_tests = are_test_tasks(["test" if _TEST_TASK.fullmatch(name) else name for name in names])
        return int(are_tests and not has_option(words, ("-m", "--dry-run", "-h", "--help"), _WITH_VALUE))

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(arguments, _INESSENTIAL, _WITH_VALUE)

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(arguments, (*_INESSENTIAL, "--tests"), _WITH_VALUE)

    def project_command(self, tree: FileTree, folder: str) -> str:
        if not any(tree.has_file(posixpath.join(folder, name)) for name in _BUILD_FILES):
            return ""
        return "./gradlew test" if tree.has_file(posixpath.join(folder, "gradlew")) else "gradle test"

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        script = place.scratch / "always-run-tests.gradle"
        script.write_text(_ALWAYS_RUN_TESTS, encoding="utf-8")
        # A daemon that is already running is outside the view, and would test the workspace's own files.
        options = ["--no-daemon", "--continue", "--init-script", shlex.quote(str(script))]
        return [*options, *self.essential_arguments(arguments)]
