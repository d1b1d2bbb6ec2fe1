"""The two trees that a piece of work lies between."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from otto.core.text import listing
from otto.snapshots.change_format import is_folder, net_changes, unescape_name
from otto.verification.evidence.file_tree import FileTree

if TYPE_CHECKING:
    from otto.core.json_types import FileChange


@dataclass(frozen=True, kw_only=True)
class WorkTrees:
    """The final tree, and the starting tree: the same files without the work's changes."""

    final: FileTree
    # It is None where changes aren't recorded. `final` is then empty.
    start: FileTree | None
    # The files that differ between the two.
    changed: tuple[str, ...] = ()
    # The files that the work changed, but that something else has since put back.
    reverted: tuple[str, ...] = ()
    # The files outside the workspace that the work edited or removed. No tree can put them back.
    edited_outside: tuple[str, ...] = ()
    # The changed files of which Otto has no old copy. Both trees have their final version.
    lost: tuple[str, ...] = ()
    # Sentences on what is missing from the starting tree.
    caveats: tuple[str, ...] = ()

    def has_change_in(self, folder: str) -> bool:
        """Whether a changed file lies in the folder, which is "" for the workspace."""
        return any(not folder or path.startswith(f"{folder}/") for path in self.changed)


def trees_of_work(final: FileTree, recorded: Sequence[FileChange]) -> WorkTrees:
    """The trees of the work that made the `recorded` changes. It blocks.

    What anyone else changed meanwhile is in both trees, so the work gets neither credit nor blame for it.
    """
    changes = {unescape_name(change["path"]): change for change in net_changes(recorded)}
    outside = sorted(path for path, change in changes.items() if is_outside(path) and _is_edit(change))
    changes = {path: change for path, change in changes.items() if _belongs_in(final, path)}
    start = final.with_states({path: change["before"] for path, change in changes.items()})
    caveats = []
    if lost := [path for path in start.paths_that_differ(final) if not start.has_copy_of(path)]:
        start = start.with_states({path: final.states.get(path) for path in lost})
        names = listing(lost, 3)
        caveats.append(f"Otto has no copy of {names} from before the work, so it used the final version.")
    if outside:
        names = listing(outside, 3)
        caveats.append(f"Every run saw the changes to {names}, outside the workspace.")
    differing = set(start.paths_that_differ(final))
    as_recorded = final.with_states({path: change["after"] for path, change in changes.items()})
    reverted = set(as_recorded.paths_that_differ(start)) - differing - set(lost)
    return WorkTrees(
        final=final,
        start=start,
        changed=_files_among(differing, start, final),
        reverted=_files_among(reverted, start, as_recorded),
        edited_outside=tuple(outside),
        lost=tuple(lost),
        caveats=tuple(caveats),
    )


def is_outside(path: str) -> bool:
    """Whether a changed path lies outside the workspace."""
    return PurePath(path).is_absolute() or ".." in path.split("/")


def _is_edit(change: FileChange) -> bool:
    return change["before"] is not None and not is_folder(change["before"])


def _belongs_in(tree: FileTree, path: str) -> bool:
    """Whether a changed path is one that trees hold. Changes are also recorded in other folders."""
    parts = path.split("/")
    if is_outside(path) or ".git" in parts:
        return False
    folders = ("/".join(parts[:length]) for length in range(1, len(parts) + 1))
    return set(folders).isdisjoint(tree.rebuilt)


def _files_among(paths: set[str], *trees: FileTree) -> tuple[str, ...]:
    return tuple(sorted(path for path in paths if any(tree.has_file(path) for tree in trees)))
