"""The interface through which the indexes of the `code_map` and `rag` tools list and read files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

MAX_FILES = 50_000

_BATCH_SIZE = 64


@dataclass(frozen=True)
class FileListing:
    """The files under a folder by absolute path, shallow ones first, and whether those are all of them.

    Each file has a stamp, which is text that changes when the file does. An empty stamp means that there
    is no reliable one, so the file must be read again.
    """

    stamps: dict[str, str]
    complete: bool


class FileSource(Protocol):
    """A workspace's files, which may be on this machine or in a container."""

    async def list_files(self, folder: Path) -> FileListing: ...

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        """The content of each file, or None for one that is too large or can't be read."""
        ...


def batches(paths: Sequence[str], size: int = _BATCH_SIZE) -> Iterator[Sequence[str]]:
    return (paths[start : start + size] for start in range(0, len(paths), size))
