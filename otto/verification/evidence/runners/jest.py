"""The runner for Jest."""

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
from otto.verification.evidence.runners.words import Argument, has_option, parse_arguments

# Each of these takes all the words up to the next option.
_WITH_LIST = {
    *("--coveragePathIgnorePatterns", "--coverageReporters", "--ignoreProjects", "--moduleDirectories"),
    *("--moduleFileExtensions", "--modulePathIgnorePatterns", "--modulePaths", "--projects", "--reporters"),
    *("--roots", "--selectProjects", "--setupFiles", "--setupFilesAfterEnv", "--snapshotSerializers"),
    *("--testMatch", "--testPathIgnorePatterns", "--testPathPattern", "--testPathPatterns", "--testRegex"),
    *("--transformIgnorePatterns", "--unmockedModulePathPatterns", "--watchPathIgnorePatterns"),
}
_WITH_VALUE = _WITH_LIST | {
    *("-c", "--config", "-t", "--testNamePattern", "-w", "--maxWorkers", "--cacheDirectory"),
    *("--changedSince", "--collectCoverageFrom", "--coverageDirectory", "--coverageProvider"),
    *("--coverageThreshold", "--env", "--filter", "--globalSetup", "--globalTeardown", "--globals"),
    *("--haste", "--maxConcurrency", "--moduleNameMapper", "--notifyMode", "--openHandlesTimeout"),
    *("--outputFile", "--preset", "--prettierPath", "--resolver", "--rootDir", "--runner", "--seed"),
    *("--shard", "--testEnvironment", "--testEnvironmentOptions", "--testFailureExitCode"),
    *("--testResultsProcessor", "--testRunner", "--testSequencer", "--testTimeout", "--transform"),
    *("--workerIdleMemoryLimit", "--workerGracefulExitTimeout"),
}
# Those from `-o` on choose tests by the state of git or of an earlier run, which differs between views.
_NOT_ESSENTIAL = {
    *("-b", "--bail", "--ci", "--color", "--colors", "--no-color", "--no-colors", "-e", "--expand"),
    *("--json", "--outputFile", "--reporters", "--silent", "--verbose", "--noStackTrace", "--notify"),
    *("--useStderr", "-u", "--updateSnapshot", "--watch", "--watchAll", "--no-watch", "--no-watchAll"),
    *("--no-coverage", "--logHeapUsage", "-o", "--onlyChanged", "-f", "--onlyFailures", "--lastCommit"),
    "--changedSince",
}
_CHOOSES_FILES = {"", "--testPathPattern", "--testPathPatterns", "--runTestsByPath", "--findRelatedTests"}
_CHOOSES_TESTS = _CHOOSES_FILES | {
    *("-t", "--testNamePattern", "--testPathIgnorePatterns", "--selectProjects", "--ignoreProjects"),
    *("--shard", "--filter"),
}
_RUNS_NO_TEST = {
    *("-h", "--help", "--version", "--init", "--listTests", "--showConfig", "--clearCache"),
    "--collectTests",
}


class JestRunner(NodeProgramRunner):
    """Runs tests with Jest."""

    name = "jest"

    def start_length(self, words: Sequence[str]) -> int:
        length = script_start_length(words, ("jest", "jest.js"))
        arguments = with_camel_case_options(words[length:])
        return 0 if has_option(arguments, _RUNS_NO_TEST, _WITH_VALUE) else length

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return _without([word for word in arguments if word != "--coverage=false"], _NOT_ESSENTIAL)

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        return _without(self.essential_arguments(arguments), _CHOOSES_TESTS)

    def project_command(self, tree: FileTree, folder: str) -> str:
        return "npx --no-install jest" if project_uses(tree, folder, "jest") else ""

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        essential = self.essential_arguments(arguments)
        files = selected_files(selection, place)
        if not files or any(
            argument.option in {*_CHOOSES_FILES, "--shard"} for argument in _parse(essential)
        ):
            return essential
        # Jest reads each one as a regular expression.
        patterns = (re.sub(r"[^\w/]", ".", file) + "$" for file in files)
        return [*map(shlex.quote, patterns), "--passWithNoTests", *essential]


def _parse(words: Sequence[str]) -> list[Argument]:
    """Like `parse_arguments`, but an option also has the rest of its list, or a value such as `false`."""
    arguments: list[Argument] = []
    for argument in parse_arguments(with_camel_case_options(words), _WITH_VALUE):
        last = arguments[-1] if arguments and not argument.option else None
        is_flag_value = re.fullmatch(r"true|false|\d+", argument.value)
        if last and (last.option in _WITH_LIST or (last.option and not last.value and is_flag_value)):
            arguments[-1] = last._replace(words=last.words + argument.words)
        else:
            arguments.append(argument)
    return arguments


def _without(words: Sequence[str], dropped: Collection[str]) -> list[str]:
    kept = [argument for argument in _parse(words) if argument.option not in dropped]
    # Once the option between them is gone, a list would take a pattern that follows it.
    if any(argument.option in _WITH_LIST for argument in kept) and "--" not in words:
        kept.sort(key=lambda argument: bool(argument.option))
    return [word for argument in kept for word in argument.words]
