"""Recognising rebuilt paths: dependencies, build output and caches, which undo doesn't save.

A path counts as rebuilt because of a name that only its tool uses, a project file beside it, or a *marker*
file inside it, such as `pyvenv.cfg`. `.gitignore` is not used, because ignored files such as `.env` may be
impossible to make again.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from otto.core.cache_folders import CACHES, is_cache
from otto.files.special_names import REBUILT_MARKERS, REBUILT_NAMES, is_rebuilt_name
from otto.snapshots.git_queries import has_files_in_git
from otto.snapshots.system_calls import created_ns

_GRADLE_BUILD_FILES = ("build.gradle", "build.gradle.kts")
# Folders with ordinary names, which are rebuilt only if one of these project files is beside them.
_PROJECT_FILES_BY_FOLDER = {
    "target": ("pom.xml",),
    "build": _GRADLE_BUILD_FILES,
    ".gradle": (*_GRADLE_BUILD_FILES, "settings.gradle", "settings.gradle.kts"),
}
# A project may commit fixtures or scripts under these names, so git is asked about them.
_MAY_BE_IN_GIT = (REBUILT_NAMES - CACHES) | _PROJECT_FILES_BY_FOLDER.keys()
_VIRTUAL_ENVIRONMENT_ENTRIES = frozenset(
    {"pyvenv.cfg", ".gitignore", ".lock", "CACHEDIR.TAG", "bin", "lib", "lib64", "include", "share"}
    | {"etc", "man", "Scripts", "Lib", "Include"}
)
_PYTHON_LIBRARY_FOLDER = re.compile(r"(python|pypy)\d\.\d+t?|site-packages")
# The first bytes that the Cache Directory Tagging Specification requires.
_CACHE_TAG_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
# A tool writes its marker at most this long after it starts to fill the folder.
_MARKER_SLACK_NS = 2 * 10**9
# If more paths than this change in a rebuilt folder, only the folder is reported.
_MAX_PATHS_NAMED = 2


def is_rebuilt_entry(folder: str, name: str, has_sibling: Callable[[str], bool]) -> bool:
    """Whether an entry of `folder` is rebuilt, judging by its name and the names beside it.

    `folder` ends in a slash. `has_sibling` tells whether it has an entry with a given name.
    """
    if is_rebuilt_name(name) or any(map(has_sibling, _PROJECT_FILES_BY_FOLDER.get(name, ()))):
        return name not in _MAY_BE_IN_GIT or not has_files_in_git(folder + name, _MAY_BE_IN_GIT)
    if name == "providers":
        return folder.endswith("/.terraform/")
    # A virtual environment may share its folder with the user's files, but its packages are still rebuilt.
    if folder.endswith(("/lib/", "/Lib/")) and _PYTHON_LIBRARY_FOLDER.fullmatch(name):
        return os.path.lexists(f"{folder}../pyvenv.cfg")
    return False


def is_rebuilt_folder(folder: str, names: Collection[str]) -> bool:
    """Whether a marker among `names` shows that all of `folder` is rebuilt. `folder` ends in a slash."""
    if "pyvenv.cfg" in names:
        return _is_only_a_virtual_environment(folder, names)
    if "conda-meta" in names:
        return os.path.lexists(f"{folder}conda-meta/history")
    return "CACHEDIR.TAG" in names and _is_tagged_cache(folder, names)


def _is_only_a_virtual_environment(folder: str, names: Collection[str]) -> bool:
    # A folder that existed before its environment may have had a `bin` of its own.
    folder_created = created_ns(folder)
    marker_created = created_ns(f"{folder}pyvenv.cfg")
    if folder_created and marker_created and folder_created < marker_created - _MARKER_SLACK_NS:
        return False
    return _VIRTUAL_ENVIRONMENT_ENTRIES.issuperset(names)


def _is_tagged_cache(folder: str, names: Collection[str]) -> bool:
    with suppress(OSError):
        descriptor = os.open(f"{folder}CACHEDIR.TAG", os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
        try:
            has_signature = os.read(descriptor, 64).startswith(_CACHE_TAG_SIGNATURE)
            tagged_at = os.fstat(descriptor).st_mtime_ns
        finally:
            os.close(descriptor)
        # A tag that was put among older files says nothing about them.
        earliest = tagged_at - _MARKER_SLACK_NS
        return has_signature and all(os.lstat(folder + name).st_mtime_ns >= earliest for name in names)
    return False


def summarize_rebuilt(root: str, paths: Iterable[str]) -> list[str]:
    """What to report for changes under a rebuilt path: the paths if there are few, or else "root/"."""
    changed = sorted(set(paths))
    if changed == [root] and not os.path.isdir(root):  # noqa: PTH112
        return changed
    if len(changed) <= _MAX_PATHS_NAMED and root not in changed and not is_cache(root.rpartition("/")[2]):
        return changed
    return [f"{root}/"]


class RebuiltRoots:
    """Finds the outermost rebuilt path around a path, by looking at the disk.

    It remembers the answer for each folder. That matters, because `rm -rf .venv` may remove the marker first.
    """

    def __init__(self) -> None:
        self._root_by_folder: dict[str, str] = {}

    def root_of(self, tracked_folder: str, path: str) -> str:
        """The outermost rebuilt path inside `tracked_folder` that is `path` or holds it, or else ""."""
        folder, _, name = path.rpartition("/")
        if root := self.root_of_folder(tracked_folder, folder):
            return root
        if is_rebuilt_entry(f"{folder}/", name, lambda sibling: os.path.lexists(f"{folder}/{sibling}")):
            return path
        return self._root_by_folder.get(path, "")

    def root_of_folder(self, tracked_folder: str, folder: str) -> str:
        """Like `root_of`, for a folder. The folder itself is also checked for a marker."""
        if len(folder) <= len(tracked_folder):
            return ""
        if folder not in self._root_by_folder:
            root = self.root_of(tracked_folder, folder)
            if not root and _has_valid_marker(folder):
                root = folder
            self._root_by_folder[folder] = root
        return self._root_by_folder[folder]

    def forget_ordinary_folders(self) -> None:
        """Forget the answers for folders that weren't rebuilt, because one of them may have a new marker."""
        self._root_by_folder = {folder: root for folder, root in self._root_by_folder.items() if root}


def _has_valid_marker(folder: str) -> bool:
    with suppress(OSError):
        if any(os.access(f"{folder}/{marker}", os.F_OK) for marker in REBUILT_MARKERS):
            return is_rebuilt_folder(f"{folder}/", os.listdir(folder))  # noqa: PTH208
    return False
