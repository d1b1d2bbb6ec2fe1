"""One turn's view of the session's log, which stays valid after the next turn has begun."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from otto.agent.child_log import ChildLog
from otto.core.entries import Entry, EntryWriter, Log
from otto.core.events import Emit, Event

if TYPE_CHECKING:
    from otto.core.entry_bodies import NoticeBody, ToolResultBody
    from otto.core.json_types import FileChangeFields


class TurnLog:
    """The log and the event stream that one turn writes to.

    While the turn runs, both are simply the session's. If the user sends the next message while this turn's
    answer is still being checked, the turn ends early and the checking goes on. From then on this view
    doesn't show the next turn's entries, and only the checking's steps and its receipt reach the session.
    """

    def __init__(self, session_log: Log, emit: Emit) -> None:
        self._session_log = session_log
        self._emit = emit
        self._late_log: ChildLog | None = None

    def continue_in_background(self) -> None:
        """Call this after the turn's `turn_end` is logged, if its checking goes on."""
        entries = self._session_log.entries
        self._late_log = ChildLog(self.id, entries, entries[-1].turn, self._forward_late_entry)

    @property
    def id(self) -> str:
        return self._session_log.id

    @property
    def entries(self) -> Sequence[Entry]:
        return self._log.entries

    @property
    def append(self) -> EntryWriter:
        return self._log.append

    def save_draft(self, slot: str, text: str, *, extend: bool = False, wait_for_lock: bool = True) -> None:
        self._log.save_draft(slot, text, extend=extend, wait_for_lock=wait_for_lock)

    def drafts(self) -> dict[str, str]:
        return self._log.drafts()

    def emit(self, event: Event) -> None:
        """Send an event to the front end.

        Once the checking has moved to the background, only a few types are sent, and they are marked as late.
        """
        if not self._late_log:
            self._emit(event)
        elif (
            event["type"] == "child"
            or event["type"] == "receipt"
            or event["type"] == "call_started"
            or event["type"] == "call_ended"
            or event["type"] == "check_progress"
        ):
            late_event = event.copy()
            late_event["late"] = True
            late_event["of"] = self._late_log.entries[-1].turn
            self._emit(late_event)

    @property
    def _log(self) -> Log:
        return self._late_log or self._session_log

    def _forward_late_entry(self, entry: Entry) -> int:
        if entry.kind == "receipt":
            return self._session_log.append("receipt", entry.body).id
        if entry.kind == "child":
            child = entry.body
            if child["kind"] == "tool_result":
                self._move_changes_to_a_notice(child["body"])
            return self._session_log.append("child", child).id
        return self._session_log.entries[-1].id

    def _move_changes_to_a_notice(self, result: ToolResultBody) -> None:
        """Take the file changes out of a late result, because the next turn may have made them."""
        changes: FileChangeFields = {}
        if "files" in result:
            changes["files"] = result.pop("files")
        if "gaps" in result:
            changes["gaps"] = result.pop("gaps")
        if "rebuilt" in result:
            changes["rebuilt"] = result.pop("rebuilt")
        if "runs_later" in result:
            changes["runs_later"] = result.pop("runs_later")
        result["changed"] = []
        if changes:
            notice: NoticeBody = {"text": "Files changed while the last turn was checked.", **changes}
            self._session_log.append("notice", notice)
