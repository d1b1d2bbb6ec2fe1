"""Files of changes that the log doesn't have yet, so that a kill loses none.

Each line is JSON: first the version, then `[path, state]` for each path before a command changes it, and at
last, unless the writer was killed too, a `Watch` with all the changes. Paths are absolute.
"""

import json
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otto.core.messages import Json

VERSION = 1

_DIGEST = re.compile(rb"[0-9a-f]{64}")
_HEADER = json.dumps({"version": VERSION})


class Pending(NamedTuple):
    before: dict[str, Json | None]
    result: Json | None


def pending_folder(store: Path) -> Path:
    return store / "pending"


def pending_files(store: Path, session: str) -> list[Path]:
    """A session's files, oldest first."""
    return sorted(pending_folder(store).glob(f"{session}-*.jsonl"))


def pending_digests(store: Path) -> set[str]:
    """The content that any session's unlogged changes name."""
    found: set[str] = set()
    for file in pending_folder(store).glob("*.jsonl"):
        with suppress(OSError):
            found |= digests_in(file.read_bytes())
    return found


def digests_in(text: bytes) -> set[str]:
    return {digest.decode() for digest in _DIGEST.findall(text)}


def writer_of(file: Path) -> str:
    return file.stem.rpartition("-")[2]


def delete_pending(files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()


def read_pending(file: Path) -> Pending:
    """Its whole lines. The last may have been cut short, and after a power cut any may be damaged."""
    before: dict[str, Json | None] = {}
    with suppress(OSError, ValueError):
        header, *lines, _ = file.read_text("ascii").split("\n")
        if header == _HEADER and lines and lines[-1].startswith("{"):
            return Pending({}, json.loads(lines[-1]))
        for line in lines if header == _HEADER else ():
            path, state = json.loads(line)
            before[path] = state
    return Pending(before, None)


class PendingWriter:
    """Writes one such file after another. A file is made with its first line."""

    def __init__(self, store: Path, session: str, writer: str) -> None:
        self._folder, self._session, self._writer = pending_folder(store), session, writer
        self._handle: int | None = None

    def add(self, path: str, before: Json | None) -> None:
        self._write([path, before])

    def finish(self, result: Json) -> None:
        if self._handle is None and not any(result.values()):
            return
        try:
            self._write(result)
        finally:
            if self._handle is not None:
                os.close(self._handle)
                self._handle = None

    def _write(self, line: object) -> None:
        data = f"{json.dumps(line)}\n".encode()
        if self._handle is None:
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            file = self._folder / f"{self._session}-{time.time_ns():020}-{self._writer}.jsonl"
            self._handle = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            data = f"{_HEADER}\n".encode() + data
        while data:
            data = data[os.write(self._handle, data) :]
