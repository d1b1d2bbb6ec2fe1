"""What tools rebuild, and so need not be kept: dependencies, build output and caches.

Each is told by what it is: a name that only its tool uses, the file beside it, or a marker inside it.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from otto.core.cache_folders import CACHES, is_cache
from otto.snapshots.git_queries import holds_tracked_files
from otto.snapshots.system_calls import created_ns

TEMPORARY_FILE = re.compile(r"\.otto-[0-9a-f]{12}\.tmp")
REBUILT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})

_NAMES = (
    CACHES
    | {"node_modules", ".tox", ".nox", ".eggs", "CMakeFiles", ".dart_tool", ".zig-cache"}
    | {".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit"}
)
_ENDINGS = (".egg-info", ".tsbuildinfo")
_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
# Folders with everyday names, which are a tool's only beside one of its project files.
_BESIDE = {"target": ("pom.xml",), "build": _GRADLE[:2], ".gradle": _GRADLE}
_MAY_BE_TRACKED = (_NAMES - CACHES) | _BESIDE.keys()
_ENVIRONMENT = frozenset(
    {"pyvenv.cfg", ".gitignore", ".lock", "CACHEDIR.TAG", "bin", "lib", "lib64", "include", "share"}
    | {"etc", "man", "Scripts", "Lib", "Include"}
)
_PYTHON_LIBRARY = re.compile(r"(python|pypy)\d\.\d+t?|site-packages")
# The first bytes that the Cache Directory Tagging Specification requires.
_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
_MARKER_SLACK_NS = 2 * 10**9
_NAMED_IN_A_FOLDER = 2


def is_rebuilt_name(name: str) -> bool:
    return name in _NAMES or name.endswith(_ENDINGS) or bool(TEMPORARY_FILE.fullmatch(name))


def is_rebuilt_entry(folder: str, name: str, beside: Callable[[str], bool]) -> bool:
    """Whether tools rebuild one entry of a folder, whose path ends in a slash. `beside` finds the others."""
    if is_rebuilt_name(name) or any(map(beside, _BESIDE.get(name, ()))):
        # A project may keep fixtures or scripts under such a name.
        return name not in _MAY_BE_TRACKED or not holds_tracked_files(folder + name, _MAY_BE_TRACKED)
    if name == "providers":
        return folder.endswith("/.terraform/")
    # An environment that shares its folder with other files still owns its packages.
    if folder.endswith(("/lib/", "/Lib/")) and _PYTHON_LIBRARY.fullmatch(name):
        return os.path.lexists(f"{folder}../pyvenv.cfg")
    return False


def is_rebuilt_folder(folder: str, names: Collection[str]) -> bool:
    """Whether a marker shows that tools rebuild all of a folder, whose path ends in a slash."""
    if "pyvenv.cfg" in names:
        # A folder that was there before its environment may have had a `bin` of its own.
        made, marked = created_ns(folder), created_ns(f"{folder}pyvenv.cfg")
        return _ENVIRONMENT.issuperset(names) and not (made and marked and made < marked - _MARKER_SLACK_NS)
    if "conda-meta" in names:
        return os.path.lexists(f"{folder}conda-meta/history")
    if "CACHEDIR.TAG" not in names:
        return False
    with suppress(OSError):
        handle = os.open(f"{folder}CACHEDIR.TAG", os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
        try:
            signed, tagged = os.read(handle, 64).startswith(_CACHE_SIGNATURE), os.fstat(handle).st_mtime_ns
        finally:
            os.close(handle)
        # A tag that was dropped among older files says nothing about them.
        oldest = tagged - _MARKER_SLACK_NS
        return signed and all(os.lstat(folder + name).st_mtime_ns >= oldest for name in names)
    return False


def shortened(root: str, paths: Iterable[str]) -> list[str]:
    """The changed paths under a rebuilt folder if they are few, and otherwise the folder."""
    found = sorted(set(paths))
    if found == [root] and not os.path.isdir(root):  # noqa: PTH112
        return found
    if len(found) <= _NAMED_IN_A_FOLDER and root not in found and not is_cache(root.rpartition("/")[2]):
        return found
    return [f"{root}/"]


class RebuiltPlaces:
    """Finds the rebuilt folder around a path by looking at the disk, and remembers each folder's answer.

    The memory matters: `rm -rf .venv` may remove the marker first.
    """

    def __init__(self) -> None:
        self._roots: dict[str, str] = {}

    def root(self, top: str, path: str) -> str:
        """The outermost rebuilt path below `top` that is `path` or holds it, or "" if there is none."""
        folder, _, name = path.rpartition("/")
        if found := self.of_folder(top, folder):
            return found
        if is_rebuilt_entry(f"{folder}/", name, lambda other: os.path.lexists(f"{folder}/{other}")):
            return path
        return self._roots.get(path, "")

    def of_folder(self, top: str, folder: str) -> str:
        """As `root`, for a folder, which may hold a marker itself."""
        if len(folder) <= len(top):
            return ""
        if folder not in self._roots:
            self._roots[folder] = self.root(top, folder) or (folder if _is_marked(folder) else "")
        return self._roots[folder]

    def look_again(self) -> None:
        """A marker is being made, so a folder that wasn't rebuilt may now be."""
        self._roots = {folder: root for folder, root in self._roots.items() if root}


def _is_marked(folder: str) -> bool:
    with suppress(OSError):
        if any(os.access(f"{folder}/{marker}", os.F_OK) for marker in REBUILT_MARKERS):
            return is_rebuilt_folder(f"{folder}/", os.listdir(folder))  # noqa: PTH208
    return False
