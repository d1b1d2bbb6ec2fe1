"""Otto's home: modes, configuration files, databases and free space."""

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

LOW_BYTES = 500 * 2**20
FULL_BYTES = 10 * 2**20


async def check_files(home: Home, environ: Mapping[str, str]) -> list[Finding]:
    abandoned = threading.Event()
    try:
        return await asyncio.to_thread(lambda: list(_files(home, environ, abandoned)))
    finally:
        abandoned.set()


def _files(home: Home, environ: Mapping[str, str], abandoned: threading.Event) -> Iterator[Finding]:
    try:
        yield _home(home.path)
        if home.env_file.is_file() and (exposed := _exposed("key file mode", home.env_file, 0o600)):
            yield exposed
        yield from _configuration(home, environ)
        for file in sorted(home.path.glob("*.db")):
            yield _database(file, abandoned)
        yield _space(next(folder for folder in (home.path, *home.path.parents) if folder.exists()))
    except OSError as error:
        message = f"{error.filename or home.path} can't be examined ({error.strerror})."
        yield DoctorCheck("files", "home").fail(message, "Check its permissions, or set OTTO_HOME.")


def _home(path: Path) -> Finding:
    check = DoctorCheck("files", "home")
    if not path.exists():
        return check.ok(f"{path} is new.")
    if not path.is_dir() or not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        return check.fail(f"{path} is not a folder that you can write to.", "Set OTTO_HOME to one that is.")
    return _exposed("home", path, 0o700) or check.ok(str(path))


def _exposed(subject: str, path: Path, wanted: int) -> Finding | None:
    mode = stat.S_IMODE(path.stat().st_mode)
    # Windows has access lists, and its modes mean nothing.
    if os.name == "nt" or not mode & 0o077:
        return None
    shared = mode & stat.S_ISVTX
    fix = "Set OTTO_HOME to a folder of your own." if shared else f"chmod {wanted:o} {shlex.quote(str(path))}"
    return DoctorCheck("files", subject).warn(f"{path} is open to other users (mode {mode:o}).", fix)


def _configuration(home: Home, environ: Mapping[str, str]) -> Iterator[Finding]:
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
            yield check.fail(str(error), "Correct that; Otto can't start until then, and changes nothing.")
        else:
            if file.exists():
                yield check.ok("No mistakes.")


def _database(file: Path, abandoned: threading.Event) -> Finding:
    check = DoctorCheck("files", file.name)
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=2)) as database:
            database.set_progress_handler(abandoned.is_set, 10_000)
            verdict = database.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.Error as error:
        code = primary_code(error)
        if code == sqlite3.SQLITE_BUSY:
            return check.warn(f"{file} is locked by another program.", "Close it, and check again.")
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return check.fail(f"{file} can't be read ({error}).", "Check its permissions and the disk.")
        verdict = str(error)
    if verdict == "ok":
        return check.ok("Intact.")
    fix = "Restore it from a backup, or move it away with its -wal and -shm files to start afresh."
    return check.fail(f"{file} is damaged ({one_line(verdict, 120)}).", fix)


def _space(folder: Path) -> Finding:
    check, free = DoctorCheck("files", "free space"), shutil.disk_usage(folder).free
    if free >= LOW_BYTES:
        return check.ok(byte_size(free))
    report = check.fail if free < FULL_BYTES else check.warn
    return report(f"Only {byte_size(free)} is left.", disk_space_advice(folder))
