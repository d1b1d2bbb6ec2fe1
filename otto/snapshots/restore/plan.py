"""What a restore would do, worked out without changing anything."""

import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from otto.core.cache_folders import DISPOSABLE_CACHES
from otto.core.messages import Json
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import is_folder, net_changes, same, unescape_name, unkept
from otto.snapshots.rebuilt import TEMPORARY_FILE, RebuiltPlaces
from otto.snapshots.repositories import split_repository
from otto.snapshots.restore.open_databases import open_databases
from otto.snapshots.restore.safe_path import reach
from otto.snapshots.restore.validation import sort_out
from otto.snapshots.scope import TrackedScope

Side = Literal["before", "after"]
Action = Literal["create", "replace", "delete", "mode", "none"]
Conflict = Literal[
    "edited",
    "unverified",
    "unsure",
    "pruned",
    "unkept",
    "in_use",
    "only_copy",
    "not_empty",
    "blocked",
    "invalid",
    "failed",
]
# Which conflicts a restore goes through with: none, only the uncertain changes, or all that it can.
Force = bool | Literal["uncertain"]

# A folder is opened to its owner while its entries are restored.
OPEN = 0o700

_REASONS: dict[Conflict, str] = {
    "edited": "it has been changed since",
    "unverified": "there was no time to read it, so it may have been changed since",
    "unsure": "Otto can't tell whether its command changed it, or someone else did",
    "in_use": "a program has this database open; close that first",
    "only_copy": "it was moved here, and there may be no other copy",
    "pruned": "its content is not in the store (pruned, or kept on another machine)",
    "unkept": "its content was never kept",
    "not_empty": "the folder holds other files",
    "blocked": "something that can't be kept or passed through is in the way",
    "invalid": "it is outside the workspace or out of bounds, or its record is damaged",
}


class RestoreStep(NamedTuple):
    """`action` is "none" where the path is already as wanted. `reason` puts a conflict into words."""

    path: str
    action: Action
    current: Json | None = None
    wanted: Json | None = None
    conflict: Conflict | None = None
    reason: str = ""

    @property
    def can_force(self) -> bool:
        return self.conflict in ("edited", "unverified", "unsure", "in_use")

    def is_applied(self, force: Force) -> bool:
        """Whether a restore carries it out."""
        if self.action == "none" or not self.conflict:
            return self.action != "none"
        return self.conflict == "unsure" if force == "uncertain" else force and self.can_force


