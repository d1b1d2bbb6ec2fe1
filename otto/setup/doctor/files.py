"""`otto doctor`'s checks of Otto's home: permissions, configuration files, databases and free space."""

import asyncio
import os
import shlex
import shutil
import sqlite3
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from otto.config.env import read_env
from otto.config.home import Home
from otto.config.prices import load_prices
from otto.config.routes import load_routes
from otto.config.settings import load_settings
from otto.core.errors import ConfigError
from otto.core.text import byte_size, one_line
from otto.setup.doctor.finding import DoctorCheck, Finding
from otto.storage.disk_space import disk_space_advice
from otto.storage.sqlite import primary_code

WARN_BELOW_FREE_BYTES = 500 * 2**20
FAIL_BELOW_FREE_BYTES = 10 * 2**20


async def check_files(home: Home, environ: Mapping[str, str]) -> list[Finding]:
    # A thread can't be cancelled, so this tells a long database check to stop after Ctrl+C.
    cancelled = threading.Event()
    try:
        return await asyncio.to_thread(lambda: list(_file_findings(home, environ, cancelled)))
    finally:
        cancelled.set()


def _file_findings(home: Home, environ: Mapping[str, str], cancelled: threading.Event) -> Iterator[Finding]:
    try:
        yield _check_home_folder(home.path)
        if home.env_file.is_file():
            warning = _warn_if_open_to_others("key file mode", home.env_file, 0o600)
            if warning:
                yield warning
        yield from _check_config_files(home, environ)
        for file in sorted(home.path.glob("*.db")):
            yield _check_database(file, cancelled)
        nearest_folder = next(folder for folder in (home.path, *home.path.parents) if folder.exists())
        yield _check_free_space(nearest_folder)
    except OSError as error:
        message = f"{error.filename or home.path} can't be examined ({error.strerror})."
        yield DoctorCheck("files", "home").fail(message, "Check its permissions, or set OTTO_HOME.")


def _check_home_folder(path: Path) -> Finding:
    check = DoctorCheck("files", "home")
    if not path.exists():
        return check.ok(f"{path} doesn't exist yet. Otto will create it.")
    if not path.is_dir() or not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        return check.fail(f"{path} is not a folder that you can write to.", "Set OTTO_HOME to one that is.")
    return _warn_if_open_to_others("home", path, 0o700) or check.ok(str(path))


def _warn_if_open_to_others(subject: str, path: Path, private_mode: int) -> Finding | None:
    mode = stat.S_IMODE(path.stat().st_mode)
    # Windows uses access lists, so modes mean nothing there.
    if os.name == "nt" or not mode & 0o077:
        return None
    if mode & stat.S_ISVTX:
        # The sticky bit marks a shared folder such as /tmp, whose mode must not be changed.
        fix = "Set OTTO_HOME to a folder of your own."
    else:
        fix = f"chmod {private_mode:o} {shlex.quote(str(path))}"
    return DoctorCheck("files", subject).warn(f"{path} is open to other users (mode {mode:o}).", fix)


def _check_config_files(home: Home, environ: Mapping[str, str]) -> Iterator[Finding]:
    env = environ
    with suppress(ConfigError):
        env = read_env(home, environ)
    readers: Mapping[Path, Callable[[], object]] = {
        home.env_file: lambda: read_env(home, environ),
        home.config_file: lambda: load_settings(home, env),
        home.routes_file: lambda: load_routes(home),
        home.prices_file: lambda: load_prices(home),
    }
    for file, read in readers.items():
        check = DoctorCheck("files", file.name)
        try:
            read()
        except ConfigError as error:
            yield check.fail(
                str(error), "Correct the file. Otto can't start until you do, and won't change it."
            )
        else:
            if file.exists():
                yield check.ok("No errors.")


def _check_database(file: Path, cancelled: threading.Event) -> Finding:
    check = DoctorCheck("files", file.name)
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=2)) as database:
            database.set_progress_handler(cancelled.is_set, 10_000)
            integrity = database.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.Error as error:
        code = primary_code(error)
        if code == sqlite3.SQLITE_BUSY:
            return check.warn(
                f"{file} is locked by another program.", "Close that program, and run `otto doctor` again."
            )
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return check.fail(f"{file} can't be read ({error}).", "Check its permissions and the disk.")
        integrity = str(error)
    if integrity == "ok":
        return check.ok("Intact.")
    fix = "Restore it from a backup, or move it away with its -wal and -shm files to start with an empty one."
    return check.fail(f"{file} is damaged ({one_line(integrity, 120)}).", fix)


def _check_free_space(folder: Path) -> Finding:
    check = DoctorCheck("files", "free space")
    free = shutil.disk_usage(folder).free
    if free >= WARN_BELOW_FREE_BYTES:
        return check.ok(byte_size(free))
    report = check.fail if free < FAIL_BELOW_FREE_BYTES else check.warn
    return report(f"Only {byte_size(free)} is free.", disk_space_advice(folder))
