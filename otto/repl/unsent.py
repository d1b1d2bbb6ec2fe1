"""Saving what the user has typed or queued in `otto chat`, so that a crash doesn't lose it."""

from contextlib import suppress

from otto.commands.composing import UNSENT_DRAFT
from otto.core.errors import StoreError
from otto.repl.chat import ReplChat
from otto.runtime.session import AgentSession
from otto.sessions.log import SessionLog


def log_for_drafts(session: AgentSession) -> SessionLog:
    """Return the log in which to save a draft.

    That is the session's own log. A session with no entries isn't saved yet, so it uses a log that keeps
    drafts for its workspace.
    """
    if session.log.entries:
        return session.log
    return session.runtime.store.pending_drafts(session.options.workspace)


class UnsentSaver:
    """Keeps exactly one copy of the unsent text in the store, as the text and the session change."""

    def __init__(self, chat: ReplChat) -> None:
        self._chat = chat
        self._saved_in: SessionLog | None = None
        self._saved_text = ""

    def save(self, *, wait_for_lock: bool) -> None:
        if not self._chat.has_session:
            return
        text = self._chat.unsent_text()
        holder = log_for_drafts(self._chat.session)
        with suppress(StoreError):
            if self._saved_in and (self._saved_in.id != holder.id or not text):
                self._saved_in.save_draft(UNSENT_DRAFT, "", wait_for_lock=wait_for_lock)
                self._saved_in = None
                self._saved_text = ""
            if text != self._saved_text:
                holder.save_draft(UNSENT_DRAFT, text, wait_for_lock=wait_for_lock)
                self._saved_in = holder
                self._saved_text = text
