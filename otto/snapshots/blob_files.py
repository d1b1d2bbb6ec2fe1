"""Saving a file's content for undo as a whole file: a clone, a hard link or a copy of the original.

The saved content is a *blob*, and its *digest* is the hash by which it is found. A *clone* is a copy that
shares the original's disk blocks until one of them is written. Only some file systems can make a clone.
"""

import hashlib
import os
import shutil
import stat
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from otto.files.no_follow import open_file
from otto.snapshots import limits
from otto.snapshots.blob_database import UPSERT_ITEM, BlobDatabase
from otto.snapshots.owner_access import open_as_owner
from otto.snapshots.system_calls import clone

FOLDER_NAME = "files-1"

# A file that is too large to hash is sampled at its start and at this many more places, evenly spaced.
_SAMPLE_COUNT = 16
_SAMPLE_BYTES = 4096


class SavedFile(NamedTuple):
    """The digest of a file that was saved, and the disk space that saving it took."""

    digest: str
    copied_bytes: int = 0


class BlobFiles:
    """A folder of blobs, each named by its digest. Each has rows in the database, so pruning covers it too.

    A hard link is the same file as the original, which a program may still write to. So a blob is checked
    before it is used, and a link is replaced by a copy before Otto lets anything write to the file.
    """

    def __init__(self, store: Path, db: BlobDatabase) -> None:
        self.folder = store / FOLDER_NAME
        self._db = db

    def digest(self, file: FileIO) -> str:
        """The SHA-256 of the content. For a file too large to hash, it is a hash of the file's identity."""
        if os.fstat(file.fileno()).st_size <= limits.MAX_HASHED_BYTES:
            file.seek(0)
            return hashlib.file_digest(file, "sha256").hexdigest()
        identity = _identity_hash(file)
        with self._db.open() as db:
            row = db.execute("SELECT digest FROM aliases WHERE identity = ?", (identity,)).fetchone()
        return str(row[0]) if row else identity

    def note_copy(self, copy: FileIO, digest: str) -> None:
        """If a copy is too large to hash, record that it has the same digest as its original."""
        if os.fstat(copy.fileno()).st_size > limits.MAX_HASHED_BYTES:
            with self._db.writing() as db:
                db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (_identity_hash(copy), digest))

    def open(self, digest: str) -> FileIO | None:
        """Open a blob, or return None if it is missing or has been written to. Seek before reading."""
        try:
            file = open_as_owner(str(self.folder / digest))
        except OSError:
            return None
        if self.digest(file) == digest:
            return file
        file.close()
        return None

    def save(
        self, path: str, max_copy_bytes: int, *, may_link: bool, dir_fd: int | None = None
    ) -> SavedFile | None:
        """Store a regular file, or return None if that needs a copy of more than `max_copy_bytes`.

        Pass `may_link` if the file is about to be moved, deleted or replaced, but not written. A hard link
        is then enough to preserve it.
        """
        self._db.create_folder(self.folder)
        temporary = str(self.folder / f"draft-{os.urandom(8).hex()}")
        with open_as_owner(path, dir_fd) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return None
            try:
                can_copy = status.st_size <= max_copy_bytes
                is_cloned = clone(file.fileno(), temporary)
                wants_link = may_link and not is_cloned and not (can_copy and self._prefers_copy(status))
                is_linked = wants_link and _try_link(path, dir_fd, temporary)
                is_shared = is_cloned or is_linked
                # A file that can't be saved isn't hashed, unless the store may have it already.
                if not (is_shared or can_copy or self._has_blob_of_size(status.st_size)):
                    return None
                digest = self.digest(file)
                if self._has_separate_copy(digest, status):
                    self._write_rows(digest, status.st_size, is_shared=None)
                    return SavedFile(digest)
                if not is_shared:
                    if not can_copy:
                        return None
                    _copy_to_private_file(file, temporary)
                if not is_linked:
                    with open_file(temporary) as copy:
                        self.note_copy(copy, digest)
                self._write_rows(digest, status.st_size, is_shared)
                Path(temporary).replace(self.folder / digest)
                return SavedFile(digest, 0 if is_shared else status.st_size)
            finally:
                Path(temporary).unlink(missing_ok=True)

    def is_linked_to(self, status: os.stat_result) -> bool:
        """Whether one of the blobs is a hard link to the file with this status."""
        if status.st_nlink < 2:
            return False
        with suppress(OSError), os.scandir(self.folder) as entries:
            return any(entry.inode() == status.st_ino for entry in entries)
        return False

    def remove(self, digest: str) -> None:
        with suppress(OSError):
            (self.folder / digest).unlink()

    def remove_leftovers(self, older_than_seconds: float) -> None:
        """Remove the temporary files and links that a killed Otto left. Only their names have a hyphen."""
        with suppress(OSError):
            for path in self.folder.glob("*-*"):
                if path.lstat().st_ctime < time.time() - older_than_seconds:
                    path.unlink()

    def _prefers_copy(self, status: os.stat_result) -> bool:
        """Whether a copy is better than a hard link.

        A copy is safe from a program that has the file open or writes to another of its links. A copy is
        preferred unless the file is huge and has no other link.
        """
        if status.st_size <= limits.MAX_HASHED_BYTES:
            return True
        expected_links = 2 if self.is_linked_to(status) else 1
        return status.st_nlink > expected_links

    def _has_blob_of_size(self, size: int) -> bool:
        with self._db.open() as db:
            query = "SELECT 1 FROM files CROSS JOIN items USING (id) WHERE size = ?"
            return bool(db.execute(query, (size,)).fetchone())

    def _has_separate_copy(self, digest: str, original: os.stat_result) -> bool:
        """Whether the blob is already stored, undamaged, in a file that has no other link."""
        try:
            stored = (self.folder / digest).lstat()
        except OSError:
            return False
        if os.path.samestat(stored, original) or stored.st_nlink > 1:
            return False
        file = self.open(digest)
        if file:
            file.close()
        return file is not None

    def _write_rows(self, digest: str, size: int, is_shared: bool | None) -> None:
        """Add the blob to the database. If `is_shared` is None, an existing row keeps its value."""
        insert = "INSERT OR IGNORE" if is_shared is None else "INSERT OR REPLACE"
        with self._db.writing() as db:
            db.execute(UPSERT_ITEM, (digest, size, time.time_ns()))
            db.execute(
                f"{insert} INTO files SELECT id, ? FROM items WHERE digest = ?", (bool(is_shared), digest)
            )


def _try_link(path: str, dir_fd: int | None, link: str) -> bool:
    try:
        os.link(path, link, src_dir_fd=dir_fd)
    except OSError:
        return False
    return True


def _copy_to_private_file(source: FileIO, target: str) -> None:
    source.seek(0)
    with open(target, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        shutil.copyfileobj(source, file, limits.MB)


def _identity_hash(file: FileIO) -> str:
    """A hash of the file's inode, size and modification time, and of samples of its content.

    The samples are included because a new file soon reuses the inode of a deleted one.
    """
    status = os.fstat(file.fileno())
    hasher = hashlib.sha256(f"{status.st_ino} {status.st_size} {status.st_mtime_ns}".encode())
    last_offset = max(0, status.st_size - _SAMPLE_BYTES)
    for index in range(_SAMPLE_COUNT + 1):
        file.seek(last_offset * index // _SAMPLE_COUNT)
        hasher.update(file.read(_SAMPLE_BYTES))
    return hasher.hexdigest()
