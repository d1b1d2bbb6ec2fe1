"""How much of a file the model has seen, or the session has written, going by the log."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from otto.context.compacted_messages import compacted_message
from otto.context.compaction_state import CompactionState
from otto.context.escalation import dropped_indexes
from otto.core.entries import Entry
from otto.core.messages import Json
from otto.core.seen_versions import partly_seen, seen_digest, seen_lines
from otto.core.steps import steps_since

# As `cat -n`, `nl` and `grep -n` print it.
_LINE_NUMBER = re.compile(r"^ *\d+[\t:]", re.MULTILINE)


@dataclass
class _Knowledge:
    """Of one version of a file. `own` says that the session wrote all of it."""

    digest: str
    own: bool = False
    whole: bool = False
    ranges: list[tuple[int, int]] = field(default_factory=list)

    def add(self, first: int, last: int, total: int) -> None:
        self.ranges = sorted([*self.ranges, (first, last)])
        reached = 0
        for start, end in self.ranges:
            if start <= reached + 1:
                reached = max(reached, end)
        self.whole = self.whole or reached >= total


def last_seen(entries: Sequence[Entry], file: str) -> str | None:
    """The digest of `file` as the model last knew it, in the form of `otto.core.seen_versions`.

    A read counts only while the model is still sent it, and a delegate's read is the delegate's alone.
    """
    known: _Knowledge | None = None
    # The content that commands have replaced or moved away, which is not the session's if it comes back.
    displaced: set[str] = set()
    for place, workspace, body in _results(entries):
        is_child = entries[place].kind == "child"
        changes = body.get("files", ())
        displaced.update(filter(None, (_digest(change["before"]) for change in changes)))
        change = next((each for each in changes if _whole_path(workspace, each["path"]) == file), None)
        if seen := body["seen"].get(file):
            digest, tool = seen_digest(seen), body["name"] if entries[place].kind != "note" else ""
            if tool == "write_file":
                # The person's hook may have formatted it since.
                known = _Knowledge((change and _digest(change["after"])) or digest, own=True)
            elif tool == "edit_file":
                if known and (known.own or not is_child) and digest == seen:
                    known = _Knowledge(digest, known.own, known.whole)
                elif not is_child:
                    known = _Knowledge(digest)
            elif not is_child:
                known = known if known and known.digest == digest else _Knowledge(digest)
                if _is_sent(entries, place):
                    known.add(*seen_lines(seen))
        elif change:
            known = _after_command(known, change, displaced)
    if known is None:
        return None
    return known.digest if known.own or known.whole else partly_seen(known.digest)


def was_shown_by_command(entries: Sequence[Entry], name: str, text: str, modified_at: float) -> bool:
    """Whether one command that names the file holds or printed all its lines, as with `cat` or `echo >`.

    A command that ended before the file last changed doesn't count: its text can't reveal a deleted line.
    """
    text = text.removeprefix("\ufeff")
    lines, block = set(text.split("\n")), _as_block(text)
    for step in reversed(steps_since(entries, 0)):
        if entries[step.index].at < modified_at:
            break
        command = step.arguments.get("command") or step.arguments.get("code")
        if step.job is None and step.did_run and isinstance(command, str) and name in command:
            output = step.result["text"] if _is_sent(entries, step.index) else ""
            if any(block in _as_block(each) for each in (output, _LINE_NUMBER.sub("", output))):
                return True
            if all(line.strip() in command for line in lines):
                return True
    return False


def _as_block(text: str) -> str:
    """The lines that aren't blank, each between line feeds, so that one block matches only whole lines."""
    lines = (line.removeprefix("\ufeff").rstrip() for line in text.split("\n"))
    return "\n" + "".join(f"{line}\n" for line in lines if line)


def _after_command(known: _Knowledge | None, change: Json, displaced: set[str]) -> _Knowledge | None:
    """A command's change to someone else's file leaves the rest of that file theirs."""
    before, after = _digest(change["before"]), _digest(change["after"])
    if not after or change.get("unsure"):
        return known
    made = change["before"] is None and after not in displaced
    return _Knowledge(after, own=True) if made or (known and known.own and known.digest == before) else known


def _whole_path(workspace: str, name: str) -> str:
    return os.path.normpath(os.path.join(workspace, name))  # noqa: PTH118 (a Path for each change is slow)


def _digest(state: Json | None) -> str:
    return str(state.get("digest") or "") if state else ""


def _results(entries: Sequence[Entry]) -> Iterator[tuple[int, str, Json]]:
    """Each result and attachment, with its place and the workspace at the time."""
    workspace = ""
    for place, entry in enumerate(entries):
        if entry.kind == "context":
            workspace = entry.body["workspace"] or ""
        elif entry.kind == "tool_result" or entry.is_attachment:
            yield place, workspace, entry.body
        elif entry.kind == "child" and entry.body["kind"] == "tool_result":
            yield place, workspace, entry.body["body"]


def _is_sent(entries: Sequence[Entry], place: int) -> bool:
    """Whether the model still gets this entry whole."""
    if place in dropped_indexes(entries):
        return False
    compaction = next((entry for entry in reversed(entries[place:]) if entry.kind == "compaction"), None)
    if compaction is None:
        return True
    state = CompactionState.from_json(compaction.body)
    return place >= state.start and compacted_message(place, entries[place], state) == entries[place].message
