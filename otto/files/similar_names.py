"""Finding an existing file whose name looks the same as a given name, but has other Unicode characters."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.executor import Executor
from otto.core.file_names import lookalike_key

_MAX_DEPTH = 100


def existing_spelling(path: Path) -> Path:
    """`path` on this machine, with each part that doesn't exist replaced by one that looks the same."""
    if os.path.lexists(path) or path == path.parent or len(path.parts) > _MAX_DEPTH:
        return path
    folder = existing_spelling(path.parent)
    with suppress(OSError):
        return folder / _matching_entry(path.name, os.listdir(folder))  # noqa: PTH208 (Path is slower)
    return folder / path.name


async def existing_spelling_in(executor: Executor, path: Path) -> Path:
    """Like `existing_spelling`, but it looks through `executor`, so the files may be in a container."""
    if path == path.parent or len(path.parts) > _MAX_DEPTH or await executor.stat(path):
        return path
    folder = await existing_spelling_in(executor, path.parent)
    with suppress(OSError):
        return folder / _matching_entry(path.name, await executor.names(folder))
    return folder / path.name


def _matching_entry(name: str, entries: Iterable[str]) -> str:
    """The entry that looks like `name`, or `name` if none does. Raises `ToolError` if several do."""
    wanted = lookalike_key(name)
    alike = sorted(entry for entry in entries if lookalike_key(entry) == wanted)
    if name in alike or not alike:
        return name
    if len(alike) > 1:
        raise ToolError(f"Several names look like {name}: {', '.join(map(ascii, alike))}. Give one exactly.")
    return alike[0]
