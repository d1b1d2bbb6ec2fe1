"""Choosing the commands that run a project's whole test suites.

Several commands may run the same tests, as `make test` and `pytest` often do. A *suite* is what one runner
finds from one folder. A command is chosen only if it runs a suite that no command before it does.

A check is *declared* if the project's own files give it. Its *parts* are the runners that it starts.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from otto.verification.evidence.check import Check
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.command_line import checks_in
from otto.verification.evidence.finding.corrections import corrected_checks
from otto.verification.evidence.finding.launched_checks import is_launcher, launched_checks
from otto.verification.evidence.finding.project_folders import declared_checks, folders_up_from
from otto.verification.evidence.finding.wrappers import TIME_LIMIT, split_wrappers
from otto.verification.evidence.runners.node_runner import SCRIPT_SUFFIXES
from otto.verification.evidence.runners.registry import runner_named
from otto.verification.evidence.runners.words import unquoted
from otto.verification.evidence.test_files.paths import defines_tests

# The runners whose tests each of these runs too.
_ALSO_RUNS = {"pytest": ("unittest",), "tox": ("pytest", "unittest"), "nox": ("pytest", "unittest")}
# The endings of the test files of each runner that finds its tests below the folder that it starts in.
_TEST_SUFFIXES = {
    "pytest": (".py",),
    "unittest": (".py",),
    "go": (".go",),
    "node": SCRIPT_SUFFIXES,
    "jest": SCRIPT_SUFFIXES,
    "vitest": SCRIPT_SUFFIXES,
}
# With these options, Jest and Vitest look for other test files.
_CHOOSES_ANOTHER_SUITE = re.compile(r"-[cr]|--(config|root|dir|projects|workspace|test-?([mM]atch|[rR]egex))")
# A time limit that suited a few tests would cut the whole suite short, and these variables can choose tests.
# It matches such words as `timeout -s KILL 60 ` and `export PYTEST_ADDOPTS="-k add" && `.
_NARROWING_WRAPPER = re.compile(
    rf"""{TIME_LIMIT.pattern}|(?<!\S)(export )?PYTEST_ADDOPTS=("[^"]*"|'[^']*'|\S*) (&& )?"""
)
# With one of these options, a command reads other settings or another folder, and may find fewer tests.
_OTHER_SETTINGS_OPTION = re.compile(
    r"""(?x) (?<!\S) ( -[cC] | --config(-file)? | --(root|rootDir|roots|testMatch|testRegex|dir|directory|cwd)
    | --(prefix|filter|manifest-path|projects) | -short | -pl | (-w|--workspace)(?=[ =][\w@.]) ) (?![\w-])
    | \b(testpaths|norecursedirs|python_(files|classes|functions))="""
)


def find_project_tests(
    tree: FileTree,
    *,
    corrected: Sequence[str] | None,
    saved: Sequence[str],
    ran: Sequence[Check],
    changed: Sequence[str],
) -> list[Check]:
    """The checks that run the project's tests. It blocks.

    `tree` has the files as they were at the start. `corrected` is the person's own list of commands, which
    replaces all else. `saved` are the saved checks, `ran` the worker's checks in order, and `changed` the
    paths that the work changed.
    """
    if corrected is not None:
        return corrected_checks(corrected, tree.root)
    declared = declared_checks(tree, changed)
    choice = _SuiteChoice(tree)
    for command in saved:
        for check in checks_in(command, tree.root):
            if check.runner:
                choice.offer(check)
    # The worker's last try is the likeliest to work.
    widened = [_widened(check, tree) for check in reversed(ran) if check.runner]
    whole = [check for check in widened if not is_launcher(check) or _is_declared(check, declared)]
    for check in sorted(whole, key=lambda check: len(check.folder)):
        choice.offer(check, may_be_partial=bool(_OTHER_SETTINGS_OPTION.search(check.command)))
    # A launcher that does more than start its runner comes before that runner.
    for check in sorted(declared, key=lambda check: not _adds_to_runner(check, declared, tree)):
        choice.offer(check, is_declared=True)
    # Another task, such as `make test-unit`, may run only a part. So it can't stand for a declared suite.
    for check in widened:
        choice.offer(check)
    return choice.checks


