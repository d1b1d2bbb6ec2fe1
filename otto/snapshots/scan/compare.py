"""Finding what differs between two snapshots of a tracked folder.

A snapshot's *tree* has a record for each folder in it (see `tree`). `otto/snapshots/__init__.py` defines the
other terms used here, such as tracked folder and rebuilt path.
"""

from collections.abc import Iterator
from typing import NamedTuple

from otto.snapshots.file_versions import FileVersion, VersionPairs, has_left_path, versions_differ
from otto.snapshots.rebuilt import summarize_rebuilt
from otto.snapshots.scan.tree import FolderRecord, Tree


class TreeDifference(NamedTuple):
    """What differs between two trees, with absolute paths."""

    pairs: VersionPairs
    # The rebuilt paths that changed.
    rebuilt: list[str]
    # The folders that couldn't be read in one of the scans, so nothing is known about their content.
    unreadable: list[str]


def compare_trees(old: Tree, new: Tree, prefix: str) -> TreeDifference:
    """Compare two trees of the tracked folder whose path, with a final slash, is `prefix`."""
    # An unchanged folder has the very same record in both trees.
    changed = [relative for relative, record in new.items() if old.get(relative) is not record]
    changed += [relative for relative in old if relative not in new]
    unreadable = tuple(
        relative
        for relative in changed
        if _is_unreadable(old.get(relative)) or _is_unreadable(new.get(relative))
    )
    pairs: VersionPairs = {}
    rebuilt: list[str] = []
    for relative in changed:
        if not relative.startswith(unreadable):
            _add_files(pairs, prefix + relative, old.get(relative), new.get(relative))
            rebuilt += _changed_rebuilt_paths(prefix + relative, old.get(relative), new.get(relative))
    for relative in changed:
        is_inside_unreadable = any(
            relative != folder and relative.startswith(folder) for folder in unreadable
        )
        if relative and not is_inside_unreadable:
            _add_folder(pairs, prefix + relative[:-1], old.get(relative), new.get(relative))
    return TreeDifference(pairs, rebuilt, [prefix + relative for relative in unreadable])


def _is_unreadable(record: FolderRecord | None) -> bool:
    return record is not None and record.names_hash is None


def _add_files(pairs: VersionPairs, folder: str, old: FolderRecord | None, new: FolderRecord | None) -> None:
    """Add the files of one folder that changed, or that left their path. `folder` ends in a slash."""
    old_files = old.stamps_and_digests() if old else {}
    new_files = new.stamps_and_digests() if new else {}
    for name in old_files.keys() | new_files.keys():
        old_file = old_files.get(name)
        new_file = new_files.get(name)
        if old_file == new_file:
            continue
        before = FileVersion(*old_file) if old_file else None
        after = FileVersion(*new_file) if new_file else None
        if versions_differ(before, after) or has_left_path(before, after):
            pairs[folder + name] = (before, after)


def _add_folder(pairs: VersionPairs, path: str, old: FolderRecord | None, new: FolderRecord | None) -> None:
    """Add the folder itself, if it was created, deleted or given another mode."""
    before = FileVersion(old.stamp, None) if old else None
    after = FileVersion(new.stamp, None) if new else None
    if path in pairs:
        # A file became a folder, or a folder became a file.
        file_before, file_after = pairs[path]
        pairs[path] = (before or file_before, after or file_after)
    elif old and new:
        if versions_differ(before, after):
            pairs[path] = (before, after)
    elif not any(record and record.is_rebuilt for record in (old, new)):
        pairs[path] = (before, after)


def _changed_rebuilt_paths(folder: str, old: FolderRecord | None, new: FolderRecord | None) -> Iterator[str]:
    """What to report of the changes to one folder's rebuilt entries. `folder` ends in a slash."""
    is_all_rebuilt = any(record and record.is_rebuilt for record in (old, new))
    old_entries = old.rebuilt_entries if old else {}
    new_entries = new.rebuilt_entries if new else {}
    paths_by_root: dict[str, list[str]] = {}
    for name in old_entries.keys() | new_entries.keys():
        old_times = old_entries.get(name, {})
        new_times = new_entries.get(name, {})
        if old_times != new_times:
            root = folder[:-1] if is_all_rebuilt else folder + name
            sampled = old_times.keys() | new_times.keys()
            changed = (folder + path for path in sampled if old_times.get(path) != new_times.get(path))
            paths_by_root.setdefault(root, []).extend(changed)
    for root, paths in paths_by_root.items():
        yield from summarize_rebuilt(root, paths)
