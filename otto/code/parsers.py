"""Parsing in other processes. A parser holds the GIL, can't be interrupted, and may crash on odd input."""

import asyncio
import json
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from otto.execution.child_process import ChildProcess

FILE_SECONDS = 20.0
MOST = 4

_FILES_EACH = 8
_ANSWER_BYTES = 64 * 1024**2
_HOMES = ("otto", "tree_sitter")
_START = "import sys; sys.path += sys.argv[1:]; from otto.code.worker import main; main()"


def installed(language: str) -> bool:
    grammar = "typescript" if language == "tsx" else language
    return language == "python" or all(map(find_spec, ("tree_sitter", f"tree_sitter_{grammar}")))


class Parsers:
    def __init__(self) -> None:
        self._idle: list[ChildProcess] = []

    async def parse(self, jobs: Sequence[tuple[str, str]]) -> list[bytes | None]:
        """Dumped facts for each language and text. None where the parser died or took too long."""
        answers: list[bytes | None] = [None] * len(jobs)
        pending = iter(enumerate(jobs))

        async def work() -> None:
            for index, job in pending:
                answers[index] = await self._ask(json.dumps(job).encode() + b"\n")

        count = min(MOST, os.cpu_count() or 1, 1 + len(jobs) // _FILES_EACH)
        for failure in await asyncio.gather(*(work() for _ in range(count)), return_exceptions=True):
            if failure:
                raise failure
        return answers

    async def close(self, keep: int = 0) -> None:
        while len(self._idle) > keep:
            await self._idle.pop().end()

    async def _ask(self, request: bytes) -> bytes | None:
        used = bool(self._idle)
        process = self._idle.pop() if used else _start()
        answer = b""
        try:
            async with asyncio.timeout(FILE_SECONDS):
                process.send(request)
                answer = await process.read_line()
        except (TimeoutError, ValueError):
            return None
        finally:
            if answer.endswith(b"\n"):
                self._idle.append(process)
            else:
                await process.end()
        if answer.endswith(b"\n"):
            return answer
        # It may have been killed while it was idle.
        return await self._ask(request) if used else None


def _start() -> ChildProcess:
    # With -I nothing is imported from the current folder, which is often the workspace.
    homes = [Path(spec.origin).parents[1] for spec in map(find_spec, _HOMES) if spec and spec.origin]
    argv = [sys.executable, "-I", "-Wignore", "-c", _START, *map(str, homes)]
    return ChildProcess(argv, max_line_bytes=_ANSWER_BYTES)
