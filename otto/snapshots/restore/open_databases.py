"""Finding the SQLite databases that some program has open, which can't be replaced under it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from otto.snapshots.blob_files import open_file

_HEADER = b"SQLite format 3\0"
_COMPANIONS = ("-wal", "-shm", "-journal")


def open_databases(paths: Iterable[Path]) -> set[Path]:
    """Those of the paths that are such a database, or one of its companion files."""
    databases = {path: main for path in paths if _is_database(main := _main_file(path))}
    if not databases:
        return set()
    try:
        import psutil
    except ImportError:
        return set()
    in_use: set[str] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            in_use.update(file.path for file in process.open_files())
    return {path for path, main in databases.items() if str(main) in in_use}


def _main_file(path: Path) -> Path:
    ending = next((ending for ending in _COMPANIONS if path.name[1:].endswith(ending)), "")
    return path.with_name(path.name.removesuffix(ending))


def _is_database(path: Path) -> bool:
    with suppress(OSError), open_file(str(path)) as file:
        return file.read(len(_HEADER)) == _HEADER
    return False
