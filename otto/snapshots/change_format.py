"""The JSON form of a change: a path, with its state before and after.

A change may also have these marks:

- `unsure`: someone else may have made it.
- `ignored`: git ignores the path, or it is part of a repository.
- `background`: it was made between calls.
- `moved`: the file came from another path, "inside" or "outside" what is recorded.
- `from`: the folder was renamed from this path.
- `inode`: the file has other hard links, and was written in place.
"""

import stat
from collections.abc import Iterable, Sequence
from typing import Any

from otto.core.lazy_regex import lazy_compile
from otto.core.messages import Json
from otto.core.text import one_line, plural

_AWKWARD = lazy_compile("[\ud800-\udfff\ufffd]")
_SPELLED = lazy_compile("\ufffd(d[89a-f][0-9a-f]{2}|fffd)")
_GAP = lazy_compile(r" (is|are) not recorded[.:]| could not be kept\.| can't be (saved \(|seen: )")


def is_gap_notice(notice: str) -> bool:
    """Whether a sentence is one by which a log without `gaps` says what went unrecorded."""
    return bool(_GAP.search(notice))


def spell(name: str) -> str:
    """A name that UTF-8 can encode. What it can't becomes U+FFFD and four hex digits."""
    return name if name.isascii() else _AWKWARD.sub(lambda found: f"\ufffd{ord(found[0]):04x}", name)


def unescape_name(path: str) -> str:
    """The name on disk for a record's path."""
    return _SPELLED.sub(lambda found: chr(int(found[1], 16)), path)


def state(mode: int, size: int = 0, digest: str | None = None) -> Json:
    if stat.S_ISDIR(mode):
        return {"kind": "folder", "digest": None, "mode": stat.S_IMODE(mode), "size": 0}
    if stat.S_ISLNK(mode):
        # Only some systems give a link a mode, and none can be asked to restore it.
        return {"kind": "link", "digest": digest, "mode": 0o777, "size": size}
    return {"kind": "file", "digest": digest, "mode": stat.S_IMODE(mode), "size": size}


def change(name: str, before: Json | None, after: Json | None) -> Json:
    return {"path": spell(name), "before": before, "after": after}


def is_folder(found: Json | None) -> bool:
    return found is not None and found["kind"] == "folder"


def unkept(found: Json | None) -> bool:
    return found is not None and found["kind"] != "folder" and found["digest"] is None


def same(a: Json | None, b: Json | None) -> bool:
    """Content that wasn't kept is never known to be the same."""
    return a == b and not unkept(a)


def in_order(changes: Iterable[Json]) -> list[Json]:
    return sorted(changes, key=lambda item: item["path"])


def net_changes(changes: Iterable[Json]) -> list[Json]:
    """Each path's first state and its last, without the paths that ended as they began."""
    merged: dict[str, dict[str, Any]] = {}
    for item in changes:
        path = item["path"]
        first = merged.get(path, item)
        merged[path] = {"path": path, "before": first["before"], "after": item["after"]}
        if first.get("unsure") or item.get("unsure"):
            merged[path]["unsure"] = True
        if first.get("ignored") and item.get("ignored"):
            merged[path]["ignored"] = True
    return in_order(item for item in merged.values() if not same(item["before"], item["after"]))


def some(names: Iterable[str]) -> str:
    """The first of the names and a count of the rest, for a sentence."""
    first, *rest = sorted(names)
    return one_line(first, 80) + (f" and {plural(len(rest), 'other')}" if rest else "")


def changed_files(changes: Sequence[Json]) -> list[Json]:
    """Those that git ignores come last. A file that took a folder's place is simply added."""
    sides = ("before", "after")
    items = (
        {**item, **{side: None for side in sides if is_folder(item[side])}} for item in net_changes(changes)
    )
    files = (item for item in items if item["before"] or item["after"])
    return sorted(files, key=lambda item: bool(item.get("ignored")))


def change_kind(item: Json) -> str:
    before, after = item["before"], item["after"]
    if not before or not after:
        return "deleted" if before else "added"
    alike = before["digest"] and (before["kind"], before["digest"]) == (after["kind"], after["digest"])
    return "mode" if alike else "edited"
