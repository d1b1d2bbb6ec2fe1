"""The launcher for the scripts in `package.json`, run by npm, pnpm, Yarn or Bun."""

import posixpath
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.manifests import read_manifest, table_at
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.launchers.task_names import is_test_task
from otto.verification.evidence.runners.words import (
    has_option,
    parse_arguments,
    program_name,
    without_test_choices,
)

# Each package manager's command, and the lock files that show its use.
_MANAGERS = {
    "npm": ("npm test", ("package-lock.json",)),
    "pnpm": ("pnpm test", ("pnpm-lock.yaml",)),
    "yarn": ("yarn test", ("yarn.lock",)),
    "bun": ("bun run test", ("bun.lock", "bun.lockb")),
}
_MANAGER_WITH_VALUE = ("--prefix", "-w", "--workspace", "--filter", "-F", "-C", "--dir", "--cwd")
# Options that a script passes on to the common runners.
_CHOOSE_TESTS = (
    *("-t", "--testNamePattern", "--testPathPattern", "--testPathPatterns", "--test-name-pattern"),
    *("-g", "--grep"),
)
_WITH_VALUE = (*_MANAGER_WITH_VALUE, *_CHOOSE_TESTS, "-c", "--config")
_INESSENTIAL = (
    *("-s", "--silent", "--verbose", "--no-color", "--color", "--bail", "--watch", "--watchAll"),
    *("-u", "--update", "--updateSnapshot", "--update-snapshot", "--test-update-snapshots"),
)


class PackageScriptLauncher(Runner):
    """Runs tests with a script in `package.json`."""

    name = "npm"
    is_launcher = True

    def start_length(self, words: Sequence[str]) -> int:
        if not words or program_name(words[0]) not in _MANAGERS:
            return 0
        manager = program_name(words[0])
        names: list[str] = []
        length = 1
        for argument in parse_arguments(words[1:], _MANAGER_WITH_VALUE):
            length += len(argument.words)
            if not argument.option:
                names.append(argument.value)
                if _runs_test_script(manager, names):
                    return 0 if has_option(words, ("-h", "--help", "--listTests")) else length
        return 0

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        kept: list[str] = []
        previous = ""
        for argument in parse_arguments(arguments, _WITH_VALUE):
            # `--watchAll=false` is what makes some scripts end.
            is_dropped = argument.option in _INESSENTIAL and argument.value != "false"
            if not is_dropped and not (previous == "--bail" and argument.value.isdigit()):
                kept += argument.words
            previous = argument.option
        return _without_last_separator(kept)

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        essential = self.essential_arguments(arguments)
        return _without_last_separator(
            without_test_choices(essential, _CHOOSE_TESTS, _WITH_VALUE, _names_tests)
        )

    def project_command(self, tree: FileTree, folder: str) -> str:
        package = read_manifest(tree, folder, "package.json")
        script = table_at(package, "scripts").get("test")
        # `npm init` writes a script that only says so.
        if not isinstance(script, str) or not script.strip() or "no test specified" in script:
            return ""
        declared = str(package.get("packageManager")).partition("@")[0]
        return _MANAGERS[declared if declared in _MANAGERS else _manager_by_lock_file(tree, folder)][0]

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        return self.essential_arguments(arguments)


def _runs_test_script(manager: str, names: Sequence[str]) -> bool:
    """Whether these are all the positional arguments of a command that runs a test script."""
    if manager == "yarn" and names[0] == "workspace":
        names = names[2:]
    match names:
        case ["run" | "run-script", script]:
            return script != "check" and is_test_task(script)
        case [command] if manager == "npm":
            return command in ("test", "t", "tst")
        case [script]:
            return script != "check" and is_test_task(script)
    return False


def _manager_by_lock_file(tree: FileTree, folder: str) -> str:
    for manager, (_, lock_files) in _MANAGERS.items():
        if any(tree.has_file(posixpath.join(folder, name)) for name in lock_files):
            return manager
    return _manager_by_lock_file(tree, posixpath.dirname(folder)) if folder else "npm"


def _without_last_separator(words: list[str]) -> list[str]:
    return words[:-1] if words[-1:] == ["--"] else words


def _names_tests(text: str) -> bool:
    return "test" in text or "spec" in text
