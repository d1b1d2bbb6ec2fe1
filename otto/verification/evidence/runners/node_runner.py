"""What the runners for `node --test`, Jest, Vitest and Mocha share."""

import re
from collections.abc import Collection, Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.manifests import read_manifest, table_at
from otto.verification.evidence.report import Report, Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.node_records import read_node_records
from otto.verification.evidence.runners.run_scripts import install_node_preload
from otto.verification.evidence.runners.words import parse_arguments, program_name

SCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
# More files than this could make the command line too long.
MAX_SELECTED_FILES = 100

NODE_OPTIONS_WITH_VALUE = {
    *("-r", "--require", "--import", "--loader", "--experimental-loader", "-C", "--conditions"),
    *("--env-file", "--env-file-if-exists", "--disable-warning", "--unhandled-rejections", "--watch-path"),
    *("--experimental-config-file", "--tsconfig", "--test-concurrency", "--test-coverage-branches"),
    *("--test-coverage-exclude", "--test-coverage-functions", "--test-coverage-include"),
    *("--test-coverage-lines", "--test-global-setup", "--test-isolation", "--experimental-test-isolation"),
    *("--test-name-pattern", "--test-skip-pattern", "--test-random-seed", "--test-reporter"),
    *("--test-reporter-destination", "--test-rerun-failures", "--test-shard", "--test-timeout"),
    "--experimental-test-tag-filter",
}


class NodeProgramRunner(Runner):
    """A runner that is a Node program, and so reports through `scripts/node_preload.cjs`."""

    def ask_for_report(self, place: RunPlace) -> None:
        install_node_preload(place)

    def read_report(self, output: str, place: RunPlace) -> Report | None:
        return read_node_records(place, self.name)


def script_start_length(words: Sequence[str], names: Collection[str]) -> int:
    """How many words start a script with one of these names, by itself or as in `node --flag path/name`."""
    if not words or program_name(words[0]) != "node":
        return 1 if words and program_name(words[0]) in names else 0
    length = 1
    for argument in parse_arguments(words[1:], NODE_OPTIONS_WITH_VALUE):
        length += len(argument.words)
        if not argument.option:
            return length if program_name(argument.value) in names else 0
    return 0


def selected_files(selection: Selection | None, place: RunPlace) -> list[str]:
    """The selection's files, relative to the run's folder. It is empty if the run can't be narrowed."""
    if not selection:
        return []
    prefix = f"{place.folder}/" if place.folder else ""
    paths = {test.file for test in selection.tests}
    # Vitest and Jest can also have tests in other kinds of file, such as `.vue`.
    paths |= {path for path in selection.files if path.startswith(prefix) or path.endswith(SCRIPT_SUFFIXES)}
    if len(paths) > MAX_SELECTED_FILES or not all(path and path.startswith(prefix) for path in paths):
        return []
    return sorted(path.removeprefix(prefix) for path in paths if place.tree.has_file(path))


def project_uses(tree: FileTree, folder: str, package: str) -> bool:
    """Whether the project in `folder` depends on `package`, or has a configuration for it."""
    prefix = f"{folder}/" if folder else ""
    suffixes = (*SCRIPT_SUFFIXES, ".json")
    if any(tree.has_file(f"{prefix}{package}.config{suffix}") for suffix in suffixes):
        return True
    manifest = read_manifest(tree, folder, "package.json")
    sections = (manifest, table_at(manifest, "dependencies"), table_at(manifest, "devDependencies"))
    return any(package in section for section in sections)


def with_camel_case_options(words: Sequence[str]) -> list[str]:
    """The words with `--test-name-pattern` written as `--testNamePattern`. Jest and Vitest accept both."""
    return [
        re.sub(r"^(--(?:no-)?)([a-z]+(?:-[a-z]+)+)", _to_camel_case, word) if _has_dashes(word) else word
        for word in words
    ]


def _has_dashes(word: str) -> bool:
    return "-" in word.partition("=")[0].removeprefix("--").removeprefix("no-")


def _to_camel_case(match: re.Match[str]) -> str:
    first, *others = match[2].split("-")
    return match[1] + first + "".join(part.capitalize() for part in others)
