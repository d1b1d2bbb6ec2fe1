"""The journal: the one way to add to a session's log and tell the front end about it.

An entry is always committed to the log before its event is emitted, so nothing that was shown can be lost.
"""

import asyncio
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from otto.core.entries import Entry, Log, entry_writer
from otto.core.errors import StoreError
from otto.core.events import Emit, event_of

# How long streamed text may wait in memory before it is saved.
DRAFT_SECONDS = 0.2


class _UnsavedDraft(NamedTuple):
    """Text that has not yet reached the disk. It either extends the saved draft or replaces it."""

    extends_saved: bool
    parts: list[str]


class Journal:
    """A log together with the function that announces its entries.

    It also keeps drafts. A draft is text that is still streaming, saved so that it survives a crash.
    """

    def __init__(self, log: Log, emit: Emit) -> None:
        self.log: Final = log
        self.emit: Final = emit
        self._unsaved: dict[str, _UnsavedDraft] = {}
        self._autosave_timer: asyncio.TimerHandle | None = None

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
        """Tell the user something. The model doesn't see it."""
        self.record("notice", {"text": text})

    def notice_once(self, text: str) -> None:
        """Tell the user something, unless this session already has the same notice."""
        if not any(entry.kind == "notice" and entry.body["text"] == text for entry in self.entries):
            self.notice(text)

    def draft(self, slot: str, text: str, *, extend: bool) -> None:
        """Extend or replace the draft named `slot`. It reaches the disk within `DRAFT_SECONDS`."""
        if not extend:
            self._unsaved[slot] = _UnsavedDraft(extends_saved=False, parts=[text])
        elif slot in self._unsaved:
            self._unsaved[slot].parts.append(text)
        else:
            self._unsaved[slot] = _UnsavedDraft(extends_saved=True, parts=[text])
        if not self._autosave_timer:
            self._schedule_autosave()

    def save_drafts(self, *, wait_for_lock: bool = True) -> None:
        """Write all unsaved drafts to the log now."""
        if self._autosave_timer:
            self._autosave_timer.cancel()
            self._autosave_timer = None
        for slot, draft in list(self._unsaved.items()):
            text = "".join(draft.parts)
            self.log.save_draft(slot, text, extend=draft.extends_saved, wait_for_lock=wait_for_lock)
            del self._unsaved[slot]

    def _schedule_autosave(self) -> None:
        self._autosave_timer = asyncio.get_running_loop().call_later(DRAFT_SECONDS, self._autosave)

    def _autosave(self) -> None:
        # Waiting for the database's lock would block the event loop, and so delay the Esc key. If saving
        # keeps failing, the error is reported when the turn logs its next entry.
        try:
            self.save_drafts(wait_for_lock=False)
        except StoreError:
            self._schedule_autosave()
