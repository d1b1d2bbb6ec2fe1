"""Which folders' ignore rules apply to a listing or a search."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from otto.core.executor import Executor
from otto.files import search_fallback
from otto.files.paths import folder_prefix

# Only a rule that ignores everything matches this name.
ANY_NAME = "otto-any-name"


@dataclass(frozen=True)
class IgnoreScope:
    """`top` is the highest folder whose rules apply. ripgrep can read all rules above a folder, or none."""

    top: Path
    in_repository: bool
    suits_ripgrep: bool = True


async def ignore_scope(executor: Executor, folder: Path, projects: Sequence[Path]) -> IgnoreScope:
    """Rules from above that ignore all of a project, as a dotfiles repository's `*` does, are not its own."""
    top, in_repository = await _highest(executor, folder, projects)
    above = [up for up in reversed(folder.parents) if up.is_relative_to(top)]
    rules = [await _rules_of(executor, up) for up in above]
    project = next((project for project in projects if folder.is_relative_to(project)), folder)
    any_file = (folder / ANY_NAME).as_posix()
    for first, up in enumerate(above):
        inherited = [rule for own in rules[first:] for rule in own]
        # A project's own list of what to keep starts with `*` too, and still applies in the folders it keeps.
        is_foreign = not up.is_relative_to(project) or search_fallback.is_ignored(
            folder.as_posix(), True, inherited
        )
        if not (is_foreign and search_fallback.is_ignored(any_file, False, inherited)):
            if not any(rules[first:]):
                break
            return IgnoreScope(up, in_repository, suits_ripgrep=first == 0)
    return IgnoreScope(folder, in_repository)


async def _highest(executor: Executor, folder: Path, projects: Sequence[Path]) -> tuple[Path, bool]:
    for up in (folder, *folder.parents):
        if await executor.stat(up / ".git"):
            return up, True
    for up in folder.parents:
        if up.is_relative_to(projects[0]) and await executor.stat(up / ".gitignore"):
            return Path(folder.anchor), False
    return folder, False


async def _rules_of(executor: Executor, folder: Path) -> search_fallback.IgnorePatterns:
    rules: search_fallback.IgnorePatterns = []
    for name in search_fallback.IGNORE_FILES:
        with suppress(OSError):
            async with aclosing(executor.read(folder / name)) as pieces:
                text = b"".join([piece async for piece in pieces]).decode("utf-8-sig", "surrogateescape")
            prefix = len(folder_prefix(folder))
            rules += await asyncio.to_thread(
                search_fallback.parse_patterns, text.replace("\r\n", "\n"), prefix
            )
    return rules
