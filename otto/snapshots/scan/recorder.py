"""Finding a tool call's changes by scanning the workspace and its extra folders before and after it.

Files that the scan had no room to save are protected in other ways, such as with hard links.

`otto/snapshots/__init__.py` defines the terms used here, such as blob, digest, stamp and tracked folder.
"""

import glob
import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from otto.core.text import one_line
from otto.files.named_writes import NamedCopy, NamedWrites, WrittenPath
from otto.files.no_follow import status_of
from otto.files.path_text import folder_prefix
from otto.files.stamps import MODE, SIZE, Stamp
from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import AfterCallReader, digest_at
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import first_and_count
from otto.snapshots.differences import changes_of, existed_before
from otto.snapshots.file_clock import file_time_now, wait_for_file_clock
from otto.snapshots.file_versions import VersionPairs, versions_differ
from otto.snapshots.path_snapshot import PathSnapshot
from otto.snapshots.rebuilt import RebuiltRoots, summarize_rebuilt
from otto.snapshots.repositories import split_repository
from otto.snapshots.scan.compare import compare_trees
from otto.snapshots.scan.listing import FolderTooLarge
from otto.snapshots.scan.scanner import FolderScanner, FolderSnapshot
from otto.snapshots.scan.temporary_links import TemporaryLinks
from otto.snapshots.scope import TrackedScope
from otto.snapshots.threads import ScanControl


@dataclass
class WorkspaceSnapshot:
    """The state of all the tracked folders at one time, usually just before a call."""

    temporary_links: TemporaryLinks
    began: int = field(default_factory=file_time_now)
    folders: dict[FolderScanner, FolderSnapshot] = field(default_factory=dict)
    # The tracked folders that weren't scanned, each with the reason.
    unscanned: dict[Path, str] = field(default_factory=dict)
    # A file that is new at its path, but was created before this time, has been moved there.
    turn_began: int = 0
    # A snapshot of the paths that the command names and that the scan didn't save.
    named_paths: PathSnapshot | None = None
    # The command's moves that would bring in a file from before the turn, from an untracked or rebuilt place.
    moves_in: list[NamedCopy] = field(default_factory=list)

    def unsaved_files(self) -> dict[str, Stamp]:
        """The stamp of each scanned file whose content wasn't saved, by absolute path."""
        return {
            folder_prefix(scanner.folder) + name: stamp
            for scanner, snapshot in self.folders.items()
            for name, stamp in snapshot.unsaved_files()
        }

    def unscanned_gaps(self) -> list[str]:
        """A sentence for the user about each folder that wasn't scanned."""
        return [
            f"What commands change in {one_line(str(folder))} is not recorded: {reason}. "
            "Only files that they name are kept."
            for folder, reason in self.unscanned.items()
        ]


