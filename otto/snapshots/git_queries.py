"""Asking git about a repository, without running any program that the repository names."""

import os
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache

from otto.execution.shells import find_program

_GIT_SECONDS = 10
# A command may have written the repository's settings.
_SAFE = ("-c", "core.fsmonitor=false", "-c", "protocol.allow=never", "--no-pager")


def git_output(tree: str, environ: Mapping[str, str], *arguments: str) -> bytes | None:
    """What a command that only reads printed, or None if it failed. It blocks."""
    with suppress(OSError, subprocess.SubprocessError):
        if program := find_program("git", environ):
            return subprocess.run(
                [program, *_SAFE, *arguments],
                cwd=tree,
                env={**environ, "GIT_NO_LAZY_FETCH": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_GIT_SECONDS,
                check=True,
            ).stdout
    return None


def holds_tracked_files(folder: str, names: Collection[str]) -> bool:
    """Whether git tracks anything in a folder. One question covers all the folders with one of `names`."""
    tree = folder.rpartition("/")[0]
    while tree and not os.path.lexists(f"{tree}/.git"):
        tree = tree.rpartition("/")[0]
    if not tree:
        return False
    # A work tree's `.git` is a file, whose own time then stands in.
    changed = 0
    for name in (".git", ".git/index"):
        with suppress(OSError):
            changed = os.lstat(f"{tree}/{name}").st_mtime_ns
    return folder[len(tree) + 1 :] in _tracked_folders(tree, changed, frozenset(names))


@lru_cache(maxsize=64)
def _tracked_folders(tree: str, _changed: int, names: frozenset[str]) -> set[str]:
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    listed = git_output(tree, environ, "ls-files", "-z", "--", *(f":(glob)**/{name}/**" for name in names))
    folders: set[str] = set()
    for parts in (path.split("/") for path in os.fsdecode(listed or b"").split("\0")):
        folders.update("/".join(parts[: at + 1]) for at, name in enumerate(parts[:-1]) if name in names)
    return folders
