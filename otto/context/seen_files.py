"""Tells from the log whether the model knows a file's content, so that nothing unseen is overwritten.

A version of a file is identified by its digest, which is the SHA-256 of its content.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from otto.context.compacted_messages import compacted_message
from otto.context.compaction_state import CompactionState
from otto.context.escalation import dropped_indexes
from otto.core.entries import Entry, latest
from otto.core.lazy_regex import lazy_compile
from otto.core.seen_versions import partly_seen, seen_digest, seen_lines
from otto.core.steps import steps_since

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState

# A line's number, as `cat -n`, `nl` and `grep -n` print it.
_LINE_NUMBER = lazy_compile(r"^ *\d+[\t:]", re.MULTILINE)


@dataclass
class _KnownVersion:
    """What the model knows of one version of a file."""

    digest: str
    # Whether this session wrote all of it.
    is_own: bool = False
    # Whether the lines that the model has read add up to the whole file.
    is_fully_read: bool = False
    line_ranges: list[tuple[int, int]] = field(default_factory=list)

    def add_read_lines(self, first: int, last: int, total: int) -> None:
        self.line_ranges = sorted([*self.line_ranges, (first, last)])
        read_up_to = 0
        for start, end in self.line_ranges:
            if start <= read_up_to + 1:
                read_up_to = max(read_up_to, end)
        if read_up_to >= total:
            self.is_fully_read = True


class _FileActivity(NamedTuple):
    """What one tool result or attachment showed of files, and did to them."""

    entry_index: int
    workspace: str
    # The tool's name. It is empty for an attachment.
    tool: str
    seen: Mapping[str, str]
    changes: Sequence[FileChange]


def last_seen(entries: Sequence[Entry], file: str) -> str | None:
    """The version of `file` that the model last knew, in the form of `otto.core.seen_versions`.

    A read counts only while the model is still sent it. A delegate's read doesn't count for its parent.
    """
    known: _KnownVersion | None = None
    # The digests of content that was replaced or moved away. If it comes back, this session didn't write it.
    displaced: set[str] = set()
    for activity in _file_activity(entries):
        change = None
        for candidate in activity.changes:
            displaced.add(_digest(candidate["before"]))
            if change is None and _absolute_path(activity.workspace, candidate["path"]) == file:
                change = candidate
        if seen := activity.seen.get(file):
            known = _after_file_tool(known, entries, activity, seen=seen, change=change)
        elif change:
            known = _after_command(known, change, displaced)
    if known is None:
        return None
    return known.digest if known.is_own or known.is_fully_read else partly_seen(known.digest)


def was_shown_by_command(entries: Sequence[Entry], name: str, text: str, modified_at: float) -> bool:
    """Whether a single command showed the model every line of the file `name`, whose content is `text`.

    The command must name the file. It either printed the lines, as `cat` does, or contained them, as `echo >`
    does. A command that ended before the file last changed doesn't count, because its text can't reveal a
    deleted line.
    """
    text = text.removeprefix("\ufeff")
    lines = set(text.split("\n"))
    block = _line_block(text)
    for step in reversed(steps_since(entries, 0)):
        if entries[step.index].at < modified_at:
            break
        command = step.arguments.get("command") or step.arguments.get("code")
        if step.job is None and step.did_run and isinstance(command, str) and name in command:
            output = step.result["text"] if _is_sent_whole(entries, step.index) else ""
            if block in _line_block(output) or block in _line_block(_LINE_NUMBER.sub("", output)):
                return True
            if all(line.strip() in command for line in lines):
                return True
    return False


def _after_file_tool(
    known: _KnownVersion | None,
    entries: Sequence[Entry],
    activity: _FileActivity,
    *,
    seen: str,
    change: FileChange | None,
) -> _KnownVersion | None:
    """What the model knows after the file was written, edited, read or attached."""
    digest = seen_digest(seen)
    is_delegate = entries[activity.entry_index].kind == "child"
    if activity.tool == "write_file":
        # The user's hook may have reformatted the file after the write. The recorded change includes that.
        final_digest = _digest(change["after"]) if change else ""
        return _KnownVersion(final_digest or digest, is_own=True)
    if activity.tool == "edit_file":
        # If `seen` is only a digest, with no range of lines, the edit began from the version that the model
        # knew.
        if known and digest == seen and (known.is_own or not is_delegate):
            return _KnownVersion(digest, is_own=known.is_own, is_fully_read=known.is_fully_read)
        return known if is_delegate else _KnownVersion(digest)
    if is_delegate:
        return known
    if not known or known.digest != digest:
        known = _KnownVersion(digest)
    if _is_sent_whole(entries, activity.entry_index):
        known.add_read_lines(*seen_lines(seen))
    return known


def _after_command(
    known: _KnownVersion | None, change: FileChange, displaced: set[str]
) -> _KnownVersion | None:
    """What the model knows after a command changed the file.

    The file counts as written by this session if the command created it, or if it counted so already.
    """
    after = _digest(change["after"])
    if not after or change.get("unsure"):
        return known
    was_created = change["before"] is None and after not in displaced
    was_own = known is not None and known.is_own and known.digest == _digest(change["before"])
    return _KnownVersion(after, is_own=True) if was_created or was_own else known


def _file_activity(entries: Sequence[Entry]) -> Iterator[_FileActivity]:
    workspace = ""
    for index, entry in enumerate(entries):
        result = None
        if entry.kind == "context":
            workspace = entry.body["workspace"] or ""
        elif entry.kind == "note" and entry.is_attachment:
            yield _FileActivity(index, workspace, "", entry.body["seen"], ())
        elif entry.kind == "tool_result":
            result = entry.body
        elif entry.kind == "child":
            child = entry.body
            if child["kind"] == "tool_result":
                result = child["body"]
        if result and (result["seen"] or "files" in result):
            yield _FileActivity(index, workspace, result["name"], result["seen"], result.get("files", ()))


def _is_sent_whole(entries: Sequence[Entry], index: int) -> bool:
    """Whether the model is still sent this entry, and unshortened."""
    if index in dropped_indexes(entries):
        return False
    compaction = latest(entries[index:], "compaction")
    if compaction is None:
        return True
    state = CompactionState.from_json(compaction.body)
    return index >= state.start and compacted_message(index, entries[index], state) == entries[index].message


def _line_block(text: str) -> str:
    """The lines that aren't blank, each between line feeds, so that one block matches only whole lines."""
    lines = (line.removeprefix("\ufeff").rstrip() for line in text.split("\n"))
    return "\n" + "".join(f"{line}\n" for line in lines if line)


def _absolute_path(workspace: str, name: str) -> str:
    return os.path.normpath(os.path.join(workspace, name))  # noqa: PTH118 (a Path for each change is slow)


def _digest(state: FileState | None) -> str:
    if state is None:
        return ""
    return state["digest"] or ""
