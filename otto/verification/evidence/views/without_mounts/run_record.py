"""Recording what changes while a command runs in the workspace, and putting back the command's part of it.

Someone else may edit a file meanwhile, and that edit must stay. So a change is put back only if it is known
to be the command's: the sandbox's observer saw it, the probe saw it, or the command made it again in a copy.
If none of these could look, as after a cancel, undo's own rule decides.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.cache_folders import is_cache
from otto.core.uninterrupted import uninterrupted
from otto.files.path_text import real_path
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import is_folder, net_changes, unescape_name
from otto.snapshots.pending import delete_pending, save_states
from otto.snapshots.restore.apply import restore_files
from otto.snapshots.tracker import ChangeTracker
from otto.storage.folders import remove_tree
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.tree_scanner import MAX_HASHED_BYTES
from otto.verification.evidence.views.without_mounts.dependencies import NODE_CACHES
from otto.verification.evidence.views.without_mounts.probe import FileProbe, folder_records

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

# SQLite writes these files beside a database.
_DATABASE_SUFFIXES = ("-journal", "-wal", "-shm")


class RunRecord:
    """The changes during one run. None of them becomes part of the turn."""

    def __init__(
        self, tracker: ChangeTracker, before: FileTree, probe: FileProbe, *, is_observed: bool
    ) -> None:
        # Closing it ends the commands that were added to it, and then the recording.
        self.running = AsyncExitStack()
        self._tracker = tracker
        self._before = before
        self._probe = probe
        self._is_observed = is_observed
        self._changes = CallChanges()
        self._crash_records: list[Path] = []
        self._is_stopped = False
        # The paths that the command is known to write. It is None until the probe or a trial has looked.
        self._written: set[Path] | None = None

    async def start(self) -> None:
        recording = self._tracker.recording_apart(is_observed=self._is_observed)
        self._changes = await self.running.enter_async_context(recording)
        await uninterrupted(asyncio.to_thread(self._prepare))

    async def stop(self) -> None:
        """End the commands, and find what has changed."""
        if self._is_stopped:
            return
        self._is_stopped = True
        await self.running.aclose()
        records = await asyncio.to_thread(self._probe.records)
        if records and records["started"]:
            # A write to a link may have changed the link itself, or its target.
            paths = [Path(path) for path in records["wrote"]]
            self.add_written(real_path(path.parent) / path.name for path in paths)
            self.add_written(map(real_path, paths))

    def add_written(self, written: Iterable[Path]) -> None:
        """Note paths that the command is known to write."""
        self._written = {*(self._written or ()), *written}

    def has_unexplained_changes(self) -> bool:
        """Whether something changed that is not known to be the command's."""
        if self._is_observed:
            return False
        return len(self._changes_at(self._written or set())) < len(net_changes(self._changes.files))

    async def put_back(self) -> None:
        await self.stop()
        await asyncio.to_thread(self._put_back)

    def _prepare(self) -> None:
        tracker = self._tracker
        self._probe.install({"real": folder_records([tracker.root, *tracker.extra])})
        if not self._is_observed:
            # If Otto is killed, the next Otto finds these states, and `/undo` can bring the files back.
            states = {
                (tracker.root / path).as_posix(): state
                for path, state in self._before.states.items()
                if state["size"] <= MAX_HASHED_BYTES
            }
            self._crash_records.append(
                save_states(tracker.blob_store.folder, tracker.observers.session, states)
            )

    def _put_back(self) -> None:
        tracker = self._tracker
        knows_writes = self._written is not None
        own = self._changes.files if self._written is None else self._changes_at(self._written)
        if own:
            result = restore_files(
                tracker.blob_store,
                tracker.root,
                own,
                "before",
                extra=tracker.extra,
                hidden=tracker.hidden,
                force="uncertain" if knows_writes else False,
            )
            tracker.note_restored(result.files)
        self._remove_new_caches()
        self._changes.mark_logged()
        delete_pending(self._crash_records)

    def _changes_at(self, written: set[Path]) -> list[FileChange]:
        """The changes to these paths, to what is in a folder among them, and to the folders above them."""
        root = self._tracker.root
        changes = {
            root / unescape_name(change["path"]): change for change in net_changes(self._changes.files)
        }
        written = written | {Path(f"{path}{suffix}") for path in written for suffix in _DATABASE_SUFFIXES}
        # A folder that was made, moved or removed as a whole takes its content with it.
        whole = {
            path
            for path in written & changes.keys()
            if is_folder(changes[path]["before"]) != is_folder(changes[path]["after"])
        }
        own = {path for path in changes if path in written or not whole.isdisjoint(path.parents)}
        above = {parent for path in own for parent in path.parents} & changes.keys()
        return [change for path, change in changes.items() if path in own or path in above]

    def _remove_new_caches(self) -> None:
        """Remove the caches that the command made. They hold nobody's work, and undo leaves them alone."""
        root = self._tracker.root
        known = set(self._before.rebuilt) | self._before.states.keys()
        for logged in self._changes.rebuilt:
            parts = unescape_name(logged).rstrip("/").split("/")
            paths = ("/".join(parts[: end + 1]) for end in range(len(parts)))
            new = next((path for path in paths if not is_folder(self._before.states.get(path))), None)
            if new and new not in known and not Path(logged).is_absolute():
                with suppress(OSError):
                    _remove_if_cache(root / new)


def _remove_if_cache(path: Path) -> None:
    if path.is_symlink():
        return
    if path.is_file():
        if is_cache(path.name):
            path.unlink()
        return
    names = os.listdir(path)  # noqa: PTH208
    is_build_cache = "CACHEDIR.TAG" in names and "pyvenv.cfg" not in names
    has_no_packages = path.name == "node_modules" and NODE_CACHES.issuperset(names)
    if is_cache(path.name) or is_build_cache or has_no_packages:
        remove_tree(path)
