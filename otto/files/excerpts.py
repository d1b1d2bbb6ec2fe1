"""Reading chosen lines of a file, decoded and with secrets masked, without holding the file in memory."""

import asyncio
import hashlib
from collections.abc import Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from otto.core.executor import Executor
from otto.core.text import well_formed
from otto.files.encoding import UTF8, Encoding, EncodingDetector
from otto.files.masked_text import MARGIN_CHARS, masked_part


@dataclass(frozen=True)
class Excerpt:
    """Some lines of a file, by line number. `truncated` has the numbers of those whose end is missing.

    `total_lines` and `digest` describe all that was read, which is the whole file unless reading stopped
    early.
    """

    lines: dict[int, str]
    truncated: set[int]
    total_lines: int
    digest: str
    encoding: Encoding


async def read_excerpt(
    executor: Executor,
    path: Path,
    starts: Sequence[int],
    size: int,
    secrets: Collection[str],
    *,
    stop_early: bool = False,
) -> Excerpt | None:
    """Read `size` characters from the start of each line in `starts`. Returns None for a binary file.

    `starts` are line numbers in increasing order. With `stop_early`, the rest of the file isn't read.
    """
    detector = EncodingDetector()
    encoding = UTF8
    # Nearly every file is UTF-8, so the first pass decodes it as UTF-8 while it detects the encoding. Only a
    # file in another encoding needs the second pass.
    for is_first_pass in (True, False):
        collector = _LineCollector(starts, size, secrets)
        digest = hashlib.sha256()
        decoder = encoding.decoder()
        async with aclosing(executor.read(path)) as pieces:
            async for piece in pieces:
                if is_first_pass:
                    await asyncio.to_thread(detector.feed, piece)
                    if detector.has_nul:
                        break
                digest.update(piece)
                await asyncio.to_thread(collector.feed, decoder.decode(piece))
                if stop_early and collector.has_all_lines:
                    break
        detected = await asyncio.to_thread(detector.finish) if is_first_pass else encoding
        if detected is None:
            return None
        if detected == encoding:
            break
        encoding = detected
    await asyncio.to_thread(collector.finish, decoder.decode(b"", final=True))
    return Excerpt(collector.lines, collector.truncated, collector.total_lines, digest.hexdigest(), encoding)


class _LineCollector:
    """Counts the lines of a text that arrives in pieces, and keeps the wanted ones.

    Its buffer holds a margin of text on both sides of a wanted line, so that secrets can be masked.
    """

    def __init__(self, starts: Sequence[int], size: int, secrets: Collection[str]) -> None:
        self.lines: dict[int, str] = {}
        self.truncated: set[int] = set()
        self.total_lines = 0
        self._remaining_starts = list(starts)
        self._size = size
        self._secrets = secrets
        self._buffer = ""
        # The number of the line in which the buffer begins.
        self._first_number = 1
        self._has_text = False

    @property
    def has_all_lines(self) -> bool:
        return not self._remaining_starts

    def feed(self, text: str) -> None:
        self._buffer += text if self._has_text else text.removeprefix("\ufeff")
        self._has_text = self._has_text or bool(text)
        ready_chars = len(self._buffer) - self._size - MARGIN_CHARS
        if ready_chars > MARGIN_CHARS:
            self._collect(ready_chars)
            dropped_chars = ready_chars - MARGIN_CHARS
            self._first_number += self._buffer.count("\n", 0, dropped_chars)
            self._buffer = self._buffer[dropped_chars:]

    def finish(self, text: str) -> None:
        self._buffer += text
        self._collect(len(self._buffer))
        self.total_lines = self._first_number + self._buffer.count("\n")
        if not self._buffer or self._buffer.endswith("\n"):
            self.total_lines -= 1

    def _collect(self, ready_chars: int) -> None:
        """Keep the wanted lines that start within the first `ready_chars` characters of the buffer."""
        last_number = self._first_number + self._buffer.count("\n", 0, ready_chars)
        wanted = [number for number in self._remaining_starts if number <= last_number]
        if not wanted:
            return
        del self._remaining_starts[: len(wanted)]
        stop = min(len(self._buffer), self._offset_of_line(wanted[-1]) + self._size)
        text = masked_part(self._buffer, self._secrets, self._offset_of_line(wanted[0]), stop)
        lines = dict(enumerate(well_formed(text).replace("\r\n", "\n").split("\n"), wanted[0]))
        self.lines |= lines
        self.truncated -= lines.keys()
        if stop < len(self._buffer):
            self.truncated.add(max(lines))

    def _offset_of_line(self, number: int) -> int:
        rest = self._buffer.split("\n", number - self._first_number)[-1]
        return len(self._buffer) - len(rest)
