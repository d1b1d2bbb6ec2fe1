"""The blocking half of a watch: the look before a call, the look after it, and what they missed."""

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
from otto.files.path_text import folder_prefix
from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import AfterStates, digest_at, status_of
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import some
from otto.snapshots.differences import Pairs, changes_of, differ, is_older
from otto.snapshots.file_clock import file_time_now, wait_for_file_clock
from otto.snapshots.path_snapshot import PathSnapshot
from otto.snapshots.rebuilt import RebuiltPlaces, shortened
from otto.snapshots.scan.compare import compare
from otto.snapshots.scan.listing import TooLarge
from otto.snapshots.scan.scanner import ScanControl, Scanner, Snapshot
from otto.snapshots.scan.temporary_links import Loans
from otto.snapshots.scan.tree import MODE, SIZE, File
from otto.snapshots.scope import TrackedScope


@dataclass
class Before:
    """The workspace before a call. `skipped` has the folders that weren't scanned, each with the reason.

    Where that leaves something unkept, `named` has the paths that the command names.
    A file that was made before `turn_began`, and is new at its path, has been moved there.
    """

    loans: Loans
    began: int = field(default_factory=file_time_now)
    turn_began: int = 0
    snapshots: list[tuple[Scanner, Snapshot]] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    named: PathSnapshot | None = None
    # The moves that would bring in a file from before the turn, from a place that isn't recorded.
    moves_in: list[NamedCopy] = field(default_factory=list)


