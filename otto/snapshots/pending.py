"""Pending files: a record on disk of a command's file changes, kept until they are in the session's log.

The observer, a process that watches a command's writes, makes these files so that undo works if Otto is
killed.


Each line is JSON. The first has the format's version. Then comes `[path, state]` for each path, written
before a command changes it. The last line is an `ObservedChanges`, unless the observer was killed too.
All paths are absolute.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from otto.core.lazy_regex import lazy_compile

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState

    class ObservedChanges(TypedDict):
        """The last line of a pending file. `refused` has the reason why each path was kept read-only."""

        files: list[FileChange]
        rebuilt: list[str]
        refused: dict[str, str]


VERSION = 1

_DIGEST = lazy_compile(r"[0-9a-f]{64}")
_HEADER = json.dumps({"version": VERSION})


class PendingContent(NamedTuple):
    """What a pending file holds: its `result` if it was finished, and otherwise the states `before`."""

    before: dict[str, FileState | None]
    result: ObservedChanges | None


def pending_files(store: Path, session: str) -> list[Path]:
    """A session's pending files in the blob store's folder, oldest first."""
    return sorted(_pending_folder(store).glob(f"{session}-*.jsonl"))


def pending_digests(store: Path) -> set[str]:
    """The content hashes in every session's pending files. The saved content must not be deleted."""
    digests: set[str] = set()
    for file in _pending_folder(store).glob("*.jsonl"):
        with suppress(OSError):
            digests |= digests_in(file.read_bytes())
    return digests


def digests_in(data: bytes) -> set[str]:
    """Everything in the data that looks like a digest."""
    return set(_DIGEST.findall(data.decode("latin-1")))


def writer_of(file: Path) -> str:
    """The name of the observer that wrote a pending file."""
    return file.stem.rpartition("-")[2]


def delete_pending(files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()


def save_states(store: Path, session: str, states: Mapping[str, FileState]) -> Path:
    """Write an unfinished pending file, for a command that may change any of these paths."""
    # The observer imports this module too, and must start quickly.
    from otto.storage.atomic_files import write_private_text

    lines = [_HEADER, *(json.dumps([path, state]) for path, state in states.items())]
    file = _new_pending_file(_pending_folder(store), session, "scan")
    write_private_text(file, (f"{line}\n" for line in lines))
    return file


def read_pending(file: Path) -> PendingContent:
    """Read as much of a pending file as is valid.

    The last line may be cut short, and after a power cut any line may be damaged.
    """
    before: dict[str, FileState | None] = {}
    with suppress(OSError, ValueError):
        header, *lines, _unfinished = file.read_text("ascii").split("\n")
        if header != _HEADER:
            return PendingContent({}, None)
        if lines and lines[-1].startswith("{"):
            return PendingContent({}, json.loads(lines[-1]))
        for line in lines:
            path, state = json.loads(line)
            before[path] = state
    return PendingContent(before, None)


class PendingWriter:
    """Writes one observer's pending files, one after another. A file is created when it gets a line."""

    def __init__(self, store: Path, session: str, writer: str) -> None:
        self._folder = _pending_folder(store)
        self._session = session
        self._writer = writer
        self._descriptor: int | None = None

    def add(self, path: str, before: FileState | None) -> None:
        """Record the state of a path that is about to change."""
        self._write([path, before])

    def finish(self, result: ObservedChanges) -> None:
        """End the current file with its result. If nothing happened at all, no file is made."""
        if self._descriptor is None and not any(result.values()):
            return
        try:
            self._write(result)
        finally:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None

    def _write(self, line: object) -> None:
        data = f"{json.dumps(line)}\n".encode()
        if self._descriptor is None:
            file = _new_pending_file(self._folder, self._session, self._writer)
            self._descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            data = f"{_HEADER}\n".encode() + data
        while data:
            written = os.write(self._descriptor, data)
            data = data[written:]


def _new_pending_file(folder: Path, session: str, writer: str) -> Path:
    """The path for a new pending file. Its folder is made if it is missing."""
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    return folder / f"{session}-{time.time_ns():020}-{writer}.jsonl"


def _pending_folder(store: Path) -> Path:
    return store / "pending"
