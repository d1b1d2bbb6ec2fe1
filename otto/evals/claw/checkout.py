"""Claw-Eval's own code, run in processes that get no keys and can't outlive the trial."""

import asyncio
import json
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.plan import source_digest

MOST_LINE_BYTES = 64 * 1024**2

_INHERITED = ("PATH", "SYSTEMROOT", "LANG", "TZ", "LD_LIBRARY_PATH")
_SCORED_BY = (".py", ".yaml", ".json", ".txt", ".csv")
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Program:
    name: str
    process: asyncio.subprocess.Process

    def tell(self, value: object) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps(value).encode() + b"\n")

    async def hear(self) -> Json:
        assert self.process.stdout
        line = await self.process.stdout.readline()
        said: Json = json.loads(line) if line.startswith(b"{") else {"error": "it gave no reason"}
        if "error" in said:
            raise OttoError(f"{self.name} stopped: {one_line(said['error'], 300)}.")
        return said


@dataclass(frozen=True)
class Checkout:
    folder: Path
    python: Path

    @classmethod
    def at(cls, folder: Path, python: Path | None) -> "Checkout":
        # Not resolved: a virtual environment's Python is a link.
        own = (folder / ".venv" / name for name in ("bin/python", "Scripts/python.exe"))
        python = python or next((file for file in own if file.exists()), Path(sys.executable))
        return cls(folder.resolve(), python.absolute())

    def digest(self) -> str:
        """Of all tasks, as one borrows another's grader and fixtures."""
        files = (
            file for part in ("src", "mock_services", "tasks") for file in (self.folder / part).rglob("*")
        )
        return source_digest(file for file in files if file.suffix in _SCORED_BY)

    @asynccontextmanager
    async def running(self, name: str, job: Json, env: Mapping[str, str]) -> AsyncIterator[Program]:
        with tempfile.TemporaryDirectory(prefix="otto-claw-", ignore_cleanup_errors=True) as scratch:
            variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
            variables |= dict.fromkeys(("TMPDIR", "TEMP", "TMP", "WEB_REAL_CACHE_DIR"), scratch)
            try:
                process = await asyncio.create_subprocess_exec(
                    *(self.python, "-P", "-B", "-Xutf8", Path(__file__).with_name("child_script.py")),
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=DEVNULL,
                    env={**variables, **env},
                    limit=MOST_LINE_BYTES,
                    start_new_session=True,
                )
            except OSError as error:
                raise OttoError(f"{self.python} can't be run ({error.strerror}).") from None
            ended = asyncio.create_task(_swept(process))
            try:
                program = Program(name, process)
                program.tell({**job, "checkout": str(self.folder)})
                yield program
            finally:
                await _end(process, ended)


async def _swept(process: asyncio.subprocess.Process) -> None:
    """One that crashes leaves its children. They are ended at once, before its id can be given again."""
    await process.wait()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


async def _end(process: asyncio.subprocess.Process, ended: asyncio.Task[None]) -> None:
    assert process.stdin
    process.stdin.close()
    try:
        await asyncio.wait([ended], timeout=_GRACE_SECONDS)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
        await ended
