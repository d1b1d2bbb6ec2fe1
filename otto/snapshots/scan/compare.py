"""What differs between two snapshots of a tree."""

from collections.abc import Iterator
from typing import NamedTuple

from otto.snapshots.differences import Pairs, differ, is_replaced
from otto.snapshots.rebuilt import shortened
from otto.snapshots.scan.tree import Tree


class Comparison(NamedTuple):
    """Each path is absolute. Nothing is known of what happened in an `unreadable` folder."""

    pairs: Pairs
    rebuilt: list[str]
    unreadable: list[str]


def compare(old: Tree, new: Tree, base: str) -> Comparison:
    """`base` is the top's path, with a slash at its end."""
    places = [at for at, folder in new.items() if old.get(at) is not folder]
    places += [at for at in old if at not in new]
    closed = tuple({at for at in places for tree in (old, new) if at in tree and tree[at].listing is None})
    readable = [at for at in places if not at.startswith(closed)]
    pairs: Pairs = {}
    for at in readable:
        was, now = (tree[at].files() if at in tree else {} for tree in (old, new))
        for name in was.keys() | now.keys():
            if differ(was.get(name), now.get(name)) or is_replaced(was.get(name), now.get(name)):
                pairs[base + at + name] = (was.get(name), now.get(name))
    for at in filter(None, places):
        if not (at.startswith(closed) and any(at != top and at.startswith(top) for top in closed)):
            _add_folder(pairs, base + at[:-1], at, old, new)
    rebuilt = [path for at in readable for path in _rebuilt_changes(base, at, old, new)]
    return Comparison(pairs, rebuilt, [base + at for at in closed])


def _add_folder(pairs: Pairs, path: str, at: str, old: Tree, new: Tree) -> None:
    was, now = ((tree[at].stamp, None) if at in tree else None for tree in (old, new))
    if path in pairs:
        pairs[path] = (was or pairs[path][0], now or pairs[path][1])
    elif differ(was, now) and ((was and now) or not (old if was else new)[at].rebuilt):
        pairs[path] = (was, now)


def _rebuilt_changes(base: str, at: str, old: Tree, new: Tree) -> Iterator[str]:
    folders = [tree[at] for tree in (old, new) if at in tree]
    was, now = (tree[at].skipped if at in tree else {} for tree in (old, new))
    changed: dict[str, list[str]] = {}
    for name in was.keys() | now.keys():
        before, after = was.get(name, {}), now.get(name, {})
        if before != after:
            root = base + (at[:-1] if any(folder.rebuilt for folder in folders) else at + name)
            paths = (path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
            changed.setdefault(root, []).extend(base + at + path for path in paths)
    for root, paths_changed in changed.items():
        yield from shortened(root, paths_changed)
