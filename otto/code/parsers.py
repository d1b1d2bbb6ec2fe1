"""Parsing in other processes. A parser holds the GIL, can't be interrupted, and may crash on odd input."""

import asyncio
import json
import os
import subprocess
import sys
from asyncio.subprocess import Process
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

FILE_SECONDS = 20.0
MOST = 4

_FILES_EACH = 8
_ANSWER_BYTES = 64 * 1024**2
_HOMES = ("otto", "tree_sitter")
_START = "import sys; sys.path += sys.argv[1:]; from otto.code.worker import main; main()"

if sys.platform == "win32":
    _NO_CONSOLE = subprocess.CREATE_NO_WINDOW
else:
    _NO_CONSOLE = 0


def installed(language: str) -> bool:
    grammar = "typescript" if language == "tsx" else language
    return language == "python" or all(map(find_spec, ("tree_sitter", f"tree_sitter_{grammar}")))


class Parsers:
    def __init__(self) -> None:
        self._idle: list[Process] = []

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
            await _end(self._idle.pop())

    async def _ask(self, request: bytes) -> bytes | None:
        used = bool(self._idle)
        process = self._idle.pop() if used else await _start()
        assert process.stdin and process.stdout
        answer = b""
        try:
            async with asyncio.timeout(FILE_SECONDS):
                process.stdin.write(request)
                answer = await process.stdout.readline()
        except (TimeoutError, ValueError):
            return None
        finally:
            if answer.endswith(b"\n"):
                self._idle.append(process)
            else:
                await _end(process)
        if answer.endswith(b"\n"):
            return answer
        # It may have been killed while it was idle.
        return await self._ask(request) if used else None


async def _start() -> Process:
    # With -I nothing is imported from the current folder, which is often the workspace.
    homes = [Path(spec.origin).parents[1] for spec in map(find_spec, _HOMES) if spec and spec.origin]
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-Wignore", "-c", _START, *map(str, homes)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        limit=_ANSWER_BYTES,
        start_new_session=True,
        creationflags=_NO_CONSOLE,
    )


async def _end(process: Process) -> None:
    assert process.stdin and process.stdout
    if not process.stdout.at_eof():
        with suppress(ProcessLookupError):
            process.kill()
    process.stdin.close()
    await process.stdout.read()
    await process.wait()
