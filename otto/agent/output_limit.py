"""Limiting the size of a tool's output, and masking the secrets in it.

Output that is too long keeps its start and its end, and the whole of it is saved in a file that the model can
read.
"""

import asyncio
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from otto.config.secrets_in_git_output import GitOutputReader
from otto.core.text import byte_size, printable, well_formed
from otto.masking.known_secrets import KnownSecrets, SecretSource, as_known_secrets, source_of
from otto.masking.masker import mask
from otto.masking.stream import MaskingStream
from otto.storage.atomic_files import write_atomically

MAX_RESULT_BYTES = 48 * 1024
# The file that saves a long output keeps at most this much of it.
MAX_FILE_BYTES = 100 * 1024 * 1024
# The words with which a shortened result refers to that file's content, unless the caller gives others.
WHOLE_OUTPUT = "The whole output"
_BYTES_PER_TOKEN = 4
_CHUNK_CHARS = 1024 * 1024
# While output streams, at most this share of the time is spent looking for new secrets in the project.
_SEARCH_SHARE = 0.05


def result_limit(window_tokens: int) -> int:
    """The most bytes that one result may take: a tenth of the model's window, up to a fixed limit."""
    return min(MAX_RESULT_BYTES, window_tokens * _BYTES_PER_TOKEN // 10)


def saved_output_path(output_folder: Path, started_id: int) -> Path:
    """Where a call's whole output is saved if it is long. The call started with the entry `started_id`."""
    return output_folder / f"{started_id}.txt"


class BoundedOutput:
    """Collects one tool result, using the same memory however long the result is.

    Call `write` for each piece, then `end` if an event loop is running, and then `finish` for the text.
    """

    def __init__(
        self,
        limit: int,
        file: Path,
        secrets: Collection[str],
        saved_as: str = WHOLE_OUTPUT,
        command: str = "",
    ) -> None:
        """`file` is where output beyond `limit` bytes is saved, and `saved_as` is what the result calls it.

        `command` is the shell command that prints the output, if there is one.
        """
        # The file with the whole output. It is None until the output passes the limit, or if saving fails.
        self.saved_file: Path | None = None
        self._limit = limit
        self._path = file
        self._saved_as = saved_as
        self._secrets = secrets
        self._file: BinaryIO | None = None
        self._save_error: str | None = None
        self._masker = MaskingStream(secrets)
        self._project_secrets = source_of(secrets)
        # Git can print old versions of files, with secrets that are no longer in the project.
        self._git_output = GitOutputReader(command) if re.search(r"\b(?:git|gh)\b", command) else None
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
        """Add output, and return the masked text that is now safe to show."""
        if self._ended:
            return ""
        self._look_for_new_secrets()
        text = well_formed(text)
        self._read_git_output(text)
        self._known_at_start = self._known_at_start or as_known_secrets(self._secrets)
        chunks = (text[start : start + _CHUNK_CHARS] for start in range(0, len(text), _CHUNK_CHARS))
        return "".join(self._append(self._masker.feed(chunk)) for chunk in chunks)

    async def end(self) -> None:
        """Stop taking output and search for new secrets. A long search runs in a thread."""
        self._stop_accepting()
        if project := self._project_secrets:
            output = self._head_and_tail()
            if not project.search_at_once(output):
                await asyncio.to_thread(_search_project, project, output)
        self._searched = True

    def finish(self, clean: bool) -> str:
        """Return the result, in at most `limit` bytes. With `clean`, terminal control codes are dropped."""
        if not self._finished:
            self._finished = True
            self._stop_accepting()
            if self._project_secrets and not self._searched:
                _search_project(self._project_secrets, self._head_and_tail())
            self._mask_new_secrets()
        text = self._head.decode() if self._size <= self._limit else self._shortened()
        if clean:
            # Dropping colour codes can join the pieces of a secret.
            text = mask(printable(text), self._secrets)
        return text.encode()[: self._limit].decode(errors="ignore")

    def _look_for_new_secrets(self) -> None:
        started = time.monotonic()
        if self._project_secrets and started >= self._next_search:
            self._project_secrets.refresh(thorough=False)
            self._next_search = started + (time.monotonic() - started) / _SEARCH_SHARE

    def _read_git_output(self, text: str) -> None:
        if self._project_secrets and self._git_output:
            for name, lines in self._git_output.feed(text).items():
                self._project_secrets.read_old_version(name, lines)

    def _stop_accepting(self) -> None:
        if not self._ended:
            self._ended = True
            self._read_git_output("\n")
            self._flush_and_close()

    def _head_and_tail(self) -> str:
        return (self._head + b"\n" + self._tail).decode(errors="ignore")

    def _flush_and_close(self) -> None:
        self._append(self._masker.flush())
        try:
            if self._file:
                self._file.close()
        except OSError as error:
            self._abandon_file(error)

    def _mask_new_secrets(self) -> None:
        """Mask the output again if secrets were found after it began."""
        if not self._project_secrets or self._known_at_start in (None, as_known_secrets(self._secrets)):
            return
        did_fit = self._size <= self._limit
        for end in (self._head, self._tail):
            end[:] = mask(end.decode(errors="ignore"), self._secrets).encode()
        if did_fit and len(self._head) > self._limit:
            # A mask can be longer than the secret that it hides, so the output no longer fits.
            self._size = len(self._head)
            self._write_to_file(b"")
            self._flush_and_close()
        elif self.saved_file:
            try:
                _mask_file(self.saved_file, self._secrets)
            except OSError as error:
                self._abandon_file(error)

    def _append(self, text: str) -> str:
        """Add masked text to the head, the tail and the file. Return the same text."""
        data = text.encode()
        if self._size + len(data) > self._limit and not self._save_error:
            self._write_to_file(data)
        # The head and the tail keep more than will be shown, to measure the line at which each is cut.
        self._head += data[: 2 * self._limit - len(self._head)]
        self._tail += data[max(0, len(data) - self._limit) :]
        del self._tail[: max(0, len(self._tail) - self._limit)]
        self._size += len(data)
        self._newlines += data.count(b"\n")
        return text

    def _write_to_file(self, data: bytes) -> None:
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
            self._abandon_file(error)

    def _abandon_file(self, error: OSError) -> None:
        self._save_error = error.strerror or type(error).__name__
        self.saved_file = None
        if self._file:
            with suppress(OSError):
                self._file.close()
            with suppress(OSError):
                self._path.unlink()

    def _shortened(self) -> str:
        """The start and the end of the output, with a marker between them that says what is left out."""
        line_count = self._newlines + 1
        longest_marker = self._marker(f"lines {line_count:,}–{line_count:,}", "1,000 bytes")
        room = max(0, self._limit - len(longest_marker.encode()) - 2)
        head = _first_lines(bytes(self._head), room - room // 4)
        tail = _last_lines(bytes(self._tail), room // 4)
        tail_bytes = len(tail.encode())

        first_omitted = head.count("\n") + 1
        last_omitted = line_count - tail.count("\n")
        tail_starts_a_line = self._tail.endswith(b"\n", 0, len(self._tail) - tail_bytes)
        if tail_starts_a_line:
            last_omitted -= 1
        if first_omitted < last_omitted:
            lines = f"lines {first_omitted:,}–{last_omitted:,}"
        else:
            lines = f"line {first_omitted:,}"
        marker = self._marker(lines, byte_size(self._size - len(head.encode()) - tail_bytes))
        if head and not head.endswith("\n"):
            head += "\n"
        return f"{head}{marker}\n{tail}"

    def _marker(self, lines: str, size: str) -> str:
        if self._save_error:
            where = f"It could not be saved: {self._save_error}."
        elif self._size > MAX_FILE_BYTES:
            where = f"Only the first {byte_size(MAX_FILE_BYTES)} of the output is kept, in {self._path}"
        else:
            where = f"{self._saved_as} is in {self._path}"
        return well_formed(f"[… {size} left out, from {lines}. {where} …]")


def _search_project(project: SecretSource, output: str) -> None:
    """Look for new secrets in the project and in `output`.

    Call this after the last output, because a command can save a new secret to a file and also print it.
    """
    project.refresh(thorough=True)
    project.look_for_keys_in(output)


def _mask_file(path: Path, secrets: Collection[str]) -> None:
    """Rewrite a saved output with the secrets masked."""
    write_atomically(path, _masked_chunks(path, secrets), sync=False)


def _masked_chunks(path: Path, secrets: Collection[str]) -> Iterator[bytes]:
    masker = MaskingStream(secrets)
    with path.open(encoding="utf-8", errors="ignore", newline="") as source:
        while chunk := source.read(_CHUNK_CHARS):
            yield masker.feed(chunk).encode()
    yield masker.flush().encode()


def _first_lines(data: bytes, room: int) -> str:
    """The whole lines at the start that fit in `room` bytes. A line that could never fit is cut instead."""
    start = data.rfind(b"\n", 0, room) + 1
    end = start if b"\n" in data[start : start + room] else room
    return data[:end].decode(errors="ignore")


def _last_lines(data: bytes, room: int) -> str:
    """The whole lines at the end that fit in `room` bytes. A line that could never fit is cut instead."""
    cut = len(data) - room
    end = data.find(b"\n", max(0, cut - 1)) + 1 or len(data)
    start = end if b"\n" in data[max(0, end - room - 1) : end - 1] else cut
    return data[start:].decode(errors="ignore")