class RestorePlan:
    """Steps by absolute path, each folder before what it holds."""

    def __init__(
        self, blob_store: BlobStore, bounds: TrackedScope, changes: Sequence[Json], side: Side, force: Force
    ) -> None:
        self.steps: dict[Path, RestoreStep] = {}
        valid, invalid = sort_out(changes, bounds)
        self.invalid = [_with(RestoreStep(name, "none"), "invalid") for name in invalid]
        self._blob_store, self._bounds, self._force = blob_store, bounds, force
        self._interleaved = _interleaved(valid)
        items = {bounds.root / unescape_name(item["path"]): item for item in net_changes(valid)}
        self._spellings = Counter(map(_folded, items))
        for path in sorted(items, key=lambda path: path.parts):
            item = items[path]
            self.steps[path] = self._step(
                path, item, item[side], item["after" if side == "before" else "before"]
            )
        self._hold_open_databases()
        if side == "before":
            self._hold_only_copies(valid)
        # For each folder that was renamed, where it came from.
        self.sources = self._renamed_folders(valid) if side == "before" else {}
        self._hold_folders_in_use()
        self._hold_whole_repositories()
        self.shared_inodes = _shared_inodes(valid)

    def goes(self, step: RestoreStep) -> bool:
        return step.is_applied(self._force)

    def left_behind(self, folder: Path) -> list[str]:
        """What tools rebuilt in a renamed folder. It was never kept, and goes back by being renamed."""
        source, place = self.sources.get(folder), self._bounds.split(folder)
        if not source or not place:
            return []
        top, rebuilt = place[0].as_posix(), RebuiltPlaces()
        with suppress(OSError):
            inside = [path for path in folder.iterdir() if path not in self.steps]
            found = [path.name for path in inside if rebuilt.of_folder(top, path.as_posix())]
            return [name for name in found if not os.path.lexists(source / name)]
        return []

    def _renamed_folders(self, changes: Sequence[Json]) -> dict[Path, Path]:
        sources: dict[Path, Path] = {}
        for item in changes:
            if isinstance(item.get("from"), str):
                source = self._bounds.root / unescape_name(item["from"])
                sources[self._bounds.root / unescape_name(item["path"])] = sources.get(source, source)
        restored = {path for path, step in self.steps.items() if step.action == "none" or self.goes(step)}
        return {
            folder: source
            for folder, source in sources.items()
            if source in restored
            and is_folder(self.steps[source].wanted)
            and self.steps[source].action != "replace"
        }

    def _hold_open_databases(self) -> None:
        changing = ((path, step) for path, step in self.steps.items() if step.action not in ("none", "mode"))
        for path in open_databases(path for path, step in changing if step.conflict in (None, "unsure")):
            self.steps[path] = _with(self.steps[path], "in_use")

    def _hold_only_copies(self, changes: Sequence[Json]) -> None:
        """A file that was moved goes only if its content is put back where it came from."""
        put_back, not_put_back = set[str](), set[str]()
        for step in self.steps.values():
            if step.wanted and not is_folder(step.wanted):
                is_back = step.action == "none" or self.goes(step)
                (put_back if is_back else not_put_back).add(step.wanted["digest"])
        moved = {item["path"] for item in changes if item.get("moved")}
        arrived = _arrived(changes, put_back)
        lost_something = any(step.conflict in ("pruned", "unkept") for step in self.steps.values())
        for path, step in self.steps.items():
            digest = step.current and step.current["digest"]
            if not self.goes(step) or step.action not in ("delete", "replace"):
                continue
            if not digest or digest in put_back or not (step.current and step.current["size"]):
                continue
            is_only = (
                step.path in arrived or digest in not_put_back or (lost_something and step.path in moved)
            )
            if is_only and step.action == "delete":
                self.steps[path] = _with(step, "only_copy")
            elif step.path in arrived and not step.conflict:
                # The file that it replaced has no other copy either, so the person chooses.
                self.steps[path] = step._replace(conflict="edited", reason=_REASONS["only_copy"])

    def _hold_folders_in_use(self) -> None:
        for path, step in reversed(list(self.steps.items())):
            is_removed = is_folder(step.current) and not is_folder(step.wanted) and self.goes(step)
            if is_removed and not self._empties(path):
                self.steps[path] = _with(step, "not_empty")

    def _hold_whole_repositories(self) -> None:
        """Half a repository is worse than none, so one that can't be removed loses nothing."""
        staying = {step.path for step in self.steps.values() if step.conflict == "not_empty"}
        for path, step in self.steps.items():
            found = split_repository(step.path) if staying else None
            if found and found[1] and found[0] in staying:
                self.steps[path] = RestoreStep(step.path, "none", step.current, step.current)

    def _step(self, path: Path, item: Json, wanted: Json | None, expected: Json | None) -> RestoreStep:
        current, blocked = self._current(path)
        step = RestoreStep(item["path"], _action(current, wanted), current, wanted)
        if blocked and wanted:
            return _with(step, "blocked")
        if step.action == "none":
            return step
        if unkept(wanted):
            return _with(step, "unkept")
        if (
            wanted
            and wanted["digest"]
            and step.action != "mode"
            and not self._blob_store.has(wanted["digest"])
        ):
            return _with(step, "pruned")
        if unkept(current):
            return _with(step, "blocked")
        if item["path"] in self._interleaved:
            return _with(step, "edited")
        if same(current, expected) or _half_done(current, wanted, expected):
            return _with(step, "unsure") if item.get("unsure") else step
        unsure = unkept(expected) and current and {**current, "digest": None} == expected
        return _with(step, "unverified" if unsure else "edited")

    def _current(self, path: Path) -> tuple[Json | None, bool]:
        """What is at a path, and whether the way to it is barred."""
        place = self._bounds.split(path)
        assert place
        try:
            with reach(*place) as spot:
                current = spot.current_state(self._blob_store)
            return (None if current and self._is_alias(path) else current), False
        except FileNotFoundError:
            return None, False
        except NotADirectoryError:
            above = (self.steps[parent] for parent in path.parents if parent in self.steps)
            return None, not any(
                is_folder(s.wanted) and s.action == "replace" and self.goes(s) for s in above
            )
        except OSError:
            return {"kind": "file", "digest": None, "mode": 0, "size": 0}, True

    def _is_alias(self, path: Path) -> bool:
        """After `mv a A`, a disk that ignores case answers to both names."""
        doubled = (part for part in (path, *path.parents) if self._spellings[_folded(part)] > 1)
        return any(part.name not in os.listdir(part.parent) for part in doubled)  # noqa: PTH208

    def _empties(self, folder: Path) -> bool:
        try:
            inside = [path for path in folder.iterdir() if not is_disposable(path.name)]
        except OSError:
            return False
        moved_back = self.left_behind(folder)
        steps = (self.steps.get(path) for path in inside if path.name not in moved_back)
        return all(step and step.action == "delete" and self.goes(step) for step in steps)


