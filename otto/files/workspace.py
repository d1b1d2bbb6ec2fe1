"""The workspace: which paths the file tools may read and change."""

import asyncio
import os
import stat
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from otto.config.permission_rules import PermissionRules
from otto.core.errors import ToolError
from otto.core.executor import Executor
from otto.core.text import one_line, well_formed
from otto.files.hard_links import HardLinks, find_links, overwrite_in_place, relink
from otto.files.path_text import check_path_text, expand_and_resolve, real_paths
from otto.files.similar_names import existing_spelling

if TYPE_CHECKING:
    from otto.files.denied import DeniedFiles
    from otto.files.search import FileSearcher


@dataclass(frozen=True)
class Workspace:
    """The folders that the file tools work in.

    Files in `root` and `extra` may be read and changed. Files in `readable` may only be read. Paths in
    `hidden` may not be used at all. `rules` returns the user's current permission rules, and `environ` is
    the user's environment.
    """

    root: Path
    extra: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    rules: Callable[[], PermissionRules] = PermissionRules
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ, compare=False, repr=False)
    # Whether the files are on this machine, and not in a container.
    on_host: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", expand_and_resolve(self.root))
        for name in ("extra", "readable", "hidden"):
            object.__setattr__(self, name, real_paths(getattr(self, name)))

    def resolve(self, name: str, *, write: bool = False) -> Path:
        """The real, absolute path for `name`. Raises `ToolError` if the tools may not use it."""
        check_path_text(name)
        given = self.root / os.path.expanduser(name)  # noqa: PTH111 (Path raises on "~draft")
        path = expand_and_resolve(existing_spelling(given))
        shown = one_line(name)
        if any(path.is_relative_to(folder) for folder in self.readable):
            if write:
                raise ToolError(f"{shown} is read-only. Write inside the workspace, {self.root}.")
        elif self.is_hidden(str(path)):
            raise ToolError(
                f"{shown} is private to Otto or holds credentials, so the file tools can't use it."
            )
        elif not any(path.is_relative_to(folder) for folder in (self.root, *self.extra)):
            verb = "is" if Path(name) == path else f"leads to {one_line(str(path))},"
            raise ToolError(
                f"{shown} {verb} outside the workspace, {self.root}. "
                "Use a path inside it. The person can change the workspace with /workspace in the chat, "
                "or start Otto with --add-dir to add a folder."
            )
        return path

    async def find(self, name: str, *, write: bool = False) -> Path:
        """The same as `resolve`. A container's workspace overrides it, to look up how a name is spelled."""
        return self.resolve(name, write=write)

    def denied_files(self, tool: str = "read_file") -> "DeniedFiles":
        """The files that the current deny rules forbid `tool` to show."""
        from otto.files.denied import DeniedFiles

        return DeniedFiles(self.rules(), self.root, tool, on_host=self.on_host)

    async def denied_among(self, paths: Iterable[str], tool: str) -> dict[str, str]:
        """Those of the absolute `paths` that `tool` may not show, each with the rule that denies it."""

        def find_denied() -> dict[str, str]:
            denied = self.denied_files(tool)
            if not denied:
                return {}
            return {path: rule for path in paths if (rule := denied.denying_rule(path))}

        return await asyncio.to_thread(find_denied)

    def hard_links(self, path: Path) -> HardLinks:
        """A file's other hard links. If it has any, this blocks while it searches the workspace for them."""
        try:
            status = path.stat()
        except OSError:
            return HardLinks()
        if status.st_nlink < 2 or not stat.S_ISREG(status.st_mode):
            return HardLinks()
        # Making, moving or removing a link updates the change time. Moving a folder above a link doesn't,
        # so the cached links are also checked to exist.
        key = (path, status.st_ino, status.st_nlink, status.st_ctime_ns)
        links = self._hard_link_cache.get(key)
        if links is None or not all(map(os.path.lexists, links.inside)):
            others = find_links(status, (self.root, *self.extra)) - {path}
            inside = tuple(sorted(other for other in others if self._may_change(other)))
            links = HardLinks(inside, outside=status.st_nlink > len(inside) + 1)
            self._hard_link_cache[key] = links
        return links

    async def write(self, executor: Executor, path: Path, data: bytes) -> HardLinks:
        """Write a file. Its hard links in the workspace get the new content, and any others keep the old."""
        links = await asyncio.to_thread(self.hard_links, path)
        if links.inside and not links.outside:
            await asyncio.to_thread(overwrite_in_place, path, data)
        else:
            await executor.write(path, data)
            await asyncio.to_thread(relink, path, links.inside)
        return links

    def is_hidden(self, path: str) -> bool:
        """Whether a resolved path is hidden. It takes a `str` for speed, as listings ask about every file."""
        key = _prefix_key(path)
        return any(
            key.startswith(hidden) and not key.startswith(exceptions)
            for hidden, exceptions in self._hidden_keys
        )

    def display_name(self, path: Path) -> str:
        """The name to show the model, which `resolve` turns back into `path`."""
        return self.relative_name(path)

    def relative_name(self, path: Path) -> str:
        """The path relative to the root, or the absolute path if it is outside the root."""
        name = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return well_formed(name.as_posix())

    def searcher(self, executor: Executor) -> "FileSearcher":
        from otto.files.search import FileSearcher

        return FileSearcher(self, executor)

    def _may_change(self, path: Path) -> bool:
        return not self.is_hidden(str(path)) and not any(map(path.is_relative_to, self.readable))

    @cached_property
    def _hard_link_cache(self) -> dict[tuple[Path, int, int, int], HardLinks]:
        return {}

    @cached_property
    def _hidden_keys(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each hidden path, with the folders inside it that may still be used."""
        folders = [_prefix_key(folder) for folder in (self.root, *self.extra)]
        readable = [_prefix_key(folder) for folder in self.readable]
        return [
            (hidden, (*readable, *(folder for folder in folders if folder.startswith(hidden))))
            for hidden in map(_prefix_key, self.hidden)
        ]


def _prefix_key(path: str | Path) -> str:
    """A form of the path for which `startswith` tests whether one path is inside another."""
    key = os.path.normcase(path).rstrip(os.sep) + os.sep
    # macOS ignores case by default, and resolving a path there doesn't correct it.
    return key.casefold() if sys.platform == "darwin" else key
