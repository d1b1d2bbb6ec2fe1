"""Content that the store keeps as whole files: hard links, clones and copies."""

import hashlib
import os
import shutil
import stat
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from otto.snapshots import limits
from otto.snapshots.blob_database import UPSERT_ITEM, BlobDatabase
from otto.snapshots.owner_access import opened
from otto.snapshots.system_calls import clone

FOLDER_NAME = "files-1"

# A pipe put in a file's place must not hang the thread.
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_SAMPLES, _SAMPLE_BYTES = 16, 4096
_COPY_BYTES = limits.MB


class Kept(NamedTuple):
    """A file's digest, and the room that keeping it took."""

    digest: str
    copied: int = 0


def open_file(path: str, folder: int | None = None) -> FileIO:
    """Open for reading, without following a link."""
    return FileIO(path, opener=lambda name, flags: os.open(name, flags | _NO_FOLLOW, dir_fd=folder))


def open_own_file(path: str, folder: int | None = None) -> FileIO:
    """As `open_file`, even if the mode doesn't let its owner read it."""
    try:
        return open_file(path, folder)
    except PermissionError:
        with opened([path], stat.S_IRUSR, folder):
            return open_file(path, folder)


def copy_to(source: FileIO, target: str, folder: int | None = None) -> None:
    """Write the open file's content to a new file that only its owner can read."""
    source.seek(0)
    with open(target, "xb", opener=lambda at, flags: os.open(at, flags, 0o600, dir_fd=folder)) as file:
        shutil.copyfileobj(source, file, _COPY_BYTES)


class FileContents:
    """Each file is named by its digest, and has a row in the database so that it is pruned like the rest.

    A hard link is the very file that a program may yet write to. So content is checked before it is used,
    and a link becomes a copy before Otto lets anything write to its file.
    """

    def __init__(self, store: Path, db: BlobDatabase) -> None:
        self.folder = store / FOLDER_NAME
        self._db = db

    def digest(self, file: FileIO) -> str:
        """The SHA-256 of the content or, for a huge file, of what tells that file from all others."""
        if os.fstat(file.fileno()).st_size <= limits.MAX_HASHED_BYTES:
            file.seek(0)
            return hashlib.file_digest(file, "sha256").hexdigest()
        identity = _identity(file)
        with self._db.open() as db:
            row = db.execute("SELECT digest FROM aliases WHERE identity = ?", (identity,)).fetchone()
        return str(row[0]) if row else identity

    def note_copy(self, copy: FileIO, digest: str) -> None:
        """Give a copy of a huge file the digest of its original."""
        if os.fstat(copy.fileno()).st_size > limits.MAX_HASHED_BYTES:
            with self._db.writing() as db:
                db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (_identity(copy), digest))

    def open(self, digest: str) -> FileIO | None:
        """The kept file, or None if it is gone or has been written to."""
        try:
            file = open_own_file(str(self.folder / digest))
        except OSError:
            return None
        if self.digest(file) == digest:
            return file
        file.close()
        return None

    def keep(self, path: str, room: int, *, leaving: bool, folder: int | None = None) -> Kept | None:
        """Keep a file, or return None if that needs a copy of over `room` bytes.

        One that is `leaving` its path, and is not about to be written, can be kept by a hard link.
        """
        self._db.create_folder(self.folder)
        draft = str(self.folder / f"draft-{os.urandom(8).hex()}")
        with open_own_file(path, folder) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return None
            try:
                cloned = clone(file.fileno(), draft)
                fits = status.st_size <= room
                # A small copy is quick, and is safe from a program that still has the file open.
                has_other_names = status.st_nlink > (2 if self.is_linked_to(status) else 1)
                copies = fits and (
                    not leaving or has_other_names or status.st_size <= limits.MAX_HASHED_BYTES
                )
                linked = not cloned and not copies and leaving and _link(path, folder, draft)
                if not (cloned or linked or fits or self._may_hold(status)):
                    return None
                digest = self.digest(file)
                if self._holds_own_copy(digest, status):
                    self._mark(digest, status.st_size, None)
                    return Kept(digest)
                if not (cloned or linked):
                    if not fits:
                        return None
                    copy_to(file, draft)
                if not linked:
                    with open_file(draft) as copy:
                        self.note_copy(copy, digest)
                self._mark(digest, status.st_size, cloned or linked)
                Path(draft).replace(self.folder / digest)
                return Kept(digest, 0 if cloned or linked else status.st_size)
            finally:
                Path(draft).unlink(missing_ok=True)

    def is_linked_to(self, status: os.stat_result) -> bool:
        """Whether the store keeps some content by a hard link to this file."""
        if status.st_nlink < 2:
            return False
        with suppress(OSError), os.scandir(self.folder) as entries:
            return any(entry.inode() == status.st_ino for entry in entries)
        return False

    def remove(self, digest: str) -> None:
        with suppress(OSError):
            (self.folder / digest).unlink()

    def remove_strays(self, older_than_seconds: float) -> None:
        """Remove the drafts and loans that a killed Otto left."""
        with suppress(OSError):
            for path in self.folder.glob("*-*"):
                if path.lstat().st_ctime < time.time() - older_than_seconds:
                    path.unlink()

    def _may_hold(self, status: os.stat_result) -> bool:
        """Whether some kept file has this size, which spares reading a file that can't be kept."""
        with self._db.open() as db:
            query = "SELECT 1 FROM files CROSS JOIN items USING (id) WHERE size = ?"
            return bool(db.execute(query, (status.st_size,)).fetchone())

    def _holds_own_copy(self, digest: str, original: os.stat_result) -> bool:
        try:
            kept = (self.folder / digest).lstat()
        except OSError:
            return False
        if os.path.samestat(kept, original) or kept.st_nlink > 1 or not (file := self.open(digest)):
            return False
        file.close()
        return True

    def _mark(self, digest: str, size: int, shared: bool | None) -> None:
        """Write the content's rows. With None, a row that is there keeps its `shared`."""
        with self._db.writing() as db:
            db.execute(UPSERT_ITEM, (digest, size, time.time_ns()))
            verb = "INSERT OR IGNORE" if shared is None else "INSERT OR REPLACE"
            db.execute(f"{verb} INTO files SELECT id, ? FROM items WHERE digest = ?", (bool(shared), digest))


def _link(path: str, folder: int | None, target: str) -> bool:
    try:
        os.link(path, target, src_dir_fd=folder)
    except OSError:
        return False
    return True


def _identity(file: FileIO) -> str:
    """An inode is soon used again, so some of the content counts too."""
    status = os.fstat(file.fileno())
    found = hashlib.sha256(f"{status.st_ino} {status.st_size} {status.st_mtime_ns}".encode())
    last = max(0, status.st_size - _SAMPLE_BYTES)
    for number in range(_SAMPLES + 1):
        file.seek(last * number // _SAMPLES)
        found.update(file.read(_SAMPLE_BYTES))
    return found.hexdigest()
