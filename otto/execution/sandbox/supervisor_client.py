"""Otto's side of the connection to the supervisor, the process that starts commands inside the sandbox.

`supervisor/main.py` describes the messages. A back end is a kind of sandbox, such as bubblewrap. Every
function here blocks the calling thread.
"""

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
from typing import Any, NamedTuple

from otto.core.text import one_line
from otto.execution.process import SpawnedCommand
from otto.files.path_text import real_path

if sys.platform != "win32":
    from otto.execution.sandbox.bubblewrap import ViewSpec

assert sys.platform != "win32"

_BOOT = "import sys; sys.path.append(sys.argv[1]); from supervisor.main import main; main(*sys.argv[2:])"
_START_SECONDS = 30
_CLOSE_SECONDS = 10
_KILLED_RETURNCODE = -9
# A socket's path has at most 107 bytes, and Chromium and Python's multiprocessing add about 50 of their own.
_MAX_TEMP_PATH_BYTES = 50

# A function that starts the supervisor under an observer of its writes. It is given the supervisor's
# command line, and a `Popen` with the other arguments filled in.
StartObserved = Callable[[list[str], Callable[..., "subprocess.Popen[bytes]"]], "subprocess.Popen[bytes]"]

# Every command begins with one of these pieces of shell code. At first its stdin is a socket to Otto, and the
# dot written there says that the sandbox is in place. If no dot comes, any output is the sandbox's own error
# message.
REPORT_READY_KEEPING_STDIN = "printf . >&0; "
REPORT_READY = REPORT_READY_KEEPING_STDIN + "exec </dev/null; "


class SandboxError(OSError):
    """The sandbox could not be set up, so the command did not run."""

    def __init__(self, reason: str) -> None:
        self.reason = one_line(reason, 300).rstrip(".")
        super().__init__(f"the sandbox failed ({self.reason}). Run `otto doctor` in a terminal to check it")


@dataclass(frozen=True)
class BackendArguments:
    """The limits on one command. Each back end fills in its own field."""

    view: ViewSpec | None = None
    landlock_grants: Sequence[tuple[str, str]] = ()
    seatbelt_prefix: Sequence[str] = ()


class SupervisorOptions(NamedTuple):
    """What sets a supervisor for one command apart from a session's."""

    # The process id of another bubblewrap supervisor, whose private network this one shares.
    network_of: int | None = None
    # The folder with the layers of its mounts. It is removed when the supervisor ends, even if Otto is gone.
    layers: Path | None = None


class Mount(NamedTuple):
    """A mount that all of a supervisor's commands see."""

    # What is shown, as it is before any of the mounts is in place.
    source: str
    # Where it is shown.
    target: str
    # A folder that is laid over `source` and receives every write. With "", writes reach `source`.
    layer: str = ""
    # Whether the commands may run without it.
    is_optional: bool = False


