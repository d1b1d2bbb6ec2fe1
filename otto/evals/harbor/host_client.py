"""The runner's side of the process that `host` runs."""

import json
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.execution.child_process import ChildProcess

_LINE_BYTES = 256 * 1024 * 1024
_TIDY_SECONDS = 120.0
_INSTALL = (
    "Make an environment of Python 3.12 or later, install Otto there and then `harbor`, "
    "and name its Python with --harbor-python."
)


class HostClient:
    def __init__(self, process: ChildProcess, log: IO[bytes]) -> None:
        self._process = process
        self._log = log

    def send(self, message: Json) -> None:
        self._process.send(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json:
        if not (line := await self._process.read_line()):
            self._log.seek(0)
            said = one_line(self._log.read().decode(errors="replace").strip().rpartition("\n")[2], 300)
            raise ConfigError(
                f"Harbor stopped ({said}). {_INSTALL if 'No module named' in said else ''}".strip()
            )
        message: Json = json.loads(line)
        if "error" in message:
            raise ConfigError(one_line(message["error"], 600))
        return message


@asynccontextmanager
async def hosted(python: str, request: Json) -> AsyncIterator[HostClient]:
    """Leaving early cancels the trial, and waits for Harbor to remove its containers."""
    with tempfile.TemporaryFile() as log:
        try:
            process = ChildProcess(
                [python, "-P", "-m", "otto.evals.harbor.host"],
                environ={**os.environ, "HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
                stderr=log,
                max_line_bytes=_LINE_BYTES,
            )
        except OSError as error:
            raise ConfigError(f"{python} can't be run ({error.strerror}). {_INSTALL}") from None
        link = HostClient(process, log)
        link.send(request)
        try:
            yield link
        finally:
            # Only a trial has anything to tidy.
            await process.end(_TIDY_SECONDS if "task" in request else 1)