class _SuiteChoice:
    """The checks that have been chosen so far, and the suites that they run."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        # Each chosen check, with its parts.
        self._chosen: dict[Check, list[Check]] = {}
        # The chosen checks that can't stand for a declared suite.
        self._partial: set[Check] = set()

    @property
    def checks(self) -> list[Check]:
        return list(self._chosen)

    def offer(self, check: Check, *, is_declared: bool = False, may_be_partial: bool = False) -> None:
        """Choose the check, unless those chosen already run all of its tests."""
        parts = [one for one in launched_checks(check, self._tree) if one.runner] or [check]
        if all(self._is_run(part, is_declared=is_declared) for part in parts):
            return
        if is_launcher(check):
            # A launcher that runs several suites replaces the plain commands for each of them.
            for other in self.checks:
                if any(
                    _is_same_command(part, other) or _is_extended_by(other, part, check) for part in parts
                ):
                    del self._chosen[other]
        self._chosen[check] = parts
        if may_be_partial:
            self._partial.add(check)

    def _is_run(self, part: Check, *, is_declared: bool) -> bool:
        """Whether a chosen check runs this one's suite. A declared one needs its options too."""
        options = (
            set(runner_named(part.runner).whole_suite_arguments(part.arguments)) if is_declared else set()
        )
        return any(
            self._covers(other, part)
            and (options <= set(other.arguments) or other.runner != part.runner)
            and (other.arguments == part.arguments or not _names_test_file(other))
            for check, parts in self._chosen.items()
            if not (is_declared and check in self._partial)
            for other in parts
        )

    def _covers(self, chosen: Check, part: Check) -> bool:
        """Whether `chosen` finds all the tests of `part`, going by their runners and folders."""
        if part.runner not in (chosen.runner, *_ALSO_RUNS.get(chosen.runner, ())):
            return False
        if chosen.folder == part.folder:
            return True
        if chosen.folder in folders_up_from(part.folder):
            # A folder with a project of its own has its own settings and dependencies.
            own = runner_named(part.runner).project_command(self._tree, part.folder)
            manifest = posixpath.join(chosen.folder, "Cargo.toml")
            is_member = part.runner == "cargo" and "[workspace" in self._tree.text(manifest)
            return is_member or not own
        if part.folder in folders_up_from(chosen.folder) and part.runner in _TEST_SUFFIXES:
            return _test_files(self._tree, part) == _test_files(self._tree, chosen)
        return False


def _names_test_file(check: Check) -> bool:
    """Whether a check is still limited to certain files, because its runner can't widen it."""
    return any(defines_tests(unquoted(word)) and "*" not in word for word in check.arguments)


def _widened(check: Check, tree: FileTree) -> Check:
    """The worker's check, without whatever narrows it to some of the tests."""
    runner = runner_named(check.runner)
    arguments = tuple(runner.whole_suite_arguments(check.arguments))
    if not runner.is_launcher:
        # The project may need arguments to reach all its tests, such as `--workspace`.
        for own in checks_in(runner.project_command(tree, check.folder), tree.root):
            if set(own.arguments).isdisjoint(arguments) or set(own.arguments) > set(arguments):
                arguments = (*own.arguments, *(word for word in arguments if word not in own.arguments))
    return replace(check, start=_NARROWING_WRAPPER.sub("", check.start), arguments=arguments)


def _is_declared(check: Check, declared: Sequence[Check]) -> bool:
    """Whether a launcher runs the same task as one of the project's own commands, whatever wraps it."""
    return any(
        (own.runner, own.folder, own.arguments) == (check.runner, check.folder, check.arguments)
        and own.start.split()[-1] == check.start.split()[-1]
        for own in declared
    )


def _adds_to_runner(check: Check, declared: Sequence[Check], tree: FileTree) -> bool:
    """Whether a check is a launcher that does more than start a runner that Otto can start itself."""
    parts = launched_checks(check, tree)
    if not is_launcher(check) or len(parts) != 1:
        return is_launcher(check)
    part = parts[0]
    named = [_test_files(tree, part, word) for word in part.arguments]
    if named and all(named) and set().union(*named) == _test_files(tree, part):
        # Its arguments only name the folders that hold all the tests.
        part = replace(part, arguments=())
    plain = [own for own in declared if not is_launcher(own)]
    # A variable that only Otto's own command sets, such as `PYTHONPATH`, is nothing that the launcher adds.
    plain += [replace(own, start=re.sub(r"^(\w+=\S* )+", "", own.start)) for own in plain]
    return not any(
        _is_same_command(part, own) and (_names_environment(own) or not _names_environment(part))
        for own in plain
    )


def _is_extended_by(plain: Check, part: Check, launcher: Check) -> bool:
    """Whether a package script starts the same installed runner as `plain` does, with further options."""
    return (
        launcher.runner == "npm"
        and part.runner in ("jest", "vitest")
        and not any(map(_CHOOSES_ANOTHER_SUITE.match, part.arguments))
        and runner_named(part.runner).whole_suite_arguments(part.arguments) == list(part.arguments)
        and _is_same_command(replace(part, arguments=()), plain)
    )


def _names_environment(check: Check) -> bool:
    """Whether a check says where its runner is installed, as `uv run pytest` and `.venv/bin/pytest` do."""
    wrappers, words = split_wrappers(check.start.split())
    return any(not wrapper.is_variable for wrapper in wrappers) or "/" in "".join(words[:1])


def _test_files(tree: FileTree, check: Check, below: str = ".") -> set[str]:
    """The test files for a check's runner that are in its folder, or in the folder `below` that one."""
    folder = posixpath.normpath(posixpath.join(check.folder, below))
    prefix = "" if folder == "." else f"{folder}/"
    suffixes = _TEST_SUFFIXES.get(check.runner, ())
    paths = (path for path in tree.states if path.startswith(prefix) and path.endswith(suffixes))
    return set(filter(defines_tests, paths))


def _is_same_command(first: Check, second: Check) -> bool:
    """Whether two checks start one runner in the same way, apart from how they find its program."""

    def settings(check: Check) -> tuple[object, ...]:
        return check.runner, check.folder, check.arguments, re.findall(r"\w+=\S*|&&", check.start)

    return settings(first) == settings(second)
