"""A pool of child processes that parse source files. `worker` is the program that they run.

Parsing isn't done in Otto's own process, because a parser holds the GIL, can't be interrupted, and may crash
on odd input.
"""

import asyncio
import json
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from otto.execution.child_process import ChildProcess

# How long a process may take to parse one file.
MAX_FILE_SECONDS = 20.0
MAX_PROCESSES = 4

# One extra process is used for each group of this many files.
_FILES_PER_PROCESS = 8
_MAX_REPLY_BYTES = 64 * 1024**2
# The packages whose locations are added to each process's `sys.path`.
_WORKER_PACKAGES = ("otto", "tree_sitter")
_WORKER_CODE = "import sys; sys.path += sys.argv[1:]; from otto.code.worker import main; main()"


def has_parser(language: str) -> bool:
    """Whether the parser is installed for a language that the code map supports."""
    grammar = "typescript" if language == "tsx" else language
    return language == "python" or all(map(find_spec, ("tree_sitter", f"tree_sitter_{grammar}")))


class ParserPool:
    """Starts parser processes as they are needed, and keeps the idle ones for the next files."""

    def __init__(self) -> None:
        self._idle: list[ChildProcess] = []

    async def parse(self, jobs: Sequence[tuple[str, str]]) -> list[bytes | None]:
        """Parse each (language, text) pair.

        Each result is as `dump_symbols` makes it, or None if the parser crashed or took too long.
        """
        results: list[bytes | None] = [None] * len(jobs)
        pending = iter(enumerate(jobs))

        async def parse_pending() -> None:
            for index, job in pending:
                results[index] = await self._send(json.dumps(job).encode() + b"\n")

        count = min(MAX_PROCESSES, os.cpu_count() or 1, 1 + len(jobs) // _FILES_PER_PROCESS)
        for error in await asyncio.gather(*(parse_pending() for _ in range(count)), return_exceptions=True):
            if error:
                raise error
        return results

    async def close(self, keep: int = 0) -> None:
        """End the idle processes, except for `keep` of them."""
        while len(self._idle) > keep:
            await self._idle.pop().end()

    async def _send(self, request: bytes) -> bytes | None:
        was_idle = bool(self._idle)
        process = self._idle.pop() if was_idle else _start_worker()
        reply = b""
        try:
            async with asyncio.timeout(MAX_FILE_SECONDS):
                process.send(request)
                reply = await process.read_line()
        except (TimeoutError, ValueError):
            return None
        finally:
            if reply.endswith(b"\n"):
                self._idle.append(process)
            else:
                await process.end()
        if reply.endswith(b"\n"):
            return reply
        # The process may have been killed while it was idle, so the file gets another try.
        return await self._send(request) if was_idle else None


def _start_worker() -> ChildProcess:
    specs = map(find_spec, _WORKER_PACKAGES)
    search_path = [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
    # With -I nothing is imported from the current folder, which is often the workspace.
    argv = [sys.executable, "-I", "-Wignore", "-c", _WORKER_CODE, *search_path]
    return ChildProcess(argv, max_line_bytes=_MAX_REPLY_BYTES)
