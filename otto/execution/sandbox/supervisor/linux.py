"""The namespaces that a session's commands share."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from . import landlock as landlock
from . import seccomp
from .libc import call

assert sys.platform == "linux"

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_RECURSIVE_SLAVE = 0x4000 | 0x80000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_SET_CHILD_SUBREAPER = 36
_CLOSE_ON_EXEC = 1
_CAPABILITIES_V3, _DAC_OVERRIDE = 0x20080522, 1 << 1

# As process 1 it can't be killed from inside, and the kernel ends all the others when it exits.
_FIRST_PROCESS = """import os, _signal as s
s.signal(s.SIGCHLD, s.SIG_IGN); s.signal(s.SIGINT, s.SIG_DFL); os.write(1, b"up\\n"); os.read(0, 1)"""


def enter_bubblewrap(program: str, folder: str) -> dict[str, object]:
    """Has bubblewrap make the namespaces, as some systems let nothing else do so, and joins them."""
    info, info_sink = os.pipe()
    # Never closed: the first process reads its end when this one dies.
    lifeline, _ = os.pipe()
    argv = [program, "--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--as-pid-1"]
    argv += ["--dev-bind", "/", "/", "--proc", "/proc", "--tmpfs", f"{folder}/shm"]
    argv += ["--info-fd", str(info_sink), sys.executable, "-I", "-S", "-c", _FIRST_PROCESS]
    holder = subprocess.Popen(
        argv, stdin=lifeline, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, pass_fds=[info_sink]
    )
    os.close(info_sink)
    assert holder.stdout
    said = b""
    while (line := holder.stdout.readline()) != b"up\n":
        if not line:
            raise OSError(said.decode(errors="replace").strip() or f"{program} failed")
        said = line
    with os.fdopen(info) as file:
        pid = json.load(file)["child-pid"]
    # All are opened first, because /proc is another once the mounts are joined.
    spaces = [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in ("user", "net", "ipc", "pid", "mnt")]
    for space in spaces:
        call("setns", space, 0)
        os.close(space)
    return {"private": True, "filtered": seccomp.install(internet=True)}


def enter_landlock(folder: str) -> dict[str, object]:
    try:
        version = landlock.version()
    except OSError as error:
        raise OSError(f"this kernel doesn't offer it ({error.strerror})") from None
    # Root needs no user namespace, and in one would lose the files of other users.
    private = any(_try_isolating(user, folder) for user in ((False, True) if os.geteuid() == 0 else (True,)))
    kept = _DAC_OVERRIDE if os.geteuid() == 0 else 0
    for capabilities in (kept, 0):
        with suppress(PermissionError):
            sets = struct.pack("6I", capabilities, capabilities, 0, 0, 0, 0)
            call("capset", struct.pack("Ii", _CAPABILITIES_V3, 0), sets)
            break
    landlock.enclose()
    return {"private": private, "filtered": seccomp.install(internet=private), "version": version}


def memory_file() -> int:
    """Pythons that are built for old systems, such as conda's, have no `os.memfd_create`."""
    return call("memfd_create", b"otto", _CLOSE_ON_EXEC)


def adopt_orphans() -> None:
    call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants() -> None:
    """The children of each one that dies become this process's own, until none is left."""
    me = b"%d" % os.getpid()
    with suppress(ChildProcessError):
        while True:
            for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
                with suppress(OSError, IndexError):
                    if Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[1] == me:
                        os.kill(int(pid), signal.SIGKILL)
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _try_isolating(user: bool, folder: str) -> bool:
    # A child goes first: AppArmor lets a process into a namespace, and then denies it any use of it.
    if not (pid := os.fork()):
        try:
            _isolate(user, folder)
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(pid, 0)[1]:
        return False
    _isolate(user, folder)
    return True


def _isolate(user: bool, folder: str) -> None:
    uid, gid = os.geteuid(), os.getegid()
    call("unshare", _NEW_NETWORK | _NEW_IPC | _NEW_MOUNTS | (_NEW_USER if user else 0))
    if user:
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{uid} {uid} 1"),
            ("gid_map", f"{gid} {gid} 1"),
        ):
            Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    call("mount", None, b"/", None, _RECURSIVE_SLAVE, None)
    call("mount", b"devpts", b"/dev/pts", b"devpts", 0, b"newinstance,ptmxmode=0666")
    if not folder.startswith("/dev/shm/"):
        call("mount", b"tmpfs", b"/dev/shm", b"tmpfs", 0, None)
