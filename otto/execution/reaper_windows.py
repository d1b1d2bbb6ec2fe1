"""Ending a command and everything that it started, on Windows.

Each command is put in a job object, which is Windows' way to group processes. A job also holds the children
whose parent has exited, which `taskkill /T` alone can't find.
"""

import ctypes
import os
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext
from ctypes.wintypes import DWORD, HANDLE
from pathlib import Path

assert sys.platform == "win32"

_SET_QUOTA_AND_TERMINATE = 0x0101
_BASIC_ACCOUNTING = 1
# The size of JOBOBJECT_BASIC_ACCOUNTING_INFORMATION in 32-bit words, and the index of its process count.
_ACCOUNTING_WORDS = 12
_ACTIVE_PROCESSES_INDEX = 10


class WindowsReaper:
    """Keeps track of commands and ends them. `PosixReaper` in `reaper_posix.py` describes the methods."""

    def __init__(self) -> None:
        self._kernel = ctypes.WinDLL("kernel32")
        self._kernel.CreateJobObjectW.restype = HANDLE
        self._kernel.OpenProcess.restype = HANDLE
        # Each command's job and process. While the process's handle is open, its id can't be reused.
        self._handles: dict[int, tuple[HANDLE, HANDLE]] = {}

    @property
    def marker_variables(self) -> dict[str, str]:
        return {}

    def prepare(self) -> None:
        """Do nothing, because Windows has no watchdog process to start."""

    def removing_if_killed(self, draft: Path) -> AbstractContextManager[None]:
        """Do nothing. With no watchdog, `draft` is left behind if Otto is killed."""
        return nullcontext()

    def adopt(self, pid: int) -> None:
        job = HANDLE(self._kernel.CreateJobObjectW(None, None))
        process = HANDLE(self._kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        self._kernel.AssignProcessToJobObject(job, process)
        self._handles[pid] = job, process

    def has_processes(self, pid: int) -> bool:
        words = (DWORD * _ACCOUNTING_WORDS)()
        job, _ = self._handles[pid]
        self._kernel.QueryInformationJobObject(job, _BASIC_ACCOUNTING, words, ctypes.sizeof(words), None)
        return bool(words[_ACTIVE_PROCESSES_INDEX])

    def end(self, pid: int) -> None:
        # `taskkill` catches a child that started before its parent joined the job.
        taskkill = Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "taskkill.exe")
        subprocess.run(
            [str(taskkill), "/PID", str(pid), "/T", "/F"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
        job, _ = self._handles[pid]
        self._kernel.TerminateJobObject(job, 1)

    def release(self, pid: int) -> None:
        for handle in self._handles.pop(pid):
            self._kernel.CloseHandle(handle)

    def close(self) -> None:
        """Do nothing, because each job was closed when it was released."""
