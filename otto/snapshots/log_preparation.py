"""The last step for every watch, however its changes were found: the form that the log stores."""

from contextlib import suppress
from pathlib import Path

from otto.core.messages import Json
from otto.core.text import listing, one_line
from otto.files.gitignore import IgnoredPaths
from otto.files.path_text import folder_prefix
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import digest_at, status_of
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import in_order, is_folder, same, spell
from otto.snapshots.differences import state_of
from otto.snapshots.pending import Pending
from otto.snapshots.repositories import new_commits
from otto.snapshots.scan.tree import stamp_of
from otto.snapshots.scope import TrackedScope

_NAMED = 10


class Finisher:
    """It takes watches whose paths are absolute. Everything here blocks."""

    def __init__(self, blob_store: BlobStore, bounds: TrackedScope) -> None:
        self._blob_store, self._bounds = blob_store, bounds
        self._noted = False
        self._changed_this_turn: set[str] = set()
        self._turn_began = 0

    def begin_turn(self, now: int) -> None:
        self._changed_this_turn, self._turn_began = set(), now

    def observed(self, file: Path, pending: Pending) -> CallChanges:
        """The changes in a pending file. If its writer was killed, the paths are taken as they are now."""
        if result := pending.result:
            refused = [f"{self._name(path)}: {why}" for path, why in result["refused"].items()]
            watch = CallChanges(result["files"], [], result["rebuilt"], refused, [file])
        else:
            changed: list[Json] = []
            for path, before in pending.before.items():
                if not same(before, after := self._state(path)):
                    changed.append({"path": path, "before": before, "after": after, "unsure": True})
            watch = CallChanges(changed, pending_files=[file])
        self.note_commits(watch.files)
        return watch

    def note_commits(self, changes: list[Json]) -> None:
        if commits := list(new_commits(changes, self._turn_began)):
            with suppress(BlobStoreError):
                self._blob_store.note_commits(commits)

    def finish(self, watch: CallChanges, *, by_command: bool) -> CallChanges:
        """Name the paths from the workspace, mark those that git ignores, and say what wasn't kept."""
        ignored = {
            folder_prefix(top): IgnoredPaths(top) for top in self._bounds.tops if by_command and watch.files
        }
        files: list[Json] = []
        for item in watch.files:
            path = item["path"]
            top = next((top for top in ignored if path.startswith(top)), None)
            marks: dict[str, object] = {"ignored": True} if top and path in ignored[top] else {}
            if "from" in item:
                marks["from"] = self._name(item["from"])
            files.append({**item, "path": self._name(path), **marks})
        rebuilt = sorted({self._name(path) for path in watch.rebuilt})
        return CallChanges(
            in_order(files),
            [*watch.gaps, *self._not_kept(files)],
            rebuilt,
            watch.refused,
            watch.pending_files,
        )

    def _name(self, path: str) -> str:
        return spell(self._bounds.short(path))

    def _state(self, path: str) -> Json | None:
        with suppress(OSError):
            if status := status_of(path):
                return state_of((stamp_of(status), digest_at(self._blob_store, path, status.st_mode)))
        return None

    def _not_kept(self, changes: list[Json]) -> list[str]:
        if not changes:
            return []
        # Undo goes back to the start of the turn, and needs none of the versions in between.
        lost = [
            item
            for item in changes
            if _needs_its_content(item) and item["path"] not in self._changed_this_turn
        ]
        self._changed_this_turn.update(item["path"] for item in changes if not _is_only_mode(item))
        try:
            if not self._noted:
                self._blob_store.note_watched(self._bounds.root, self._bounds.tops)
                self._noted = True
            sides = (item[side] for item in changes for side in ("before", "after"))
            gone = self._blob_store.mark_needed(side["digest"] for side in sides if side and side["digest"])
        except BlobStoreError as error:
            return [f"Copies of files can't be saved ({one_line(str(error))}), so undo may not be possible."]
        gone.add("")
        if not (names := [item["path"] for item in lost if (item["before"]["digest"] or "") in gone]):
            return []
        shown = listing([one_line(name, 80) for name in sorted(names)], _NAMED)
        return [f"Undo can't bring back {shown}: no copy could be kept."]


def _needs_its_content(item: Json) -> bool:
    return bool(item["before"]) and not is_folder(item["before"]) and not _is_only_mode(item)


def _is_only_mode(item: Json) -> bool:
    before, after = item["before"], item["after"]
    return bool(before and after and before["digest"] and before["digest"] == after["digest"])
