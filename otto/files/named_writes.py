"""The paths that a shell command will write, as far as its text shows, such as `out` in `ls > out`."""

import glob
import os
import posixpath
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from itertools import islice
from typing import Literal, NamedTuple

# An extent says how much a write to a path covers. "path" is the path alone, and "tree" includes everything
# below it. "new tree" is a tree if the command created the path, and otherwise the path alone.
Extent = Literal["path", "tree", "new tree"]
WriteKind = Literal["any", "create", "edit", "remove"]

# A glob that is the source of a copy or a move is expanded to at most this many paths.
_MAX_COPY_SOURCES = 200


class WrittenPath(NamedTuple):
    """A path that a command writes, as a glob with forward slashes. `change` is what it can do there."""

    pattern: str
    extent: Extent = "path"
    change: WriteKind = "any"


class NamedCopy(NamedTuple):
    """One source of a command such as `cp` or `mv`, which may be a glob, and the command's last argument."""

    source: str
    target: str
    moves: bool


class NamedWrites(NamedTuple):
    """All that one command's text says it writes. Paths are absolute, or relative to its working folder."""

    paths: tuple[WrittenPath, ...] = ()
    copies: tuple[NamedCopy, ...] = ()

    def resolve_from(self, folder: str) -> "NamedWrites":
        """Make the paths absolute, and work out from the disk where each copied or moved file will end up."""
        escaped_folder = glob.escape(folder)
        paths = [path._replace(pattern=_absolute(escaped_folder, path.pattern)) for path in self.paths]
        copies = []
        for copy in self.copies:
            target = _absolute(folder, copy.target)
            source_pattern = _absolute(escaped_folder, copy.source)
            if glob.has_magic(copy.source):
                sources = list(islice(glob.iglob(source_pattern), _MAX_COPY_SOURCES))  # noqa: PTH207
            else:
                sources = [_absolute(folder, copy.source)]
            for source in sources:
                source = source.replace(os.sep, "/")
                inside_target = posixpath.join(target, posixpath.basename(source))
                destination = inside_target if os.path.isdir(target) else target  # noqa: PTH112
                copies.append(NamedCopy(source, destination, copy.moves))
                paths += [WrittenPath(glob.escape(path), "new tree") for path in (target, inside_target)]
            if copy.moves:
                paths.append(WrittenPath(source_pattern, "tree", "remove"))
        return NamedWrites(tuple(dict.fromkeys(paths)), tuple(copies))

    def covers(
        self, path: str, change: WriteKind = "any", is_new: Callable[[str], bool] = lambda _: False
    ) -> bool:
        """Whether the command's text accounts for this change to an absolute path.

        A new folder above a named path counts too. `is_new` says whether the command created a path.
        """
        parts = path.split("/")
        for pattern, extent, possible_change in self.paths:
            pattern_parts = pattern.split("/")
            if "any" not in (change, possible_change) and change != possible_change:
                continue
            if not all(map(_matches, parts, pattern_parts)):
                continue
            if len(parts) < len(pattern_parts):
                covered = is_new(path)
            elif len(parts) == len(pattern_parts) or extent == "tree":
                covered = True
            else:
                covered = extent == "new tree" and is_new("/".join(parts[: len(pattern_parts)]))
            if covered:
                return True
        return False


def join_named_writes(commands: Iterable[NamedWrites]) -> NamedWrites:
    """The paths of several commands together, without their copies."""
    return NamedWrites(tuple(path for command in commands for path in command.paths))


def _absolute(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _matches(name: str, pattern: str) -> bool:
    """Match one part of a path. As in the shell, a wildcard doesn't match a leading dot."""
    if name == pattern:
        return True
    return fnmatchcase(name, pattern) and (pattern.startswith(".") or not name.startswith("."))
