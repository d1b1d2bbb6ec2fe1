"""Saving each file before a sandboxed command changes it, and later listing the changes.

This is the core of the observer, the process that watches a sandbox's writes. A *held call* is a system call
that waits until the observer lets it go on. `otto/snapshots/__init__.py` defines the other terms used here,
such as blob, digest, version and pending file.
"""

from __future__ import annotations

import errno
import os
import stat
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from otto.files.no_follow import status_of
from otto.files.special_names import REBUILT_MARKERS
from otto.files.stamps import INODE, MODE, stamp_of, with_mode
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import AfterCallReader, SaveFailed, digest_at, save_version
from otto.snapshots.differences import changes_of
from otto.snapshots.file_clock import wait_for_file_clock
from otto.snapshots.file_versions import FileVersion, VersionPairs, state_of
from otto.snapshots.observer.moved_in import MovedInFiles
from otto.snapshots.observer.path_policy import PathPolicy
from otto.snapshots.observer.rebuilt_changes import RebuiltChanges
from otto.snapshots.observer.stamps import ABSENT, status_without_links
from otto.snapshots.observer.touched_path import TouchedPath
from otto.snapshots.owner_access import with_mode_bits
from otto.snapshots.pending import PendingWriter

if sys.platform == "linux":
    from otto.execution.sandbox.write_listener import HeldCall, WriteKind
    from otto.snapshots.observer.other_writers import OtherWriters

if TYPE_CHECKING:
    from otto.snapshots.observer.requests import ObserverRequest

assert sys.platform == "linux"

_MAX_REFUSALS_REPORTED = 100


class _WriteRefused(Exception):
    """The held call must fail, because undo couldn't take it back."""


