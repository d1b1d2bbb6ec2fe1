"""Deciding which folders' ignore files apply to a listing or a search, on this machine or in a container."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from otto.core.executor import Executor
from otto.files.ignore_patterns import IGNORE_FILES, IgnorePatterns, is_ignored, parse_patterns
from otto.files.path_text import folder_prefix

# No real pattern mentions this name, so only a pattern that ignores everything matches it.
ANY_NAME = "otto-any-name"


@dataclass(frozen=True)
class IgnoreScope:
    """The ignore files that apply to a search: those in `top` and below it.

    ripgrep can read all the ignore files above a folder, or none of them. `suits_ripgrep` is false when
    only some of them apply.
    """

    top: Path
    in_repository: bool
    suits_ripgrep: bool = True


async def ignore_scope(executor: Executor, folder: Path, projects: Sequence[Path]) -> IgnoreScope:
    """The scope for a search of `folder`. `projects` are the workspace and its extra folders.

    Ignore files further up are skipped if they would hide everything. For example, a repository of dotfiles
    in the home folder often ignores `*`, which says nothing about the projects below it.
    """
    top, in_repository = await _outermost_folder(executor, folder, projects)
    parents = [parent for parent in reversed(folder.parents) if parent.is_relative_to(top)]
    patterns_by_parent = [await _read_patterns(executor, parent) for parent in parents]
    project = next((project for project in projects if folder.is_relative_to(project)), folder)
    any_file = (folder / ANY_NAME).as_posix()
    for index, parent in enumerate(parents):
        inherited = [pattern for patterns in patterns_by_parent[index:] for pattern in patterns]
        if not inherited:
            break
        # A project may also ignore `*` and then list what to keep. Those patterns do apply in the folders
        # that the project keeps.
        is_kept_by_project = parent.is_relative_to(project) and not is_ignored(
            folder.as_posix(), True, inherited
        )
        if is_kept_by_project or not is_ignored(any_file, False, inherited):
            return IgnoreScope(parent, in_repository, suits_ripgrep=index == 0)
    return IgnoreScope(folder, in_repository)


async def _outermost_folder(executor: Executor, folder: Path, projects: Sequence[Path]) -> tuple[Path, bool]:
    """The outermost folder whose ignore files could apply, and whether it is the root of a repository."""
    for candidate in (folder, *folder.parents):
        if await executor.stat(candidate / ".git"):
            return candidate, True
    for parent in folder.parents:
        if parent.is_relative_to(projects[0]) and await executor.stat(parent / ".gitignore"):
            return Path(folder.anchor), False
    return folder, False


async def _read_patterns(executor: Executor, folder: Path) -> IgnorePatterns:
    patterns: IgnorePatterns = []
    for name in IGNORE_FILES:
        with suppress(OSError):
            async with aclosing(executor.read(folder / name)) as pieces:
                data = b"".join([piece async for piece in pieces])
            text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
            patterns += await asyncio.to_thread(parse_patterns, text, len(folder_prefix(folder)))
    return patterns