class ScanRecorder:
    """Takes and compares snapshots of the workspace. It blocks. Run only one scan at a time."""

    def __init__(self, blob_store: BlobStore, scope: TrackedScope) -> None:
        self._blob_store = blob_store
        self._scope = scope

    @cached_property
    def _scanners(self) -> list[FolderScanner]:
        return [FolderScanner(self._blob_store, folder, self._scope) for folder in self._scope.folders]

    def take_snapshot(self, control: ScanControl) -> WorkspaceSnapshot:
        snapshot = self._new_snapshot()
        for scanner in self._scanners:
            try:
                snapshot.folders[scanner] = scanner.scan(control)
            except FolderTooLarge as error:
                snapshot.unscanned[scanner.folder] = str(error)
        return snapshot

    def empty_snapshot(self, reason: str) -> WorkspaceSnapshot:
        """A snapshot in which no folder was scanned, for the given reason."""
        snapshot = self._new_snapshot()
        snapshot.unscanned = dict.fromkeys(self._scope.folders, reason)
        return snapshot

    def saved_snapshot(self, turn_began: int) -> WorkspaceSnapshot:
        """The snapshot that any process last saved in the blob store."""
        saved = {scanner: scanner.saved_snapshot() for scanner in self._scanners}
        snapshot = self._new_snapshot()
        snapshot.folders = {scanner: folder for scanner, folder in saved.items() if folder.tree}
        snapshot.turn_began = turn_began
        return snapshot

    def save_snapshots(self) -> None:
        for scanner in self._scanners:
            scanner.save_snapshot()

    def save_patches(self) -> None:
        for scanner in self._scanners:
            scanner.save_patch()

    def undo_obstacle(self, snapshot: WorkspaceSnapshot) -> str:
        """Why the snapshot isn't enough to undo every possible change, or "" if it is."""
        for folder, reason in snapshot.unscanned.items():
            return f"{one_line(str(folder))} has no snapshot, as {reason}"
        for folder_snapshot in snapshot.folders.values():
            if folder_snapshot.store_error:
                return f"the undo store can't be written ({one_line(folder_snapshot.store_error)})"
        # Files in `.git` don't matter here, because the sandbox lets nothing write to them.
        unsaved = [
            self._scope.relative(path) for path in snapshot.unsaved_files() if not split_repository(path)
        ]
        return f"no copy of {first_and_count(unsaved)} could be kept" if unsaved else ""

    def prepare_for_call(self, snapshot: WorkspaceSnapshot, named: NamedWrites, turn_began: int) -> None:
        """Protect what the scan didn't save: copy the named files, and hard-link the largest files.

        `named` is what the command's text says that it writes. `turn_began` is 0 outside a turn.
        """
        snapshot.turn_began = turn_began or time.time_ns()
        unsaved = snapshot.unsaved_files()
        named_paths = [path for path in unsaved if named.covers(path)]
        if snapshot.unscanned:
            named_paths += islice(self._expand_in(snapshot.unscanned, named), limits.MAX_ENTRIES)
        snapshot.named_paths = self._snapshot_named_paths(named_paths, named) if named_paths else None
        snapshot.moves_in = [copy for copy in named.copies if self._is_move_in(copy, snapshot.turn_began)]
        to_link = sorted(unsaved, key=lambda path: -unsaved[path][SIZE])[: limits.MAX_TEMPORARY_LINKS]
        if snapshot.named_paths:
            to_link += snapshot.named_paths.unsaved_files()
        snapshot.temporary_links.release()
        snapshot.temporary_links = TemporaryLinks(self._blob_store, dict.fromkeys(to_link))
        wait_for_file_clock(snapshot.turn_began)

    def compare(
        self, before: WorkspaceSnapshot, named: NamedWrites, control: ScanControl
    ) -> tuple[CallChanges, WorkspaceSnapshot]:
        """Scan again. Returns all that changed since `before`, with absolute paths, and the new snapshot."""
        changes = CallChanges()
        pairs: VersionPairs = {}
        after = self._new_snapshot()
        after.unscanned = dict(before.unscanned)
        for scanner, old in before.folders.items():
            try:
                new = after.folders[scanner] = scanner.scan(control, compare_with=old)
            except FolderTooLarge as error:
                after.unscanned[scanner.folder] = str(error)
                continue
            difference = compare_trees(old.tree, new.tree, folder_prefix(scanner.folder))
            pairs |= difference.pairs
            changes.rebuilt += difference.rebuilt
            if difference.unreadable:
                names = first_and_count(self._scope.relative(path) or "./" for path in difference.unreadable)
                changes.gaps.append(f"Changes in {names} can't be seen: it can't be read.")
            if not new.tree:
                changes.gaps.append(f"The folder {one_line(str(scanner.folder))} is gone.")
        if before.named_paths:
            pairs |= before.named_paths.compare()
            pairs |= self._contents_of_new_folders(before.unscanned, pairs)
        changes.gaps += after.unscanned_gaps()
        self._fill_in_digests(pairs, before.temporary_links, control)
        before.temporary_links.release()
        moved_in = [move.target for move in before.moves_in if not os.path.lexists(move.source)]
        changes.files = changes_of(pairs, before.turn_began, moved_in)
        changes.rebuilt += self._changed_rebuilt_paths_in(named, before.began)
        return changes, after

    def _new_snapshot(self) -> WorkspaceSnapshot:
        return WorkspaceSnapshot(TemporaryLinks(self._blob_store))

    def _snapshot_named_paths(self, paths: list[str], named: NamedWrites) -> PathSnapshot:
        # A hard link is enough for a file that is only moved or deleted, so such a file is copied only if
        # that is cheap.
        written_in_place = NamedWrites(tuple(path for path in named.paths if path.extent != "tree"))
        max_cheap_bytes = 0 if self._blob_store.is_disk_low() else limits.MAX_HASHED_BYTES

        def may_copy(path: str, size: int) -> bool:
            return size <= max_cheap_bytes or written_in_place.covers(path)

        return PathSnapshot(self._blob_store, self._scope, map(Path, paths), may_copy)

    def _is_move_in(self, copy: NamedCopy, turn_began: int) -> bool:
        with suppress(OSError, ValueError):
            if copy.moves and existed_before(copy.source, os.lstat(copy.source).st_mtime_ns, turn_began):
                location = self._scope.split(Path(copy.source))
                if not location:
                    return True
                tracked_folder, _ = location
                return bool(RebuiltRoots().root_of(tracked_folder.as_posix(), copy.source))
        return False

    def _fill_in_digests(self, pairs: VersionPairs, links: TemporaryLinks, control: ScanControl) -> None:
        """Add the digests that the scans lack: old ones from temporary links, new ones from the disk."""
        for path, (before, after) in pairs.items():
            if not versions_differ(before, after):
                continue
            if before and not before.digest:
                before = before._replace(digest=links.save(path, before.stamp))
            if after and not after.digest and time.monotonic() < control.stop_reading_at:
                after = after._replace(digest=digest_at(self._blob_store, path, after.stamp[MODE]))
            pairs[path] = (before, after)

    def _expand_in(self, folders: Collection[Path], named: NamedWrites) -> Iterator[str]:
        """The paths in these tracked folders that a command names, with globs and trees expanded."""
        rebuilt = RebuiltRoots()
        for written in named.paths:
            pattern = written.pattern
            for path in glob.glob(pattern) if glob.has_magic(pattern) else [pattern]:  # noqa: PTH207
                tracked = next(
                    (folder.as_posix() for folder in folders if Path(path).is_relative_to(folder)), None
                )
                if tracked is None or not self._scope.split(Path(path)) or rebuilt.root_of(tracked, path):
                    continue
                yield path
                if written.extent != "tree" or os.path.islink(path):  # noqa: PTH114
                    continue
                for parent, subfolders, files in os.walk(path):
                    subfolders[:] = [
                        name for name in subfolders if not rebuilt.root_of_folder(tracked, f"{parent}/{name}")
                    ]
                    yield from (f"{parent}/{name}" for name in (*subfolders, *files))

    def _contents_of_new_folders(self, unscanned: Collection[Path], known: VersionPairs) -> VersionPairs:
        """The files in the folders that a command created, inside tracked folders that weren't scanned."""
        new_folders = (
            path
            for path, (before, after) in known.items()
            if after and not before and os.path.isdir(path)  # noqa: PTH112
        )
        trees = NamedWrites(tuple(WrittenPath(glob.escape(path), "tree") for path in new_folders))
        paths = islice(self._expand_in(unscanned, trees), limits.MAX_ENTRIES)
        reader = AfterCallReader(self._blob_store)
        pairs: VersionPairs = {
            path: (None, reader.read(path, status_of(path))) for path in paths if path not in known
        }
        reader.flush()
        return pairs

    def _changed_rebuilt_paths_in(self, named: NamedWrites, call_began: int) -> Iterator[str]:
        """The rebuilt paths that the command names and has changed. A scan sees only a sample of them."""
        rebuilt = RebuiltRoots()
        for written in named.paths:
            path = written.pattern
            for folder in self._scope.folders:
                if not path.startswith(folder_prefix(folder)):
                    continue
                if root := rebuilt.root_of(folder.as_posix(), path):
                    with suppress(OSError):
                        if os.lstat(path).st_ctime_ns >= call_began:
                            yield from summarize_rebuilt(root, [path])