class WriteRecorder:
    """Records the paths that the sandbox's commands touch, each with its version from before the change.

    Call `allows` for each held call, `settle` when commands are quiet, and `collect` for each of Otto's
    requests.
    """

    def __init__(self, request: ObserverRequest) -> None:
        self.other_writers = OtherWriters()
        self._touched: dict[str, TouchedPath] = {}
        self._blob_store = BlobStore(Path(request["store"]))
        self._pending = PendingWriter(self._blob_store.folder, request["session"], request["writer"])
        self._rebuilt = RebuiltChanges()
        # The reason why each file couldn't be saved, and so was read-only to the command.
        self._refused: dict[str, str] = {}
        self._repositories_made_here: set[str] = set()
        # The digest that this turn's commands left at each path. Undoing the turn never needs that content.
        self._digests_written_this_turn: dict[str, str | None] = {}
        self._turn_began = 0
        self._configure(request)

    def allows(self, call: HeldCall) -> bool:
        """Save whatever the call would change, and return whether the call may go on."""
        wait_for_file_clock(self._turn_began)
        try:
            if call.kind in ("rename", "swap"):
                self._prepare_rename(call)
            else:
                self._prepare_path(call.paths[0], call.kind, call.thread)
        except _WriteRefused:
            return False
        except OSError as error:
            # If the observer can't even examine the path, the command can't reach it either.
            return isinstance(error, PermissionError) or error.errno == errno.ENAMETOOLONG
        finally:
            self.other_writers.note_answer(call.thread)
        return True

    def settle(self) -> None:
        """Record the state of each path that the sandbox has finished with.

        A path that was tracked only because a background job had it open is forgotten if it didn't change.
        """
        for path, touched in self.other_writers.settle().items():
            if touched.is_carried_over and touched.settled_unchanged():
                del self._touched[path]

    def collect(self, request: ObserverRequest) -> None:
        """Finish the pending file with all the changes so far, and go on with the request's settings."""
        # The order matters, because a call that ends between these two lines may leave its file open.
        in_progress = self.other_writers.paths_of_running_calls()
        open_inodes = self.other_writers.check_open_files() if self._touched else set()
        touched_paths = self._touched
        self._touched = {}
        pairs = self._compare(touched_paths)
        changes = changes_of(pairs, self._turn_began, self._moved_in.paths)
        for change in changes:
            path, after = change["path"], change["after"]
            touched = touched_paths[path]
            if touched.is_unsure:
                change["unsure"] = True
            can_be_undone = touched.is_saved and not touched.is_unsure
            self._digests_written_this_turn[path] = after["digest"] if after and can_be_undone else None
        rebuilt = self._rebuilt.take_changed_paths(
            was_created=lambda root: root in touched_paths and not touched_paths[root].before
        )
        with suppress(OSError):
            self._pending.finish({"files": changes, "rebuilt": rebuilt, "refused": self._refused})
        self._refused = {}
        self.other_writers.reset()
        self._configure(request)
        self._carry_over(pairs, open_inodes, in_progress)
        if self._blob_store.needs_pruning:
            self._blob_store.prune()

    def close(self) -> None:
        self.collect(self._last_request)
        self._blob_store.close()

    def _configure(self, request: ObserverRequest) -> None:
        self._last_request = request
        tracked = [*request["tracked"], *request["hook_folders"]]
        self._policy = PathPolicy(tracked, request["hidden"], request["untracked"])
        self._blob_store.cap_bytes = request["cap_bytes"]
        # If a command created a tracked folder's own `.git`, that is read-only from the next command on, as
        # it is under the bubblewrap sandbox.
        self._repositories_made_here -= {f"{folder}/.git" for folder in request["tracked"]}
        if request["turn_began"] != self._turn_began:
            self._turn_began = request["turn_began"]
            self._digests_written_this_turn = {}
            self._blob_store.begin_turn()
        self._moved_in = MovedInFiles(self._turn_began)

    def _prepare_path(
        self, path: str, kind: WriteKind, thread: int, *, in_renamed_folder: bool = False
    ) -> None:
        """Do what is needed before one path changes. Raises `_WriteRefused`.

        A `.git` folder may not be changed, unless it is only moving with a folder above it
        (`in_renamed_folder`).
        """
        treatment = self._policy.treatment_of(path)
        if treatment.action == "ignore":
            if kind == "remove":
                self._moved_in.note_untracked_removal(f"/proc/{thread}/root{path}")
            return
        if treatment.action == "rebuilt":
            self._rebuilt.note_touched(treatment.rebuilt_root, path)
            status = status_of(path) if kind == "write" else None
            if status and _has_other_links(status):
                self._save_hard_links(status, kind)
            return
        # In a swap, a folder above the path may be exchanged with a symlink, and nothing is below that.
        status = status_without_links(path, os.path.realpath) if kind == "swap" else status_of(path)
        if kind == "times":
            # Undo doesn't restore times, but this change to them must not be taken for someone else's write.
            if status:
                names = {path, *self.other_writers.settled_paths_of(status.st_ino)}
                self._save_links_among(names & self._touched.keys(), status, kind)
            return
        # These calls fail by themselves, and `mkdir -p` relies on the error that the kernel gives.
        if (kind == "create" and status) or (kind in ("remove", "mode") and not status):
            return
        if status and stat.S_ISDIR(status.st_mode):
            as_folder = self._policy.treatment_of(path, is_folder=True)
            if as_folder.action == "rebuilt":
                self._rebuilt.note_touched(as_folder.rebuilt_root, path)
                return
        if treatment.action == "refuse" or (not in_renamed_folder and self._is_in_read_only_repository(path)):
            raise _WriteRefused
        if not status and path.rpartition("/")[2] in REBUILT_MARKERS:
            self._policy.rebuilt_roots.forget_ordinary_folders()
        self._save(path, status, kind)
        if kind == "write":
            self._moved_in.note_write(path)
        if status and kind in ("write", "mode") and _has_other_links(status):
            self._save_hard_links(status, kind)

    def _prepare_rename(self, call: HeldCall) -> None:
        """Prepare both paths of a rename or a swap and, for a folder, every old and new path inside it."""
        source, target = call.paths
        sandbox_root = f"/proc/{call.thread}/root"
        if not os.path.lexists(sandbox_root + source):
            return
        # `mv file folder` first tries to replace the folder, and that must not cost a copy of the folder.
        if call.kind == "rename" and _rename_will_fail(sandbox_root + source, sandbox_root + target):
            return
        for path in call.paths:
            self._prepare_path(path, "rename", call.thread)
        moves = [(source, target), (target, source)] if call.kind == "swap" else [(source, target)]
        for old, new in moves:
            if not self._policy.is_saved(old) and self._policy.is_saved(new):
                self._moved_in.note_rename(old, new)
            status = status_of(old)
            if not status or not stat.S_ISDIR(status.st_mode):
                continue
            is_old_saved = self._policy.is_saved(old, is_folder=True)
            is_new_saved = self._policy.is_saved(new, is_folder=True)
            if is_old_saved or is_new_saved:
                for entry in self._policy.entries_under(old):
                    for path in (entry.path, new + entry.path.removeprefix(old)):
                        self._prepare_path(path, call.kind, call.thread, in_renamed_folder=True)

    def _is_in_read_only_repository(self, path: str) -> bool:
        """Whether the path is in a `.git` that the sandbox didn't create.

        If the `.git` doesn't exist yet, it is recorded as one that the sandbox creates.
        """
        work_tree, separator, _ = f"{path}/".partition("/.git/")
        if not separator:
            return False
        repository = f"{work_tree}/.git"
        if not os.path.lexists(repository):
            self._repositories_made_here.add(repository)
        return repository not in self._repositories_made_here

    def _save(self, path: str, status: os.stat_result | None, kind: WriteKind) -> None:
        """Record the path's version before its first change, and save its content. Raises `_WriteRefused`."""
        stamp = stamp_of(status) if status else ABSENT
        touched = self._touched.get(path)
        if touched and touched.changed_since_settled(stamp):
            # Someone else has written to it. If the sandbox hadn't changed it, start from their version.
            if touched.settled_unchanged():
                touched = None
            else:
                touched.is_unsure = True
        try:
            if not touched:
                before, is_saved = self._version_before(path, status, kind)
                self._pending.add(path, state_of(before))
                touched = self._touched[path] = TouchedPath(before, is_saved=is_saved)
            elif status and not touched.is_saved and kind not in ("mode", "times"):
                # So far only the mode or the times have changed, so the content is still the original.
                current, touched.is_saved = self._version_before(path, status, kind)
                assert current
                original_mode = touched.stamp_before[MODE] or stamp[MODE]
                touched.before = FileVersion(with_mode(current.stamp, original_mode), current.digest)
                self._pending.add(path, state_of(touched.before))
            if status and kind == "write" and self._blob_store.files.is_linked_to(status):
                # A blob is a hard link to this file, so it must become a copy before the write.
                save_version(self._blob_store, path, status, self._blob_store.bytes_available, may_link=False)
        except (SaveFailed, OSError) as error:
            if len(self._refused) < _MAX_REFUSALS_REPORTED:
                self._refused[path] = getattr(error, "strerror", None) or str(error)
            raise _WriteRefused from None
        self.other_writers.note_held(path, touched)

    def _version_before(
        self, path: str, status: os.stat_result | None, kind: WriteKind
    ) -> tuple[FileVersion | None, bool]:
        """What is at the path, and whether the blob store now has all that undo needs of it."""
        if not status:
            return None, True
        if not stat.S_ISDIR(status.st_mode):
            if kind in ("mode", "times"):
                return FileVersion(stamp_of(status), digest_at(self._blob_store, path, status.st_mode)), False
            if status.st_size > limits.MAX_ROW_BYTES and path in self._digests_written_this_turn:
                digest = digest_at(self._blob_store, path, status.st_mode)
                if digest and digest == self._digests_written_this_turn[path]:
                    return FileVersion(stamp_of(status), digest), True
        max_bytes = self._blob_store.bytes_available
        return save_version(self._blob_store, path, status, max_bytes, may_link=kind != "write"), True

    def _save_hard_links(self, status: os.stat_result, kind: WriteKind) -> None:
        """Record every tracked hard link to a file, because a write to one changes them all."""
        # A link that a command has just made may be missing from the policy's earlier search.
        recent = self.other_writers.settled_paths_of(status.st_ino)
        self._save_links_among({*self._policy.paths_with_inode(status.st_ino), *recent}, status, kind)

    def _save_links_among(self, paths: set[str], status: os.stat_result, kind: WriteKind) -> None:
        """Record those of the paths that are still names of the file with this status."""
        for path in paths:
            with suppress(OSError):
                current = status_without_links(path, os.path.realpath)
                if current and os.path.samestat(current, status) and self._policy.is_saved(path):
                    self._save(path, current, kind)

    def _compare(self, touched_paths: dict[str, TouchedPath]) -> VersionPairs:
        """The version of each touched path before and now."""
        candidates = sorted(
            path for path, touched in touched_paths.items() if not stat.S_ISREG(touched.stamp_before[MODE])
        )
        # A command may have removed the permission to enter a folder above the files that it changed.
        with with_mode_bits(filter(os.path.isdir, candidates), stat.S_IXUSR) as real_modes:
            pairs = self._read_versions(touched_paths)
        for path in real_modes.keys() & pairs.keys():
            before, after = pairs[path]
            if after:
                pairs[path] = before, FileVersion(with_mode(after.stamp, real_modes[path]), None)
        return pairs

    def _read_versions(self, touched_paths: dict[str, TouchedPath]) -> VersionPairs:
        pairs: VersionPairs = {}
        reader = AfterCallReader(self._blob_store)
        real_path = cache(os.path.realpath)
        # A file that marks a folder as rebuilt, such as `pyvenv.cfg`, may have been created after the
        # folder's first files.
        self._policy.rebuilt_roots.forget_ordinary_folders()
        for path, touched in touched_paths.items():
            try:
                status = status_without_links(path, real_path)
            except OSError:
                # What is there now is unknown, but undo can still offer what was there before.
                status = None
                touched.is_unsure = True
            if status and not touched.before:
                treatment = self._policy.treatment_of(path, stat.S_ISDIR(status.st_mode))
                if treatment.action == "rebuilt":
                    self._rebuilt.note_created(treatment.rebuilt_root)
                    continue
            stamp = stamp_of(status) if status else ABSENT
            if touched.changed_since_settled(stamp) and not stat.S_ISDIR(stamp[MODE]):
                touched.is_unsure = True
            stored_digest = touched.before.digest if touched.before and touched.is_saved else None
            pairs[path] = touched.before, reader.read(path, status, stored_digest)
        reader.flush()
        return pairs

    def _carry_over(self, pairs: VersionPairs, open_inodes: set[int], in_progress: set[str]) -> None:
        """Go on recording the files that a background job has open, or is just now opening.

        The job's later writes to them make no held calls.
        """
        for path, (_, version) in pairs.items():
            is_open = version is not None and version.stamp[INODE] in open_inodes
            if not (is_open or path in in_progress):
                continue
            is_saved = version is None
            with suppress(SaveFailed, OSError, BlobStoreError):
                if version and is_open:
                    version, is_saved = self._save_open_file(path, version)
            with suppress(OSError):
                self._pending.add(path, state_of(version))
            touched = TouchedPath(version, is_saved=is_saved, is_carried_over=True)
            self._touched[path] = self.other_writers.unsettled[path] = touched
            if version and is_open:
                self.other_writers.note_open(path, touched, version.stamp[INODE])

    def _save_open_file(self, path: str, reported: FileVersion) -> tuple[FileVersion | None, bool]:
        """Save a file that a job still has open, and return what `_version_before` would.

        The version that was just reported is used if possible. Reading the file again could miss a write that
        came in between.
        """
        digest = reported.digest
        if digest and digest == self._digests_written_this_turn.get(path):
            return reported, True
        if digest and self._blob_store.read_row(digest) is not None:
            return reported, True
        return self._version_before(path, status_of(path), "write")


def _has_other_links(status: os.stat_result) -> bool:
    return status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)


def _rename_will_fail(source: str, target: str) -> bool:
    """Whether `target` is a folder that isn't empty, or is a file while `source` is a folder."""
    with suppress(OSError):
        if not stat.S_ISDIR(os.lstat(target).st_mode):
            return stat.S_ISDIR(os.lstat(source).st_mode)
        with os.scandir(target) as entries:
            return any(entries)
    return False
