"""Shells kept open in the container. Starting one is slow, and a request to one is not."""

import asyncio
import errno
import os
import shlex
import subprocess
import sys
from collections.abc import AsyncGenerator, Coroutine, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

from otto.core.text import one_line
from otto.execution.container import scripts
from otto.execution.container.engine import ContainerInfo, inspect, revival

_PIECE_BYTES = 1024 * 1024
_MOST_IDLE = 4
_ANSWER_SECONDS = 30.0
_GRACE_SECONDS = 1.0
_EXIT_SECONDS = 8.0

if sys.platform == "win32":
    _NO_CONSOLE = subprocess.CREATE_NO_WINDOW
else:
    _NO_CONSOLE = 0

_ERRORS = {
    "No such file or directory": errno.ENOENT,
    "Not a directory": errno.ENOTDIR,
    "Is a directory": errno.EISDIR,
    "File exists": errno.EEXIST,
    "Permission denied": errno.EACCES,
}


@dataclass(frozen=True)
class ShellMessage:
    kind: str
    text: str


class ExecShell:
    """One `exec`. Closing its stdin ends it and all that it started."""

    def __init__(self, client: asyncio.subprocess.Process, token: str) -> None:
        assert client.stdin and client.stdout
        self.client = client
        self.stdin = client.stdin
        self.complaint = b""
        self._stdout = client.stdout
        self._mark = b"\xff" + token.encode()
        self._held = b""

    def send(self, text: str) -> None:
        self.stdin.write(text.encode(errors="surrogateescape") + b"\n")

    async def next(self) -> bytes | ShellMessage:
        """The next piece of output or signal. Raises `EOFError` if the shell has gone."""
        while True:
            held, mark = self._held, self._mark
            end = held.find(mark)
            if end == 0 and b"\0" in held:
                body, _, self._held = held[len(mark) :].partition(b"\0")
                text = body.decode(errors="surrogateescape")
                return ShellMessage(text[:1], text[1:])
            if end < 0:
                # A read may end inside the mark.
                start = held.rfind(mark[:1], -len(mark))
                end = start if start >= 0 and mark.startswith(held[start:]) else len(held)
            if end:
                self._held = held[end:]
                return held[:end]
            if not (piece := await self._stdout.read(_PIECE_BYTES)):
                raise EOFError
            self._held += piece

    async def until(self, *kinds: str) -> ShellMessage:
        while True:
            item = await self.next()
            if isinstance(item, ShellMessage) and item.kind in kinds:
                return item

    async def listen(self) -> None:
        assert self.client.stderr
        while piece := await self.client.stderr.read(4096):
            self.complaint = (self.complaint + piece)[-4096:]

    async def end(self) -> None:
        self.stdin.close()
        try:
            async with asyncio.timeout(_GRACE_SECONDS + _EXIT_SECONDS):
                while await self._stdout.read(_PIECE_BYTES):
                    pass
                await self.client.wait()
        except TimeoutError:
            self.kill()

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.client.kill()


