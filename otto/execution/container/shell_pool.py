"""Keeps shells open in the container, because starting a new `docker exec` for each operation is slow.

Each operation is sent to an open shell as a request: one line that calls a shell function from `scripts.py`.
"""

import asyncio
import errno
import os
import shlex
import subprocess
from collections.abc import AsyncGenerator, Coroutine, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

from otto.core.text import one_line
from otto.execution.container import scripts
from otto.execution.container.engine import ContainerInfo, command_to_start, container_state
from otto.execution.process import NO_CONSOLE_WINDOW, partial_marker_start

_CHUNK_BYTES = 1024 * 1024
_MAX_STDERR_BYTES = 4096
_MAX_IDLE_SHELLS = 4
# A shell has this long to report that it has begun a request.
_BEGIN_SECONDS = 30.0
# A command has this long to clean up between SIGTERM and SIGKILL.
_GRACE_SECONDS = 1.0
# After the grace period, a shell has this long to exit before its `docker exec` process is killed.
_EXIT_SECONDS = 8.0

_ERRNO_BY_MESSAGE = {
    "No such file or directory": errno.ENOENT,
    "Not a directory": errno.ENOTDIR,
    "Is a directory": errno.EISDIR,
    "File exists": errno.EEXIST,
    "Permission denied": errno.EACCES,
}


@dataclass(frozen=True)
class ShellMessage:
    """A message that a shell prints among a request's output. `scripts.py` lists the kinds."""

    kind: str
    text: str


class ExecShell:
    """One `sh` in the container. Closing its stdin ends it and everything that it started."""

    def __init__(self, client: asyncio.subprocess.Process, token: str) -> None:
        """`client` is the `docker exec` or `podman exec` process.

        `token` is the random text that marks the start of each message from the shell.
        """
        assert client.stdin and client.stdout
        self.stdin = client.stdin
        self.stderr_tail = b""
        self._client = client
        self._stdout = client.stdout
        self._message_marker = b"\xff" + token.encode()
        self._unparsed = b""

    def send_line(self, text: str) -> None:
        self.stdin.write(text.encode(errors="surrogateescape") + b"\n")

    async def read_item(self) -> bytes | ShellMessage:
        """The next piece of output, or the next message. Raises `EOFError` if the shell has ended."""
        marker = self._message_marker
        while True:
            unparsed = self._unparsed
            output_end = unparsed.find(marker)
            if output_end == 0 and b"\0" in unparsed:
                body, _, self._unparsed = unparsed.removeprefix(marker).partition(b"\0")
                text = body.decode(errors="surrogateescape")
                return ShellMessage(kind=text[:1], text=text[1:])
            if output_end < 0:
                output_end = partial_marker_start(unparsed, marker)
            if output_end > 0:
                self._unparsed = unparsed[output_end:]
                return unparsed[:output_end]
            chunk = await self._stdout.read(_CHUNK_BYTES)
            if not chunk:
                raise EOFError
            self._unparsed += chunk

    async def read_bytes(self) -> bytes:
        """The next piece of a request's output that has no messages in it, or b"" if the shell has ended."""
        unparsed = self._unparsed
        self._unparsed = b""
        return unparsed or await self._stdout.read(_CHUNK_BYTES)

    async def wait_for_message(self, *kinds: str) -> ShellMessage:
        """Skip everything up to the next message of one of these kinds."""
        while True:
            item = await self.read_item()
            if isinstance(item, ShellMessage) and item.kind in kinds:
                return item

    async def collect_stderr(self) -> None:
        """Keep the end of what docker or podman prints on stderr, which explains a lost shell.

        The shell itself writes there only to say that an `otto_stream` request is over. It is then ended.
        """
        assert self._client.stderr
        while chunk := await self._client.stderr.read(_MAX_STDERR_BYTES):
            self.stderr_tail = (self.stderr_tail + chunk)[-_MAX_STDERR_BYTES:]
            if self._message_marker in self.stderr_tail:
                self.stdin.close()

    async def end(self) -> None:
        """Close the shell's stdin and wait for it to exit. If it doesn't, kill the client."""
        self.stdin.close()
        try:
            async with asyncio.timeout(_GRACE_SECONDS + _EXIT_SECONDS):
                while await self._stdout.read(_CHUNK_BYTES):
                    pass
                await self._client.wait()
        except TimeoutError:
            self.kill_client()

    def kill_client(self) -> None:
        with suppress(ProcessLookupError):
            self._client.kill()


