import asyncio
import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import PATIENCE

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes and files")


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def working_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


def running_in(folder, pid):
    """For an id from a sandbox, which may number its processes itself."""
    if sys.platform != "linux":
        return running(pid)
    for process in working_in(folder):
        with suppress(OSError):
            if re.search(rf"(?m)^NSpid:.*\t{pid}$", Path(f"/proc/{process.pid}/status").read_text()):
                return True
    return False


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)
    return True


async def finish(process):
    output = b""
    while piece := await process.read():
        output += piece
    return output, await process.wait()
