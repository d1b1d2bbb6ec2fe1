"""Finding the SQLite databases that a program has open. Undo could corrupt such a file by replacing it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from otto.files.no_follow import open_file

_SQLITE_HEADER = b"SQLite format 3\0"
_COMPANION_SUFFIXES = ("-wal", "-shm", "-journal")


def open_databases(paths: Iterable[Path]) -> set[Path]:
    """Those of the paths that are an open database, or one of the files that SQLite keeps beside it."""
    database_by_path = {path: _main_file(path) for path in paths if _is_database(_main_file(path))}
    if not database_by_path:
        return set()
    try:
        import psutil
    except ImportError:
        return set()
    open_files: set[str] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            open_files.update(file.path for file in process.open_files())
    return {path for path, database in database_by_path.items() if str(database) in open_files}


def _main_file(path: Path) -> Path:
    for suffix in _COMPANION_SUFFIXES:
        if path.name.endswith(suffix) and path.name != suffix:
            return path.with_name(path.name.removesuffix(suffix))
    return path


def _is_database(path: Path) -> bool:
    with suppress(OSError), open_file(str(path)) as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    return False