class SupervisorClient:
    """A running supervisor. The constructor starts it, and waits until it is inside the sandbox.

    `folder` holds the sandbox's own files, and `temp` is what commands get as $TMPDIR.
    """

    def __init__(
        self,
        backend_name: str,
        program: str,
        lasting_temp: Path | None = None,
        start_observed: StartObserved | None = None,
        options: SupervisorOptions | None = None,
    ) -> None:
        """`lasting_temp` is a temp folder that outlives the supervisor.

        Without it, a new temp folder is made, and is removed when the supervisor ends.
        """
        options = options or SupervisorOptions()
        self.backend_name = backend_name
        self.folder = real_path(tempfile.mkdtemp(prefix="otto-"))
        self.temp = _make_temp_folder(self.folder, lasting_temp)
        (self.folder / "shm").mkdir()
        (self.folder / "empty").touch(0o444)

        self._control, supervisor_end = socket.socketpair()
        argv = [sys.executable, "-I", "-S", "-c", _BOOT, str(Path(__file__).parent)]
        argv += [backend_name, program, str(self.folder), "report" if start_observed else ""]
        argv += [str(options.network_of or ""), str(options.layers or "")]
        with supervisor_end:
            popen: Callable[..., Any] = partial(
                subprocess.Popen,
                stdin=supervisor_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=_supervisor_variables(),
                start_new_session=True,
            )
            self._process = start_observed(argv, popen) if start_observed else popen(argv)
        try:
            self._control.settimeout(_START_SECONDS)
            greeting = _read_message(self._control)
            self._control.settimeout(None)
        except BaseException:
            self.close()
            raise
        self.pid: int = greeting["pid"]
        # With namespaces, commands have a private network and Otto can add mounts for them.
        self.has_namespaces: bool = greeting.get("has_namespaces", False)
        self.has_seccomp: bool = greeting.get("has_seccomp", False)
        self.landlock_version: int = greeting.get("landlock_version", 0)

    @property
    def is_alive(self) -> bool:
        # The supervisor sends nothing here after its greeting, so a read that returns means that it is gone.
        try:
            self._control.recv(1, socket.MSG_DONTWAIT)
        except OSError as error:
            return isinstance(error, BlockingIOError) and self._process.poll() is None
        return False

    def start(
        self,
        limits: BackendArguments,
        argv: Sequence[str],
        cwd: Path,
        environ: Mapping[str, str],
        *,
        stdin: bool,
    ) -> SpawnedCommand:
        """Start a command, and return once its sandbox is in place. Raises `SandboxError`.

        `argv` must run a shell that begins with REPORT_READY, or with REPORT_READY_KEEPING_STDIN for `stdin`.
        """
        request = {
            "argv": [*limits.seatbelt_prefix, *argv],
            "cwd": str(cwd),
            "environ": dict(environ),
            "view": limits.view,
            "landlock_grants": limits.landlock_grants,
        }
        output_read_end, output_write_end = os.pipe()
        with ExitStack() as on_failure:
            on_failure.callback(os.close, output_read_end)
            on_failure.callback(os.close, output_write_end)
            to_command, command_stdin = socket.socketpair()
            with to_command:
                with command_stdin:
                    channel = self._send_request(request, command_stdin.fileno(), output_write_end)
                    on_failure.enter_context(channel)
                command = _SupervisedCommand(_read_message(channel)["pid"], channel)
                if not to_command.recv(1):
                    command.wait()
                    # The space keeps the read from blocking if nothing was printed.
                    os.write(output_write_end, b" ")
                    reason = os.read(output_read_end, 4096).decode(errors="replace").strip()
                    raise SandboxError(reason or "it was ended")
                stdin_write_end = to_command.detach() if stdin else None
            on_failure.pop_all()
        return SpawnedCommand(command, output_read_end, output_write_end, stdin_write_end)

    def add_mounts(self, folder: Path, mounts: Sequence[Mount]) -> None:
        """Add the mounts in order, before the first command. Raises `SandboxError`.

        `folder` is for their working files, and must be on the same disk as their layers.
        """
        request = {"folder": str(folder), "mounts": [mount._asdict() for mount in mounts]}
        with self._send_request(request) as channel:
            _read_message(channel)

    def open_socket(self, family: int) -> socket.socket:
        """A TCP socket in the private network. It stays in that network when Otto uses it."""
        with self._send_request({"family": family}) as channel:
            _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
        if not descriptors:
            raise SandboxError("its supervisor gave no socket")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        """End everything that still runs in the sandbox, and remove `folder`."""
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLOSE_SECONDS)

    def _send_request(self, request: Mapping[str, object], *descriptors: int) -> socket.socket:
        """Send a request to the supervisor, and return the socket on which its replies will come."""
        channel, supervisor_end = socket.socketpair()
        try:
            with supervisor_end:
                socket.send_fds(self._control, [b"."], [supervisor_end.fileno(), *descriptors])
            channel.sendall(json.dumps(request).encode() + b"\n")
        except OSError as error:
            channel.close()
            raise SandboxError(error.strerror or "its supervisor has exited") from None
        return channel


class _SupervisedCommand:
    """A `PopenLike` for a command that is the supervisor's child. Its exit code arrives on `channel`."""

    def __init__(self, pid: int, channel: socket.socket) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._channel = channel

    def wait(self) -> int:
        if self.returncode is None:
            with self._channel:
                try:
                    self.returncode = int(_read_message(self._channel)["code"])
                except SandboxError:
                    self.returncode = _KILLED_RETURNCODE
        return self.returncode


def _make_temp_folder(folder: Path, lasting_temp: Path | None) -> Path:
    """Make `folder`/tmp, as a folder or as a symlink to `lasting_temp`. Returns the path for $TMPDIR."""
    temp = folder / "tmp"
    if not lasting_temp:
        temp.mkdir()
        return temp
    lasting_temp.parent.mkdir(0o700, parents=True, exist_ok=True)
    lasting_temp.mkdir(0o700, exist_ok=True)
    lasting_temp = real_path(lasting_temp)
    temp.symlink_to(lasting_temp)
    # The lasting path still works after a resume, but programs can't make Unix sockets under a long path.
    return lasting_temp if len(os.fsencode(lasting_temp)) <= _MAX_TEMP_PATH_BYTES else temp


def _supervisor_variables() -> dict[str, str]:
    """Only the variables that Python needs in order to start, so that the supervisor holds no keys."""
    return {
        name: value for name, value in os.environ.items() if name == "PATH" or name.endswith("LIBRARY_PATH")
    }


def _read_message(channel: socket.socket) -> dict[str, Any]:
    """The next JSON line. Raises `SandboxError` if it reports an error, or if the socket has closed."""
    line = b""
    # The read is unbuffered, so that the next line stays in the socket.
    with suppress(OSError), channel.makefile("rb", buffering=0) as lines:
        line = lines.readline()
    if not line:
        raise SandboxError("its supervisor doesn't answer")
    message: dict[str, Any] = json.loads(line)
    if "error" in message:
        raise SandboxError(message["error"])
    return message
