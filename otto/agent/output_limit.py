"""The one clamp for every tool result: secrets masked, size bounded, the whole kept in a file."""

import asyncio
import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from otto.config.secrets_in_git_output import GitOutputReader
from otto.core.text import byte_size, printable, well_formed
from otto.masking.known_secrets import KnownSecrets, SecretSource, as_known_secrets, source_of
from otto.masking.masker import mask
from otto.masking.stream import MaskingStream

MAX_RESULT_BYTES = 48 * 1024
MAX_FILE_BYTES = 100 * 1024 * 1024
WHOLE_OUTPUT = "The whole output"
_BYTES_PER_TOKEN = 4
_PIECE_CHARS = 1024 * 1024
# The part of the time that may go to looking for new secrets while output streams.
_SEARCH_SHARE = 0.05


def result_limit(window_tokens: int) -> int:
    """The most bytes that one result may take."""
    return min(MAX_RESULT_BYTES, window_tokens * _BYTES_PER_TOKEN // 10)


class BoundedOutput:
    """Collects one result in flat memory. `saved` is `file` once it holds what didn't fit.

    `saved_as` is what a clamped result calls the content of `file`. `command` is the shell command that
    prints the result, if any.
    """

    def __init__(
        self,
        limit: int,
        file: Path,
        secrets: Collection[str],
        saved_as: str = WHOLE_OUTPUT,
        command: str = "",
    ) -> None:
        self.saved_file: Path | None = None
        self._limit = limit
        self._path = file
        self._saved_as = saved_as
        self._secrets = secrets
        self._file: BinaryIO | None = None
        self._failure: str | None = None
        self._masker = MaskingStream(secrets)
        self._project = source_of(secrets)
        self._old_versions = GitOutputReader(command) if re.search(r"\b(?:git|gh)\b", command) else None
        self._known_at_start: KnownSecrets | None = None
        self._next_search = 0.0
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0
        self._newlines = 0
        self._ended = False
        self._searched = False
        self._finished = False

    def write(self, text: str) -> str:
        """Take a chunk, and return the masked text that is newly safe to show."""
        if self._ended:
            return ""
        self._look_for_new_secrets()
        text = well_formed(text)
        self._read_old_versions(text)
        self._known_at_start = self._known_at_start or as_known_secrets(self._secrets)
        pieces = (text[start : start + _PIECE_CHARS] for start in range(0, len(text), _PIECE_CHARS))
        return "".join(self._keep(self._masker.feed(piece)) for piece in pieces)

    async def end(self) -> None:
        """Takes no more chunks, and searches the project in a thread, so that `finish` needn't block."""
        self._end()
        if self._project:
            await asyncio.to_thread(_search, self._project, self._both_ends())
        self._searched = True

    def finish(self, clean: bool) -> str:
        """The result, in at most `limit` bytes. With `clean`, control codes are dropped."""
        if not self._finished:
            self._finished = True
            self._end()
            if self._project and not self._searched:
                _search(self._project, self._both_ends())
            self._mask_new_secrets()
        text = self._head.decode() if self._size <= self._limit else self._clamped()
        if clean:
            # Dropping colour codes can join the pieces of a secret.
            text = mask(printable(text), self._secrets)
        return text.encode()[: self._limit].decode(errors="ignore")

    def _look_for_new_secrets(self) -> None:
        if self._project and (started := time.monotonic()) >= self._next_search:
            self._project.refresh(thorough=False)
            self._next_search = started + (time.monotonic() - started) / _SEARCH_SHARE

    def _read_old_versions(self, text: str) -> None:
        if self._project and self._old_versions:
            for name, lines in self._old_versions.feed(text).items():
                self._project.read_old_version(name, lines)

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            self._read_old_versions("\n")
            self._close()

    def _both_ends(self) -> str:
        return (self._head + b"\n" + self._tail).decode(errors="ignore")

    def _close(self) -> None:
        self._keep(self._masker.flush())
        try:
            if self._file:
                self._file.close()
        except OSError as error:
            self._give_up(error)

    def _mask_new_secrets(self) -> None:
        if not self._project or self._known_at_start in (None, as_known_secrets(self._secrets)):
            return
        whole = self._size <= self._limit
        for end in (self._head, self._tail):
            end[:] = mask(end.decode(errors="ignore"), self._secrets).encode()
        if whole and len(self._head) > self._limit:
            # Masks can be longer than what they hide.
            self._size = len(self._head)
            self._save(b"")
            self._close()
        elif self.saved_file:
            try:
                _mask_file(self.saved_file, self._secrets)
            except OSError as error:
                self._give_up(error)

    def _keep(self, text: str) -> str:
        data = text.encode()
        if self._size + len(data) > self._limit and not self._failure:
            self._save(data)
        # Each end keeps more than it will show, to see how long the line at its cut is.
        self._head += data[: 2 * self._limit - len(self._head)]
        self._tail += data[max(0, len(data) - self._limit) :]
        del self._tail[: max(0, len(self._tail) - self._limit)]
        self._size += len(data)
        self._newlines += data.count(b"\n")
        return text

    def _save(self, data: bytes) -> None:
        try:
            if not self._file:
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._path.unlink(missing_ok=True)
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
                self._file = os.fdopen(os.open(self._path, flags, 0o600), "wb")
                self.saved_file = self._path
                self._file.write(self._head)
            self._file.write(data[: max(0, MAX_FILE_BYTES - self._size)])
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._failure = error.strerror or type(error).__name__
        self.saved_file = None
        if self._file:
            with suppress(OSError):
                self._file.close()
            with suppress(OSError):
                self._path.unlink()

    def _clamped(self) -> str:
        lines = self._newlines + 1
        # No real marker is longer than this one.
        room = max(0, self._limit - len(self._marker(f"{lines:,}–{lines:,}", "1,000 bytes").encode()) - 2)
        head, tail = _head(bytes(self._head), room - room // 4), _tail(bytes(self._tail), room // 4)
        first = head.count("\n") + 1
        kept = len(tail.encode())
        last = lines - tail.count("\n") - self._tail.endswith(b"\n", 0, len(self._tail) - kept)
        size = byte_size(self._size - len(head.encode()) - kept)
        marker = self._marker(f"{first:,}–{last:,}" if first < last else f"{first:,}", size)
        gap = "\n" if head and not head.endswith("\n") else ""
        return f"{head}{gap}{marker}\n{tail}"

    def _marker(self, lines: str, size: str) -> str:
        if self._failure:
            where = f"It could not be saved: {self._failure}."
        elif self._size > MAX_FILE_BYTES:
            where = f"Only the first {byte_size(MAX_FILE_BYTES)} of the output is kept, in {self._path}"
        else:
            where = f"{self._saved_as} is in {self._path}"
        return well_formed(f"[… {size} left out, from line{'s' if '–' in lines else ''} {lines}. {where} …]")


def _search(project: SecretSource, output: str) -> None:
    """A command can write a secret to a file and print it, so this must start after the last output."""
    project.refresh(thorough=True)
    project.look_for_keys_in(output)


def _mask_file(path: Path, secrets: Collection[str]) -> None:
    masker, draft = MaskingStream(secrets), path.with_suffix(".masking")
    try:
        draft.touch(0o600)
        with path.open(encoding="utf-8", errors="ignore", newline="") as source, draft.open("wb") as target:
            while piece := source.read(_PIECE_CHARS):
                target.write(masker.feed(piece).encode())
            target.write(masker.flush().encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _head(data: bytes, room: int) -> str:
    """Whole lines, unless the line at the cut could never fit."""
    start = data.rfind(b"\n", 0, room) + 1
    end = start if b"\n" in data[start : start + room] else room
    return data[:end].decode(errors="ignore")


def _tail(data: bytes, room: int) -> str:
    cut = len(data) - room
    end = data.find(b"\n", max(0, cut - 1)) + 1 or len(data)
    start = end if b"\n" in data[max(0, end - room - 1) : end - 1] else cut
    return data[start:].decode(errors="ignore")
