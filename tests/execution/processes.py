"""Helpers for tests that start real processes and need to know whether they still run."""

import asyncio
import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import TIMEOUT_SECONDS

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes and files")


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def processes_working_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


def is_running_in(folder, pid):
    """Whether a process in `folder` has this id inside a sandbox, which numbers its processes itself."""
    if sys.platform != "linux":
        return is_running(pid)
    for process in processes_working_in(folder):
        with suppress(OSError):
            if re.search(rf"(?m)^NSpid:.*\t{pid}$", Path(f"/proc/{process.pid}/status").read_text()):
                return True
    return False


async def eventually(condition):
    """Wait until `condition()` is true, and return True. Raises `TimeoutError` if it never is."""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not condition():
            await asyncio.sleep(0.01)
    return True


async def read_to_end(process):
    """All of a process's output, and its exit code."""
    output = b""
    while piece := await process.read():
        output += piece
    return output, await process.wait()
