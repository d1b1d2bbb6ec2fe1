"""The places in a hidden home folder that commands may read, as they are being collected."""

# Paths are text here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH110, PTH112, PTH113, PTH114, PTH115, PTH118, PTH202, PTH207, PTH208

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from otto.execution.sandbox.lists import lists
from otto.execution.sandbox.paths import change_stamp, is_within
from otto.masking.settings_files import without_credentials

_MAX_SETTINGS_BYTES = 1024 * 1024


class Openings:
    """Paths are real, and lie in the home folder.

    `opened` may be read, apart from `hidden`. Of `listed` folders only the names may be. `links` are the
    symlinks on the way to them. `cleaned` has the text to show for each settings file that holds a
    credential. `stamps` has everything that was looked at, so that a change can be noticed.
    """

    def __init__(self, home: str, writable: Sequence[str]) -> None:
        self.home, self._writable = home, writable
        self.opened: set[str] = set()
        self.listed: set[str] = set()
        self.hidden: set[str] = set()
        self.links: dict[str, str] = {}
        self.cleaned: dict[str, bytes] = {}
        self.stamps: dict[str, tuple[int, ...]] = {}
        self._resolved: dict[str, tuple[str, bool]] = {"/": ("/", True)}
        self._shared = {home, *(os.path.realpath(f"{home}/{name}") for name in lists("home")["shared"])}

    def is_current(self) -> bool:
        return all(change_stamp(path) == before for path, before in self.stamps.items())

    def watch(self, path: str) -> None:
        if path not in self.stamps:
            self.stamps[path] = change_stamp(path)

    def can_be_forged(self, path: str) -> bool:
        """Whether a command can write there, so that what it says must open nothing private."""
        return any(is_within(path, folder) for folder in self._writable)

    def leads_to_writable(self, folder: str) -> bool:
        return any(is_within(writable, folder) for writable in self._writable)

    def is_shared(self, folder: str) -> bool:
        return folder in self._shared

    def resolve(self, path: str) -> tuple[str, bool]:
        """The real path, and whether no command could have made a symlink on the way to it."""
        if path in self._resolved:
            return self._resolved[path]
        parent, name = os.path.split(path.rstrip("/") or "/")
        if not name:
            return "/", True
        folder, trusted = self.resolve(parent)
        here = os.path.normpath(os.path.join(folder, name))
        if is_within(folder, self.home) and not self.can_be_forged(folder):
            self.watch(folder)
        # Set first, so that a loop of symlinks ends here.
        self._resolved[path] = here, trusted
        with suppress(OSError, ValueError, RecursionError):
            target = os.readlink(here)
            self.watch(folder)
            if is_within(here, self.home):
                self.links[here] = target
            end, trusted_end = self.resolve(os.path.join(folder, target))
            self._resolved[path] = end, trusted and trusted_end and not self.can_be_forged(here)
        return self._resolved[path]

    def names_in(self, folder: str) -> list[str]:
        self.watch(folder)
        try:
            return os.listdir(folder)
        except (OSError, ValueError):
            return []

    def open(self, path: str) -> None:
        """A file, or a folder apart from the credentials that are usually kept at its top."""
        if not (place := self._private_place(path)) or place in self.opened:
            return
        self.opened.add(place)
        names = self.names_in(place) if os.path.isdir(place) else []
        self.hidden.update(f"{place}/{name}" for name in names if _is_env_file(place, name))
        for name in lists("home")["inner_settings"]:
            if name.partition("/")[0] in names:
                self.open_settings(f"{place}/{name}")

    def open_whole(self, path: str) -> None:
        if place := self._private_place(path):
            self.opened.add(place)

    def open_settings(self, path: str) -> None:
        if not (place := self._private_place(path)) or not os.path.isfile(place):
            return
        self.watch(place)
        with suppress(OSError):
            if os.path.getsize(place) <= _MAX_SETTINGS_BYTES:
                text = Path(place).read_bytes()
                self.opened.add(place)
                if (cleaned := without_credentials(text)) != text:
                    self.cleaned[place] = cleaned

    def is_toolchain(self, folder: str) -> bool:
        if not is_within(folder, self.home) or self.is_shared(folder):
            return False
        return any(glob.glob(marker, root_dir=folder) for marker in lists("home")["markers"])

    def _private_place(self, path: str) -> str:
        """Where the path leads, if that is something in the home folder which may be opened."""
        place, trusted = self.resolve(path)
        if (
            not trusted
            or not is_within(place, self.home)
            or self.is_shared(place)
            or self.can_be_forged(place)
        ):
            return ""
        return place if os.path.exists(place) else ""


def _is_env_file(folder: str, name: str) -> bool:
    named = name in (".env", ".envrc", ".npmrc") or name.startswith(".env.")
    return named and os.path.isfile(f"{folder}/{name}") and not os.path.islink(f"{folder}/{name}")
