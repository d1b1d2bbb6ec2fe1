"""Reporting an unexpected exception: one sentence for the user, and its traceback in `errors.log`."""

import errno
import os
import time
import traceback
from pathlib import Path

from otto.storage.disk_space import DISK_FULL_ERRNOS, disk_space_advice, is_full

# These errors come from the machine and not from a bug, so the user gets a fix and nothing is logged.
_FIX_BY_ERRNO = {
    errno.ENOSPC: "Free some space and try again.",
    errno.EDQUOT: "Free some space and try again.",
    errno.EFBIG: "Raise the limit on the size of files (ulimit -f).",
    errno.EROFS: "Use a disk that can be written to.",
}


def report(error: BaseException, logs_folder: Path) -> str:
    """Append the error's traceback to `errors.log`, and return what to tell the user."""
    if isinstance(error, OSError) and error.errno in _FIX_BY_ERRNO:
        home = logs_folder.parent
        is_home_full = error.errno in DISK_FULL_ERRNOS and is_full(home)
        fix = disk_space_advice(home) if is_home_full else _FIX_BY_ERRNO[error.errno]
        return f"A file can't be written ({os.strerror(error.errno)}). {fix}"
    sentence = f"Otto hit an internal error ({type(error).__name__})."
    file = logs_folder / "errors.log"
    try:
        logs_folder.mkdir(parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as log:
            log.write(_log_text(error))
    except OSError:
        return sentence
    return f"{sentence} Please report it, with {file}."


def _log_text(error: BaseException) -> str:
    """The type and frames of the error and of its causes. Messages are left out, as they can hold keys."""
    lines = [time.strftime("%Y-%m-%d %H:%M:%S\n")]
    chain: list[BaseException] = [error]
    for current in chain:
        lines += [*traceback.format_tb(current.__traceback__), f"{type(current).__qualname__}\n"]
        causes = current.exceptions if isinstance(current, BaseExceptionGroup) else [current.__cause__]
        chain += [cause for cause in causes if cause and cause not in chain]
    return "".join(lines) + "\n"
