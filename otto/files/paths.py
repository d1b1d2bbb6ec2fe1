"""Which paths the file tools may touch."""

import asyncio
import os
import stat
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from otto.config.permission_rules import PermissionRules
from otto.core.errors import ToolError
from otto.core.executor import Executor
from otto.core.text import one_line, well_formed
from otto.files.hard_links import HardLinks, names_of, overwrite, relink
from otto.files.similar_names import existing_spelling

if TYPE_CHECKING:
    from otto.files.denied import DeniedFiles
    from otto.files.search import FileSearcher

_MAX_PATH = 4000
_MAX_NAME = 255
_MAX_LINKS = 40


@dataclass(frozen=True)
class Workspace:
    """`root` and `extra` may be changed, `readable` only read, and `hidden` neither.

    `rules` gives the person's permission rules as they now stand. `environ` is the person's environment.
    """

    root: Path
    extra: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    rules: Callable[[], PermissionRules] = PermissionRules
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ, compare=False, repr=False)
    on_host: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", _real(self.root))
        for name in ("extra", "readable", "hidden"):
            object.__setattr__(self, name, real_paths(getattr(self, name)))

    def resolve(self, name: str, *, write: bool = False) -> Path:
        """The real, absolute path for `name`, or a `ToolError` if it is out of bounds."""
        check_path_text(name)
        written = self.root / os.path.expanduser(name)  # noqa: PTH111 (Path raises on "~draft")
        path = _real(existing_spelling(written))
        shown = one_line(name)
        if any(path.is_relative_to(folder) for folder in self.readable):
            if write:
                raise ToolError(f"{shown} is read-only. Write inside the workspace, {self.root}.")
        elif self.is_hidden(str(path)):
            raise ToolError(
                f"{shown} is private to Otto or holds credentials, so the file tools can't use it."
            )
        elif not any(path.is_relative_to(folder) for folder in (self.root, *self.extra)):
            leads = "is" if Path(name) == path else f"leads to {one_line(str(path))},"
            raise ToolError(
                f"{shown} {leads} outside the workspace, {self.root}. "
                "Use a path inside it, or ask the person to add the folder with --add-dir."
            )
        return path

    async def find(self, name: str, *, write: bool = False) -> Path:
        """As `resolve`, but it finds a look-alike name in a container too."""
        return self.resolve(name, write=write)

    def denied_files(self, tool: str = "read_file") -> "DeniedFiles":
        """The files that the deny rules, as they now stand, keep `tool` from showing."""
        from otto.files.denied import DeniedFiles

        return DeniedFiles(self.rules(), self.root, tool, on_host=self.on_host)

    async def denied_among(self, paths: Iterable[str], tool: str) -> dict[str, str]:
        """Those of these absolute paths that `tool` may not show, each with the deny rule against it."""

        def judge() -> dict[str, str]:
            denied = self.denied_files(tool)
            return {path: rule for path in paths if (rule := denied.denying_rule(path))} if denied else {}

        return await asyncio.to_thread(judge)

    def hard_links(self, path: Path) -> HardLinks:
        """It blocks while it searches the workspace, which it does only for a file with several links."""
        try:
            status = path.stat()
        except OSError:
            return HardLinks()
        if status.st_nlink < 2 or not stat.S_ISREG(status.st_mode):
            return HardLinks()
        # Making, moving or removing a link changes the time, unless a folder above it is what moved.
        key = (path, status.st_ino, status.st_nlink, status.st_ctime_ns)
        links = self._hard_links.get(key)
        if links is None or not all(map(os.path.lexists, links.inside)):
            names = names_of(status, (self.root, *self.extra)) - {path}
            inside = tuple(sorted(name for name in names if self._may_change(name)))
            links = self._hard_links[key] = HardLinks(inside, status.st_nlink > len(inside) + 1)
        return links

    async def write(self, executor: Executor, path: Path, data: bytes) -> HardLinks:
        """Write a file so that its links in the workspace agree, and any others keep the old content."""
        links = await asyncio.to_thread(self.hard_links, path)
        if links.inside and not links.outside:
            await asyncio.to_thread(overwrite, path, data)
        else:
            await executor.write(path, data)
            await asyncio.to_thread(relink, path, links.inside)
        return links

    def is_hidden(self, path: str) -> bool:
        """Whether a resolved path is hidden. It takes text, as listings ask for every file."""
        key = _key(path)
        return any(key.startswith(hidden) and not key.startswith(bar) for hidden, bar in self._hidden_keys)

    def display_name(self, path: Path) -> str:
        """A name that `resolve` turns back into `path`."""
        return self.relative_name(path)

    def relative_name(self, path: Path) -> str:
        """Relative to the root where it can be, else absolute."""
        return well_formed(
            (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()
        )

    def searcher(self, executor: Executor) -> "FileSearcher":
        from otto.files.search import FileSearcher

        return FileSearcher(self, executor)

    def _may_change(self, path: Path) -> bool:
        return not self.is_hidden(str(path)) and not any(map(path.is_relative_to, self.readable))

    @cached_property
    def _hard_links(self) -> dict[tuple[Path, int, int, int], HardLinks]:
        return {}

    @cached_property
    def _hidden_keys(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each hidden place, with the places in it that stay open."""
        folders = [_key(folder) for folder in (self.root, *self.extra)]
        readable = [_key(folder) for folder in self.readable]
        return [
            (hidden, (*readable, *(folder for folder in folders if folder.startswith(hidden))))
            for hidden in map(_key, self.hidden)
        ]


def _real(path: Path) -> Path:
    name = os.path.expanduser(path)  # noqa: PTH111
    # realpath gives up at a symlink loop, and what it returns may hold more links.
    for _ in range(_MAX_LINKS):
        name, previous = os.path.realpath(name), name
        if name == previous:
            return Path(name)
    raise ToolError(f"{one_line(str(path))} leads round a loop of symlinks. Use the file's real path.")


def real_paths(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Scores of them share a few folders, each of which is resolved once."""
    folder = cache(_real)

    def real(path: Path) -> Path:
        # On Windows, resolving also corrects a name's letter case.
        plain = path.is_absolute() and path.name not in ("", "..") and os.name != "nt"
        return folder(path.parent) / path.name if plain and not os.path.islink(path) else _real(path)  # noqa: PTH114

    return tuple(map(real, paths))


def _key(path: str | Path) -> str:
    key = os.path.normcase(path).rstrip(os.sep) + os.sep
    # macOS ignores case by default, and resolving a path there doesn't correct it.
    return key.casefold() if sys.platform == "darwin" else key


def check_path_text(name: str) -> None:
    if not name.strip():
        raise ToolError("The path is empty. Give one such as src/main.py.")
    if (
        len(name) > _MAX_PATH
        or well_formed(name) != name
        or any(char < " " for char in name)
        or any(len(part) > _MAX_NAME for part in Path(name).parts)
    ):
        raise ToolError(f'"{one_line(name, 60)}" is not a path. Give only the path, such as src/main.py.')


def folder_prefix(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"
