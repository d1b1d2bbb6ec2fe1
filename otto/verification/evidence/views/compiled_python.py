"""Finding the project's compiled Python files that a run must not use.

Python trusts a compiled file if its source has the same size and a time in the same second. It trusts one of
the "unchecked" kind whatever the source is. And a command can write anything into one.
"""

import os
from contextlib import suppress
from pathlib import Path

from otto.files.no_follow import open_file
from otto.verification.evidence.views.base import ViewRequest

# The fifth byte of a compiled file that Python doesn't compare with its source (PEP 552).
_UNCHECKED = b"\x01"


def untrusted_compiled_files(request: ViewRequest, session_began_ns: int) -> list[str]:
    """The compiled files that may not come from the tree's sources, relative to the workspace. It blocks.

    A `__pycache__` that is a link is listed itself.
    """
    tree, on_disk = request.tree, request.on_disk
    differing = set(tree.paths_that_differ(on_disk))
    untrusted = []
    for cache in on_disk.rebuilt:
        folder, slash, name = cache.rpartition("/")
        if name != "__pycache__" or cache in tree.states or not tree.has_folder_for(cache):
            continue
        if (tree.root / cache).is_symlink():
            untrusted.append(cache)
            continue
        for compiled in (tree.root / cache).glob("*.pyc"):
            source = f"{folder}{slash}{compiled.name.partition('.')[0]}.py"
            if source in differing or not _is_from_source(compiled, tree.root / source, session_began_ns):
                untrusted.append(f"{cache}/{compiled.name}")
    return untrusted


def _is_from_source(compiled: Path, source: Path, session_began_ns: int) -> bool:
    """Whether it was written after the source last changed, and before any command of the session."""
    with suppress(OSError), open_file(str(compiled)) as file:
        is_in_time = _changed_at(source.stat()) < _changed_at(os.fstat(file.fileno())) < session_began_ns
        return is_in_time and file.read(5)[4:] != _UNCHECKED
    return False


def _changed_at(status: os.stat_result) -> int:
    return max(status.st_mtime_ns, status.st_ctime_ns)
