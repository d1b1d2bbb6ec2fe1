"""Changes as a person or a judge reads them."""

import math
import time
from collections.abc import Collection, Sequence

from otto.core.messages import Json
from otto.core.text import byte_size, one_line, plural, visible
from otto.files.diffs import Diff, unified_diff
from otto.files.encoding import encoding_of
from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import change_kind, changed_files, unkept

# A file is named only if there is room for about this much of it.
_LEAST_CHARS = 160
_FOOTER_CHARS = 60


def summary_rows(blob_store: BlobStore, changes: Sequence[Json], *, quick: bool = False) -> list[Json]:
    """A row for each file or link. Counts are None where lines weren't compared."""
    files = changed_files(changes)
    rows: list[Json] = []
    allowed = (
        (limits.MAX_QUICK_REPORT_BYTES, limits.MAX_QUICK_REPORT_SECONDS)
        if quick
        else (limits.MAX_REPORT_BYTES, math.inf)
    )
    for item, found in zip(files, _compared(blob_store, files, *allowed), strict=True):
        kind = change_kind(item)
        counts = (found.added, found.removed) if isinstance(found, Diff) else (None, None)
        added, removed = (0, 0) if kind == "mode" else counts
        row = {"path": item["path"], "change": kind, "added": added, "removed": removed}
        rows.append({**row, "uncertain": True} if item.get("unsure") else row)
    return rows


def diff_text(
    blob_store: BlobStore, changes: Sequence[Json], limit: int, secrets: Collection[str] = ()
) -> str:
    """A masked, unified diff of at most `limit` characters, of which each file gets a fair share."""
    files = changed_files(changes)
    shown = files[: limits.MAX_REPORT_FILES]
    compared = _compared(blob_store, shown, limits.MAX_REPORT_BYTES, secrets=secrets)
    texts = [_text(item, found) for item, found in zip(shown, compared, strict=True)]
    if len(shown) == len(files) and sum(map(len, texts)) <= limit:
        return "".join(texts)
    briefs = [f"{_name(item)}: {change_kind(item)}, not shown\n" for item in shown]
    room, count = limit - _FOOTER_CHARS, 0
    floors = [min(len(text), len(brief)) for text, brief in zip(texts, briefs, strict=True)]
    while count < len(shown) and floors[count] <= room:
        room -= floors[count]
        count += 1
    # Shortest first, so that what one doesn't need goes to the rest.
    for done, at in enumerate(sorted(range(count), key=lambda at: len(texts[at]))):
        share = floors[at] + min(room, max(room // (count - done), _LEAST_CHARS))
        texts[at] = _cut(texts[at], share) or briefs[at]
        room -= len(texts[at]) - floors[at]
    footer = f"… {plural(len(files) - count, 'more changed file')} not shown\n" if count < len(files) else ""
    return ("".join(texts[:count]) + footer)[: max(limit, 0)]


def file_diff(blob_store: BlobStore, item: Json) -> tuple[Diff | None, str]:
    """One of `changed_files`: its lines if they can be compared, and what else there is to say of it."""
    (found,) = _compared(blob_store, [item], 2 * limits.MAX_ROW_BYTES)
    remarks = _text(item, found)
    if isinstance(found, Diff) and (found.added or found.removed):
        return found, _text(item, "").removeprefix(f"{_name(item)}: ").rstrip()
    return None, "; ".join(line.removeprefix(f"{_name(item)}: ") for line in remarks.splitlines())


def _name(item: Json) -> str:
    return visible(item["path"]).replace("\n", "\\n")


def _compared(
    blob_store: BlobStore,
    files: list[Json],
    budget: int,
    seconds: float = math.inf,
    secrets: Collection[str] = (),
) -> list[Diff | str]:
    """For each file its diff, or why there is none. The smallest come first in the budget."""
    sizes = [sum(item[side]["size"] for side in ("before", "after") if item[side]) for item in files]
    found: list[Diff | str] = ["too large to compare"] * len(files)
    deadline = time.thread_time() + seconds
    for at in sorted(range(len(files)), key=sizes.__getitem__)[: limits.MAX_REPORT_FILES]:
        item = files[at]
        if change_kind(item) == "mode":
            found[at] = ""
        elif unkept(item["before"]) or unkept(item["after"]):
            found[at] = "not kept"
        elif sizes[at] <= budget and time.thread_time() < deadline:
            budget -= sizes[at]
            found[at] = _compare(blob_store, item, secrets)
    return found


def _compare(blob_store: BlobStore, item: Json, secrets: Collection[str]) -> Diff | str:
    states = item["before"], item["after"]
    before, after = (blob_store.read(found["digest"]) if found else b"" for found in states)
    if before is None or after is None:
        return "content pruned or not kept"
    if any(found and found["kind"] == "link" for found in states):
        return ", then ".join(
            f"link to {one_line(data.decode(errors='replace'))}" if found["kind"] == "link" else "a file"
            for found, data in zip(states, (before, after), strict=True)
            if found
        )
    if any(b"\0" in data and encoding_of(data) is None for data in (before, after)):
        return "binary"
    return unified_diff(_name(item), before if item["before"] else None, after, secrets)


def _text(item: Json, found: Diff | str) -> str:
    before, after, name = item["before"], item["after"], _name(item)
    text = ""
    if before and after and before["kind"] == after["kind"] and before["mode"] != after["mode"]:
        text = f"{name}: mode {before['mode']:o} → {after['mode']:o}\n"
    if isinstance(found, Diff):
        if not found.added and not found.removed:
            return f"{text}{name}: {change_kind(item)}, empty\n"
        old, new, body = found.text.split("\n", 2)
        return f"{text}{old}\n{new if after else '+++ /dev/null'}\n{body}"
    if found:
        sizes = " → ".join(
            byte_size(side["size"]) for side in (before, after) if side and side["kind"] == "file"
        )
        text += f"{name}: {change_kind(item)}, {found}{f' ({sizes})' if sizes else ''}\n"
    return text


def _cut(text: str, room: int) -> str:
    """Whole lines and a count of the rest, or nothing if not even the first hunk's start fits."""
    if len(text) <= room:
        return text
    note = "… {} of this diff not shown\n"
    head = text[: max(0, room - len(note) - 20)]
    head = head[: head.rfind("\n") + 1]
    if "\n@@" not in head:
        return ""
    return head + note.format(plural(text.count("\n", len(head)), "more line"))
