"""The paths that a command's own text says that it writes."""

import glob
import os
import posixpath
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from itertools import islice
from typing import Literal, NamedTuple

# "path" is that path alone, and "tree" all below it too. "new tree" is a tree only if the call made it.
Extent = Literal["path", "tree", "new tree"]
Change = Literal["any", "create", "edit", "remove"]

_MOST_SOURCES = 200


class WrittenPath(NamedTuple):
    """`pattern` is a shell glob with forward slashes. `change` is all that the command can do there."""

    pattern: str
    extent: Extent = "path"
    change: Change = "any"


class NamedCopy(NamedTuple):
    """A source of `cp`, `mv` or the like, which may be a glob, and the command's last argument."""

    source: str
    target: str
    moves: bool


class NamedWrites(NamedTuple):
    """Paths are absolute, or from where the command starts."""

    paths: tuple[WrittenPath, ...] = ()
    copies: tuple[NamedCopy, ...] = ()

    def resolve_from(self, folder: str) -> "NamedWrites":
        """With absolute paths, and with each copy as it will land among the files that are there now."""
        start = glob.escape(folder)
        paths = [path._replace(pattern=_whole(start, path.pattern)) for path in self.paths]
        copies = []
        for pattern, named_target, moves in self.copies:
            target = _whole(folder, named_target)
            found = islice(glob.iglob(_whole(start, pattern)), _MOST_SOURCES)  # noqa: PTH207
            for source in found if glob.has_magic(pattern) else [_whole(folder, pattern)]:
                source = source.replace(os.sep, "/")
                inside = posixpath.join(target, posixpath.basename(source))
                copies.append(NamedCopy(source, inside if os.path.isdir(target) else target, moves))  # noqa: PTH112
                paths += [WrittenPath(glob.escape(place), "new tree") for place in (target, inside)]
            if moves:
                paths.append(WrittenPath(_whole(start, pattern), "tree", "remove"))
        return NamedWrites(tuple(dict.fromkeys(paths)), tuple(copies))

    def covers(
        self, path: str, change: Change = "any", is_new: Callable[[str], bool] = lambda _: False
    ) -> bool:
        """Whether the command names this change to an absolute path, or made it to hold what it names."""
        parts = path.split("/")
        for pattern, extent, possible in self.paths:
            wanted = pattern.split("/")
            if "any" not in (change, possible) and change != possible:
                continue
            if not all(map(_matches, parts, wanted)):
                continue
            if len(parts) < len(wanted):
                covered = is_new(path)
            elif len(parts) == len(wanted) or extent == "tree":
                covered = True
            else:
                covered = extent == "new tree" and is_new("/".join(parts[: len(wanted)]))
            if covered:
                return True
        return False


def join_named_writes(several: Iterable[NamedWrites]) -> NamedWrites:
    return NamedWrites(tuple(path for one in several for path in one.paths))


def _whole(start: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(start, path))


def _matches(name: str, pattern: str) -> bool:
    """As in the shell, a wildcard doesn't match a leading dot."""
    return name == pattern or (fnmatchcase(name, pattern) and (name[:1] != "." or pattern[:1] == "."))
