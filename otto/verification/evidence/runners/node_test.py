"""The runner for `node --test`."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.node_runner import (
    NODE_OPTIONS_WITH_VALUE,
    NodeProgramRunner,
    selected_files,
)
from otto.verification.evidence.runners.words import parse_arguments, program_name, without_options

_NOT_ESSENTIAL = {
    *("--test-reporter", "--test-reporter-destination", "--test-update-snapshots", "--test-rerun-failures"),
    *("--watch", "--watch-path", "--watch-preserve-output"),
}
_CHOOSES_TESTS = {
    *("--test-name-pattern", "--test-skip-pattern", "--test-only", "--test-shard"),
    "--experimental-test-tag-filter",
}
# The files that `node --test` runs when it is given none.
_DEFAULT_FILE = re.compile(r"(^|/)(test/.*|test|test-[^/]*|[^/]*[._-]test)\.[cm]?[jt]s$")


class NodeTestRunner(NodeProgramRunner):
    """Runs tests with `node --test`."""

    name = "node"

    def start_length(self, words: Sequence[str]) -> int:
        if not words or program_name(words[0]) not in ("node", "tsx"):
            return 0
        options = [argument.option for argument in parse_arguments(words[1:], NODE_OPTIONS_WITH_VALUE)]
        # The words after a script's name are the script's own.
        own_options = set(options[: options.index("")] if "" in options else options)
        return int("--test" in own_options and own_options.isdisjoint({"-h", "--help", "-v", "--version"}))

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return without_options(arguments, _NOT_ESSENTIAL, NODE_OPTIONS_WITH_VALUE)

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        essential = without_options(arguments, _NOT_ESSENTIAL | _CHOOSES_TESTS, NODE_OPTIONS_WITH_VALUE)
        # Without its paths, Node would not find tests whose names are unusual, or in some versions `.ts`.
        if all(_DEFAULT_FILE.search(path) and path.endswith("js") for path in _paths(essential)):
            return without_options(essential, {""}, NODE_OPTIONS_WITH_VALUE)
        return essential

    def project_command(self, tree: FileTree, folder: str) -> str:
        prefix = f"{folder}/" if folder else ""
        candidates = (
            path
            for path in tree.states
            if path.startswith(prefix) and _DEFAULT_FILE.search(path[len(prefix) :])
        )
        return "node --test" if any("node:test" in tree.text(path) for path in candidates) else ""

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        essential = self.essential_arguments(arguments)
        paths = _paths(essential)
        # Node runs any file that it is given, so only those that the check itself would run are given.
        files = [file for file in selected_files(selection, place) if _is_covered(file, paths)]
        if not files or any(re.search(r"[{($`]|^/|\.\.", path) for path in paths):
            return essential
        # Newer versions read each path as a pattern.
        if any(re.search(r"[][{}()*?!]|^-", file) for file in files):
            return essential
        return [*without_options(essential, {""}, NODE_OPTIONS_WITH_VALUE), *map(shlex.quote, files)]


def _paths(arguments: Sequence[str]) -> list[str]:
    parsed = parse_arguments(arguments, NODE_OPTIONS_WITH_VALUE)
    return [argument.value.removeprefix("./") for argument in parsed if not argument.option]


def _is_covered(file: str, paths: Sequence[str]) -> bool:
    """Whether `node --test` with these files, folders and patterns may run `file`."""
    if not paths:
        return bool(_DEFAULT_FILE.search(file))
    return any(
        fnmatchcase(file, path.replace("**/", "*"))
        or (_DEFAULT_FILE.search(file) and (path in ("", ".") or file.startswith(path.rstrip("/") + "/")))
        for path in paths
    )
