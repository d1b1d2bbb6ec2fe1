"""The process of an MCP server that talks over stdio.

Otto starts the process itself. A process that the MCP SDK started would keep running if Otto were killed, and
the SDK puts no limit on the length of a line that it reads.
"""

import asyncio
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.text import one_line
from otto.execution.child_process import ChildProcess
from otto.execution.reaper import Reaper
from otto.extensions.mcp.launch import LaunchSpec

KEPT_STDERR_BYTES = 64 * 1024
# How long a server has to exit by itself after its input is closed.
_GRACE_SECONDS = 1.0


class ServerProcess:
    """A running server process, with the end of its stderr."""

    def __init__(self, launch: LaunchSpec, reaper: Reaper) -> None:
        self._stderr_tail = b""
        self._stderr_was_cut = False
        if not launch.cwd.is_dir():
            raise ToolError(f"Its folder, {launch.cwd}, does not exist. Correct `cwd`.")
        try:
            self.process = ChildProcess(
                [_find_program(launch), *launch.server.args],
                cwd=launch.cwd,
                environ={**launch.environ, **reaper.marker_variables},
                stderr=subprocess.PIPE,
                reaper=reaper,
            )
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or error
            raise ToolError(
                f"`{one_line(launch.as_written.command)}` can't be run: {why}. Correct `command`."
            ) from None
        self._stderr_reader = threading.Thread(target=self._read_stderr, daemon=True)
        self._stderr_reader.start()

    @property
    def stderr(self) -> str:
        """The end of stderr. It starts at a whole line, because half of a secret can't be masked."""
        tail = self._stderr_tail
        if self._stderr_was_cut:
            _, _, tail = tail.partition(b"\n")
        return tail.decode(errors="replace")

    async def end(self) -> None:
        """End the server in the order that MCP asks for: close its input, wait, then signal it."""
        await self.process.end(_GRACE_SECONDS)
        await asyncio.to_thread(self._stderr_reader.join, 3 * _GRACE_SECONDS)

    def _read_stderr(self) -> None:
        with self.process.take_stderr() as errors:
            while piece := os.read(errors.fileno(), KEPT_STDERR_BYTES):
                if len(self._stderr_tail) + len(piece) > KEPT_STDERR_BYTES:
                    self._stderr_was_cut = True
                self._stderr_tail = (self._stderr_tail + piece)[-KEPT_STDERR_BYTES:]
                # Without a pause, a server that logs without end would use a whole core here.
                time.sleep(0.002)


def _find_program(launch: LaunchSpec) -> str:
    """The program's path. A bare name is never looked for in the workspace, and may be a .cmd on Windows."""
    command = os.path.expanduser(launch.server.command)  # noqa: PTH111
    if "/" in command or os.sep in command:
        return shutil.which(str(launch.cwd / command)) or str(launch.cwd / command)
    for folder in map(Path, os.get_exec_path(launch.environ)):
        if folder.is_absolute() and (found := shutil.which(str(folder / command))):
            return found
    advice = "Put its arguments in `args`." if " " in command else "Install it, or give its full path."
    raise ToolError(f"`{one_line(launch.as_written.command)}` is not on PATH. {advice}")
