"""Finding the projects of a workspace, and the test commands that their own files give."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import cache

from otto.verification.evidence.check import Check
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.command_line import checks_in
from otto.verification.evidence.runners.registry import RUNNERS
from otto.verification.evidence.test_files.paths import is_in_test_folder

MAX_PROJECTS = 8

# A folder with one of these files is a project.
_PROJECT_FILES = frozenset(
    {"pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt", "package.json"}
    | {"Cargo.toml", "go.mod", "pom.xml", "build.gradle", "build.gradle.kts", "Makefile"}
)
# For these tools, a change in one member of a build can break the tests of another, so the whole build runs.
# The top of such a build has this file, with this text in it.
_WHOLE_BUILD_MARKS = {
    "cargo": ("Cargo.toml", "[workspace"),
    "maven": ("pom.xml", "<modules>"),
    "gradle": ("settings.gradle", "include"),
}
_OTHER_PEOPLES_FOLDERS = frozenset({"vendor", "third_party", "node_modules"})


def declared_checks(tree: FileTree, changed: Sequence[str]) -> list[Check]:
    """The declared checks: the test commands that the files of the changed paths' projects give.

    A path belongs to the nearest project above it that has tests. With no change, it is the workspace's own
    project, or else those below it.
    """
    projects = _project_folders(tree)

    @cache
    def checks_of(folder: str) -> list[Check]:
        return _checks_of_folder(tree, folder) if folder in projects else []

    folders: dict[str, None] = {}
    for changed_folder in dict.fromkeys(map(posixpath.dirname, changed)):
        owner = next((folder for folder in folders_up_from(changed_folder) if checks_of(folder)), None)
        if owner is not None:
            folders[owner] = None
    if not changed:
        outermost_first = sorted(projects, key=lambda folder: (bool(folder), folder.count("/"), folder))
        for folder in outermost_first[: MAX_PROJECTS * 4]:
            if folders.keys().isdisjoint(folders_up_from(folder)) and checks_of(folder):
                folders[folder] = None
    checks = []
    for folder in list(folders)[:MAX_PROJECTS]:
        for check in checks_of(folder):
            builds = (one for one in checks_of(_build_folder(tree, check)) if one.runner == check.runner)
            checks.append(next(builds, check))
    return list(dict.fromkeys(checks))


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
