"""Turning a bug into one line for the person and a file for the developer."""

import errno
import os
import time
import traceback
from pathlib import Path

from otto.storage.disk_space import DISK_FULL_ERRNOS, disk_space_advice, is_full

# These come from the machine, wherever they are met, and are no bug to report.
_DISK = {
    errno.ENOSPC: "Free some space and try again.",
    errno.EDQUOT: "Free some space and try again.",
    errno.EFBIG: "Raise the limit on the size of files (ulimit -f).",
    errno.EROFS: "Use a disk that can be written to.",
}


def report(error: BaseException, folder: Path) -> str:
    """Exception messages and locals can hold keys, so only types and frames are written."""
    if isinstance(error, OSError) and error.errno in _DISK:
        home = folder.parent
        fix = (
            disk_space_advice(home)
            if error.errno in DISK_FULL_ERRNOS and is_full(home)
            else _DISK[error.errno]
        )
        return f"A file can't be written ({os.strerror(error.errno)}). {fix}"
    lines = [time.strftime("%Y-%m-%d %H:%M:%S\n")]
    chain: list[BaseException] = [error]
    for link in chain:
        lines += [*traceback.format_tb(link.__traceback__), f"{type(link).__qualname__}\n"]
        causes = link.exceptions if isinstance(link, BaseExceptionGroup) else [link.__cause__]
        chain += [cause for cause in causes if cause and cause not in chain]
    sentence = f"Otto hit an internal error ({type(error).__name__})."
    file = folder / "errors.log"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as log:
            log.write("".join(lines) + "\n")
    except OSError:
        return sentence
    return f"{sentence} Please report it, with {file}."
