"""The record of what commands may read in the hidden home folder, with the checks made on each addition.

The sandbox hides the user's home folder. A path in it that stays visible is an exception, and to "open" a
path means to make it one. `hidden_home.py` decides which paths to open.
"""

# Paths are strings here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH110, PTH112, PTH113, PTH114, PTH115, PTH118, PTH202, PTH207, PTH208

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otto.execution.sandbox.lists import home_lists
from otto.execution.sandbox.paths import change_stamp, is_within
from otto.masking.settings_files import without_credentials

_MAX_SETTINGS_BYTES = 1024 * 1024


class FollowedPath(NamedTuple):
    """A real path. It is `trusted` if no command could have made any symlink on the way to it."""

    path: str
    trusted: bool


class HomeExceptions:
    """The paths in the hidden home folder that stay visible. They are all real paths.

    A command must never be able to open more of the home folder by writing a file or a symlink. So a file or
    symlink in the `writable` folders never causes a path to be opened, unless that path is clearly a
    toolchain (see `is_toolchain`).
    """

    def __init__(self, home: str, writable: Sequence[str]) -> None:
        self.home = home
        self.readable: set[str] = set()
        # Files such as `.env` that lie in a readable folder, and stay hidden all the same.
        self.still_hidden: set[str] = set()
        # Folders whose names may be listed, though their files can't be read.
        self.listable_folders: set[str] = set()
        # The symlinks on the way to readable paths, with their targets.
        self.symlinks: dict[str, str] = {}
        # The settings files that hold a credential, with the text to show instead.
        self.cleaned_settings: dict[str, bytes] = {}
        self._writable = writable
        self._watched: dict[str, tuple[int, ...]] = {}
        self._followed = {"/": FollowedPath("/", trusted=True)}
        self._shared_folders = {
            home,
            *(os.path.realpath(f"{home}/{name}") for name in home_lists()["shared"]),
        }

    def is_current(self) -> bool:
        """Whether every path that the exceptions depend on is unchanged."""
        return all(change_stamp(path) == stamp for path, stamp in self._watched.items())

    def watch(self, path: str) -> None:
        """Note that the exceptions depend on `path`, so that `is_current` notices a change to it."""
        if path not in self._watched:
            self._watched[path] = change_stamp(path)

    def is_writable_by_commands(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self._writable)

    def contains_writable_folder(self, folder: str) -> bool:
        return any(is_within(writable, folder) for writable in self._writable)

    def is_shared_folder(self, folder: str) -> bool:
        """Whether it holds the data of many programs, as ~/.config does. Such a folder is never opened."""
        return folder in self._shared_folders

    def is_toolchain(self, folder: str) -> bool:
        """Whether it is a folder in the home folder that holds an installed language, such as a Python."""
        if not is_within(folder, self.home) or self.is_shared_folder(folder):
            return False
        return any(glob.glob(marker, root_dir=folder) for marker in home_lists()["markers"])

    def follow(self, path: str) -> FollowedPath:
        """Resolve `path`. Each symlink on the way that is in the home folder is kept for commands too."""
        if path in self._followed:
            return self._followed[path]
        parent, name = os.path.split(path.rstrip("/") or "/")
        if not name:
            return self._followed["/"]
        folder, trusted = self.follow(parent)
        entry = os.path.normpath(os.path.join(folder, name))
        if is_within(folder, self.home) and not self.is_writable_by_commands(folder):
            self.watch(folder)
        # This is set before the symlink is followed, so that a loop of symlinks ends here.
        self._followed[path] = FollowedPath(entry, trusted)
        with suppress(OSError, ValueError, RecursionError):
            target = os.readlink(entry)
            self.watch(folder)
            if is_within(entry, self.home):
                self.symlinks[entry] = target
            end = self.follow(os.path.join(folder, target))
            trusted = trusted and end.trusted and not self.is_writable_by_commands(entry)
            self._followed[path] = FollowedPath(end.path, trusted)
        return self._followed[path]

    def list_and_watch(self, folder: str) -> list[str]:
        """The names in `folder`, or none if it can't be read."""
        self.watch(folder)
        try:
            return os.listdir(folder)
        except (OSError, ValueError):
            return []

    def open(self, path: str) -> None:
        """Make a file or folder readable, except for credential files such as `.env` directly inside it."""
        real = self._openable_path(path)
        if not real or real in self.readable:
            return
        self.readable.add(real)
        names = self.list_and_watch(real) if os.path.isdir(real) else []
        self.still_hidden.update(f"{real}/{name}" for name in names if _is_env_file(real, name))
        for name in home_lists()["inner_settings"]:
            if name.partition("/")[0] in names:
                self.open_settings(f"{real}/{name}")

    def open_whole(self, path: str) -> None:
        """Make a folder readable with everything in it."""
        if real := self._openable_path(path):
            self.readable.add(real)

    def open_settings(self, path: str) -> None:
        """Make a settings file readable, with any credentials in it blanked out."""
        real = self._openable_path(path)
        if not real or not os.path.isfile(real):
            return
        self.watch(real)
        with suppress(OSError):
            if os.path.getsize(real) <= _MAX_SETTINGS_BYTES:
                text = Path(real).read_bytes()
                self.readable.add(real)
                cleaned = without_credentials(text)
                if cleaned != text:
                    self.cleaned_settings[real] = cleaned

    def _openable_path(self, path: str) -> str | None:
        """The real path, if it is something that exists in the home folder and may be opened."""
        real, trusted = self.follow(path)
        if not trusted or not is_within(real, self.home):
            return None
        if self.is_shared_folder(real) or self.is_writable_by_commands(real):
            return None
        return real if os.path.exists(real) else None


def _is_env_file(folder: str, name: str) -> bool:
    has_env_name = name in (".env", ".envrc", ".npmrc") or name.startswith(".env.")
    return has_env_name and os.path.isfile(f"{folder}/{name}") and not os.path.islink(f"{folder}/{name}")
