"""Tracks one running command in a container: its output, its exit and its children."""

import asyncio
from collections.abc import Callable

from otto.execution.container import scripts
from otto.execution.container.shell_pool import ExecShell, ShellMessage, ShellPool

_MAX_BUFFER_BYTES = 512 * 1024
# A read waits this long for more output, so that many small writes become one piece.
_GATHER_SECONDS = 0.015
# After the exit, `wait` gives the shell this long to become free. Opening another shell would take about as
# long.
_SETTLE_SECONDS = 0.25
_KILLED_EXIT_CODE = 137


class ContainerProcess:
    """A running command in a container. It implements `Process`.

    The command runs in a shell that is borrowed from the `ShellPool`. That shell is kept until everything
    that the command started has ended, because only that shell can end those processes.
    """

    def __init__(
        self,
        pool: ShellPool,
        shell: ExecShell,
        on_folder_change: Callable[[str], None],
        *,
        first_output: bytes = b"",
        has_stdin: bool = False,
    ) -> None:
        """`on_folder_change` is given the folder that the command moved to, or "" if its folder is gone."""
        self._pool = pool
        self._shell: ExecShell | None = shell
        self._on_folder_change = on_folder_change
        self._has_stdin = has_stdin
        self._buffer = bytearray(first_output)
        self._exit_code: int | None = None
        self._stopping = False
        self._printed_or_exited = asyncio.Event()
        self._buffer_has_room = asyncio.Event()
        self._task = pool.start_task(self._follow_command(shell))

    @property
    def is_finished(self) -> bool:
        """Whether the command, and everything that it started, has ended."""
        return self._task.done()

    async def read(self) -> bytes:
        while not self._buffer and self._exit_code is None:
            self._printed_or_exited.clear()
            await self._printed_or_exited.wait()
        if self._exit_code is None and len(self._buffer) < _MAX_BUFFER_BYTES // 8:
            await asyncio.wait([self._task], timeout=_GATHER_SECONDS)
        data = bytes(self._buffer)
        self._buffer.clear()
        self._buffer_has_room.set()
        return data

    async def write(self, data: bytes) -> None:
        assert self._has_stdin, "it was spawned without stdin"
        if not self._shell or self._shell.stdin.is_closing():
            raise BrokenPipeError
        self._shell.stdin.write(data)
        await self._shell.stdin.drain()

    async def wait(self) -> int:
        while self._exit_code is None:
            self._printed_or_exited.clear()
            await self._printed_or_exited.wait()
        await asyncio.wait([self._task], timeout=_SETTLE_SECONDS)
        return self._exit_code

    def stop(self) -> None:
        self._stopping = True
        self._buffer_has_room.set()
        if self._shell:
            self._shell.stdin.close()

    async def _follow_command(self, shell: ExecShell) -> None:
        """Read from the shell until it is finished with the command, and then give it back to the pool."""
        is_reusable = False
        try:
            await self._read_until_exit(shell)
            # A shell whose stdin went to the command can't take another request.
            if not self._has_stdin:
                await self._drop_output_until_done(shell)
                is_reusable = True
        except EOFError:
            if self._exit_code is None and not self._stopping:
                reason = (await self._pool.explain_lost_shell(shell)).strerror
                self._buffer += f"\n[The command was cut off: {reason}.]\n".encode(errors="replace")
        finally:
            self._shell = None
            if self._exit_code is None:
                self._exit_code = _KILLED_EXIT_CODE
            self._printed_or_exited.set()
            if is_reusable:
                self._pool.release(shell)
            else:
                self._pool.discard(shell)

    async def _read_until_exit(self, shell: ExecShell) -> None:
        new_folder = None
        while True:
            item = await shell.read_item()
            if isinstance(item, bytes):
                await self._add_to_buffer(item)
            elif item.kind == scripts.MOVED:
                new_folder = item.text
            elif item.kind == scripts.EXITED:
                break
            else:
                # The process that reports the exit code was killed along with the command.
                self._exit_code = _KILLED_EXIT_CODE
                raise EOFError
        exit_code, _, folder_is_gone = item.text.partition(" ")
        if not self._stopping and (new_folder is not None or folder_is_gone):
            self._on_folder_change(new_folder or "")
        self._exit_code = int(exit_code)
        self._printed_or_exited.set()

    async def _add_to_buffer(self, output: bytes) -> None:
        """Wait while the buffer is full. After `stop`, output that doesn't fit is dropped instead."""
        while len(self._buffer) >= _MAX_BUFFER_BYTES and not self._stopping:
            self._buffer_has_room.clear()
            await self._buffer_has_room.wait()
        if len(self._buffer) < _MAX_BUFFER_BYTES:
            self._buffer += output
            self._printed_or_exited.set()

    async def _drop_output_until_done(self, shell: ExecShell) -> None:
        """Wait for the command's background children to end."""
        while True:
            item = await shell.read_item()
            if isinstance(item, ShellMessage) and item.kind == scripts.DONE:
                return
            # A background child that prints without end must not cost a whole core.
            await asyncio.sleep(0 if self._stopping else 0.01)
