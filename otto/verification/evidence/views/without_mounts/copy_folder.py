"""A folder that is made to match the plan of a copy, and is kept from one view to the next."""

# Paths are strings here, because a plan can have 250,000 of them and `Path` is slow.
# ruff: noqa: PTH101, PTH102, PTH108, PTH112, PTH118, PTH120, PTH211

import os
import shutil
import stat
import sys
import time
from collections.abc import Callable
from pathlib import Path

from otto.core.text import byte_size
from otto.files.no_follow import is_junction, open_file
from otto.files.stamps import TICK_NS, Stamp, stamp_of
from otto.snapshots.blob_store import digest_of
from otto.snapshots.limits import SNAPSHOT_RESERVE_BYTES
from otto.snapshots.system_calls import clone
from otto.storage.folders import remove_tree
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.tree_scanner import MAX_HASHED_BYTES
from otto.verification.evidence.views.base import ViewUnavailable
from otto.verification.evidence.views.without_mounts.entries import CopyPlan, PlannedEntry

# One view writes at most this much. Files that the disk can clone don't count.
MAX_WRITTEN_BYTES = 4 * 1024**3

_FOLDER = PlannedEntry("folder")
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class CopyFolder:
    """The folder that holds a copy. No command may be running in it while it is updated."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[str, PlannedEntry] = {}
        # The entry that each file or link was made from, and its stamp just afterwards.
        self._written: dict[str, tuple[PlannedEntry, Stamp]] = {}
        self._bytes_left = 0

    def update(self, plan: CopyPlan, tree: FileTree, is_cancelled: Callable[[], bool]) -> None:
        """Make the folder match the plan. It blocks, and raises `InterruptedError` once `is_cancelled`."""
        self.path.mkdir(exist_ok=True)
        self._bytes_left = min(MAX_WRITTEN_BYTES, shutil.disk_usage(self.path).free - SNAPSHOT_RESERVE_BYTES)
        entries = self._entries = self._with_folders_above(plan.entries)
        present = self._remove_what_differs(entries, is_cancelled)
        now = time.time_ns()
        # Links come last, because on Windows a link's target must exist.
        for path in sorted(entries.keys() - present, key=lambda path: (entries[path].kind == "link", path)):
            if is_cancelled():
                raise InterruptedError
            entry = entries[path]
            try:
                self._write(path, entry, plan, tree, now)
            except FileExistsError:
                # The disk ignores case, and another spelling of this name is there.
                continue
            if entry != _FOLDER and os.path.lexists(path):
                self._written[path] = entry, stamp_of(os.lstat(path))
        # A command's write within the same tick of the clock could leave a file's stamp as it is.
        time.sleep(TICK_NS / 10**9)

    def changed_paths(self) -> set[str]:
        """The paths that commands have added, changed or removed since the last update. It blocks."""
        changed = set(self._entries)
        for folder, folder_names, file_names in os.walk(self.path):
            for name in (*folder_names, *file_names):
                path = os.path.join(folder, name)
                status = os.lstat(path)
                wanted = self._entries.get(path)
                is_same_folder = wanted == _FOLDER and stat.S_ISDIR(status.st_mode)
                if is_same_folder or self._written.get(path) == (wanted, stamp_of(status)):
                    changed.discard(path)
                else:
                    changed.add(path)
        return changed

    def _with_folders_above(self, planned: dict[str, PlannedEntry]) -> dict[str, PlannedEntry]:
        """The entries with their folders. A folder takes the place of a link, so no write follows one."""
        entries = dict(planned)
        top = str(self.path)
        for path in planned:
            folder = path.rpartition(os.sep)[0]
            while len(folder) > len(top) and entries.get(folder) != _FOLDER:
                entries[folder] = _FOLDER
                folder = folder.rpartition(os.sep)[0]
        return entries

    def _remove_what_differs(
        self, entries: dict[str, PlannedEntry], is_cancelled: Callable[[], bool]
    ) -> set[str]:
        """Remove all that the last command or the last plan left different. Returns the paths that stay."""
        present = set()
        pending = [str(self.path)]
        while pending:
            if is_cancelled():
                raise InterruptedError
            folder = pending.pop()
            os.chmod(folder, _FOLDER.mode)
            for found in list(os.scandir(folder)):
                # On Windows, a listing's status lacks parts of the stamp.
                status = (
                    found.stat(follow_symlinks=False) if sys.platform != "win32" else os.lstat(found.path)
                )
                wanted = entries.get(found.path)
                is_real_folder = stat.S_ISDIR(status.st_mode) and not is_junction(status)
                if is_real_folder and wanted == _FOLDER:
                    present.add(found.path)
                    pending.append(found.path)
                elif self._written.get(found.path) == (wanted, stamp_of(status)):
                    present.add(found.path)
                elif is_real_folder:
                    remove_tree(Path(found.path))
                else:
                    if sys.platform == "win32" and stat.S_ISREG(status.st_mode):
                        os.chmod(found.path, 0o600)
                    os.unlink(found.path)
        return present

    def _write(self, path: str, entry: PlannedEntry, plan: CopyPlan, tree: FileTree, now: int) -> None:
        if entry.kind == "folder":
            os.mkdir(path, entry.mode)
        elif entry.kind in ("link", "shared_file"):
            _link(entry.source, path)
        elif entry.kind == "text":
            self._write_content(path, os.fsencode(entry.source), entry.mode, now)
        elif entry.kind == "file":
            self._copy_from_disk(entry.source, path, entry, plan, now)
        elif entry.kind == "restored_file":
            assert isinstance(entry.version, int)
            self._write_from_tree(path, entry, plan, tree, entry.version)
        elif not self._copy_from_disk(f"{tree.root}/{entry.source}", path, entry, plan, now):
            self._write_from_tree(path, entry, plan, tree, now)

    def _write_from_tree(
        self, path: str, entry: PlannedEntry, plan: CopyPlan, tree: FileTree, time_ns: int
    ) -> None:
        self._write_content(path, plan.paths.redirect_content(tree.read(entry.source)), entry.mode, time_ns)

    def _copy_from_disk(self, source: str, path: str, entry: PlannedEntry, plan: CopyPlan, now: int) -> bool:
        """Copy a file with its time. Returns False if it is gone, or is no longer the tree's version."""
        try:
            file = open_file(source)
        except OSError as error:
            # No command could read it in the workspace either, so it is left out.
            return isinstance(error, PermissionError)
        with file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return False
            if status.st_size > MAX_HASHED_BYTES:
                if not clone(file.fileno(), path):
                    self._count_written(status.st_size)
                    with os.fdopen(os.open(path, _NEW_FILE, 0o600), "wb") as target:
                        shutil.copyfileobj(file, target)
                _set_mode_and_time(path, entry.mode, status.st_mtime_ns)
                return True
            content = file.readall()
        if entry.kind == "tree_file" and digest_of(content) != entry.version:
            return False
        redirected = plan.paths.redirect_content(content)
        # Rust builds the project's path into its programs, so Cargo must not reuse the real ones.
        needs_new_time = entry.kind == "tree_file" and (redirected != content or path.endswith(".rs"))
        self._write_content(path, redirected, entry.mode, now if needs_new_time else status.st_mtime_ns)
        return True

    def _write_content(self, path: str, content: bytes, mode: int, time_ns: int) -> None:
        self._count_written(len(content))
        with os.fdopen(os.open(path, _NEW_FILE, 0o600), "wb") as file:
            file.write(content)
        _set_mode_and_time(path, mode, time_ns)

    def _count_written(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise ViewUnavailable(
                f"The workspace is too large to copy: the limit is {byte_size(MAX_WRITTEN_BYTES)}, "
                "or the free space on the disk."
            )


def _set_mode_and_time(path: str, mode: int, time_ns: int) -> None:
    os.utime(path, ns=(time_ns, time_ns))
    os.chmod(path, mode & 0o777)


def _link(target: str, path: str) -> None:
    if sys.platform != "win32":
        os.symlink(target, path)
        return
    import _winapi

    # Most Windows accounts may not make symlinks. A junction needs an existing folder and a full path.
    target = os.path.normpath(os.path.join(os.path.dirname(path), target))
    if os.path.isfile(target):  # noqa: PTH113
        shutil.copy2(target, path)
    elif os.path.isdir(target):
        _winapi.CreateJunction(target, path)
