"""Showing file changes to the user or to the judge: as line counts for a receipt, or as a diff."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from otto.core.text import byte_size, one_line, plural, visible
from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import change_kind, changed_files, lacks_digest, states_of

if TYPE_CHECKING:
    from otto.core.json_types import ChangedFile, FileChange, FileState
    from otto.files.diffs import Diff

# When a diff must be shortened, each file gets at least this many characters until the space runs out.
_MIN_SHARE_CHARS = 160
# The space that is kept for the last line, which says how many files aren't shown.
_FOOTER_CHARS = 60


def summary_rows(
    blob_store: BlobStore, changes: Sequence[FileChange], *, quick: bool = False
) -> list[ChangedFile]:
    """A row for each changed file or link. The line counts are None if the lines weren't compared.

    With `quick`, it compares so little that it can run on the event loop.
    """
    files = changed_files(changes)
    if quick:
        results = _compare_all(
            blob_store, files, limits.MAX_QUICK_REPORT_BYTES, limits.MAX_QUICK_REPORT_SECONDS
        )
    else:
        results = _compare_all(blob_store, files, limits.MAX_REPORT_BYTES)
    rows = []
    for change, result in zip(files, results, strict=True):
        row: ChangedFile = {
            "path": change["path"],
            "change": change_kind(change),
            "added": None,
            "removed": None,
        }
        if row["change"] == "mode":
            row["added"] = row["removed"] = 0
        elif not isinstance(result, str):
            row["added"] = result.added
            row["removed"] = result.removed
        if change.get("unsure"):
            row["uncertain"] = True
        rows.append(row)
    return rows


def diff_text(
    blob_store: BlobStore,
    changes: Sequence[FileChange],
    max_chars: int,
    secrets: Collection[str] = (),
    *,
    brief: bool = False,
) -> str:
    """A unified diff with secrets masked. If it is over `max_chars`, the files share that space fairly.

    `brief` is as in `unified_diff`.
    """
    files = changed_files(changes)
    compared = files[: limits.MAX_REPORT_FILES]
    results = _compare_all(blob_store, compared, limits.MAX_REPORT_BYTES, secrets=secrets, brief=brief)
    texts = [_describe(change, result) for change, result in zip(compared, results, strict=True)]
    if len(compared) == len(files) and sum(map(len, texts)) <= max_chars:
        return "".join(texts)
    placeholders = [f"{_display_name(change)}: {change_kind(change)}, not shown\n" for change in compared]
    shown = _shorten_fairly(texts, placeholders, max_chars - _FOOTER_CHARS)
    if len(shown) < len(files):
        shown.append(f"… {plural(len(files) - len(shown), 'more changed file')} not shown\n")
    return "".join(shown)[: max(max_chars, 0)]


def file_diff(blob_store: BlobStore, change: FileChange) -> tuple[Diff | None, str]:
    """The diff of one of `changed_files`, if any lines differ, and a remark such as "mode 644 → 755"."""
    (result,) = _compare_all(blob_store, [change], 2 * limits.MAX_ROW_BYTES)
    prefix = f"{_display_name(change)}: "
    if not isinstance(result, str) and (result.added or result.removed):
        return result, _mode_line(change).removeprefix(prefix).rstrip()
    return None, "; ".join(line.removeprefix(prefix) for line in _describe(change, result).splitlines())


def _display_name(change: FileChange) -> str:
    return visible(change["path"]).replace("\n", "\\n")


def _compare_all(
    blob_store: BlobStore,
    files: list[FileChange],
    max_bytes: int,
    max_seconds: float = math.inf,
    secrets: Collection[str] = (),
    brief: bool = False,
) -> list[Diff | str]:
    """For each file, its diff or the reason why it has none. The smallest files are compared first."""
    sizes = [sum(state["size"] for state in states_of(change)) for change in files]
    results: list[Diff | str] = ["too large to compare"] * len(files)
    bytes_left = max_bytes
    deadline = time.thread_time() + max_seconds
    for index in sorted(range(len(files)), key=lambda index: sizes[index])[: limits.MAX_REPORT_FILES]:
        change = files[index]
        if change_kind(change) == "mode":
            results[index] = ""
        elif any(map(lacks_digest, states_of(change))):
            results[index] = "not kept"
        elif sizes[index] <= bytes_left and time.thread_time() < deadline:
            bytes_left -= sizes[index]
            results[index] = _compare(blob_store, change, secrets, brief)
    return results


def _compare(blob_store: BlobStore, change: FileChange, secrets: Collection[str], brief: bool) -> Diff | str:
    from otto.files.diffs import unified_diff
    from otto.files.encoding import encoding_of

    before = _content_of(blob_store, change["before"])
    after = _content_of(blob_store, change["after"])
    if before is None or after is None:
        return "content pruned or not kept"
    if any(state["kind"] == "link" for state in states_of(change)):
        sides = ((change["before"], before), (change["after"], after))
        return ", then ".join(_describe_link_or_file(state, data) for state, data in sides if state)
    if any(b"\0" in data and encoding_of(data) is None for data in (before, after)):
        return "binary"
    return unified_diff(
        _display_name(change), before if change["before"] else None, after, secrets, brief=brief
    )


def _content_of(blob_store: BlobStore, state: FileState | None) -> bytes | None:
    """The content, which is empty if nothing was at the path. None if it isn't in the store."""
    if state is None:
        return b""
    return blob_store.read(state["digest"]) if state["digest"] else None


