"""The paths whose changes a session records for undo, and how those paths are written in the log."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from otto.core.lazy_regex import lazy_compile
from otto.files.path_text import folder_prefix
from otto.files.special_names import is_git_name
from otto.files.workspace import Workspace

# Names that Windows treats as a path, an NTFS data stream, a device or another file's name.
_UNSAFE_ON_WINDOWS = lazy_compile(r"(?i).*[\\:].*|.*[. ]|(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


class TrackedScope:
    """The tracked paths: all that is in the workspace `root` and the `extra` folders, and not `hidden`."""

    def __init__(self, root: Path, extra: Sequence[Path], hidden: Sequence[Path]) -> None:
        workspace = Workspace(root, tuple(extra), hidden=tuple(hidden))
        self.root = workspace.root
        folders = list(dict.fromkeys((workspace.root, *workspace.extra)))
        # The tracked folders. One may be inside another, and a path belongs to the first that holds it.
        self.folders = sorted(folders, key=lambda folder: -len(folder.parts))
        self.hidden = workspace.hidden
        self.is_hidden = workspace.is_hidden
        # A scan calls `is_hidden` only for the entries that have one of these names, which is much faster.
        self.hidden_names = {path.name.casefold() for path in self.hidden}
        # Text that differs for any two scopes. It is part of a saved snapshot's name.
        self.key = repr([str(path) for path in (*folders, *workspace.hidden)])
        self._root_prefix = folder_prefix(self.root)

    def name_of(self, path: Path) -> str:
        """The path relative to the workspace if it is inside it, and otherwise the absolute path."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def relative(self, path: str) -> str:
        """Like `name_of`, for an absolute path that is text with forward slashes."""
        return path.removeprefix(self._root_prefix)

    def absolute(self, name: str) -> str:
        """The absolute path for a name that `relative` returned."""
        return name if os.path.isabs(name) else self._root_prefix + name  # noqa: PTH117

    def split(self, path: Path) -> tuple[Path, tuple[str, ...]] | None:
        """The tracked folder that holds an absolute path, and the parts of the path below that folder.

        It is None if the path isn't tracked, or has a part that could lead to some other file.
        """
        folder = next((folder for folder in self.folders if path.is_relative_to(folder)), None)
        if folder is None or folder == path or self.is_hidden(str(path)):
            return None
        parts = path.parts[len(folder.parts) :]
        for part in parts:
            if part == os.pardir or "\0" in part or (is_git_name(part) and part != ".git"):
                return None
            if sys.platform == "win32" and _UNSAFE_ON_WINDOWS.fullmatch(part):
                return None
        return folder, parts
