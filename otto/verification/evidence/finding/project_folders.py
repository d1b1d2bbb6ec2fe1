"""Finding the projects of a workspace, and the test commands that their own files give."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice

from otto.verification.evidence.check import Check
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.command_line import checks_in
from otto.verification.evidence.finding.dependent_projects import dependent_projects
from otto.verification.evidence.runners.registry import RUNNERS
from otto.verification.evidence.test_files.paths import defines_tests, is_in_test_folder

# A task runs at most this many test commands, apart from those that the user chose.
MAX_TEST_COMMANDS = 32

# A folder with one of these files is a project.
_PROJECT_FILES = frozenset(
    {"pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt", "package.json"}
    | {"Cargo.toml", "go.mod", "go.work", "pom.xml", "build.gradle", "build.gradle.kts", "Makefile"}
)
# For these tools, a change in one member of a build can break the tests of another, so the whole build runs.
# The top of such a build has this file, with this text in it.
_WHOLE_BUILD_MARKS = {
    "cargo": ("Cargo.toml", "[workspace"),
    "go": ("go.work", "use"),
    "maven": ("pom.xml", "<modules>"),
    "gradle": ("settings.gradle", "include"),
}
_OTHER_PEOPLES_FOLDERS = frozenset({"vendor", "third_party", "node_modules"})


def declared_checks(tree: FileTree, changed: Sequence[str]) -> list[Check]:
    """The declared checks: the test commands that the files of the changed paths' projects give.

    A path belongs to the nearest project above it that has tests. The projects that depend on a changed one
    count too. With no change, it is the workspace's own project, or else those below it.
    """
    projects = _project_folders(tree)

    @cache
    def checks_of(folder: str) -> list[Check]:
        return _checks_of_folder(tree, folder) if folder in projects else []

    def tested_projects(folders: Iterable[str]) -> Iterator[str]:
        """For each folder, the nearest project at or above it that has tests."""
        for folder in folders:
            yield from islice(filter(checks_of, folders_up_from(folder)), 1)

    changed_folders = dict.fromkeys(map(posixpath.dirname, changed))
    changed_projects = [
        next(folder for folder in folders_up_from(one) if folder in projects) for one in changed_folders
    ]
    if changed:
        dependents = dependent_projects(tree, projects, changed_projects)
        # A dependent without tests of its own is no reason to run those of a project above it.
        with_tests = (folder for folder in dependents if checks_of(folder) or _has_test_files(tree, folder))
        candidates = tested_projects(chain(changed_projects, with_tests))
    else:
        candidates = _outermost_projects(projects, checks_of)
    checks: dict[Check, None] = {}
    for folder in candidates:
        for check in checks_of(folder):
            builds = (one for one in checks_of(_build_folder(tree, check)) if one.runner == check.runner)
            checks[next(builds, check)] = None
        # One project past the limit is enough to tell that some can't be tested.
        if len({check.folder for check in checks}) > MAX_TEST_COMMANDS:
            break
    return list(checks)


def _has_test_files(tree: FileTree, folder: str) -> bool:
    return any(defines_tests(path) for path in tree.states if path.startswith(f"{folder}/"))


def _outermost_projects(projects: Iterable[str], checks_of: Callable[[str], list[Check]]) -> Iterator[str]:
    """The projects that have tests, and lie inside no other project that has."""
    found: set[str] = set()
    for folder in sorted(projects, key=lambda folder: (bool(folder), folder.count("/"), folder)):
        if found.isdisjoint(folders_up_from(folder)) and checks_of(folder):
            found.add(folder)
            yield folder


def _build_folder(tree: FileTree, check: Check) -> str:
    """The top of the build that the check's folder is a member of, or else that folder."""
    if check.runner not in _WHOLE_BUILD_MARKS:
        return check.folder
    name, mark = _WHOLE_BUILD_MARKS[check.runner]
    for folder in folders_up_from(check.folder):
        if any(mark in tree.text(posixpath.join(folder, name + suffix)) for suffix in ("", ".kts")):
            return folder
    return check.folder


def folders_up_from(folder: str) -> Iterator[str]:
    """The folder and each one above it, ending with "" for the workspace."""
    while folder.strip("/"):
        yield folder
        folder = posixpath.dirname(folder)
    yield ""


def _project_folders(tree: FileTree) -> set[str]:
    """The workspace and each folder with a project file, apart from samples that tests use."""
    files = (path for path in tree.states if path.rpartition("/")[2] in _PROJECT_FILES)
    return {""} | {
        posixpath.dirname(path)
        for path in files
        if not is_in_test_folder(path) and _OTHER_PEOPLES_FOLDERS.isdisjoint(path.split("/"))
    }


def _checks_of_folder(tree: FileTree, folder: str) -> list[Check]:
    commands = filter(None, (runner.project_command(tree, folder) for runner in RUNNERS))
    return [
        Check(check.start, check.arguments, folder, check.runner)
        for command in commands
        for check in checks_in(command, tree.root)
    ]
