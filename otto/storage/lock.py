"""Taking turns at a file that several processes read, change and write back."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from otto.core.errors import ConfigError

WAIT_SECONDS = 15.0


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """An exclusive transaction on an empty SQLite file beside `path`, as saving replaces `path` itself.

    That works alike on every system and between threads, and ends with its process however it dies.
    """
    import sqlite3

    target = Path(os.path.realpath(path))
    lock = target.with_name(f".{target.name}.lock")
    with ExitStack() as stack:
        try:
            lock.parent.mkdir(0o700, parents=True, exist_ok=True)
            held = stack.enter_context(
                closing(sqlite3.connect(lock, timeout=WAIT_SECONDS, isolation_level=None))
            )
            held.execute("PRAGMA journal_mode = OFF")
            held.execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise ConfigError(f"{path}: another Otto is changing it. Try again.") from None
            raise ConfigError(
                f"{path}: can't be saved, as {lock.name} can't be used ({error}). "
                "Check the folder's permissions and free space."
            ) from None
        yield
