"""Starting the process that runs Harbor, and exchanging messages with it.

Harbor is the framework that runs Terminal-Bench. The process runs `host.py`, whose docstring describes the
messages.
"""

import json
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.program_output import last_line
from otto.execution.child_process import ChildProcess

_MAX_LINE_BYTES = 256 * 1024 * 1024
# How long Harbor gets to remove a trial's containers, before its process is killed.
_CLEANUP_SECONDS = 120.0
_INSTALL_ADVICE = (
    "Make an environment of Python 3.12 or later, install Otto there and then `harbor`, "
    "and name its Python with --harbor-python."
)


class HostClient:
    """The connection to a running `host` process."""

    def __init__(self, process: ChildProcess, stderr: IO[bytes]) -> None:
        self._process = process
        self._stderr = stderr

    def send(self, message: Json) -> None:
        self._process.send(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json:
        """Return the next message. Raise `ConfigError` if it is an error, or if the process has ended."""
        line = await self._process.read_line()
        if not line:
            self._stderr.seek(0)
            reason = last_line(self._stderr.read())
            advice = _INSTALL_ADVICE if "No module named" in reason else ""
            raise ConfigError(f"Harbor stopped ({reason}). {advice}".strip())
        message: Json = json.loads(line)
        if "error" in message:
            raise ConfigError(one_line(message["error"], 600))
        return message


@asynccontextmanager
async def start_host(python: str, request: Json) -> AsyncIterator[HostClient]:
    """Start `host` in `python`, and send it `request`.

    Leaving this context before a trial has ended cancels the trial, and waits for Harbor to remove its
    containers.
    """
    with tempfile.TemporaryFile() as stderr:
        try:
            process = ChildProcess(
                [python, "-P", "-m", "otto.evals.harbor.host"],
                environ={**os.environ, "HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
                stderr=stderr,
                max_line_bytes=_MAX_LINE_BYTES,
            )
        except OSError as error:
            raise ConfigError(f"{python} can't be run ({error.strerror}). {_INSTALL_ADVICE}") from None
        client = HostClient(process, stderr)
        client.send(request)
        try:
            yield client
        finally:
            # Listing tasks leaves nothing to clean up.
            await process.end(_CLEANUP_SECONDS if "task" in request else 1)
