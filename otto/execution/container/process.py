"""One command in a container: its output, its exit and its end."""

import asyncio
from collections.abc import Callable

from otto.execution.container import scripts
from otto.execution.container.shell_pool import ExecShell, ShellMessage, ShellPool

_BUFFER_BYTES = 512 * 1024
_GATHER_SECONDS = 0.015
# About what it costs to open another shell.
_SETTLE_SECONDS = 0.25
_KILLED = 137


class ContainerProcess:
    """It keeps its shell until all that it started has ended, as that shell is what ends them.

    `moved` is given the folder that the command moved to, or "" if its folder is gone.
    """

    def __init__(
        self,
        link: ShellPool,
        shell: ExecShell,
        moved: Callable[[str], None],
        first: bytes = b"",
        stdin: bool = False,
    ) -> None:
        self._link = link
        self._shell: ExecShell | None = shell
        self._moved = moved
        self._reads = stdin
        self._buffer = bytearray(first)
        self._code: int | None = None
        self._stopping = False
        self._news = asyncio.Event()
        self._room = asyncio.Event()
        self._follower = link.background(self._follow(shell))

    @property
    def gone(self) -> bool:
        return self._follower.done()

    async def read(self) -> bytes:
        while not self._buffer and self._code is None:
            self._news.clear()
            await self._news.wait()
        if self._code is None and len(self._buffer) < _BUFFER_BYTES // 8:
            # Many small writes become one piece.
            await asyncio.wait([self._follower], timeout=_GATHER_SECONDS)
        data = bytes(self._buffer)
        self._buffer.clear()
        self._room.set()
        return data

    async def write(self, data: bytes) -> None:
        assert self._reads, "it was spawned without stdin"
        if not self._shell or self._shell.stdin.is_closing():
            raise BrokenPipeError
        self._shell.stdin.write(data)
        await self._shell.stdin.drain()

    async def wait(self) -> int:
        while self._code is None:
            self._news.clear()
            await self._news.wait()
        await asyncio.wait([self._follower], timeout=_SETTLE_SECONDS)
        return self._code

    def stop(self) -> None:
        self._stopping = True
        self._room.set()
        if self._shell:
            self._shell.stdin.close()

    async def _follow(self, shell: ExecShell) -> None:
        reusable = False
        try:
            await self._until_exit(shell)
            if self._reads:
                return
            while not (isinstance(item := await shell.next(), ShellMessage) and item.kind == scripts.DONE):
                # A chatty background child must not cost a whole core.
                await asyncio.sleep(0 if self._stopping else 0.01)
            reusable = True
        except EOFError:
            if self._code is None and not self._stopping:
                reason = (await self._link.lost(shell)).strerror
                self._buffer += f"\n[The command was cut off: {reason}.]\n".encode(errors="replace")
        finally:
            self._shell = None
            if self._code is None:
                self._code = _KILLED
            self._news.set()
            (self._link.release if reusable else self._link.discard)(shell)

    async def _until_exit(self, shell: ExecShell) -> None:
        folder = None
        while True:
            item = await shell.next()
            if isinstance(item, bytes):
                while len(self._buffer) >= _BUFFER_BYTES and not self._stopping:
                    self._room.clear()
                    await self._room.wait()
                if len(self._buffer) < _BUFFER_BYTES:
                    self._buffer += item
                    self._news.set()
            elif item.kind == scripts.MOVED:
                folder = item.text
            elif item.kind == scripts.EXITED:
                break
            else:
                # What reports the exit was killed along with the command.
                self._code = _KILLED
                raise EOFError
        code, _, gone = item.text.partition(" ")
        if not self._stopping and (folder is not None or gone):
            self._moved(folder or "")
        self._code = int(code)
        self._news.set()
