"""What `/proc` shows of the sandbox: which files it has open for writing, and which calls have ended."""

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

if sys.platform == "linux":
    from otto.execution.sandbox.supervisor.write_filter import call_names

assert sys.platform == "linux"

_SHARED_MAPPING = re.compile(rb" rw.s \S+ \S+ (\d+) ")


def may_be_in_held_call(thread: int) -> bool:
    """False if the thread has ended, or is waiting in a system call that changes no file."""
    try:
        # The call's number comes first. It is "running" on a processor, and -1 outside any call.
        number = Path(f"/proc/{thread}/syscall").read_text("ascii").partition(" ")[0]
    except OSError:
        return os.access(f"/proc/{thread}", os.F_OK)
    return number.startswith("running") or number in map(str, call_names())


class SandboxProcesses:
    """The descendants of this process."""

    def __init__(self) -> None:
        self._is_ours: dict[str, bool] = {}

    def inodes_being_written(self) -> set[int]:
        """No call is held for a write to one of these."""
        inodes: set[int] = set()
        # One look can miss a file that is just then passed to another descriptor, or to a new process.
        for _ in range(2):
            running = self._running()
            inodes.update(*map(_open_for_writing, running))
        return inodes.union(*map(_mapped_for_writing, running))

    def _running(self) -> list[str]:
        running = {name for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        self._is_ours = {pid: ours for pid, ours in self._is_ours.items() if pid in running}
        return list(filter(self._descends, running))

    def _descends(self, pid: str) -> bool:
        if pid not in self._is_ours:
            try:
                parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[1].decode()
            except (OSError, IndexError):
                return False
            if parent == str(os.getpid()):
                self._is_ours[pid] = True
            elif parent == "0":
                self._is_ours[pid] = False
            elif self._descends(parent) or parent in self._is_ours:
                self._is_ours[pid] = self._is_ours[parent]
        return self._is_ours.get(pid, False)


def _open_for_writing(pid: str) -> set[int]:
    inodes = set()
    with suppress(OSError):
        for entry in list(os.scandir(f"/proc/{pid}/fd")):
            # The mode of the link is the mode in which the file was opened.
            with suppress(OSError):
                if entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                    inodes.add(entry.stat().st_ino)
    return inodes


def _mapped_for_writing(pid: str) -> set[int]:
    with suppress(OSError):
        return set(map(int, _SHARED_MAPPING.findall(Path(f"/proc/{pid}/maps").read_bytes())))
    return set()
