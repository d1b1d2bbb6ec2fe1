"""The launchers tox and nox. Otto's Python hooks make them pass on the variables that ask for reports."""

import posixpath
import re
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.runners.base import Runner
from otto.verification.evidence.runners.launchers.task_names import are_test_tasks
from otto.verification.evidence.runners.python_projects import module_start_length, python_test_files
from otto.verification.evidence.runners.words import has_option, parse_arguments, program_name

_CHOOSE_TASKS = ("-e", "-s", "--session", "--sessions")
_WITH_VALUE = (*_CHOOSE_TASKS, "-c", "--conf", "--workdir", "-x", "--override", "--noxfile", "--python")
_RUN_NO_TEST = (
    *("-h", "--help", "--version", "-l", "--list", "--list-sessions", "--listenvs", "-a", "--showconfig"),
    *("-n", "--notest", "--install-only", "--devenv"),
)
# These choose tasks in a way that doesn't show their names.
_CHOOSE_OTHERWISE = ("-m", "-f", "-k", "-t", "--tags", "--keywords")
_RUN_COMMANDS = ("run", "r", "run-parallel", "p")
_PYTHON_VERSION = re.compile(r"(py|pypy|python)?[\d.]*t?")


class _EnvironmentLauncher(Runner):
    """Runs tests in virtual environments that it makes."""

    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        is_program = bool(words) and program_name(words[0]) == self.name
        length = 1 if is_program else module_start_length(words, self.name)
        own = self.whole_suite_arguments(words[length:])
        if has_option(own, _RUN_NO_TEST + _CHOOSE_OTHERWISE, _WITH_VALUE):
            return 0
        tasks = [
            "test" if _PYTHON_VERSION.fullmatch(task.partition("-")[0]) else re.sub(r"-[\d.]+$", "", task)
            for argument in parse_arguments(own, _WITH_VALUE)
            if argument.option in ("", *_CHOOSE_TASKS) and argument.value not in _RUN_COMMANDS
            for task in argument.value.split(",")
        ]
        return length if not tasks or are_test_tasks(tasks) else 0

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        return list(arguments[: arguments.index("--")] if "--" in arguments else arguments)


class ToxLauncher(_EnvironmentLauncher):
    """Runs tests with tox."""

    name = "tox"

    def project_command(self, tree: FileTree, folder: str) -> str:
        # tox installs packages, so it is chosen only where Otto sees no tests that it can run directly.
        has_settings = "[testenv]" in tree.text(posixpath.join(folder, "tox.ini"))
        return "tox -e py" if has_settings and not python_test_files(tree, folder) else ""


class NoxLauncher(_EnvironmentLauncher):
    """Runs tests with nox."""

    name = "nox"

    def project_command(self, tree: FileTree, folder: str) -> str:
        session = re.search(r"(?m)^def (tests?)\(", tree.text(posixpath.join(folder, "noxfile.py")))
        return f"nox -s {session[1]}" if session and not python_test_files(tree, folder) else ""
