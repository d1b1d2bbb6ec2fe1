"""Choosing a session and opening it, in `otto chat`."""

import time
from dataclasses import replace
from pathlib import Path

from otto.commands.composing import MAX_HISTORY, UNSENT_DRAFT
from otto.commands.session_info import model_status
from otto.core.errors import SessionBusy
from otto.core.options import Options
from otto.core.text import one_line, plural
from otto.repl.chat import ReplChat
from otto.repl.unsent import log_for_drafts
from otto.runtime.session import AgentSession

MAX_LISTED_SESSIONS = 15


class ReplSessionOpener:
    """Gives the chat its session, and prints the end of that session's conversation."""

    def __init__(self, chat: ReplChat) -> None:
        self._chat = chat
        self._printer = chat.printer
        self._last_saved_id: str | None = None

    @property
    def resumable_id(self) -> str | None:
        """The id of the latest session that this chat opened and that has entries, if there is one."""
        if self._chat.has_session and self._chat.session.log.entries:
            return self._chat.session.log.id
        return self._last_saved_id

    async def choose(self, workspace: Path | None) -> str | None:
        """List the sessions, and return the id of the one picked by number. Any other answer is a search."""
        query = ""
        async with self._chat.prompter.lock:
            while True:
                id_by_number = self._print_sessions(query, workspace)
                if not id_by_number and not query:
                    return None
                label = "Number, or words to search (Enter cancels): "
                query = await self._chat.input.read_answer(label, guarded=False)
                if not query or query in id_by_number:
                    return id_by_number.get(query)

    async def open(self, options: Options) -> None:
        """Open a session, and then close the one that was open."""
        chat = self._chat
        session = await self._open_or_copy(options)
        previous = chat.session if chat.has_session else None
        self._last_saved_id = self.resumable_id
        chat.session = session
        if previous:
            await chat.runtime.close_session(previous)
        else:
            chat.input.remember(chat.runtime.store.recent_prompts(MAX_HISTORY))
        chat.toolbar.start_session(chat.runtime.gateway.ledger.total(session.log.id).cost)
        chat.toolbar.show_model(model_status(session))
        self._print_heading(session)
        chat.transcript.replay(session.log.entries)
        self._restore_unsent(session)

    def _print_sessions(self, query: str, workspace: Path | None) -> dict[str, str]:
        """Print the sessions that match, and return their ids by number."""
        matches = self._chat.runtime.store.search(query, workspace, MAX_LISTED_SESSIONS)
        if not matches:
            self._printer.print_text("No session matches." if query else "There are no sessions yet.")
            return {}
        self._printer.print_text("Sessions, starting with this folder's", "bold")
        for number, match in enumerate(matches, 1):
            summary = match.session
            facts = [summary.id[:8], summary.age(time.time()), plural(summary.turns, "turn")]
            if summary.workspace not in (None, str(workspace)):
                facts.append(f"in {summary.workspace}")
            self._printer.print_text(f"{number:>3}  {one_line(summary.title)} ({one_line(', '.join(facts))})")
        return {str(number): match.session.id for number, match in enumerate(matches, 1)}

    async def _open_or_copy(self, options: Options) -> AgentSession:
        runtime = self._chat.runtime
        try:
            return runtime.open_session(options)
        except SessionBusy as busy:
            details = f"Session {busy.session[:8]} is open in another Otto."
            if not await self._chat.prompter.confirm("Go on in a copy?", details=details):
                raise
            return runtime.open_session(replace(options, resume=runtime.store.fork(busy.session)))

    def _print_heading(self, session: AgentSession) -> None:
        log = session.log
        title = f"Session {log.id[:8]}, {one_line(log.title)}," if log.entries else "Otto"
        place = f"in {session.options.workspace}" if session.options.workspace else "with no workspace"
        self._printer.print_gap()
        self._printer.print_text(f"{title} {place}", "bold")
        self._printer.print_text(
            "/ for commands, @ for files, ! for the shell. /help has the keys; Ctrl+D quits.", "dim"
        )

    def _restore_unsent(self, session: AgentSession) -> None:
        holder = log_for_drafts(session)
        text = holder.drafts().get(UNSENT_DRAFT, "").strip()
        if not text:
            return
        if session.log.entries or self._printer.plain:
            self._chat.input.put_back(text)
            holder.save_draft(UNSENT_DRAFT, "")
        else:
            # The text was typed in another session, so it is only added to the history, where the Up key
            # finds it.
            self._chat.input.remember([text])
