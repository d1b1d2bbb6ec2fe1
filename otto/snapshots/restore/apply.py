"""Putting files back as one side of a record has them."""

import os
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from otto.core.messages import Json
from otto.execution.reaper import Reaper
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.blob_writer import NotKept, save_version
from otto.snapshots.change_format import change, is_folder, net_changes
from otto.snapshots.owner_access import opened
from otto.snapshots.restore.plan import OPEN, Force, RestorePlan, RestoreStep, Side, is_disposable
from otto.snapshots.restore.safe_path import DirEntryHandle, reach, set_mode
from otto.snapshots.restore.write_content import PRUNED, overwrite, write_draft
from otto.snapshots.scope import TrackedScope


class RestoreResult(NamedTuple):
    """`files` is what changed, in the form that a watch gives, so restoring it takes the restore back."""

    files: list[Json]
    skipped: list[RestoreStep]


def restore_files(
    blob_store: BlobStore,
    root: Path,
    changes: Sequence[Json],
    side: Side,
    *,
    extra: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    force: Force = False,
) -> RestoreResult:
    """Whatever it replaces or deletes is shelved first. After a kill, running it again finishes the job."""
    bounds = TrackedScope(root, extra, (*hidden, blob_store.folder))
    done = _carry_out(blob_store, bounds, RestorePlan(blob_store, bounds, changes, side, force))
    # A folder that was closed has its mode back now, so what it holds can be reached.
    reopened = any(is_folder(item["before"]) and is_folder(item["after"]) for item in done.files)
    if reopened and any(step.conflict == "blocked" for step in done.skipped):
        again = _carry_out(blob_store, bounds, RestorePlan(blob_store, bounds, changes, side, force))
        return RestoreResult([*done.files, *again.files], again.skipped)
    return done


def _carry_out(blob_store: BlobStore, bounds: TrackedScope, plan: RestorePlan) -> RestoreResult:
    going = {path: step for path, step in plan.steps.items() if plan.goes(step)}
    run = _RestoreRun(blob_store, bounds, plan, going)
    parents = {path.parent for path in going} - going.keys()
    # Only those with no link on the way, which could lead anywhere.
    real = (str(path) for path in sorted(parents) if os.path.realpath(path) == str(path))
    folders = list(filter(os.path.isdir, real))
    with opened(folders, OPEN), closing(run.reaper):
        run.each(run.open_folder)
        # Removals come first, so that a name is free again on a disk that ignores case.
        run.each(run.remove, inside_first=True)
        run.each(run.write)
        # Last, as by now every other path that was made a link to such a file has its own content again.
        run.each(run.write_shared)
        run.each(run.close_folder, inside_first=True)
    held = [step for step in plan.steps.values() if step.conflict and not plan.goes(step)]
    made: list[Json] = [{**item, **run.marks.get(item["path"], {})} for item in net_changes(run.made)]
    return RestoreResult(made, sorted([*plan.invalid, *held, *run.failed.values()], key=lambda s: s.path))


