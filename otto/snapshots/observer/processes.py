"""What `/proc` shows about the sandbox's processes: their open files, and the system calls they are in.

This code runs in the observer, the process that starts the sandbox and watches its writes.
"""

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

if sys.platform == "linux":
    from otto.execution.sandbox.supervisor.write_filter import call_names

assert sys.platform == "linux"

# A line of `/proc/PID/maps` for a shared, writable mapping of a file. It captures the inode.
_SHARED_WRITABLE_MAPPING = re.compile(rb" rw.s \S+ \S+ (\d+) ")


def may_be_in_held_call(thread: int) -> bool:
    """Whether the thread may still be inside a system call that changes a file.

    It is False if the thread has ended, or is waiting in any other system call.
    """
    try:
        # The first word is the call's number. It is "running" while the thread is on a processor, and -1 if
        # the thread is outside any call.
        number = Path(f"/proc/{thread}/syscall").read_text("ascii").partition(" ")[0]
    except OSError:
        return os.access(f"/proc/{thread}", os.F_OK)
    return number.startswith("running") or number in map(str, call_names())


class SandboxProcesses:
    """The processes in the sandbox, which are the descendants of the observer."""

    def __init__(self) -> None:
        self._is_descendant_by_pid: dict[str, bool] = {}

    def inodes_being_written(self) -> set[int]:
        """The files that are open or mapped for writing. The observer is not told of writes to them."""
        inodes: set[int] = set()
        # One pass can miss a file that is just then moving to another descriptor or to a new process.
        for _ in range(2):
            pids = self._pids()
            inodes.update(*map(_inodes_open_for_writing, pids))
        return inodes.union(*map(_inodes_mapped_for_writing, pids))

    def _pids(self) -> list[str]:
        all_pids = {name for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        self._is_descendant_by_pid = {
            pid: is_descendant for pid, is_descendant in self._is_descendant_by_pid.items() if pid in all_pids
        }
        return list(filter(self._is_descendant, all_pids))

    def _is_descendant(self, pid: str) -> bool:
        known = self._is_descendant_by_pid
        if pid not in known:
            try:
                fields_after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
                parent = fields_after_name[1].decode()
            except (OSError, IndexError):
                return False
            if parent == str(os.getpid()):
                known[pid] = True
            elif parent == "0":
                known[pid] = False
            # If the parent has just ended, the answer isn't remembered, because the process gets a new
            # parent.
            elif self._is_descendant(parent) or parent in known:
                known[pid] = known[parent]
        return known.get(pid, False)


def _inodes_open_for_writing(pid: str) -> set[int]:
    inodes = set()
    with suppress(OSError):
        for entry in list(os.scandir(f"/proc/{pid}/fd")):
            # The mode of the link is the mode in which the file was opened.
            with suppress(OSError):
                if entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                    inodes.add(entry.stat().st_ino)
    return inodes


def _inodes_mapped_for_writing(pid: str) -> set[int]:
    with suppress(OSError):
        return set(map(int, _SHARED_WRITABLE_MAPPING.findall(Path(f"/proc/{pid}/maps").read_bytes())))
    return set()
