"""The launcher for Maven, whose Surefire plugin writes JUnit XML."""

import posixpath
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.launchers.task_names import are_test_tasks
from otto.verification.evidence.runners.words import (
    has_option,
    positional_values,
    program_name,
    unquoted,
    without_options,
)

_WITH_VALUE = ("-f", "--file", "-pl", "--projects", "-P", "-s", "--settings", "-T", "-D", "-rf")
_INESSENTIAL = frozenset(
    {"-q", "--quiet", "-B", "--batch-mode", "-ntp", "-e", "-X", "-ff", "--fail-fast", "-fae", "--fail-at-end"}
    | {"-fn", "--fail-never", "-Dmaven.test.failure.ignore", "-Dmaven.test.failure.ignore=true"}
)


class MavenLauncher(Runner):
    """Runs tests with `mvn test`."""

    name = "maven"
    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        if not words or program_name(words[0]) not in ("mvn", "mvnw") or has_option(words, ("-h", "--help")):
            return 0
        if any(unquoted(word).startswith(("-DskipTests", "-Dmaven.test.skip")) for word in words):
            return 0
        phases = positional_values(words[1:], _WITH_VALUE)
        return int(are_test_tasks(["test" if phase == "verify" else phase for phase in phases]))

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return [word for word in arguments if unquoted(word) not in _INESSENTIAL]

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(self.essential_arguments(arguments), ("-Dtest", "-Dit.test", "-Dgroups"))

    def project_command(self, tree: FileTree, folder: str) -> str:
        if not tree.has_file(posixpath.join(folder, "pom.xml")):
            return ""
        return "./mvnw test" if tree.has_file(posixpath.join(folder, "mvnw")) else "mvn test"

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        return ["--batch-mode", "--fail-at-end", *self.essential_arguments(arguments)]