class _RestoreRun:
    """`marks` are for the changes that it makes, by path, so that they can be taken back in the same way."""

    def __init__(
        self, blob_store: BlobStore, bounds: TrackedScope, plan: RestorePlan, steps: dict[Path, RestoreStep]
    ) -> None:
        self.made: list[Json] = []
        self.marks: dict[str, Json] = {}
        self.failed: dict[Path, RestoreStep] = {}
        self.reaper = Reaper()
        self._blob_store, self._bounds, self._plan, self._steps = blob_store, bounds, plan, steps
        self._shared = plan.shared_inodes
        self._now = {path: step.current for path, step in steps.items()}

    def each(self, act: Callable[[Path, RestoreStep], None], inside_first: bool = False) -> None:
        for path in reversed(self._steps) if inside_first else self._steps:
            step = self._steps[path]
            try:
                if path not in self.failed:
                    act(path, step)
            except (OSError, NotKept, BlobStoreError, ValueError) as error:
                reason = getattr(error, "strerror", None) or str(error)
                self.failed[path] = step._replace(conflict="failed", reason=reason)

    def open_folder(self, path: Path, step: RestoreStep) -> None:
        if step.current and is_folder(step.current) and step.current["mode"] & OPEN != OPEN:
            self._chmod(path, step.current["mode"] | OPEN)

    def close_folder(self, path: Path, step: RestoreStep) -> None:
        if step.wanted and is_folder(step.wanted) and self._now[path] != step.wanted:
            self._chmod(path, step.wanted["mode"])

    def remove(self, path: Path, step: RestoreStep) -> None:
        if not step.current or (step.wanted and is_folder(step.current) == is_folder(step.wanted)):
            return
        if step.wanted and not is_folder(step.wanted):
            self._require(step.wanted)
        with reach(*self._place(path)) as spot:
            self._shelve(path, spot)
            if is_folder(step.current):
                self._move_back(path, step, spot)
                for name in filter(is_disposable, os.listdir(path)):  # noqa: PTH208
                    if not self._bounds.is_hidden(str(path / name)):
                        _discard(f"{spot.name}/{name}", spot.folder)
                os.rmdir(spot.name, dir_fd=spot.folder)
            else:
                _unlock(spot)
                os.unlink(spot.name, dir_fd=spot.folder)
            self._note(path, spot)

    def write(self, path: Path, step: RestoreStep) -> None:
        if step.path not in self._shared:
            self._write(path, step)

    def write_shared(self, path: Path, step: RestoreStep) -> None:
        """A file with other hard links is written in place, so that they all go back together."""
        if step.path not in self._shared or not step.wanted:
            return
        with reach(*self._place(path)) as spot:
            status = os.lstat(spot.name, dir_fd=spot.folder) if self._now[path] else None
            if not status or status.st_ino != self._shared[step.path] or status.st_nlink < 2:
                self._write(path, step)
                return
            self.marks[step.path] = {"inode": status.st_ino}
            if spot.current_state(self._blob_store) != step.wanted:
                self._shelve(path, spot, leaving=False)
                if step.action != "mode":
                    overwrite(self._blob_store, spot, step.wanted["digest"])
                set_mode(spot.name, spot.folder, step.wanted["mode"])
            self._note(path, spot)

    def _move_back(self, folder: Path, step: RestoreStep, spot: DirEntryHandle) -> None:
        for name in self._plan.left_behind(folder):
            source = self._plan.sources[folder]
            self._make_parents(source / name)
            with reach(*self._place(source / name)) as back:
                os.rename(f"{spot.name}/{name}", back.name, src_dir_fd=spot.folder, dst_dir_fd=back.folder)
            self.marks[self._plan.steps[source].path] = {"from": step.path}

    def _write(self, path: Path, step: RestoreStep) -> None:
        wanted = step.wanted
        if not wanted or is_folder(self._now[path]):
            return
        if step.action == "mode":
            if path.lstat().st_nlink == 1:
                self._chmod(path, wanted["mode"])
                return
            # It was made a hard link to an equal file, whose mode must stay. So it gets a copy of its own.
            with reach(*self._place(path)) as spot:
                self._shelve(path, spot, leaving=False)
        self._make_parents(path)
        # The name is fixed, so that a second run clears away what a power cut left.
        name = f".otto-{digest_of(os.fsencode(path.name))[:12]}.tmp"
        with reach(*self._place(path)) as spot, self.reaper.removing_if_killed(path.with_name(name)):
            draft = spot.beside(name)
            _discard(draft, spot.folder)
            try:
                write_draft(self._blob_store, draft, spot, wanted)
                self._shelve(path, spot)
                _unlock(spot)
                os.replace(draft, spot.name, src_dir_fd=spot.folder, dst_dir_fd=spot.folder)
            finally:
                with suppress(OSError):
                    _discard(draft, spot.folder)
            self._note(path, spot)

    def _make_parents(self, path: Path) -> None:
        top, parts = self._place(path)
        if os.path.isdir(path.parent):  # noqa: PTH112
            return
        top.mkdir(parents=True, exist_ok=True)
        for depth in range(1, len(parts)):
            with reach(top, parts[:depth]) as spot, suppress(FileExistsError):
                os.mkdir(spot.name, dir_fd=spot.folder)
                self._note(top.joinpath(*parts[:depth]), spot)

    def _chmod(self, path: Path, mode: int) -> None:
        with reach(*self._place(path)) as spot:
            self._check(path, spot)
            set_mode(spot.name, spot.folder, mode)
            self._note(path, spot)

    def _check(self, path: Path, spot: DirEntryHandle) -> None:
        if spot.current_state(self._blob_store) != self._now[path]:
            raise OSError("it changed during the restore")

    def _shelve(self, path: Path, spot: DirEntryHandle, *, leaving: bool = True) -> None:
        self._check(path, spot)
        if self._now[path]:
            status = os.lstat(spot.name, dir_fd=spot.folder)
            # The cap is no reason to refuse an undo.
            room = self._blob_store.free_bytes() - limits.RESERVE_BYTES // 2
            _, digest = save_version(
                self._blob_store, spot.name, status, lambda: room, leaving=leaving, folder=spot.folder
            )
            self._blob_store.mark_needed([digest] if digest else [])

    def _note(self, path: Path, spot: DirEntryHandle) -> None:
        before, self._now[path] = self._now.get(path), spot.current_state(self._blob_store)
        self.made.append(change(self._bounds.name(path), before, self._now[path]))

    def _require(self, wanted: Json) -> None:
        if not self._blob_store.has(wanted["digest"]):
            raise BlobStoreError(PRUNED)

    def _place(self, path: Path) -> tuple[Path, tuple[str, ...]]:
        place = self._bounds.split(path)
        assert place
        return place


def _unlock(spot: DirEntryHandle) -> None:
    """Windows won't replace or delete a read-only file."""
    if sys.platform == "win32":
        with suppress(FileNotFoundError):
            if stat.S_ISREG(os.lstat(spot.name).st_mode):
                set_mode(spot.name, None, stat.S_IWRITE)


def _discard(name: str, folder: int | None) -> None:
    import shutil

    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            shutil.rmtree(name, dir_fd=folder)
        else:
            _unlock(DirEntryHandle(name, folder))
            os.unlink(name, dir_fd=folder)
