"""The runner for Python's unittest."""

import posixpath
import shlex
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Report, Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.python_projects import (
    module_start_length,
    python_command,
    python_test_files,
    uses_pytest,
)
from otto.verification.evidence.runners.python_reports import install_hooks, read_records, write_settings
from otto.verification.evidence.runners.words import has_option, without_options

_WITH_VALUE = (
    "-k",
    "-s",
    "--start-directory",
    "-p",
    "--pattern",
    "-t",
    "--top-level-directory",
    "--durations",
)
_INESSENTIAL = ("-v", "--verbose", "-q", "--quiet", "-f", "--failfast", "--locals", "--durations")


class UnittestRunner(Runner):
    """Runs tests with Python's unittest."""

    name = "unittest"

    def start_length(self, words: Sequence[str]) -> int:
        length = module_start_length(words, "unittest")
        return 0 if has_option(words[length:], ("-h", "--help"), _WITH_VALUE) else length

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(arguments, _INESSENTIAL, _WITH_VALUE)

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        essential = without_options(self.essential_arguments(arguments), ("-k",), _WITH_VALUE)
        if essential[:1] == ["discover"]:
            return essential
        return without_options(essential, ("",), _WITH_VALUE)

    def project_command(self, tree: FileTree, folder: str) -> str:
        files = [
            path for path in python_test_files(tree, folder) if posixpath.basename(path).startswith("test")
        ]
        if not files or uses_pytest(tree, folder):
            return ""
        if tree.has_file(posixpath.join(folder, "manage.py")):
            # Django's tests need the settings and the database that this script provides.
            return ""
        command = f"{python_command(tree, folder)} -m unittest"
        # Discovery enters only packages, so it has to start in the innermost folder that isn't one.
        start = posixpath.dirname(min(files, key=lambda path: path.count("/")))
        while start != folder and tree.has_file(f"{start}/__init__.py"):
            start = posixpath.dirname(start)
        if start == folder:
            return command
        return f"{command} discover -s {shlex.quote(posixpath.relpath(f'/{start}', f'/{folder}'))}"

    def ask_for_report(self, place: RunPlace) -> None:
        install_hooks(place)

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        write_settings(place, selection=selection, is_direct=True)
        return list(arguments)

    def read_report(self, output: str, place: RunPlace) -> Report | None:
        return read_records(self.name, place)
