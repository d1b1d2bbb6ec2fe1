"""The files that the sandbox's commands have touched since Otto last asked, each with its state before."""

import errno
import os
import stat
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from otto.core.messages import Json
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import AfterStates, NotKept, digest_at, save_version, status_of
from otto.snapshots.differences import Pairs, changes_of, state_of
from otto.snapshots.file_clock import wait_for_file_clock
from otto.snapshots.observer.moved_in import Arrivals
from otto.snapshots.observer.path_policy import Places
from otto.snapshots.observer.rebuilt_changes import RebuiltChanges
from otto.snapshots.observer.stamps import NOTHING, is_untouched, status_in_place
from otto.snapshots.observer.touched_path import Touch
from otto.snapshots.owner_access import opened
from otto.snapshots.pending import PendingWriter
from otto.snapshots.rebuilt import REBUILT_MARKERS
from otto.snapshots.scan.tree import INODE, MODE, File, stamp_of

if sys.platform == "linux":
    from otto.execution.sandbox.write_listener import HeldCall, WriteKind
    from otto.snapshots.observer.other_writers import OtherWriters

assert sys.platform == "linux"

_MOST_REFUSALS = 100


class _ReadOnly(Exception):
    """The call is about something that undo never covers."""


class WriteRecorder:
    def __init__(self, settings: Json) -> None:
        self.other_writers = OtherWriters()
        self._touches: dict[str, Touch] = {}
        self._blob_store = BlobStore(Path(settings["store"]))
        self._pending = PendingWriter(self._blob_store.folder, settings["session"], settings["writer"])
        self._rebuilt = RebuiltChanges()
        self._refused: dict[str, str] = {}
        self._own_repositories: set[str] = set()
        # What this turn's commands have left at each path. Undoing the turn never goes back to that.
        self._produced: dict[str, str | None] = {}
        self._turn_began = 0
        self._configure(settings)

    def allows(self, call: HeldCall) -> bool:
        """Keep what the call would change. False if that can't be done."""
        wait_for_file_clock(self._turn_began)
        try:
            if call.kind in ("rename", "swap"):
                self._rename(call)
            else:
                self._touch(call.paths[0], call.kind, call.thread)
        except (_ReadOnly, NotKept):
            return False
        except OSError as error:
            # Where a path can't even be looked at, the command can't reach it either.
            return isinstance(error, PermissionError) or error.errno == errno.ENAMETOOLONG
        finally:
            self.other_writers.note_answer(call.thread)
        return True

    def settle(self) -> None:
        """Stamp the files that the sandbox has finished with, and forget those that a job left unchanged."""
        for path, touch in self.other_writers.settle().items():
            if touch.carried and touch.settled and is_untouched(touch.settled, touch.stamp_before):
                del self._touches[path]

    def collect(self, settings: Json) -> None:
        """Finish the pending file with all the changes so far, and go on with new settings."""
        # In this order, as a call that ends in between may leave its file open in another process.
        in_progress = self.other_writers.calls_in_progress()
        being_written = self.other_writers.check_open_files() if self._touches else set()
        touches, self._touches = self._touches, {}
        pairs = self._compare(touches)
        changes = changes_of(pairs, self._turn_began, self._arrivals.paths)
        changes = [{**item, "unsure": True} if touches[item["path"]].unsure else item for item in changes]
        for item in changes:
            touch, after = touches[item["path"]], item["after"]
            is_own = after and touch.kept and not touch.unsure
            self._produced[item["path"]] = after["digest"] if is_own else None
        rebuilt = self._rebuilt.take(lambda root: root in touches and not touches[root].before)
        result = {"files": changes, "rebuilt": rebuilt, "refused": self._refused}
        with suppress(OSError):
            self._pending.finish(result)
        self._refused = {}
        self.other_writers.forget()
        self._configure(settings)
        self._carry_over(pairs, being_written, in_progress)
        if self._blob_store.due:
            self._blob_store.prune()

    def close(self) -> None:
        self.collect(self._settings)
        self._blob_store.close()

    def _configure(self, settings: Json) -> None:
        self._settings = settings
        self._places = Places([*settings["tops"], *settings["hooks"]], settings["hidden"], settings["free"])
        self._blob_store.cap_bytes = settings["cap_bytes"]
        # As with bubblewrap's mounts, a new repository at the top is read-only from the next command.
        self._own_repositories -= {f"{top}/.git" for top in settings["tops"]}
        if settings["turn_began"] != self._turn_began:
            self._turn_began, self._produced = settings["turn_began"], {}
            self._blob_store.begin_turn()
        self._arrivals = Arrivals(self._turn_began)

    def _touch(self, path: str, kind: WriteKind, thread: int, *, moving: bool = False) -> None:
        """`moving` says that the folder above is being renamed, which a repository may be part of."""
        place = self._places.of(path)
        if place.treatment == "ignore":
            if kind == "remove":
                self._arrivals.removed_outside(f"/proc/{thread}/root{path}")
            return
        if place.treatment == "rebuilt":
            self._rebuilt.note(place.root, path)
            if kind == "write" and (status := status_of(path)) and _has_other_names(status):
                self._keep_other_names(status, kind)
            return
        # What takes a path's place in a swap may be a link, and nothing is below that.
        status = status_in_place(path, os.path.realpath) if kind == "swap" else status_of(path)
        if kind == "times":
            # Times aren't restored, but a change of them must not be taken for someone else's write.
            if status:
                names = {path, *self.other_writers.settled_names(status.st_ino)}
                self._keep_names(names & self._touches.keys(), status, kind)
            return
        # These fail by themselves, and `mkdir -p` relies on how.
        if (kind == "create" and status) or (kind in ("remove", "mode") and not status):
            return
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        if is_folder and (inner := self._places.of(path, True)).treatment == "rebuilt":
            self._rebuilt.note(inner.root, path)
            return
        if place.treatment == "refuse" or not (moving or self._may_change_repository(path)):
            raise _ReadOnly
        if not status and path.rpartition("/")[2] in REBUILT_MARKERS:
            self._places.rebuilt.look_again()
        self._keep(path, status, kind)
        if kind == "write":
            self._arrivals.written(path)
        if status and kind in ("write", "mode") and _has_other_names(status):
            self._keep_other_names(status, kind)

    def _keep(self, path: str, status: os.stat_result | None, kind: WriteKind) -> None:
        stamp = stamp_of(status) if status else NOTHING
        touch = self._touches.get(path)
        if touch and touch.settled and not is_untouched(stamp, touch.settled):
            if is_untouched(touch.settled, touch.stamp_before):
                touch = None
            else:
                touch.unsure = True
        try:
            if not touch:
                before, kept = self._state_before(path, status, kind)
                self._pending.add(path, state_of(before))
                touch = self._touches[path] = Touch(before, kept)
            elif status and not touch.kept and kind not in ("mode", "times"):
                # No content has been written yet, or it would have been kept then.
                found, touch.kept = self._state_before(path, status, kind)
                assert found
                touch.before = (touch.stamp_before[MODE] or stamp[MODE], *found[0][1:]), found[1]
                self._pending.add(path, state_of(touch.before))
            if status and kind == "write" and self._blob_store.files.is_linked_to(status):
                save_version(self._blob_store, path, status, self._blob_store.bytes_available, leaving=False)
        except (NotKept, OSError) as error:
            if len(self._refused) < _MOST_REFUSALS:
                self._refused[path] = getattr(error, "strerror", None) or str(error)
            raise NotKept from None
        self.other_writers.note_held(path, touch)

    def _state_before(
        self, path: str, status: os.stat_result | None, kind: WriteKind
    ) -> tuple[File | None, bool]:
        """What is at the path, and whether all that undo needs of it is in the store."""
        if not status:
            return None, True
        is_large = status.st_size > limits.MAX_ROW_BYTES and not stat.S_ISDIR(status.st_mode)
        if kind in ("mode", "times") and not stat.S_ISDIR(status.st_mode):
            return (stamp_of(status), digest_at(self._blob_store, path, status.st_mode)), False
        if is_large and path in self._produced:
            digest = digest_at(self._blob_store, path, status.st_mode)
            if digest and digest == self._produced[path]:
                return (stamp_of(status), digest), True
        return save_version(
            self._blob_store, path, status, self._blob_store.bytes_available, leaving=kind != "write"
        ), True

    def _keep_other_names(self, status: os.stat_result, kind: WriteKind) -> None:
        """A write to one hard link changes them all."""
        # A link that a command has just made is not among the names that were found earlier.
        just_made = self.other_writers.settled_names(status.st_ino)
        self._keep_names({*self._places.names_of(status.st_ino), *just_made}, status, kind)

    def _keep_names(self, paths: set[str], status: os.stat_result, kind: WriteKind) -> None:
        """Keep those of the paths that still are names of the file."""
        for path in paths:
            with suppress(OSError):
                found = status_in_place(path, os.path.realpath)
                if found and os.path.samestat(found, status) and self._places.of(path).treatment == "keep":
                    self._keep(path, found, kind)

    def _rename(self, call: HeldCall) -> None:
        source, target = call.paths
        root = f"/proc/{call.thread}/root"
        # `mv file folder` first tries to take the folder's place, which must not cost a copy of the folder.
        if not os.path.lexists(root + source) or (
            call.kind == "rename" and _is_in_the_way(root + target, root + source)
        ):
            return
        for path in call.paths:
            self._touch(path, "rename", call.thread)
        moves = [(source, target), (target, source)] if call.kind == "swap" else [(source, target)]
        for old, new in moves:
            if self._places.of(old).treatment != "keep" and self._places.of(new).treatment == "keep":
                self._arrivals.renamed(old, new)
            status = status_of(old)
            if not status or not stat.S_ISDIR(status.st_mode):
                continue
            if "keep" not in (self._places.of(old, True).treatment, self._places.of(new, True).treatment):
                continue
            for entry in self._places.below(old):
                self._touch(entry.path, call.kind, call.thread, moving=True)
                self._touch(new + entry.path.removeprefix(old), call.kind, call.thread, moving=True)

    def _may_change_repository(self, path: str) -> bool:
        """A repository is read-only, unless the sandbox made it."""
        outside, found, _ = f"{path}/".partition("/.git/")
        if not found:
            return True
        repository = f"{outside}/.git"
        if not os.path.lexists(repository):
            self._own_repositories.add(repository)
        return repository in self._own_repositories

    def _compare(self, touches: dict[str, Touch]) -> Pairs:
        folders = sorted(
            path for path, touch in touches.items() if not stat.S_ISREG(touch.stamp_before[MODE])
        )
        # A command may have closed a folder above the files that it changed.
        with opened((path for path in folders if os.path.isdir(path)), stat.S_IXUSR) as modes:  # noqa: PTH112
            pairs = self._look_at(touches)
        for path in modes.keys() & pairs.keys():
            before, after = pairs[path]
            pairs[path] = before, after and ((modes[path], *after[0][1:]), None)
        return pairs

    def _look_at(self, touches: dict[str, Touch]) -> Pairs:
        pairs: Pairs = {}
        looks, real_path = AfterStates(self._blob_store), cache(os.path.realpath)
        # A marker may have been made after the first files of its folder.
        self._places.rebuilt.look_again()
        for path, touch in touches.items():
            try:
                status = status_in_place(path, real_path)
            except OSError:
                # There is no telling what is there, but what was there can still be offered.
                status, touch.unsure = None, True
            if status and not touch.before:
                place = self._places.of(path, stat.S_ISDIR(status.st_mode))
                if place.treatment == "rebuilt":
                    self._rebuilt.note_new(place.root)
                    continue
            now = stamp_of(status) if status else NOTHING
            if touch.settled and not is_untouched(now, touch.settled) and not stat.S_ISDIR(now[MODE]):
                touch.unsure = True
            held = touch.before[1] if touch.before and touch.kept else None
            pairs[path] = touch.before, looks.look(path, status, held)
        looks.writer.flush()
        return pairs

    def _carry_over(self, pairs: Pairs, being_written: set[int], in_progress: set[str]) -> None:
        """Go on watching the files that a background job has open, or is just now opening."""
        for path, (_, after) in pairs.items():
            is_open = after is not None and after[0][INODE] in being_written
            if not (is_open or path in in_progress):
                continue
            kept = after is None
            with suppress(NotKept, OSError, BlobStoreError):
                if after and is_open:
                    after, kept = self._keep_open_file(path, after)
            with suppress(OSError):
                self._pending.add(path, state_of(after))
            carried = Touch(after, kept, carried=True)
            self._touches[path] = self.other_writers.unsettled[path] = carried
            if after and is_open:
                self.other_writers.note_open(path, carried, after[0][INODE])

    def _keep_open_file(self, path: str, logged: File) -> tuple[File | None, bool]:
        """The state that was just logged is the one to go on from, though a job may have written since."""
        digest = logged[1]
        if digest and (digest == self._produced.get(path) or self._blob_store.read_row(digest) is not None):
            return logged, True
        return self._state_before(path, status_of(path), "write")


def _has_other_names(status: os.stat_result) -> bool:
    return status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)


def _is_in_the_way(target: str, source: str) -> bool:
    """Whether the kernel will refuse to rename `source` over `target`."""
    with suppress(OSError):
        if not stat.S_ISDIR(os.lstat(target).st_mode):
            return stat.S_ISDIR(os.lstat(source).st_mode)
        with os.scandir(target) as entries:
            return any(entries)
    return False
