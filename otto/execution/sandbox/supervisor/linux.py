"""Moving the supervisor into the Linux namespaces that a session's commands share, and cleaning up.

The supervisor is the process that starts commands inside the sandbox. Its greeting is its first message to
Otto, which says what the sandbox has (see `main.py`).
"""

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

from . import landlock, seccomp
from .libc import call_libc, keep_only_capabilities

assert sys.platform == "linux"

_CLONE_NEWUSER = 0x10000000
CLONE_NEWNS = 0x20000
_CLONE_NEWIPC = 0x8000000
_CLONE_NEWNET = 0x40000000
_MS_REC = 0x4000
_MS_SLAVE = 0x80000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_PR_SET_CHILD_SUBREAPER = 36
_CAP_DAC_OVERRIDE = 1 << 1

# The sandbox's process 1. It can't be killed from inside, and when it exits the kernel ends all the others.
_INIT_PROGRAM = """import os, _signal as s
s.signal(s.SIGCHLD, s.SIG_IGN); s.signal(s.SIGINT, s.SIG_DFL); os.write(1, b"up\\n"); os.read(0, 1)"""


def enter_bubblewrap(program: str, folder: str, network_of: str) -> dict[str, object]:
    """Enter the sandbox's namespaces. Returns fields for the supervisor's greeting.

    `network_of` is the id of another supervisor whose private network is shared, or "" for a new network.
    """
    names = ["user", "net", "ipc", "pid", "mnt"]
    if network_of:
        _join_namespaces(int(network_of), ["user", "net", "ipc"])
        names = ["user", "pid", "mnt"]
    _enter_new_namespaces(program, names, ["--as-pid-1", "--proc", "/proc", "--tmpfs", f"{folder}/shm"])
    return {"has_namespaces": True, "has_seccomp": seccomp.install(allow_internet_sockets=True)}


def enter_mount_namespace(program: str) -> None:
    """Become able to add mounts that no other program sees. This confines nothing."""
    try:
        # Root needs no user namespace, and in one it would lose access to the files of other users.
        call_libc("unshare", CLONE_NEWNS)
    except PermissionError:
        _enter_new_namespaces(program, ["user", "mnt"], [])
    else:
        call_libc("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)


def _enter_new_namespaces(program: str, names: list[str], options: list[str]) -> None:
    """Have bubblewrap make the namespaces with these `names`, and join them.

    Some systems let no program but bubblewrap make a user namespace.
    """
    info_read_end, info_write_end = os.pipe()
    # The write end is never closed, so process 1 sees the end of its stdin exactly when this process dies.
    init_stdin, _ = os.pipe()
    # Bubblewrap always makes a mount namespace.
    argv = [program, *(f"--unshare-{name}" for name in names if name != "mnt")]
    argv += ["--dev-bind", "/", "/", *options]
    argv += ["--info-fd", str(info_write_end), sys.executable, "-I", "-S", "-c", _INIT_PROGRAM]
    bubblewrap = subprocess.Popen(
        argv, stdin=init_stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, pass_fds=[info_write_end]
    )
    os.close(info_write_end)
    assert bubblewrap.stdout
    last_line = b""
    while (line := bubblewrap.stdout.readline()) != b"up\n":
        if not line:
            raise OSError(last_line.decode(errors="replace").strip() or f"{program} failed")
        last_line = line
    with os.fdopen(info_read_end) as info:
        _join_namespaces(json.load(info)["child-pid"], names)


def _join_namespaces(pid: int, names: list[str]) -> None:
    # All are opened before any is joined, because joining the mount namespace replaces /proc.
    namespaces = [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in names]
    for namespace in namespaces:
        call_libc("setns", namespace, 0)
        os.close(namespace)


def enter_landlock(folder: str) -> dict[str, object]:
    """Make namespaces if this system allows it, and apply the Landlock rules that all commands share.

    Returns fields for the supervisor's greeting.
    """
    try:
        version = landlock.kernel_version()
    except OSError as error:
        raise OSError(f"this kernel doesn't offer it ({error.strerror})") from None
    is_root = os.geteuid() == 0
    # Root needs no user namespace, and in one it would lose access to the files of other users.
    has_namespaces = is_root and _try_unsharing(folder, with_user_namespace=False)
    has_namespaces = has_namespaces or _try_unsharing(folder, with_user_namespace=True)
    for capabilities in (_CAP_DAC_OVERRIDE if is_root else 0, 0):
        with suppress(PermissionError):
            keep_only_capabilities(capabilities)
            break
    landlock.restrict_signals_and_sockets()
    # Without a network namespace, the only way to turn the network off is to refuse its sockets.
    has_seccomp = seccomp.install(allow_internet_sockets=has_namespaces)
    return {"has_namespaces": has_namespaces, "has_seccomp": has_seccomp, "landlock_version": version}


def enter_new_user_namespace(proc: int, other_namespaces: int = 0) -> None:
    """Move into a new user namespace, as the same user and group. `proc` is a descriptor of /proc."""
    uid = os.geteuid()
    gid = os.getegid()
    call_libc("unshare", _CLONE_NEWUSER | other_namespaces)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
        file = os.open(f"self/{name}", os.O_WRONLY, dir_fd=proc)
        os.write(file, text.encode())
        os.close(file)


def adopt_orphans() -> None:
    """From now on, a descendant whose parent dies becomes a child of this process."""
    call_libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants() -> None:
    """Kill this process's children until none is left. After `adopt_orphans`, that ends all descendants."""
    with suppress(ChildProcessError):
        while True:
            for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
                with suppress(OSError, IndexError):
                    if _parent_of(pid) == os.getpid():
                        os.kill(int(pid), signal.SIGKILL)
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _parent_of(pid: str) -> int:
    fields_after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
    return int(fields_after_name[1])


def _try_unsharing(folder: str, *, with_user_namespace: bool) -> bool:
    """Move into new namespaces. Returns False, with nothing changed, if this system forbids it."""
    # A child tries first, because AppArmor lets a process into a namespace and then denies it any use of it.
    child = os.fork()
    if child == 0:
        try:
            _unshare(folder, with_user_namespace=with_user_namespace)
            os._exit(0)
        finally:
            os._exit(1)
    _, status = os.waitpid(child, 0)
    if status != 0:
        return False
    _unshare(folder, with_user_namespace=with_user_namespace)
    return True


def _unshare(folder: str, *, with_user_namespace: bool) -> None:
    """Get a private network with a working loopback, private terminals and a private /dev/shm."""
    namespaces = _CLONE_NEWNET | _CLONE_NEWIPC | CLONE_NEWNS
    if with_user_namespace:
        proc = os.open("/proc", os.O_PATH)
        enter_new_user_namespace(proc, namespaces)
        os.close(proc)
    else:
        call_libc("unshare", namespaces)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    call_libc("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)
    call_libc("mount", b"devpts", b"/dev/pts", b"devpts", 0, b"newinstance,ptmxmode=0666")
    if not folder.startswith("/dev/shm/"):
        call_libc("mount", b"tmpfs", b"/dev/shm", b"tmpfs", 0, None)
