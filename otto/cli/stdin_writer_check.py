"""Finding out whether another command is going to write to Otto's stdin.

In `slow-command | otto run`, stdin is a pipe that is empty now and will have input later. Under CI or ssh,
Otto can inherit a pipe that looks the same but stays silent for ever. Otto must wait only in the first case.
"""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def in_pipeline() -> bool:
    """Whether a command that was started together with Otto has Otto's stdin open for writing."""
    if sys.platform == "win32":
        return False
    try:
        import psutil
    except ImportError:
        # psutil isn't installed on Android.
        return False
    try:
        otto_and_ancestors = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    except psutil.Error:
        return False
    if sys.platform == "linux":
        writers = _writers_in_session()
        return bool(writers) and writers.isdisjoint(otto_and_ancestors)
    # Other systems don't say who holds a pipe. But in an interactive shell, the first command of a pipeline
    # leads the process group, so a living leader that is not Otto or its ancestor means a pipeline.
    return os.getpgrp() not in otto_and_ancestors and psutil.pid_exists(os.getpgrp())


if sys.platform == "linux":

    def _writers_in_session() -> set[int]:
        """The processes of Otto's terminal session that have its stdin open for writing."""
        pipe = f"pipe:[{os.fstat(0).st_ino}]"
        writers = set()
        for process in Path("/proc").glob("[0-9]*"):
            # The process may have ended, or may belong to another user.
            with suppress(OSError):
                pid = int(process.name)
                open_files = (process / "fd").iterdir()
                if os.getsid(pid) == os.getsid(0) and any(_writes_to(link, pipe) for link in open_files):
                    writers.add(pid)
        return writers

    def _writes_to(link: Path, pipe: str) -> bool:
        with suppress(OSError):
            # The permission bits of a link in /proc/PID/fd show whether the file was opened for writing.
            return str(link.readlink()) == pipe and bool(link.lstat().st_mode & stat.S_IWUSR)
        return False
