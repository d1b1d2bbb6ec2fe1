"""Reading some lines of a file of any size, decoded and masked, with flat memory."""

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
    """`lines` are by number, and `cut` names those whose end is missing.

    `total` and `digest` are of all that was read, which is the whole file unless reading stopped early.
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
    """`size` characters from the start of each of the lines `starts`, which rise. None for a binary file."""
    detector, encoding = EncodingDetector(), UTF8
    # Nearly every file is UTF-8, so it is read as that while its encoding is being found.
    for detecting in (True, False):
        collector, digest, decoder = _Collector(starts, size, secrets), hashlib.sha256(), encoding.decoder()
        async with aclosing(executor.read(path)) as pieces:
            async for piece in pieces:
                if detecting:
                    await asyncio.to_thread(detector.feed, piece)
                    if detector.has_nul:
                        break
                digest.update(piece)
                await asyncio.to_thread(collector.feed, decoder.decode(piece))
                if stop_early and collector.done:
                    break
        found = await asyncio.to_thread(detector.finish) if detecting else encoding
        if found is None:
            return None
        if found == encoding:
            break
        encoding = found
    await asyncio.to_thread(collector.finish, decoder.decode(b"", final=True))
    return Excerpt(collector.lines, collector.cut, collector.total, digest.hexdigest(), encoding)


class _Collector:
    """Counts the lines of a text that comes in pieces, and keeps the wanted ones."""

    def __init__(self, starts: Sequence[int], size: int, secrets: Collection[str]) -> None:
        self.lines: dict[int, str] = {}
        self.cut: set[int] = set()
        self.total = 0
        self._waiting, self._size, self._secrets = list(starts), size, secrets
        self._held = ""
        # The number of the line that the held text begins in.
        self._first = 1
        self._begun = False

    @property
    def done(self) -> bool:
        return not self._waiting

    def feed(self, text: str) -> None:
        self._held += text if self._begun else text.removeprefix("\ufeff")
        self._begun = self._begun or bool(text)
        ready = len(self._held) - self._size - MARGIN_CHARS
        if ready > MARGIN_CHARS:
            self._take(ready)
            self._first += self._held.count("\n", 0, ready - MARGIN_CHARS)
            self._held = self._held[ready - MARGIN_CHARS :]

    def finish(self, text: str) -> None:
        self._held += text
        self._take(len(self._held))
        self.total = self._first + self._held.count("\n") - (self._held[-1:] in ("", "\n"))

    def _take(self, ready: int) -> None:
        """Keep the wanted lines that start within the first `ready` characters."""
        held = self._held
        last = self._first + held.count("\n", 0, ready)
        wanted = [number for number in self._waiting if number <= last]
        if not wanted:
            return
        del self._waiting[: len(wanted)]
        start, end = (len(held) - len(held.split("\n", n - self._first)[-1]) for n in (wanted[0], wanted[-1]))
        stop = min(len(held), end + self._size)
        text = masked_part(held, self._secrets, start, stop)
        lines = dict(enumerate(well_formed(text).replace("\r\n", "\n").split("\n"), wanted[0]))
        self.lines |= lines
        self.cut -= lines.keys()
        if stop < len(held):
            self.cut.add(max(lines))
