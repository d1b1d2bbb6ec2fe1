"""A guardian, which stays outside and cleans up, and its child, which serves Otto's requests.

A request is one byte on the control socket, carrying a socket of its own for JSON lines.
"""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

if sys.platform == "linux":
    from . import linux, write_filter

assert sys.platform != "win32"


def main(name: str, program: str, folder: str, report_writes: str) -> None:
    """If `report_writes` isn't empty, standard output is a socket that takes the listener for writes."""
    # A handler, unlike SIG_IGN, is not passed on to commands.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    if sys.platform == "linux":
        linux.adopt_orphans()
    if not (server := os.fork()):
        try:
            _serve(socket.socket(fileno=0), name, program, folder, bool(report_writes))
        finally:
            os._exit(0)
    os.close(0)
    while os.wait()[0] != server:
        pass
    if sys.platform == "linux":
        linux.end_descendants()
    _remove(folder)


def _serve(control: socket.socket, name: str, program: str, folder: str, report_writes: bool) -> None:
    facts: dict[str, Any] = {"pid": os.getpid()}
    try:
        if sys.platform == "linux" and name == "bubblewrap":
            facts |= linux.enter_bubblewrap(program, folder)
        elif sys.platform == "linux" and name == "landlock":
            facts |= linux.enter_landlock(folder)
        if sys.platform == "linux" and report_writes:
            if not facts["filtered"]:
                raise OSError("this kernel has no seccomp")
            _hand_over(write_filter.install())
    except OSError as error:
        _say(control, {"error": error.strerror or str(error)})
        return
    _say(control, facts)

    alarm, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
    running: dict[subprocess.Popen[bytes], socket.socket] = {}
    while True:
        ready = select.select([control, alarm], [], [])[0]
        if alarm in ready:
            alarm.recv(4096)
        if control in ready:
            byte, descriptors, _, _ = socket.recv_fds(control, 1, 3)
            if not byte:
                return
            channel = socket.socket(fileno=descriptors[0])
            if child := _answer(channel, descriptors[1:]):
                running[child] = channel
            else:
                channel.close()
        for child in [child for child in running if child.poll() is not None]:
            with running.pop(child) as channel:
                _say(channel, {"code": child.returncode})


def _hand_over(listener: int) -> None:
    with socket.socket(fileno=os.dup(1)) as observer:
        socket.send_fds(observer, [b"."], [listener])
    os.close(listener)


def _answer(channel: socket.socket, descriptors: list[int]) -> subprocess.Popen[bytes] | None:
    try:
        with channel.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if "family" in request:
            with socket.socket(request["family"]) as made:
                socket.send_fds(channel, [b"."], [made.fileno()])
            return None
        child = _start(request, *descriptors)
        _say(channel, {"pid": child.pid})
        return child
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        _say(channel, {"error": str(error)})
        return None
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _start(request: dict[str, Any], ready: int, sink: int) -> subprocess.Popen[bytes]:
    argv, confine = request["argv"], None
    passed: list[int] = []
    with ExitStack() as stack:
        if sys.platform == "linux" and request["options"]:
            # On the command line, they would match the `pkill -f` of anything in the workspace.
            options = stack.enter_context(os.fdopen(linux.memory_file(), "wb"))
            options.write(b"".join(os.fsencode(option) + b"\0" for option in request["options"]))
            options.seek(0)
            argv, passed = [argv[0], "--args", str(options.fileno()), *argv[1:]], [options.fileno()]
        if sys.platform == "linux" and request["grants"]:
            confine = stack.enter_context(linux.landlock.granting(request["grants"]))
        return subprocess.Popen(
            argv,
            cwd=request["cwd"],
            env=request["environ"],
            stdin=ready,
            stdout=sink,
            stderr=sink,
            pass_fds=passed,
            preexec_fn=confine,
            start_new_session=True,
        )


def _say(channel: socket.socket, message: dict[str, Any]) -> None:
    with suppress(OSError):
        channel.sendall(json.dumps(message).encode() + b"\n")


def _remove(folder: str) -> None:
    # Some tools leave read-only folders, whose content can't be deleted.
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