class Recorder:
    """Scans are for one thread at a time. What it returns has absolute paths."""

    def __init__(self, blob_store: BlobStore, bounds: TrackedScope) -> None:
        self._blob_store, self._bounds = blob_store, bounds

    @cached_property
    def _scanners(self) -> list[Scanner]:
        return [Scanner(self._blob_store, top, self._bounds) for top in self._bounds.tops]

    def save(self) -> None:
        for scanner in self._scanners:
            scanner.save()

    def save_patches(self) -> None:
        for scanner in self._scanners:
            scanner.save_patch()

    def saved(self, turn_began: int) -> Before:
        """The snapshots that were last saved, by any process."""
        saved = ((scanner, scanner.saved()) for scanner in self._scanners)
        snapshots = [pair for pair in saved if pair[1].tree]
        return Before(Loans(self._blob_store, ()), turn_began=turn_began, snapshots=snapshots)

    def scan(self, pace: ScanControl) -> Before:
        before = Before(Loans(self._blob_store, ()))
        for scanner in self._scanners:
            try:
                before.snapshots.append((scanner, scanner.take(pace)))
            except TooLarge as error:
                before.skipped[scanner.top] = str(error)
        return before

    def unscanned(self, reason: str) -> Before:
        return Before(Loans(self._blob_store, ()), skipped=dict.fromkeys(self._bounds.tops, reason))

    def hold_the_rest(self, before: Before, named: NamedWrites, turn_began: int) -> Before:
        """Do what can be done for the files that the scan didn't keep. `turn_began` is 0 outside a turn."""
        before.turn_began = turn_began or time.time_ns()
        unkept = {
            folder_prefix(scanner.top) + name: stamp
            for scanner, snapshot in before.snapshots
            for name, stamp in snapshot.unkept()
        }
        paths = [path for path in unkept if named.covers(path)]
        paths += islice(self._expanded(named, before.skipped), limits.MAX_ENTRIES if before.skipped else 0)
        # A file that is only moved or deleted is held by its loan, so it is copied only if that is cheap.
        in_place = NamedWrites(tuple(path for path in named.paths if path.extent != "tree"))
        cheap_bytes = 0 if self._blob_store.is_disk_low() else limits.MAX_HASHED_BYTES

        def may_copy(path: str, size: int) -> bool:
            return size <= cheap_bytes or in_place.covers(path)

        before.named = (
            PathSnapshot(self._blob_store, self._bounds, map(Path, paths), may_copy) if paths else None
        )
        largest = sorted(unkept, key=lambda path: -unkept[path][SIZE])[: limits.MAX_TEMPORARY_LINKS]
        before.moves_in = [copy for copy in named.copies if self._brings_in(copy, before.turn_began)]
        before.loans.release()
        before.loans = Loans(
            self._blob_store, dict.fromkeys([*largest, *(before.named.unkept() if before.named else ())])
        )
        wait_for_file_clock(before.turn_began)
        return before

    def since(self, before: Before, named: NamedWrites, pace: ScanControl) -> tuple[CallChanges, Before]:
        """What has changed, and the workspace as it now is."""
        watch, pairs = CallChanges(), Pairs()
        now = Before(Loans(self._blob_store, ()), skipped=dict(before.skipped))
        for scanner, old in before.snapshots:
            try:
                new = scanner.take(pace, old)
            except TooLarge as error:
                now.skipped[scanner.top] = str(error)
                continue
            now.snapshots.append((scanner, new))
            found = compare(old.tree, new.tree, folder_prefix(scanner.top))
            pairs |= found.pairs
            watch.rebuilt += found.rebuilt
            if found.unreadable:
                names = some(self._bounds.short(path) or "./" for path in found.unreadable)
                watch.gaps.append(f"Changes in {names} can't be seen: it can't be read.")
            if not new.tree:
                watch.gaps.append(f"The folder {one_line(str(scanner.top))} is gone.")
        if before.named:
            pairs |= before.named.compare()
            pairs |= self._new_below(before, pairs)
        watch.gaps += [unrecorded(folder, reason) for folder, reason in now.skipped.items()]
        pairs = {path: self._completed(path, *pair, before.loans, pace) for path, pair in pairs.items()}
        before.loans.release()
        arrivals = [move.target for move in before.moves_in if not os.path.lexists(move.source)]
        watch.files = changes_of(pairs, before.turn_began, arrivals)
        watch.rebuilt += self._named_and_rebuilt(named, before.began)
        return watch, now

    def _brings_in(self, copy: NamedCopy, turn_began: int) -> bool:
        with suppress(OSError, ValueError):
            if copy.moves and is_older(copy.source, os.lstat(copy.source).st_mtime_ns, turn_began):
                place = self._bounds.split(Path(copy.source))
                return not place or bool(RebuiltPlaces().root(place[0].as_posix(), copy.source))
        return False

    def _completed(
        self, path: str, before: File | None, after: File | None, loans: Loans, pace: ScanControl
    ) -> tuple[File | None, File | None]:
        """With the digests that a scan lacks: of a file that was on loan, and of one that isn't kept."""
        if not differ(before, after):
            return before, after
        if before and not before[1]:
            before = before[0], loans.keep(path, before[0])
        if after and not after[1] and time.monotonic() < pace.hurry_at:
            after = after[0], digest_at(self._blob_store, path, after[0][MODE])
        return before, after

    def _expanded(self, named: NamedWrites, folders: Collection[Path]) -> Iterator[str]:
        """The paths in these folders that a command names, as they are now."""
        rebuilt = RebuiltPlaces()
        for pattern, extent, _ in named.paths:
            for path in glob.glob(pattern) if glob.has_magic(pattern) else [pattern]:  # noqa: PTH207
                top = next((top.as_posix() for top in folders if Path(path).is_relative_to(top)), None)
                if top is None or not self._bounds.split(Path(path)) or rebuilt.root(top, path):
                    continue
                yield path
                if extent != "tree" or os.path.islink(path):  # noqa: PTH114
                    continue
                for folder, inner, names in os.walk(path):
                    inner[:] = [name for name in inner if not rebuilt.of_folder(top, f"{folder}/{name}")]
                    yield from (f"{folder}/{name}" for name in (*inner, *names))

    def _new_below(self, before: Before, known: Pairs) -> Pairs:
        """What a command moved or copied into a folder that it made, where there is no scan to show that."""
        made = [path for path, (was, now) in known.items() if now and not was and os.path.isdir(path)]  # noqa: PTH112
        trees = NamedWrites(tuple(WrittenPath(glob.escape(path), "tree") for path in made))
        paths = [
            path
            for path in islice(self._expanded(trees, before.skipped), limits.MAX_ENTRIES)
            if path not in known
        ]
        looks = AfterStates(self._blob_store)
        found: Pairs = {path: (None, looks.look(path, status_of(path))) for path in paths}
        looks.writer.flush()
        return found

    def _named_and_rebuilt(self, named: NamedWrites, began: int) -> Iterator[str]:
        """A scan looks at only the first entries of a rebuilt folder, but the command may name others."""
        rebuilt = RebuiltPlaces()
        for pattern, _, _ in named.paths:
            for top in self._bounds.tops:
                if pattern.startswith(folder_prefix(top)) and (root := rebuilt.root(top.as_posix(), pattern)):
                    with suppress(OSError):
                        if os.lstat(pattern).st_ctime_ns >= began:
                            yield from shortened(root, [pattern])


def unrecorded(folder: Path, reason: str) -> str:
    place = one_line(str(folder))
    return f"What commands change in {place} is not recorded: {reason}. Only files that they name are kept."
