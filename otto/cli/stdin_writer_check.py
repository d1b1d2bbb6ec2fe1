"""Telling `slow-command | otto run` from a stdin that Otto only inherited.

Both are pipes with nothing in them yet. The first will have input, however late. The second may stay open
and silent for ever, as under CI or ssh.
"""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def in_pipeline() -> bool:
    """Whether a command that was started beside Otto is there to write to its stdin."""
    if sys.platform == "win32":
        return False
    try:
        import psutil
    except ImportError:
        # It isn't installed on Android.
        return False
    try:
        family = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    except psutil.Error:
        return False
    if sys.platform == "linux":
        writers = _writers_in_session()
        return bool(writers) and writers.isdisjoint(family)
    # Other systems don't say who holds a pipe. In an interactive shell, a pipeline's first command leads it.
    return os.getpgrp() not in family and psutil.pid_exists(os.getpgrp())


if sys.platform == "linux":

    def _writers_in_session() -> set[int]:
        """The processes of Otto's terminal session that have its stdin open for writing."""
        pipe, writers = f"pipe:[{os.fstat(0).st_ino}]", set()
        for process in Path("/proc").glob("[0-9]*"):
            # A process can end, or belong to another user.
            with suppress(OSError):
                pid, links = int(process.name), process / "fd"
                if os.getsid(pid) == os.getsid(0) and any(_writes_to(link, pipe) for link in links.iterdir()):
                    writers.add(pid)
        return writers

    def _writes_to(link: Path, pipe: str) -> bool:
        with suppress(OSError):
            # A link's mode shows how the file was opened.
            return str(link.readlink()) == pipe and bool(link.lstat().st_mode & stat.S_IWUSR)
        return False
