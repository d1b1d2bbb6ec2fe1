"""Which paths are recorded, and what a record calls them."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from otto.files.path_text import folder_prefix
from otto.files.workspace import Workspace

# Windows and macOS take these spellings for `.git` too.
_GIT = re.compile(r"(\.git|git~1)[. ]*", re.IGNORECASE)
_UNSEEN = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_WINDOWS_ALIAS = re.compile(r".*[\\:].*|.*[. ]|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def is_git_name(name: str) -> bool:
    return bool(_GIT.fullmatch(_UNSEEN.sub("", name)))


class TrackedScope:
    def __init__(self, root: Path, extra: Sequence[Path], hidden: Sequence[Path]) -> None:
        workspace = Workspace(root, tuple(extra), hidden=tuple(hidden))
        self.root = workspace.root
        self.is_hidden = workspace.is_hidden
        every = list(dict.fromkeys((workspace.root, *workspace.extra)))
        # Innermost first, so that a path belongs to one of them only.
        self.tops = sorted(every, key=lambda top: -len(top.parts))
        self.hidden = workspace.hidden
        # A quick test that clears most names.
        self.hidden_names = {path.name.casefold() for path in self.hidden}
        self._prefix = folder_prefix(self.root)
        self.key = repr([str(path) for path in (*every, *workspace.hidden)])

    def name(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def short(self, path: str) -> str:
        """As `name`, for a path with forward slashes."""
        return path.removeprefix(self._prefix)

    def whole(self, name: str) -> str:
        """The absolute path for what `short` gave."""
        return name if os.path.isabs(name) else self._prefix + name  # noqa: PTH117

    def split(self, path: Path) -> tuple[Path, tuple[str, ...]] | None:
        """The folder that holds an absolute path and the way down from it. None if it is out of bounds."""
        top = next((top for top in self.tops if path.is_relative_to(top)), None)
        if top is None or top == path or self.is_hidden(str(path)):
            return None
        parts = path.parts[len(top.parts) :]
        for part in parts:
            if part == os.pardir or "\0" in part or (is_git_name(part) and part != ".git"):
                return None
            if sys.platform == "win32" and _WINDOWS_ALIAS.fullmatch(part):
                return None
        return top, parts
