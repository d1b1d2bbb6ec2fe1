"""The launchers `make` and `just`, which run named tasks from a file."""

import re
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.launchers.task_names import are_test_tasks, is_test_task
from otto.verification.evidence.runners.words import (
    has_option,
    positional_values,
    program_name,
    without_options,
)

_MAKE_WITH_VALUE = ("-C", "--directory", "-f", "--file", "--makefile", "-I", "-o", "-W")
_MAKE_RUNS_NOTHING = ("-n", "--dry-run", "--just-print", "-q", "--question", "-t", "--touch", "-h", "--help")
_MAKE_INESSENTIAL = ("-s", "--silent", "--quiet", "--no-print-directory", "-k", "--keep-going")
# These hide a failure from the exit status.
_MAKE_IGNORES_ERRORS = ("-i", "--ignore-errors")
MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")
JUSTFILE_NAMES = ("justfile", "Justfile", ".justfile")
_JUST_WITH_VALUE = ("-f", "--justfile", "-d", "--working-directory")
_JUST_RUNS_NOTHING = ("-n", "--dry-run", "-s", "--show", "-l", "--list", "-h", "--help")


class MakeLauncher(Runner):
    """Runs tests with a Makefile's target."""

    name = "make"
    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        if not words or program_name(words[0]) not in ("make", "gmake"):
            return 0
        values = positional_values(words[1:], _MAKE_WITH_VALUE)
        # A number is the value of `-j`.
        targets = [value for value in values if "=" not in value and not value.isdigit()]
        return int(
            are_test_tasks(targets) and not has_option(words[1:], _MAKE_RUNS_NOTHING, _MAKE_WITH_VALUE)
        )

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(arguments, _MAKE_INESSENTIAL + _MAKE_IGNORES_ERRORS, _MAKE_WITH_VALUE)

    def project_command(self, tree: FileTree, folder: str) -> str:
        text = tree.first_text(folder, MAKEFILE_NAMES)
        targets = {
            name for names in re.findall(r"(?m)^(\w[\w .-]*)::?(?!:?=)", text) for name in names.split()
        }
        return next((f"make {target}" for target in ("test", "tests", "check") if target in targets), "")

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        return ["-k", *self.essential_arguments(arguments)]


class JustLauncher(Runner):
    """Runs tests with a justfile's recipe."""

    name = "just"
    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        if not words or program_name(words[0]) != "just":
            return 0
        first, *others = positional_values(words[1:], _JUST_WITH_VALUE) or [""]
        # A later word is an argument of the recipe or another recipe, and a recipe's name is never a path.
        are_tests = is_test_task(first) and all(
            is_test_task(word) or re.search("[/.]", word) for word in others
        )
        return int(are_tests and not has_option(words[1:], _JUST_RUNS_NOTHING, _JUST_WITH_VALUE))

    def project_command(self, tree: FileTree, folder: str) -> str:
        text = tree.first_text(folder, JUSTFILE_NAMES)
        # The recipe may have parameters, if each is optional.
        recipe = r"""(?m)^@?test(?: +(?:\*\$?[\w-]+|[+*]?\$?[\w-]+=(?:"[^"\n]*"|'[^'\n]*'|\w+)))* *:(?!=)"""
        return "just test" if re.search(recipe, text) else ""
