"""Work beside the conversation: a delegate's, the judge's, a check's. The worker never reads it."""

import time
from collections.abc import Callable, Sequence

from otto.agent.journal import Journal
from otto.core.entries import FILE_FIELDS, Entry, Kind, entry_writer, make_entry, stored_form
from otto.core.events import Event
from otto.core.messages import Json

_MIRRORED = ("reply", "tool_started", "tool_result")
_LATE = ("child", "receipt")
_SHARED = ("grant", "notice")


class ChildLog:
    """A path in memory. `keep` may also put an entry in the real log, and returns that entry's id."""

    def __init__(
        self, session: str, entries: Sequence[Entry], turn: int, keep: Callable[[Kind, Json], int]
    ) -> None:
        self.id = session
        self.entries = list(entries)
        self._turn = turn
        self._keep = keep
        self._drafts: dict[str, str] = {}

    @entry_writer
    def append(self, kind: Kind, body: Json, clears_drafts: Sequence[str] = ()) -> Entry:
        self.entries.append(
            make_entry(self._keep(kind, body), self._turn, kind, stored_form(body), time.time())
        )
        for slot in clears_drafts:
            self._drafts.pop(slot, None)
        return self.entries[-1]

    def save_draft(self, slot: str, text: str, *, extend: bool = False, wait_for_lock: bool = True) -> None:
        self._drafts[slot] = self._drafts.get(slot, "") * extend + text

    def drafts(self) -> dict[str, str]:
        return dict(self._drafts)


def child_journal(parent: Journal, job: str) -> Journal:
    """Its steps are logged as `child` entries, so that they are shown, judged and never lost."""
    about = {"job": job, "of": parent.entries[-1].turn}

    def keep(kind: Kind, body: Json) -> int:
        if kind in _SHARED:
            parent.record(kind, body)
        elif kind in _MIRRORED and (kind != "reply" or body["message"]["origin"] == "model"):
            parent.record("child", about | {"kind": kind, "body": body})
        return parent.entries[-1].id

    def emit(event: Event) -> None:
        if event["type"] == "tool_output":
            parent.emit({"type": "child", **about, "event": event})

    return Journal(ChildLog(parent.log.id, (), parent.entries[-1].turn, keep), emit)


def detach(journal: Journal) -> None:
    """Let an ended turn go on being checked while the next one runs. It no longer sees the log grow."""
    log, announce, turn = journal.log, journal.emit, journal.entries[-1].turn

    def keep(kind: Kind, body: Json) -> int:
        if kind == "child":
            # What changes from now on may be the next turn's doing.
            inner = {name: value for name, value in body["body"].items() if name not in FILE_FIELDS}
            if changes := {name: value for name, value in body["body"].items() if name in FILE_FIELDS}:
                log.append("notice", {"text": "Files changed while the last turn was checked.", **changes})
            body = {**body, "body": inner | ({"changed": []} if "changed" in inner else {})}
        return (log.append(kind, body) if kind in _LATE else log.entries[-1]).id

    def emit(event: Event) -> None:
        if event["type"] in (*_LATE, "call_started", "call_ended"):
            announce(event | {"late": True, "of": turn})

    journal.log, journal.emit = ChildLog(log.id, log.entries, turn, keep), emit
