"""The base class of test runners, and what its methods are given.

A *word* is one argument of a command line as shell text, so it keeps its quotes and its wildcards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Report, Selection

# It holds the scratch folder's path. A runner's hooks record only while it is set, and they remove it for the
# tests that they run. So a runner that a test starts stays out of the report.
REPORT_FOLDER_VARIABLE = "OTTO_REPORT_FOLDER"


@dataclass(frozen=True, kw_only=True)
class RunPlace:
    """Where one run happens."""

    # The workspace's folder as the command sees it.
    root: Path
    # The folder in which the command starts, relative to `root`. It is "" for `root` itself.
    folder: str
    # The files that the command sees.
    tree: FileTree
    # An empty folder for reports. The command and Otto can both use it, at this path.
    scratch: Path
    # The command's environment variables. Runners change them in place.
    variables: dict[str, str]


class Runner:
    """A program that runs tests. The defaults suit one that Otto can't ask for anything."""

    name = ""
    # True for a program whose run can't be narrowed, and that may give no report. Most of these, such as
    # `make` and `tox`, start another runner.
    is_launcher: bool = False

    def start_length(self, words: Sequence[str]) -> int:
        """How many of the first words start this runner, as `python -m pytest` does.

        It is 0 if the command is something else, or runs no test, as `pytest --help` does. Wrappers such as
        `uv run` have already been removed from `words`.
        """
        return 0

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        """The arguments without those that only change the output, stop at a failure, or watch files."""
        return list(arguments)

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        """The essential arguments, also without those that choose or leave out tests."""
        return self.essential_arguments(arguments)

    def project_command(self, tree: FileTree, folder: str) -> str:
        """The command with which the project in `folder` runs its tests, or "" if it doesn't use this."""
        return ""

    def ask_for_report(self, place: RunPlace) -> None:
        """Make the runner write a report and go on past failures, whatever program starts it.

        This sets variables and writes files in `place.scratch`. It is called for every run of any runner,
        because `make test` may start this one.
        """

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        """The arguments for a run that Otto starts directly. Without `selection`, they choose the tests."""
        return list(arguments)

    def read_report(self, output: str, place: RunPlace) -> Report | None:
        """The results of the run that printed `output`, or None if this runner had no part in it."""
        return None

    def readable_output(self, output: str) -> str:
        """The output as a person would have seen it, had Otto not asked for a report."""
        return output