class ShellPool:
    def __init__(
        self, container: ContainerInfo, environ: Mapping[str, str], exports: Mapping[str, str]
    ) -> None:
        self._container = container
        self._environ = environ
        self._exports = shlex.join(f"{name}={value}" for name, value in exports.items())
        self._shells: set[ExecShell] = set()
        self._idle: list[ExecShell] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def begin(self, *words: str) -> ExecShell:
        """A shell that has begun this request. Pass it to `release` or `discard` afterwards."""
        while True:
            used = bool(self._idle)
            shell = self._idle.pop() if used else await self._open_shell()
            try:
                shell.send(shlex.join(words))
                async with asyncio.timeout(_ANSWER_SECONDS):
                    await shell.until(scripts.BEGUN)
                return shell
            except BaseException as error:
                self.discard(shell)
                if not isinstance(error, EOFError | TimeoutError):
                    raise
                # An idle shell may have been killed, or the container restarted.
                if not used or isinstance(error, TimeoutError):
                    raise await self.lost(shell) from None

    def release(self, shell: ExecShell) -> None:
        if len(self._idle) < _MOST_IDLE and not shell.stdin.is_closing():
            self._idle.append(shell)
        else:
            self.discard(shell)

    def discard(self, shell: ExecShell) -> None:
        if shell in self._shells:
            self._shells.remove(shell)
            shell.stdin.close()
            self.background(shell.end())

    def background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stream(self, *words: str, about: str = "") -> AsyncGenerator[bytes, None]:
        """The output of a shell function or utility. Its failure is an `OSError` that names `about`."""
        shell = await self.begin("otto_ask", *words)
        try:
            while isinstance(item := await shell.next(), bytes):
                yield item
        except BaseException as error:
            self.discard(shell)
            if isinstance(error, EOFError):
                raise await self.lost(shell) from None
            raise
        self.release(shell)
        _check(item, about)

    async def run(self, *words: str, about: str = "") -> bytes:
        async with aclosing(self.stream(*words, about=about)) as pieces:
            return b"".join([piece async for piece in pieces])

    async def run_with_input(self, data: bytes, *words: str, about: str) -> None:
        """Run a shell function with `data` as its stdin, which uses the shell up."""
        shell = await self.begin("otto_take", *words)
        try:
            signal = await shell.until(scripts.READY, scripts.DONE)
            if signal.kind == scripts.READY:
                # If the function gave up early, its own reason follows.
                with suppress(ConnectionError):
                    for at in range(0, len(data), _PIECE_BYTES):
                        shell.stdin.write(data[at : at + _PIECE_BYTES])
                        await shell.stdin.drain()
                shell.stdin.close()
                signal = await shell.until(scripts.DONE)
        except EOFError:
            raise await self.lost(shell) from None
        finally:
            self.discard(shell)
        _check(signal, about)

    async def lost(self, shell: ExecShell) -> OSError:
        name, engine = self._container.name, self._container.engine
        state, failure = await asyncio.to_thread(inspect, self._container.engine_path, name, self._environ)
        if state == "running":
            said = one_line(shell.complaint.decode(errors="replace"), 300) or "its shell ended or is stuck"
            reason = f"lost contact with the container {name} ({said}). It may have stopped; try again"
        elif state:
            fix = revival(engine, name, state)
            reason = f"the container {name} is no longer running. Ask the person to run `{fix}`"
        else:
            reason = f"the container {name} is gone ({failure}). Ask the person to start it again"
        return OSError(errno.EIO, reason)

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        for shell in idle:
            self.discard(shell)
        for shell in self._shells:
            shell.stdin.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS + _EXIT_SECONDS + 1):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        # In a paused container nothing ends.
        for shell in self._shells:
            shell.kill()

    async def _open_shell(self) -> ExecShell:
        token, container = os.urandom(12).hex(), self._container
        client = await asyncio.create_subprocess_exec(
            *(container.engine_path, "exec", "-i", container.name, "sh", "-s", token),
            env=self._environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            limit=_PIECE_BYTES // 4,
            # Ctrl-C must reach Otto alone, so that the client can pass the end of stdin on.
            start_new_session=True,
            creationflags=_NO_CONSOLE,
        )
        shell = ExecShell(client, token)
        self._shells.add(shell)
        self.background(shell.listen())
        shell.send(f"{scripts.PRELUDE}\notto_unattended() {{ export {self._exports}; }}")
        shell.send(f"otto_inner={shlex.quote(scripts.INNER)} otto_grace={round(_GRACE_SECONDS * 20)}")
        return shell


def _check(done: ShellMessage, about: str) -> None:
    code, _, said = done.text.partition(" ")
    if code != "0":
        reason = one_line(said.strip().rpartition(": ")[2]) or f"exit code {code}"
        raise OSError(_ERRORS.get(reason, errno.EIO), reason, about)