def preview_restore(
    blob_store: BlobStore,
    root: Path,
    changes: Sequence[Json],
    side: Side,
    *,
    extra: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    force: Force = False,
) -> list[RestoreStep]:
    """What `restore` would do with the same arguments. A change marked `unsure` is a conflict."""
    plan = RestorePlan(
        blob_store, TrackedScope(root, extra, (*hidden, blob_store.folder)), changes, side, force
    )
    return sorted([*plan.steps.values(), *plan.invalid], key=lambda step: step.path)


def is_disposable(name: str) -> bool:
    return name in DISPOSABLE_CACHES or bool(TEMPORARY_FILE.fullmatch(name))


def _with(step: RestoreStep, conflict: Conflict) -> RestoreStep:
    return step._replace(conflict=conflict, reason=_REASONS[conflict])


def _action(current: Json | None, wanted: Json | None) -> Action:
    if same(current, wanted):
        return "none"
    if current is None or wanted is None:
        return "delete" if current else "create"
    return "mode" if same({**current, "mode": wanted["mode"]}, wanted) else "replace"


def _half_done(current: Json | None, wanted: Json | None, expected: Json | None) -> bool:
    """Whether a restore that was killed can have left the path so."""
    if current is None:
        return bool(wanted and expected) and is_folder(wanted) != is_folder(expected)
    modes = [side["mode"] | OPEN for side in (wanted, expected) if side and is_folder(side)]
    return is_folder(current) and current["mode"] in modes


def _interleaved(changes: Sequence[Json]) -> set[str]:
    """Paths that someone else changed between two of the calls. Restoring would lose that edit too."""
    seen: dict[str, list[Json | None]] = {}
    paths = set()
    for item in changes:
        # Watches that overlap report one change twice, so any earlier state may come again.
        states = seen.setdefault(item["path"], [item["before"]])
        if item["before"] not in states and not any(map(unkept, (item["before"], *states))):
            paths.add(item["path"])
        states += (item["before"], item["after"])
    return paths


def _arrived(changes: Sequence[Json], put_back: set[str]) -> set[str]:
    """The paths of files that were moved in from outside the record, and of what they may have become."""
    new = [item for item in changes if item["after"] and item["after"]["digest"] not in put_back]
    arrived = {item["path"] for item in new if item.get("moved") == "outside"}
    gone = (item["before"] for item in changes if item["path"] in arrived and not item["after"])
    if digests := {before["digest"] for before in gone if before} - {None}:
        # As `gzip` and the like name what they make.
        stems = tuple(f"{posixpath.splitext(path)[0]}." for path in arrived)
        for item in new:
            if item.get("moved") or item["after"]["digest"] in digests or item["path"].startswith(stems):
                arrived.add(item["path"])
    return arrived


def _shared_inodes(changes: Sequence[Json]) -> dict[str, int]:
    """The paths that were one file throughout, which had other hard links too."""
    inodes: dict[str, int | None] = {}
    for item in changes:
        inode = item.get("inode")
        inodes[item["path"]] = inode if inodes.get(item["path"], inode) == inode else None
    return {path: inode for path, inode in inodes.items() if inode}


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()
