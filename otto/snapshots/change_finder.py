"""The three ways in which changes are found: the sandbox's observer, two scans, and named paths.

Each gives a finished `Watch`. Everything here blocks.
"""

import math
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from otto.core.messages import Json
from otto.core.text import one_line
from otto.files.named_writes import NamedWrites
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import some, unescape_name
from otto.snapshots.differences import changes_of
from otto.snapshots.log_preparation import Finisher
from otto.snapshots.observer.client import ObserverClient
from otto.snapshots.other_sessions import Neighbours
from otto.snapshots.path_snapshot import PathSnapshot
from otto.snapshots.repositories import hooks_in_rebuilt_folders, without_gits_own_work
from otto.snapshots.scan.attribution import attribute
from otto.snapshots.scan.recorder import Before, Recorder
from otto.snapshots.scan.scanner import ScanControl
from otto.snapshots.scope import TrackedScope

_HISTORY = "Undo doesn't take back commits, branches or git's other records, which changed in {}."


class Sources:
    def __init__(self, blob_store: BlobStore, bounds: TrackedScope, observers: ObserverClient) -> None:
        self.bounds = bounds
        self.recorder = Recorder(blob_store, bounds)
        self.neighbours = Neighbours(blob_store.folder, observers.session, bounds.tops)
        self.turn_began = 0
        self._hooks: list[str] = []
        self._blob_store, self._observers = blob_store, observers
        self._finisher = Finisher(blob_store, bounds)
        # What one way has recorded, by absolute path, so that another doesn't record it again.
        self._recorded: dict[str, Json | None] = {}
        self._lock = threading.Lock()

    def begin_turn(self, now: int) -> None:
        self.turn_began = now
        self._hooks = [path for top in self.bounds.tops for path in hooks_in_rebuilt_folders(top)]
        self._blob_store.begin_turn()
        self._finisher.begin_turn(now)

    def point_observers_here(self) -> None:
        self._observers.settings = {
            "tops": [top.as_posix() for top in self.bounds.tops],
            "hooks": self._hooks,
            "hidden": [path.as_posix() for path in self.bounds.hidden],
            "cap_bytes": self._blob_store.cap_bytes,
            "turn_began": self.turn_began,
        }

    def observed(self) -> CallChanges:
        """What the sandbox's commands have changed since this was last asked."""
        watch = CallChanges()
        for file, pending in self._observers.collect():
            found = self._finisher.observed(file, pending)
            found.files = self._not_yet_recorded(found.files, only_unsure=True)
            self.note([item for item in found.files if not item.get("unsure")])
            watch.extend(self._finisher.finish(found, by_command=True))
        return watch

    def named(self, paths: Sequence[Path]) -> PathSnapshot:
        return PathSnapshot(self._blob_store, self.bounds, paths)

    def since_named(self, snapshot: PathSnapshot) -> CallChanges:
        changes = changes_of(snapshot.compare(), 0)
        self.note(changes)
        gaps = [f"Changes to {some(snapshot.missed)} are not recorded."] if snapshot.missed else []
        watch = self._finisher.finish(CallChanges(changes, gaps), by_command=False)
        watch.file_tool_paths = {item["path"] for item in watch.files}
        return watch

    def scan(self, pace: ScanControl) -> Before:
        with self._lock:
            self._recorded = {}
        return self.recorder.scan(pace)

    def since_scan(
        self, before: Before, named: NamedWrites, seconds: float, pace: ScanControl
    ) -> tuple[CallChanges, Before]:
        """The changes of a call that ran for `seconds`, and the workspace as it now is."""
        watch, now = self.recorder.since(before, named, pace)
        # A job in the sandbox may have written meanwhile, and the observer knows just what.
        exact = self.observed() if self._observers.started else CallChanges()
        changes = self._not_yet_recorded(watch.files)
        self._finisher.note_commits(changes)
        changes, repositories = without_gits_own_work(changes, before.began)
        others = self.neighbours.work_since(before.began)
        watch.files, claimed = attribute(changes, named, seconds, others)
        self.neighbours.publish(claimed)
        if repositories and seconds < math.inf:
            watch.gaps.append(_HISTORY.format(one_line(some(map(self.bounds.short, repositories)))))
        exact.extend(self._finisher.finish(watch, by_command=True))
        return exact, now

    def since_saved(self, turn_began: int, pace: ScanControl) -> list[Json]:
        watch, _ = self.recorder.since(self.recorder.saved(turn_began), NamedWrites(), pace)
        changes = without_gits_own_work(watch.files, time.time_ns())[0]
        return self._finisher.finish(CallChanges(changes), by_command=True).files

    def note(self, changes: Sequence[Json]) -> None:
        """These changes, whose paths are absolute, are known to be this Otto's."""
        with self._lock:
            self._recorded |= {item["path"]: item["after"] for item in changes}
        self.neighbours.publish(changes)

    def note_restored(self, changes: Sequence[Json]) -> None:
        self.note([{**item, "path": self.bounds.whole(unescape_name(item["path"]))} for item in changes])

    def _not_yet_recorded(self, changes: list[Json], *, only_unsure: bool = False) -> list[Json]:
        """A change that began with a recorded one is left with only what came after that."""
        left = []
        with self._lock:
            for item in changes:
                if item["path"] not in self._recorded or (only_unsure and not item.get("unsure")):
                    left.append(item)
                elif (known := self._recorded[item["path"]]) != item["after"]:
                    left.append(item if only_unsure else {**item, "before": known})
            if not only_unsure:
                self._recorded = {}
        return left
