"""A stdio server's process. The SDK's own would outlive a killed Otto, and reads lines of any length."""

import asyncio
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from otto.core.errors import ToolError
from otto.core.text import one_line
from otto.execution.process import Reaper
from otto.extensions.mcp.launch import LaunchSpec

KEPT_BYTES = 64 * 1024
_GRACE_SECONDS = 1.0

if sys.platform == "win32":
    _NO_CONSOLE = subprocess.CREATE_NO_WINDOW
else:
    _NO_CONSOLE = 0


class ServerProcess:
    def __init__(self, launch: LaunchSpec, reaper: Reaper) -> None:
        self._reaper, self._tail, self._cut = reaper, b"", False
        self.exited = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._writing = threading.Lock()
        self._taken = False
        if not launch.cwd.is_dir():
            raise ToolError(f"Its folder, {launch.cwd}, does not exist. Correct `cwd`.")
        try:
            program = _program(launch)
            reaper.prepare()
            self.process = subprocess.Popen(
                [program, *launch.server.args],
                cwd=launch.cwd,
                env={**launch.environ, **reaper.variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                creationflags=_NO_CONSOLE,
            )
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or error
            raise ToolError(
                f"`{one_line(launch.written.command)}` can't be run: {why}. Correct `command`."
            ) from None
        reaper.adopt(self.process.pid)
        self._drain = threading.Thread(target=self._keep_errors, daemon=True)
        self._drain.start()
        threading.Thread(target=self._await_exit, daemon=True).start()

    @property
    def stderr(self) -> str:
        """The last of it, from the start of a line, as half of a key can't be masked."""
        return (self._tail.partition(b"\n")[2] if self._cut else self._tail).decode(errors="replace")

    def take_output(self) -> IO[bytes]:
        """The taker closes it."""
        assert self.process.stdout
        self._taken = True
        return self.process.stdout

    def write(self, data: bytes) -> None:
        assert self.process.stdin
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def end(self) -> None:
        """Blocks. The protocol's order: close its input, wait, then signal."""
        assert self.process.stdin
        # A write to a server that no longer reads ends only when the server does.
        if self._writing.acquire(blocking=False):
            with suppress(OSError):
                self.process.stdin.close()
            self._writing.release()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_GRACE_SECONDS)
        self._reaper.end(self.process.pid)
        self._reaper.release(self.process.pid)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(3 * _GRACE_SECONDS)
        self._drain.join(3 * _GRACE_SECONDS)
        if not self._taken:
            self.take_output().close()

    def _keep_errors(self) -> None:
        assert self.process.stderr
        with self.process.stderr as errors:
            while piece := os.read(errors.fileno(), KEPT_BYTES):
                self._cut = self._cut or len(self._tail) + len(piece) > KEPT_BYTES
                self._tail = (self._tail + piece)[-KEPT_BYTES:]
                # A chatty server must not cost a whole core.
                time.sleep(0.002)

    def _await_exit(self) -> None:
        self.process.wait()
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self.exited.set)


def _program(launch: LaunchSpec) -> str:
    """A bare name is never looked for in the workspace. `which` also finds Windows's npx.cmd."""
    command = os.path.expanduser(launch.server.command)  # noqa: PTH111
    if "/" in command or os.sep in command:
        return shutil.which(str(launch.cwd / command)) or str(launch.cwd / command)
    for folder in map(Path, os.get_exec_path(launch.environ)):
        if folder.is_absolute() and (found := shutil.which(str(folder / command))):
            return found
    advice = "Put its arguments in `args`." if " " in command else "Install it, or give its full path."
    raise ToolError(f"`{one_line(launch.written.command)}` is not on PATH. {advice}")
