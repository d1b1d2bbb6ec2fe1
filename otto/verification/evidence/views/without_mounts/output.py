"""A process whose output names the workspace wherever it named the copy."""

import re
from collections.abc import Mapping

from otto.core.executor import Process


class TranslatedProcess:
    """A `Process` that replaces each key of `replacements` in its output with that key's value."""

    def __init__(self, process: Process, replacements: Mapping[bytes, bytes]) -> None:
        self._process = process
        self._replacements = replacements
        longest_first = sorted(replacements, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)))
        self._longest = len(longest_first[0])
        self._held = b""

    async def read(self) -> bytes:
        while True:
            piece = await self._process.read()
            data = self._held + piece
            # A piece can end in the middle of a path, so that part waits for the next piece.
            end = self._start_of_unfinished_path(data) if piece else len(data)
            self._held = data[end:]
            if end or not piece:
                return self._pattern.sub(lambda match: self._replacements[match[0]], data[:end])

    async def write(self, data: bytes) -> None:
        await self._process.write(data)

    async def wait(self) -> int:
        return await self._process.wait()

    def stop(self) -> None:
        self._process.stop()

    def _start_of_unfinished_path(self, data: bytes) -> int:
        for start in range(max(0, len(data) - self._longest), len(data)):
            if any(key.startswith(data[start:]) for key in self._replacements):
                return start
        return len(data)
