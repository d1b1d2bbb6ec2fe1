"""The supervisor's entry point, and its loop that answers Otto's requests.

The supervisor starts a session's commands inside the sandbox. It is two processes. The child enters the
sandbox and starts the commands. The parent stays outside, and when the child ends it kills whatever is left
and removes the sandbox's folder.

Stdin is the control socket. The child sends one JSON line on it, its greeting, which says what the sandbox
has. After that, each request from Otto is one byte that carries a new socket. Otto writes the request on
that socket as one JSON line, and the replies come back on it as JSON lines:

    {"family": ...}  ->  a TCP socket of the private network
    {"mounts": ...}  ->  {}
    {"argv": ...}    ->  {"pid": ...}, and later {"code": ...}
"""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

if sys.platform == "linux":
    from . import bubblewrap, landlock, linux, mounts, write_filter

assert sys.platform != "win32"

# A request to start a command carries its own socket, the command's stdin and the command's output.
_MAX_DESCRIPTORS = 3


def main(
    backend_name: str, program: str, folder: str, report_writes: str, network_of: str, layers: str
) -> None:
    """Run until Otto closes the control socket. `program` is bubblewrap's path, for that back end.

    If `report_writes` isn't empty, stdout is a socket, and the descriptor that `write_filter.install` returns
    is sent on it. The receiver then sees each write before it happens.

    `network_of` and `layers` may be empty. `SupervisorOptions` in `supervisor_client.py` describes them.
    """
    # A handler that does nothing is used because commands would inherit SIG_IGN.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    if sys.platform == "linux":
        linux.adopt_orphans()
    child = os.fork()
    if child == 0:
        try:
            control = socket.socket(fileno=0)
            try:
                greeting = _enter_sandbox(
                    backend_name, program, folder, network_of, report_writes=bool(report_writes)
                )
            except OSError as error:
                _send(control, {"error": error.strerror or str(error)})
            else:
                _send(control, greeting)
                _serve(control, program)
        finally:
            os._exit(0)
    os.close(0)
    while os.wait()[0] != child:
        pass
    if sys.platform == "linux":
        linux.kill_descendants()
    if layers:
        _remove_folder(layers)
    _remove_folder(folder)


def _enter_sandbox(
    backend_name: str, program: str, folder: str, network_of: str, *, report_writes: bool
) -> dict[str, object]:
    """Apply the limits that all of the session's commands share, and return the greeting for Otto."""
    greeting: dict[str, object] = {"pid": os.getpid()}
    if sys.platform == "linux" and backend_name == "bubblewrap":
        greeting |= linux.enter_bubblewrap(program, folder, network_of)
    elif sys.platform == "linux" and backend_name == "unconfined":
        linux.enter_mount_namespace(program)
    elif sys.platform == "linux" and backend_name == "landlock":
        greeting |= linux.enter_landlock(folder)
    if sys.platform == "linux" and report_writes:
        if not greeting["has_seccomp"]:
            raise OSError("this kernel has no seccomp")
        listener = write_filter.install()
        with socket.socket(fileno=os.dup(1)) as observer:
            socket.send_fds(observer, [b"."], [listener])
        os.close(listener)
    return greeting


def _serve(control: socket.socket, program: str) -> None:
    """Answer requests, and report each command's exit, until the control socket closes."""
    # SIGCHLD writes to this pair of sockets, which wakes `select` when a command exits.
    wakeup_reader, wakeup_writer = socket.socketpair()
    wakeup_writer.setblocking(False)
    signal.set_wakeup_fd(wakeup_writer.fileno(), warn_on_full_buffer=False)
    starter = _CommandStarter(program)
    channels: dict[subprocess.Popen[bytes], socket.socket] = {}
    while True:
        readable, _, _ = select.select([control, wakeup_reader], [], [])
        if wakeup_reader in readable:
            wakeup_reader.recv(4096)
        if control in readable:
            byte, descriptors, _, _ = socket.recv_fds(control, 1, _MAX_DESCRIPTORS)
            if not byte:
                return
            channel = socket.socket(fileno=descriptors[0])
            if command := _answer_request(channel, descriptors[1:], starter):
                channels[command] = channel
            else:
                channel.close()
        exited = [command for command in channels if command.poll() is not None]
        for command in exited:
            with channels.pop(command) as channel:
                _send(channel, {"code": command.returncode})


class _CommandStarter:
    """Starts each command under the limits that its request gives."""

    def __init__(self, program: str) -> None:
        if sys.platform == "linux":
            self._bubblewrap = bubblewrap.BubblewrapStarter(program)

    def start(self, request: dict[str, Any], stdin: int, output: int) -> subprocess.Popen[bytes]:
        def popen(argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                argv,
                cwd=request["cwd"],
                env=request["environ"],
                stdin=stdin,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

        if sys.platform == "linux" and request["view"]:
            return self._bubblewrap.start(request["view"], request["argv"], request["cwd"], popen)
        if sys.platform == "linux" and request["landlock_grants"]:
            with landlock.file_restriction(request["landlock_grants"]) as restrict:
                return popen(request["argv"], preexec_fn=restrict)
        return popen(request["argv"])


def _answer_request(
    channel: socket.socket, descriptors: list[int], starter: _CommandStarter
) -> subprocess.Popen[bytes] | None:
    """Read one request from `channel` and answer it. Returns the command, if one was started."""
    try:
        with channel.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if "family" in request:
            with socket.socket(request["family"]) as new_socket:
                socket.send_fds(channel, [b"."], [new_socket.fileno()])
            return None
        if sys.platform == "linux" and "mounts" in request:
            mounts.add_mounts(request["folder"], request["mounts"])
            _send(channel, {})
            return None
        command = starter.start(request, *descriptors)
        _send(channel, {"pid": command.pid})
        return command
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        _send(channel, {"error": str(error)})
        return None
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _send(channel: socket.socket, message: dict[str, object]) -> None:
    with suppress(OSError):
        channel.sendall(json.dumps(message).encode() + b"\n")


def _remove_folder(folder: str) -> None:
    # Some tools leave read-only folders, whose content can't be deleted until they are made writable.
    for parent, folder_names, _ in os.walk(folder):
        for name in folder_names:
            path = Path(parent, name)
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
