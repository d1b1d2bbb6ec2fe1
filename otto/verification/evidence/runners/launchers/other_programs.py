"""Test commands that Otto recognises, and runs as they were written."""

import posixpath
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.python_projects import (
    is_python,
    module_start_length,
    python_command,
    python_test_files,
    uses_pytest,
)
from otto.verification.evidence.runners.words import has_option, program_name, unquoted, without_options

_PROGRAMS = frozenset({"ava", "bats", "ctest", "nose2", "pest", "phpunit", "rspec", "tap", "tape"})
# Programs that run tests when their first argument is `test`.
_WITH_TEST_COMMAND = frozenset(
    """bazel cabal composer dart deno django-admin dotnet flutter hatch manage.py meson mix rails rake sbt
    stack swift""".split()  # noqa: SIM905
)
_RUN_NO_TEST = ("-h", "--help", "--version", "--dry-run", "--list-tests", "--show-only")
_INESSENTIAL = ("--watch", "--failfast", "--fail-fast", "--update-snapshots", "--update-goldens")


class OtherTestProgram(Runner):
    """Runs tests with a program for which Otto has no runner, such as RSpec or `dotnet test`."""

    name = "other"
    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        if not words or has_option(words, _RUN_NO_TEST):
            return 0
        if program_name(words[0]) in _PROGRAMS:
            return 1
        length = module_start_length(words, "django") or (2 if is_python(words[0]) else 1)
        if length >= len(words) or unquoted(words[length]) != "test":
            return 0
        return length + 1 if program_name(words[length - 1]) in {*_WITH_TEST_COMMAND, "django"} else 0

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(arguments, _INESSENTIAL)

    def project_command(self, tree: FileTree, folder: str) -> str:
        is_django = "django" in tree.text(posixpath.join(folder, "manage.py"))
        if is_django and python_test_files(tree, folder) and not uses_pytest(tree, folder):
            return f"{python_command(tree, folder)} manage.py test"
        return ""


class ProveLauncher(Runner):
    """Runs tests with Perl's `prove`, which shows their TAP only when it is verbose."""

    name = "prove"
    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        return int(bool(words) and program_name(words[0]) == "prove" and not has_option(words, _RUN_NO_TEST))

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(arguments, ("-v", "--verbose", "-q", "--quiet", "-Q", "--QUIET", "--timer"))

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        return ["--verbose", *self.essential_arguments(arguments)]
