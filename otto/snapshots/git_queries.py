"""Asking git about a repository, without letting it run any program that the repository's settings name."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache

_MAX_SECONDS = 10
# A command may have written the repository's settings, so those that could run a program are overridden.
_SAFE_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "protocol.allow=never", "--no-pager")


def git_output(work_tree: str, environ: Mapping[str, str], *arguments: str) -> bytes | None:
    """Run a git command that only reads, and return its output, or None if it failed. It blocks."""
    # These imports are lazy, because the first sandboxed command waits while the observer imports this
    # module.
    import subprocess

    from otto.execution.shells import find_program

    with suppress(OSError, subprocess.SubprocessError):
        if git := find_program("git", environ):
            return subprocess.run(
                [git, *_SAFE_OPTIONS, *arguments],
                cwd=work_tree,
                env={**environ, "GIT_NO_LAZY_FETCH": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_MAX_SECONDS,
                check=True,
            ).stdout
    return None


def has_files_in_git(folder: str, folder_names: Collection[str]) -> bool:
    """Whether git tracks any file in `folder`, whose name must be one of `folder_names`.

    Git is asked once about all the folders with those names, and again when its index changes.
    """
    work_tree = folder.rpartition("/")[0]
    while work_tree and not os.path.lexists(f"{work_tree}/.git"):
        work_tree = work_tree.rpartition("/")[0]
    if not work_tree:
        return False
    # In a linked work tree `.git` is a file, so its modification time is used in place of the index's.
    index_time = 0
    for name in (".git", ".git/index"):
        with suppress(OSError):
            index_time = os.lstat(f"{work_tree}/{name}").st_mtime_ns
    return folder[len(work_tree) + 1 :] in _folders_in_git(work_tree, index_time, frozenset(folder_names))


@lru_cache(maxsize=64)
def _folders_in_git(work_tree: str, _index_time: int, names: frozenset[str]) -> set[str]:
    """The relative paths of the folders with one of these names in which git tracks a file."""
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    patterns = (f":(glob)**/{name}/**" for name in names)
    output = git_output(work_tree, environ, "ls-files", "-z", "--", *patterns)
    folders: set[str] = set()
    for path in os.fsdecode(output or b"").split("\0"):
        parts = path.split("/")
        folders.update("/".join(parts[:depth]) for depth, name in enumerate(parts[:-1], 1) if name in names)
    return folders
