"""The runner for `cargo test`."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.manifests import read_manifest
from otto.verification.evidence.report import Report, Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.cargo_output import read_cargo_output, text_of_cargo_output
from otto.verification.evidence.runners.run_scripts import allow_output_as_log, install_wrapper, wrapper_logs
from otto.verification.evidence.runners.words import (
    has_option,
    parse_arguments,
    program_name,
    unquoted,
    without_options,
)

# The options after `--` are those of the test program. No name has different meanings in the two.
_WITH_VALUE = {
    *("-p", "--package", "--exclude", "--bin", "--example", "--test", "--bench", "-F", "--features", "-j"),
    *("--jobs", "--profile", "--target", "--target-dir", "--manifest-path", "--message-format", "--color"),
    *("--config", "-Z", "-C", "--skip", "--format", "--test-threads", "--logfile", "--shuffle-seed"),
}
_NOT_ESSENTIAL = {
    *("-q", "--quiet", "-v", "-vv", "--verbose", "--color", "--message-format", "--no-fail-fast"),
    *("--fail-fast", "--timings", "--nocapture", "--no-capture", "--show-output", "--format", "--logfile"),
}
_CHOOSES_TARGETS = {
    *("--lib", "--bin", "--bins", "--test", "--tests", "--doc", "--example", "--examples", "--bench"),
    *("--benches", "--all-targets"),
}
_CHOOSES_PACKAGES = {"-p", "--package", "--exclude"}
_CHOOSES_NAMES = {"", "--skip", "--exact"}
_RUNS_NO_TEST = ("-h", "--help", "--no-run", "--list")
_MAX_SELECTED_TESTS = 200


class CargoRunner(Runner):
    """Runs tests with `cargo test`."""

    name = "cargo"

    def start_length(self, words: Sequence[str]) -> int:
        if not words or program_name(words[0]) != "cargo" or has_option(words, _RUNS_NO_TEST, _WITH_VALUE):
            return 0
        length = 1
        for argument in parse_arguments(words[1:], _WITH_VALUE):
            length += len(argument.words)
            if not argument.option and not argument.value.startswith("+"):
                return length if argument.value in ("test", "t") else 0
        return 0

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return _without(arguments, _NOT_ESSENTIAL)

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        dropped = _NOT_ESSENTIAL | _CHOOSES_TARGETS | _CHOOSES_PACKAGES | _CHOOSES_NAMES | {"--ignored"}
        words = _without(arguments, dropped)
        # Without `-p`, Cargo might test only the workspace's root package.
        if has_option(arguments, ("-p", "--package"), _WITH_VALUE) and not {"--workspace", "--all"} & {
            *words
        }:
            return ["--workspace", *words]
        return words

    def project_command(self, tree: FileTree, folder: str) -> str:
        if not tree.has_file(posixpath.join(folder, "Cargo.toml")):
            return ""
        manifest = read_manifest(tree, folder, "Cargo.toml")
        workspace = manifest.get("workspace")
        # By default, Cargo tests only the root package of a workspace that has one.
        has_members = (
            isinstance(workspace, dict) and "members" in workspace and "default-members" not in workspace
        )
        return "cargo test --workspace" if has_members and "package" in manifest else "cargo test"

    def ask_for_report(self, place: RunPlace) -> None:
        install_wrapper(place, "cargo", ".rs")

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        words = self.essential_arguments(arguments)
        if selection:
            words = _narrowed(words, selection, place)
        allow_output_as_log(place, "cargo")
        # The wrapper adds these too, but a `cargo` that is started by its path doesn't pass through it.
        return ["--no-fail-fast", "--message-format=json", *words]

    def read_report(self, output: str, place: RunPlace) -> Report | None:
        return read_cargo_output(wrapper_logs(place, "cargo", output), place)

    def readable_output(self, output: str) -> str:
        return text_of_cargo_output(output)


def _without(words: Sequence[str], dropped: Collection[str]) -> list[str]:
    kept = without_options(words, dropped, _WITH_VALUE)
    return kept[:-1] if kept[-1:] == ["--"] else kept


def _narrowed(words: list[str], selection: Selection, place: RunPlace) -> list[str]:
    """The arguments that run only the selection's test targets, and if possible only its tests."""
    options = {argument.option for argument in parse_arguments(words, _WITH_VALUE)}
    files = {*(file for file in selection.files if file.endswith(".rs")), *(t.unit for t in selection.tests)}
    targets = [_test_target(file, place) for file in sorted(files)]
    if all(targets) and options.isdisjoint(_CHOOSES_TARGETS | _CHOOSES_PACKAGES | {"--manifest-path"}):
        words = [*(shlex.quote(f"--test={target}") for target in targets), *words]
    # The id of a doc-test or of a whole target doesn't have this form.
    names = [re.fullmatch(rf"{re.escape(test.unit)}::(\S+)", test.id) for test in selection.tests]
    if (
        selection.files
        or not 0 < len(names) <= _MAX_SELECTED_TESTS
        or not all(names)
        or options & _CHOOSES_NAMES
    ):
        return words
    separator = [] if "--" in map(unquoted, words) else ["--"]
    return [*words, *separator, "--exact", *sorted({shlex.quote(name[1]) for name in names if name})]


def _test_target(file: str, place: RunPlace) -> str:
    """The name of the test target that is this file, or "" if that isn't certain."""
    folder, name = posixpath.split(file)
    if folder != posixpath.join(place.folder, "tests") or not place.tree.has_file(file):
        return ""
    manifest = read_manifest(place.tree, place.folder, "Cargo.toml")
    is_plain = "package" in manifest and "test" not in manifest and "workspace" not in manifest
    return name.removesuffix(".rs") if is_plain and "autotests" not in str(manifest["package"]) else ""
