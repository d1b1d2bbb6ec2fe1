"""Running the code in a checkout of the Claw-Eval benchmark, in separate processes.

The processes inherit no API keys, and they end when the trial ends.
"""

import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.hashing import source_digest
from otto.execution.child_process import ChildProcess

# The size limit for one message from a process.
MAX_LINE_BYTES = 64 * 1024**2

_INHERITED_VARIABLES = ("PATH", "SYSTEMROOT", "LANG", "TZ", "LD_LIBRARY_PATH")
# The folders and the kinds of file that can affect a score.
_HASHED_FOLDERS = ("src", "mock_services", "tasks")
_HASHED_SUFFIXES = (".py", ".yaml", ".json", ".txt", ".csv")
# How long a process gets to exit after its stdin closes, before it is killed.
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class ClawProcess:
    """A process that runs `child_script.py`, and exchanges lines of JSON with Otto."""

    # The name of the process in error messages, such as "The grader".
    name: str
    child: ChildProcess

    def send(self, value: object) -> None:
        self.child.send(json.dumps(value).encode() + b"\n")

    async def receive(self) -> Json:
        """Return the next message. Raise `OttoError` if it is an error, or if the process has ended."""
        line = await self.child.read_line()
        message: Json = json.loads(line) if line.startswith(b"{") else {"error": "it gave no reason"}
        if "error" in message:
            raise OttoError(f"{self.name} stopped: {one_line(message['error'], 300)}.")
        return message


@dataclass(frozen=True)
class ClawCheckout:
    """A clone of Claw-Eval's repository, and a Python that has its dependencies."""

    folder: Path
    python: Path

    @classmethod
    def locate(cls, folder: Path, python: Path | None) -> Self:
        """Return the checkout in `folder`.

        `python` defaults to the Python in the checkout's `.venv`, or else to the Python that runs Otto.
        """
        in_venv = (folder / ".venv" / name for name in ("bin/python", "Scripts/python.exe"))
        python = python or next((file for file in in_venv if file.exists()), Path(sys.executable))
        # Links in `python` are not followed, because a virtual environment's Python is a link to a Python
        # outside that environment.
        return cls(folder.resolve(), python.absolute())

    def digest(self) -> str:
        """A hash of the code and of every task, because tasks use each other's graders and fixtures."""
        files = (file for name in _HASHED_FOLDERS for file in (self.folder / name).rglob("*"))
        return source_digest(file for file in files if file.suffix in _HASHED_SUFFIXES)

    @asynccontextmanager
    async def start(self, name: str, job: Json, variables: Mapping[str, str]) -> AsyncIterator[ClawProcess]:
        """Start `child_script.py` with these extra environment variables, and send it `job` to carry out.

        The process ends when the `async with` block ends.
        """
        with tempfile.TemporaryDirectory(prefix="otto-claw-", ignore_cleanup_errors=True) as temporary:
            environ = {
                **{key: os.environ[key] for key in _INHERITED_VARIABLES if key in os.environ},
                **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "WEB_REAL_CACHE_DIR"), temporary),
                **variables,
            }
            script = Path(__file__).with_name("child_script.py")
            try:
                child = ChildProcess(
                    [self.python, "-P", "-B", "-Xutf8", script],
                    environ=environ,
                    max_line_bytes=MAX_LINE_BYTES,
                )
            except OSError as error:
                raise OttoError(f"{self.python} can't be run ({error.strerror}).") from None
            try:
                process = ClawProcess(name, child)
                process.send({**job, "checkout": str(self.folder)})
                yield process
            finally:
                await child.end(_GRACE_SECONDS)
