"""Claw-Eval's own code, run in processes that get no keys and can't outlive the trial."""

import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.plan import source_digest
from otto.execution.child_process import ChildProcess

MOST_LINE_BYTES = 64 * 1024**2

_INHERITED = ("PATH", "SYSTEMROOT", "LANG", "TZ", "LD_LIBRARY_PATH")
_SCORED_BY = (".py", ".yaml", ".json", ".txt", ".csv")
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Program:
    name: str
    process: ChildProcess

    def tell(self, value: object) -> None:
        self.process.send(json.dumps(value).encode() + b"\n")

    async def hear(self) -> Json:
        line = await self.process.read_line()
        said: Json = json.loads(line) if line.startswith(b"{") else {"error": "it gave no reason"}
        if "error" in said:
            raise OttoError(f"{self.name} stopped: {one_line(said['error'], 300)}.")
        return said


@dataclass(frozen=True)
class ClawCheckout:
    folder: Path
    python: Path

    @classmethod
    def locate(cls, folder: Path, python: Path | None) -> "ClawCheckout":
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
                process = ChildProcess(
                    [self.python, "-P", "-B", "-Xutf8", Path(__file__).with_name("child_script.py")],
                    environ={**variables, **env},
                    max_line_bytes=MOST_LINE_BYTES,
                )
            except OSError as error:
                raise OttoError(f"{self.python} can't be run ({error.strerror}).") from None
            try:
                program = Program(name, process)
                program.tell({**job, "checkout": str(self.folder)})
                yield program
            finally:
                await process.end(_GRACE_SECONDS)
