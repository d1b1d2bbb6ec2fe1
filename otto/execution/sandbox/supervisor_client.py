"""Otto's end of the line to the keeper. Everything here blocks."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from otto.core.text import one_line
from otto.execution.process import SpawnedCommand
from otto.files.path_text import real_path

assert sys.platform != "win32"

_BOOT = "import sys; sys.path.append(sys.argv[1]); from supervisor.main import main; main(*sys.argv[2:])"
_START_SECONDS = 30
_END_SECONDS = 10
_KILLED = -9
# A socket's path has at most 107 bytes, and Chromium and Python's multiprocessing add about 50 of their own.
_LONGEST_TEMP = 50

# Given the keeper's command line and a way to start it, this starts it with a listener for its writes.
Observed = Callable[[list[str], Callable[..., "subprocess.Popen[bytes]"]], "subprocess.Popen[bytes]"]

# Until the command starts, its stdin is a pipe on which it reports that the sandbox stands.
READY_TO_READ = "printf . >&0; "
READY = READY_TO_READ + "exec </dev/null; "


class SandboxError(OSError):
    def __init__(self, reason: str) -> None:
        self.reason = one_line(reason, 300).rstrip(".")
        super().__init__(f"the sandbox failed ({self.reason}). `otto doctor` checks it")


@dataclass(frozen=True)
class BackendArguments:
    """What goes before the command, bubblewrap's options, and Landlock's paths."""

    prefix: Sequence[str] = ()
    options: Sequence[str] = ()
    grants: Sequence[tuple[str, str]] = ()


class SupervisorClient:
    def __init__(
        self, name: str, program: str, lasting_temp: Path | None = None, observed: Observed | None = None
    ) -> None:
        """Without `lasting_temp`, the temp folder is removed with the keeper."""
        self.backend_name, self.program = name, program
        self.folder = real_path(tempfile.mkdtemp(prefix="otto-"))
        self.temp = self.folder / "tmp"
        if lasting_temp:
            lasting_temp.parent.mkdir(0o700, parents=True, exist_ok=True)
            lasting_temp.mkdir(0o700, exist_ok=True)
            self.temp.symlink_to(real_path(lasting_temp))
            # The lasting name is the better one, but programs make Unix sockets in there.
            if len(os.fsencode(real_path(lasting_temp))) <= _LONGEST_TEMP:
                self.temp = real_path(lasting_temp)
        else:
            self.temp.mkdir()
        (self.folder / "shm").mkdir()
        (self.folder / "empty").touch(0o444)
        self._control, theirs = socket.socketpair()
        argv = [sys.executable, "-I", "-S", "-c", _BOOT, str(Path(__file__).parent), name, program]
        argv += [str(self.folder), "report" if observed else ""]
        with theirs:
            popen: Callable[..., Any] = partial(
                subprocess.Popen,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={
                    name: value
                    for name, value in os.environ.items()
                    if name == "PATH" or name.endswith("LIBRARY_PATH")
                },
                start_new_session=True,
            )
            self._guardian = observed(argv, popen) if observed else popen(argv)
        try:
            self._control.settimeout(_START_SECONDS)
            facts = _hear(self._control)
            self._control.settimeout(None)
        except BaseException:
            self.close()
            raise
        self.pid: int = facts["pid"]
        self.has_namespaces: bool = facts.get("private", False)
        self.has_seccomp: bool = facts.get("filtered", False)
        self.landlock_version: int = facts.get("version", 0)

    @property
    def is_alive(self) -> bool:
        # It says nothing after its greeting, so all that can be waiting is the end.
        try:
            self._control.recv(1, socket.MSG_DONTWAIT)
        except OSError as error:
            return isinstance(error, BlockingIOError) and self._guardian.poll() is None
        return False

    def start(
        self, how: BackendArguments, argv: Sequence[str], cwd: Path, environ: Mapping[str, str], stdin: bool
    ) -> SpawnedCommand:
        """`argv` must be a shell that begins with READY, or with READY_TO_READ for `stdin`."""
        request = {**vars(how), "argv": [*how.prefix, *argv], "cwd": str(cwd), "environ": dict(environ)}
        source, sink = os.pipe()
        with ExitStack() as undo:
            undo.callback(os.close, source)
            undo.callback(os.close, sink)
            report, ready = socket.socketpair()
            with report:
                with ready:
                    channel = undo.enter_context(self._ask(request, ready.fileno(), sink))
                child = _Command(_hear(channel)["pid"], channel)
                if not report.recv(1):
                    child.wait()
                    os.write(sink, b" ")
                    raise SandboxError(
                        os.read(source, 4096).decode(errors="replace").strip() or "it was ended"
                    )
                feed = report.detach() if stdin else None
            undo.pop_all()
        return SpawnedCommand(child, source, sink, feed)

    def open_socket(self, family: int) -> socket.socket:
        """A TCP socket of the private network, which it stays in wherever it is used."""
        with self._ask({"family": family}) as channel:
            descriptors = socket.recv_fds(channel, 1, 1)[1]
        if not descriptors:
            raise SandboxError("it gave no socket")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        """Ends all that is left inside, and removes the keeper's folder."""
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            self._guardian.wait(_END_SECONDS)

    def _ask(self, request: Mapping[str, object], *descriptors: int) -> socket.socket:
        channel, theirs = socket.socketpair()
        try:
            with theirs:
                socket.send_fds(self._control, [b"."], [theirs.fileno(), *descriptors])
            channel.sendall(json.dumps(request).encode() + b"\n")
        except OSError as error:
            channel.close()
            raise SandboxError(error.strerror or "its keeper has gone") from None
        return channel


class _Command:
    def __init__(self, pid: int, channel: socket.socket) -> None:
        self.pid, self._channel = pid, channel
        self.returncode: int | None = None

    def wait(self) -> int:
        if self.returncode is None:
            with self._channel:
                try:
                    self.returncode = int(_hear(self._channel)["code"])
                except SandboxError:
                    self.returncode = _KILLED
        return self.returncode


def _hear(channel: socket.socket) -> dict[str, Any]:
    # Unbuffered, so that the next line stays in the socket.
    line = b""
    with suppress(OSError), channel.makefile("rb", buffering=0) as lines:
        line = lines.readline()
    message: dict[str, Any] = json.loads(line) if line else {"error": "its keeper doesn't answer"}
    if "error" in message:
        raise SandboxError(message["error"])
    return message