class ShellPool:
    """The open shells of one container. Each serves one request at a time, and more are opened as needed."""

    def __init__(
        self, container: ContainerInfo, environ: Mapping[str, str], exports: Mapping[str, str]
    ) -> None:
        """`environ` is for the docker or podman command. `exports` are set for commands in the container."""
        self._container = container
        self._environ = environ
        self._exports = shlex.join(f"{name}={value}" for name, value in exports.items())
        self._shells: set[ExecShell] = set()
        self._idle: list[ExecShell] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def begin_request(self, *words: str) -> ExecShell:
        """Send a request, and return the shell that has begun it. `release` or `discard` it later."""
        while True:
            was_idle = bool(self._idle)
            shell = self._idle.pop() if was_idle else await self._open_shell()
            try:
                shell.send_line(shlex.join(words))
                async with asyncio.timeout(_BEGIN_SECONDS):
                    await shell.wait_for_message(scripts.BEGUN)
                return shell
            except BaseException as error:
                self.discard(shell)
                if not isinstance(error, EOFError | TimeoutError):
                    raise
                # An idle shell may have been killed, or the container restarted. Then another one is tried.
                if not was_idle or isinstance(error, TimeoutError):
                    raise await self.explain_lost_shell(shell) from None

    def release(self, shell: ExecShell) -> None:
        """Take back a shell that has finished its request and can serve another."""
        if len(self._idle) < _MAX_IDLE_SHELLS and not shell.stdin.is_closing():
            self._idle.append(shell)
        else:
            self.discard(shell)

    def discard(self, shell: ExecShell) -> None:
        """End a shell, and whatever it is running, without waiting."""
        if shell in self._shells:
            self._shells.remove(shell)
            shell.stdin.close()
            self.start_task(shell.end())

    def start_task(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` in a task that `close` waits for."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stream(self, *words: str, about: str = "") -> AsyncGenerator[bytes, None]:
        """Run a shell function or a utility, and yield its output.

        If it fails, this raises an `OSError` with `about` as the file name.
        """
        shell = await self.begin_request("otto_call", *words)
        try:
            while isinstance(item := await shell.read_item(), bytes):
                yield item
        except BaseException as error:
            self.discard(shell)
            if isinstance(error, EOFError):
                raise await self.explain_lost_shell(shell) from None
            raise
        self.release(shell)
        _raise_if_failed(item, about)

    async def run(self, *words: str, about: str = "") -> bytes:
        """Like `stream`, but return all of the output at once."""
        async with aclosing(self.stream(*words, about=about)) as chunks:
            return b"".join([chunk async for chunk in chunks])

    async def run_with_input(self, data: bytes, *words: str, about: str) -> None:
        """Run a shell function with `data` as its stdin. The shell can't be used again afterwards."""
        shell = await self.begin_request("otto_call_with_stdin", *words)
        try:
            message = await shell.wait_for_message(scripts.READY, scripts.DONE)
            if message.kind == scripts.READY:
                # If the function gives up early, the pipe breaks, and its own reason follows.
                with suppress(ConnectionError):
                    for offset in range(0, len(data), _CHUNK_BYTES):
                        shell.stdin.write(data[offset : offset + _CHUNK_BYTES])
                        await shell.stdin.drain()
                shell.stdin.close()
                message = await shell.wait_for_message(scripts.DONE)
        except EOFError:
            raise await self.explain_lost_shell(shell) from None
        finally:
            self.discard(shell)
        _raise_if_failed(message, about)

    async def explain_lost_shell(self, shell: ExecShell) -> OSError:
        """The error for a shell that ended or hung. It asks docker or podman what became of the container."""
        container = self._container
        name = container.name
        state, failure = await asyncio.to_thread(container_state, container.engine_path, name, self._environ)
        if state == "running":
            cause = one_line(shell.stderr_tail.decode(errors="replace"), 300) or "its shell ended or is stuck"
            reason = f"lost contact with the container {name} ({cause}). It may have stopped; try again"
        elif state:
            command = command_to_start(container.engine, name, state)
            reason = f"the container {name} is no longer running. Ask the person to run `{command}`"
        else:
            reason = f"the container {name} is gone ({failure}). Ask the person to start it again"
        return OSError(errno.EIO, reason)

    async def close(self) -> None:
        """End every shell, and so every command, and wait until they are gone."""
        idle, self._idle = self._idle, []
        for shell in idle:
            self.discard(shell)
        for shell in self._shells:
            shell.stdin.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS + _EXIT_SECONDS + 1):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        # In a paused container nothing ends, so the clients that are left have to be killed.
        for shell in self._shells:
            shell.kill_client()

    async def _open_shell(self) -> ExecShell:
        token = os.urandom(12).hex()
        client = await asyncio.create_subprocess_exec(
            *self._container.exec_command("sh", "-s", token),
            env=self._environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            limit=_CHUNK_BYTES // 4,
            # Ctrl+C must reach only Otto, so that the client lives to pass the end of stdin on to the shell.
            start_new_session=True,
            creationflags=NO_CONSOLE_WINDOW,
        )
        shell = ExecShell(client, token)
        self._shells.add(shell)
        self.start_task(shell.collect_stderr())
        grace_ticks = round(_GRACE_SECONDS * scripts.TICKS_PER_SECOND)
        shell.send_line(f"{scripts.FUNCTIONS}\notto_export_variables() {{ export {self._exports}; }}")
        shell.send_line(f"otto_inner={shlex.quote(scripts.COMMAND_WRAPPER)} otto_grace={grace_ticks}")
        return shell


def split_nul_terminated(output: bytes) -> list[str]:
    """The records in the output of a shell function that ends each of them with a NUL."""
    return output.decode(errors="surrogateescape").split("\0")[:-1]


def _raise_if_failed(done: ShellMessage, about: str) -> None:
    exit_code, _, stderr = done.text.partition(" ")
    if exit_code != "0":
        # A utility's message ends in the system's own words, as in "cat: a.txt: Permission denied".
        reason = one_line(stderr.strip().rpartition(": ")[2]) or f"exit code {exit_code}"
        raise OSError(_ERRNO_BY_MESSAGE.get(reason, errno.EIO), reason, about)