def _describe_link_or_file(state: FileState, data: bytes) -> str:
    return f"link to {one_line(data.decode(errors='replace'))}" if state["kind"] == "link" else "a file"


def _mode_line(change: FileChange) -> str:
    before, after = change["before"], change["after"]
    if before and after and before["kind"] == after["kind"] and before["mode"] != after["mode"]:
        return f"{_display_name(change)}: mode {before['mode']:o} → {after['mode']:o}\n"
    return ""


def _describe(change: FileChange, result: Diff | str) -> str:
    """One file's part of a diff, made from its result in `_compare_all`."""
    text = _mode_line(change)
    heading = f"{_display_name(change)}: {change_kind(change)}"
    if not isinstance(result, str):
        if not result.added and not result.removed:
            return f"{text}{heading}, empty\n"
        old_header, new_header, hunks = result.text.split("\n", 2)
        if not change["after"]:
            new_header = "+++ /dev/null"
        return f"{text}{old_header}\n{new_header}\n{hunks}"
    if not result:
        return text
    sizes = " → ".join(byte_size(state["size"]) for state in states_of(change) if state["kind"] == "file")
    return f"{text}{heading}, {result} ({sizes})\n" if sizes else f"{text}{heading}, {result}\n"


def _shorten_fairly(texts: list[str], placeholders: list[str], max_chars: int) -> list[str]:
    """Shorten the texts to `max_chars` in all.

    A text with too little room is replaced by its placeholder. If even the placeholders don't fit, the last
    texts are left out.
    """
    chars_left = max_chars
    # First reserve the smallest space that each text can fit in.
    reserved: list[int] = []
    for text, placeholder in zip(texts, placeholders, strict=True):
        least = min(len(text), len(placeholder))
        if least > chars_left:
            break
        reserved.append(least)
        chars_left -= least
    shown = texts[: len(reserved)]
    # Then share out the rest, shortest text first, so that what one doesn't need goes to the others.
    for done, index in enumerate(sorted(range(len(shown)), key=lambda index: len(texts[index]))):
        share = min(chars_left, max(chars_left // (len(shown) - done), _MIN_SHARE_CHARS))
        shown[index] = _truncate(texts[index], reserved[index] + share) or placeholders[index]
        chars_left -= len(shown[index]) - reserved[index]
    return shown


def _truncate(text: str, max_chars: int) -> str:
    """The first whole lines of a diff and a count of the rest, or "" if not even one hunk's header fits."""
    if len(text) <= max_chars:
        return text
    note = "… {} of this diff not shown\n"
    head = text[: max(0, max_chars - len(note) - 20)]
    head = head[: head.rfind("\n") + 1]
    if "\n@@" not in head:
        return ""
    return head + note.format(plural(text.count("\n", len(head)), "more line"))
