"""Logs for work that runs beside the main conversation: a subagent, the judge or a check.

Such work has a private log in memory. Its steps are copied to the session's log as `child` entries, which the
user and the judge see but the worker never reads.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from otto.agent.journal import Journal
from otto.core.entries import Entry, Kind, entry_writer, make_entry, stored_form
from otto.core.events import Event

if TYPE_CHECKING:
    from otto.core.entry_bodies import ChildBody


class ChildLog:
    """A log that is kept in memory, and passes each new entry to the function `forward`.

    `forward` gets the entry before it has an id. It may change the body and copy the entry to the session's
    log, and returns the id that the entry takes.
    """

    def __init__(
        self, session_id: str, entries: Sequence[Entry], turn: int, forward: Callable[[Entry], int]
    ) -> None:
        self.id = session_id
        self.entries = list(entries)
        self._turn = turn
        self._forward = forward
        self._drafts: dict[str, str] = {}

    @entry_writer
    def append(self, kind: Kind, body: Mapping[str, object], clears_drafts: Sequence[str] = ()) -> Entry:
        forwarded = make_entry(0, self._turn, kind, stored_form(body))
        entry_id = self._forward(forwarded)
        entry = make_entry(entry_id, self._turn, kind, stored_form(forwarded.body), time.time())
        self.entries.append(entry)
        for slot in clears_drafts:
            self._drafts.pop(slot, None)
        return entry

    def save_draft(self, slot: str, text: str, *, extend: bool = False, wait_for_lock: bool = True) -> None:
        earlier = self._drafts.get(slot, "") if extend else ""
        self._drafts[slot] = earlier + text

    def drafts(self) -> dict[str, str]:
        return dict(self._drafts)


def child_journal(parent: Journal, job: str) -> Journal:
    """An empty journal for `job`, whose replies and tool calls are also logged in `parent`."""
    turn = parent.entries[-1].turn

    def forward(entry: Entry) -> int:
        # A grant (the user's "allow for this session") and a notice (a message to the user) concern the whole
        # session, so they are logged as they are.
        if entry.kind == "grant":
            parent.record("grant", entry.body)
        elif entry.kind == "notice":
            parent.record("notice", entry.body)
        elif child := _as_child_body(entry, job, turn):
            parent.record("child", child)
        return parent.entries[-1].id

    def emit(event: Event) -> None:
        if event["type"] == "tool_output":
            parent.emit({"type": "child", "job": job, "of": turn, "event": event})

    return Journal(ChildLog(parent.log.id, (), turn, forward), emit)


def _as_child_body(entry: Entry, job: str, turn: int) -> ChildBody | None:
    """The `child` entry that reports `entry`, or None if it stays private."""
    if entry.kind == "reply" and entry.body["message"]["origin"] == "model":
        return {"job": job, "of": turn, "kind": "reply", "body": entry.body}
    if entry.kind == "tool_started":
        return {"job": job, "of": turn, "kind": "tool_started", "body": entry.body}
    if entry.kind == "tool_result":
        return {"job": job, "of": turn, "kind": "tool_result", "body": entry.body}
    return None
