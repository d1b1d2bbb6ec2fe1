"""The runner for Vitest."""

import re
import shlex
from collections.abc import Collection, Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.node_runner import (
    NodeProgramRunner,
    project_uses,
    script_start_length,
    selected_files,
    with_camel_case_options,
)
from otto.verification.evidence.runners.words import Argument, parse_arguments, unquoted

_WITH_VALUE = {
    *("-r", "--root", "-c", "--config", "-t", "--testNamePattern", "--dir", "--reporter", "--outputFile"),
    *("--mode", "--workspace", "--pool", "--execArgv", "--vmMemoryLimit", "--maxWorkers", "--minWorkers"),
    *("--environment", "--shard", "--testTimeout", "--hookTimeout", "--bail", "--retry", "--diff"),
    *("--exclude", "--project", "--slowTestThreshold", "--teardownTimeout", "--maxConcurrency"),
    *("--attachmentsDir", "--configLoader", "--tagsFilter", "--coverage.provider", "--coverage.reporter"),
    *("--coverage.include", "--coverage.exclude", "--coverage.reportsDirectory", "--browser.name"),
    *("--sequence.seed", "--typecheck.tsconfig"),
}
# The next word is the value of each of these, unless it is an option.
_WITH_OPTIONAL_VALUE = ("--changed", "--api")
# `--changed` chooses tests by the state of git, which differs between views.
_NOT_ESSENTIAL = {
    *("--reporter", "--outputFile", "--silent", "--hideSkippedTests", "--color", "--no-color"),
    *("--clearScreen", "--logHeapUsage", "--expandSnapshotDiff", "--printConsoleTrace", "--bail", "-u"),
    *("--update", "-w", "--watch", "--no-watch", "--run", "--ui", "--open", "--api", "--no-coverage"),
    "--changed",
}
_CHOOSES_TESTS = {"", "-t", "--testNamePattern", "--exclude", "--project", "--shard", "--tagsFilter"}
_RUNS_NO_TEST = {
    "-h",
    "--help",
    "-v",
    "--version",
    "--clearCache",
    "--listTags",
    "--mergeReports",
    "--standalone",
}


class VitestRunner(NodeProgramRunner):
    """Runs tests with Vitest."""

    name = "vitest"

    def start_length(self, words: Sequence[str]) -> int:
        length = script_start_length(words, ("vitest", "vitest.mjs"))
        if not length or any(argument.option in _RUNS_NO_TEST for argument in _parse(words[length:])):
            return 0
        subcommand = unquoted(words[length]) if len(words) > length else ""
        if subcommand in ("init", "list", "bench", "complete"):
            return 0
        return length + 1 if subcommand in ("run", "watch", "dev") else length

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return _without([word for word in arguments if word != "--coverage=false"], _NOT_ESSENTIAL)

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        return _without(self.essential_arguments(arguments), _CHOOSES_TESTS)

    def project_command(self, tree: FileTree, folder: str) -> str:
        return "npx --no-install vitest run" if project_uses(tree, folder, "vitest") else ""

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        essential = self.essential_arguments(arguments)
        files = selected_files(selection, place)
        options = {argument.option for argument in _parse(essential)}
        if not files or options & {"", "--shard", "-r", "--root", "--dir"}:
            return essential
        # A filter is matched against each project's own paths, unless it is absolute.
        paths = ((place.root / place.folder / file).as_posix() for file in files)
        return [*map(shlex.quote, paths), "--passWithNoTests", *essential]


def _parse(words: Sequence[str]) -> list[Argument]:
    """Like `parse_arguments`, but with optional values, and with `--outputFile.x` as `--outputFile`."""
    words = with_camel_case_options(words)
    output_files = {word for word in words if word.startswith("--outputFile.") and "=" not in word}
    arguments: list[Argument] = []
    for argument in parse_arguments(words, _WITH_VALUE | output_files):
        last = arguments[-1] if arguments and not argument.option else None
        is_flag_value = re.fullmatch(r"true|false|passed-only|\d+", argument.value)
        if last and last.option and not last.value and (is_flag_value or last.option in _WITH_OPTIONAL_VALUE):
            arguments[-1] = Argument(last.option, argument.value, last.words + argument.words)
        elif argument.option.startswith("--outputFile."):
            arguments.append(argument._replace(option="--outputFile"))
        else:
            arguments.append(argument)
    return arguments


def _without(words: Sequence[str], dropped: Collection[str]) -> list[str]:
    return [word for argument in _parse(words) if argument.option not in dropped for word in argument.words]
