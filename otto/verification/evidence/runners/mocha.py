"""The runner for Mocha."""

from collections.abc import Sequence

from otto.verification.evidence.runners.node_runner import NodeProgramRunner, script_start_length
from otto.verification.evidence.runners.words import has_option, without_options

_WITH_VALUE = ("-R", "--reporter")
_NOT_ESSENTIAL = (*_WITH_VALUE, "-b", "--bail", "-w", "--watch", "-c", "--color", "-C", "--no-color")
_RUNS_NO_TEST = ("-h", "--help", "-V", "--version", "--dry-run", "--list-interfaces", "--list-reporters")


class MochaRunner(NodeProgramRunner):
    """Runs tests with Mocha."""

    name = "mocha"
    # All files share one process, and any of them may set up the others. So a run can't be narrowed.
    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        length = script_start_length(words, ("mocha", "_mocha", "mocha.js"))
        return 0 if has_option(words[length:], _RUNS_NO_TEST) else length

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(arguments, _NOT_ESSENTIAL, _WITH_VALUE)
