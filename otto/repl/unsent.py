"""Saving what is typed and queued, so that a crash doesn't lose it."""

from contextlib import suppress

from otto.commands.composing import UNSENT_DRAFT
from otto.core.errors import StoreError
from otto.repl.chat import Chat
from otto.sessions.log import SessionLog


class UnsentSaver:
    """Keeps one draft in the store. Before a session's first prompt, the workspace holds it."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._holder: SessionLog | None = None
        self._text = ""

    def save(self, *, wait_for_lock: bool) -> None:
        chat = self._chat
        if not hasattr(chat, "session"):
            return
        log, text = chat.session.log, chat.unsent()
        holder = log if log.entries else chat.runtime.store.pending_drafts(chat.session.options.workspace)
        with suppress(StoreError):
            if self._holder and (self._holder.id != holder.id or not text):
                self._holder.save_draft(UNSENT_DRAFT, "", wait_for_lock=wait_for_lock)
                self._holder, self._text = None, ""
            if text != self._text:
                holder.save_draft(UNSENT_DRAFT, text, wait_for_lock=wait_for_lock)
                self._holder, self._text = holder, text
