"""Everything is logged before it is announced."""

import asyncio
from collections.abc import Sequence
from typing import Any

from otto.core.entries import Entry, Log, entry_writer
from otto.core.errors import StoreError
from otto.core.events import Emit, event_of

DRAFT_SECONDS = 0.2


class Journal:
    def __init__(self, log: Log, emit: Emit) -> None:
        self.log = log
        self.emit = emit
        self._unsaved: dict[str, tuple[bool, list[str]]] = {}
        self._timer: asyncio.TimerHandle | None = None

    @property
    def entries(self) -> Sequence[Entry]:
        return self.log.entries

    @entry_writer
    def record(self, kind: Any, body: Any, clears_drafts: Sequence[str] = ()) -> Entry:
        """Log an entry, then emit its event. `EntryWriter` has the types of `kind` and `body`."""
        entry: Entry = self.log.append(kind, body, clears_drafts)
        for slot in clears_drafts:
            self._unsaved.pop(slot, None)
        self.emit(event_of(entry))
        return entry

    def note(self, topic: str, text: str) -> None:
        """Tell the model something."""
        self.record("note", {"topic": topic, "text": text})

    def notice(self, text: str) -> None:
        """Tell the person something."""
        self.record("notice", {"text": text})

    def notice_once(self, text: str) -> None:
        """Unless this session has been told already."""
        if not any(entry.kind == "notice" and entry.body["text"] == text for entry in self.entries):
            self.notice(text)

    def draft(self, slot: str, text: str, *, extend: bool) -> None:
        """Extend or replace a draft. It reaches the disk within `DRAFT_SECONDS`."""
        if extend:
            self._unsaved.setdefault(slot, (True, []))[1].append(text)
        else:
            self._unsaved[slot] = (False, [text])
        self._timer = self._timer or asyncio.get_running_loop().call_later(DRAFT_SECONDS, self._autosave)

    def save_drafts(self, *, wait_for_lock: bool = True) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        for slot, (extend, parts) in list(self._unsaved.items()):
            self.log.save_draft(slot, "".join(parts), extend=extend, wait_for_lock=wait_for_lock)
            del self._unsaved[slot]

    def _autosave(self) -> None:
        # Waiting would hold up Esc. A fault that lasts is reported by the turn's next entry.
        try:
            self.save_drafts(wait_for_lock=False)
        except StoreError:
            self._timer = asyncio.get_running_loop().call_later(DRAFT_SECONDS, self._autosave)
