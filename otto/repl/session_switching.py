"""Opening a session, and the commands that move to another."""

import os
import time
from dataclasses import replace
from pathlib import Path

from otto.commands import session_actions
from otto.commands.composing import MAX_HISTORY, UNSENT_DRAFT
from otto.config.trust import TRUST_WARNING
from otto.core.errors import ConfigError, OttoError, SessionBusy
from otto.core.options import Options
from otto.core.text import one_line, plural, visible
from otto.presentation.context import tokens_in_use
from otto.repl.chat import Chat
from otto.runtime.undo import workspace_warnings
from otto.sessions.log import SessionLog

LISTED = 15


class SessionSwitcher:
    """`resumable` is the latest session that has something in it."""

    def __init__(self, chat: Chat) -> None:
        self._chat, self._page = chat, chat.page
        self._left: str | None = None

    @property
    def resumable(self) -> str | None:
        log = self._chat.session.log
        return log.id if log.entries else self._left

    async def pick(self, workspace: Path | None) -> str | None:
        """Anything but a number searches."""
        chat, words = self._chat, ""
        async with chat.asker.floor:
            while True:
                found = [hit.session for hit in chat.runtime.store.search(words, workspace, LISTED)]
                if not found and not words:
                    self._page.print_text("There are no sessions yet.")
                    return None
                self._page.print_text(
                    "Sessions, this folder's first" if found else "No session matches.", "bold"
                )
                for number, one in enumerate(found, 1):
                    away = f", in {one.workspace}" if one.workspace not in (None, str(workspace)) else ""
                    about = f"{one.id[:8]}, {one.age(time.time())}, {plural(one.turns, 'turn')}{away}"
                    self._page.print_text(f"{number:>3}  {one_line(one.title)} ({one_line(about)})")
                words = await chat.keyboard.read(
                    "Number, or words to search (Enter cancels): ", guarded=False
                )
                numbered = {str(number): one.id for number, one in enumerate(found, 1)}
                if not words or words in numbered:
                    return numbered.get(words)

    async def open(self, options: Options) -> None:
        chat, store = self._chat, self._chat.runtime.store
        try:
            session = chat.runtime.open_session(options)
        except SessionBusy as busy:
            self._page.print_text(f"Session {busy.session[:8]} is open in another Otto.")
            if not await chat.asker.confirm("Go on in a copy?"):
                raise
            session = chat.runtime.open_session(replace(options, resume=store.fork(busy.session)))
        previous = getattr(chat, "session", None)
        self._left = self.resumable if previous else None
        chat.session = session
        if previous:
            await chat.runtime.close_session(previous)
        else:
            chat.keyboard.remember(store.recent_prompts(MAX_HISTORY))
        log = session.log
        cost = chat.runtime.gateway.ledger.total(log.id).cost
        chat.status.cost, chat.status.partial = cost.dollars, cost.partial
        where = f"in {session.options.workspace}" if session.options.workspace else "with no workspace"
        title = f"Session {log.id[:8]}, {one_line(log.title)}," if log.entries else "Otto"
        self._page.print_gap()
        self._page.print_text(f"{title} {where}", "bold")
        self._page.print_text(
            "/ for commands, @ for files, ! for the shell. /help has the keys; Ctrl+D quits.", "dim"
        )
        chat.transcript.replay(log.entries)
        self._restore_unsent()
        self.name_model()

    async def settle_in(self) -> None:
        """After the workspace has changed."""
        chat = self._chat
        chat.menu.paths = session_actions.new_path_index(chat.session)
        if chat.session.extensions.untrusted_executables():
            await self.trust("")
        warnings = [*chat.session.extensions.start_and_mark_shown(), *await workspace_warnings(chat.session)]
        self._page.print_lines((f"! {warning}" for warning in warnings), "yellow")

    def name_model(self) -> OttoError | None:
        """Returns why no model is usable, if none is."""
        chat = self._chat
        chat.status.model, chat.status.filled = "", None
        try:
            router = session_actions.session_router(chat.session)
            for model in router.require_endpoint("reason").models[:1]:
                used = tokens_in_use(chat.session.log.entries)
                chat.status.model, chat.status.filled = str(model), used / router.window(model) or None
        except ConfigError as error:
            return error
        return None

    async def new(self, argument: str) -> None:
        await self._switch(None)

    async def resume(self, argument: str) -> None:
        session = self._chat.session
        chosen = await self.pick(session.options.workspace)
        if chosen not in (None, session.log.id):
            await self._switch(chosen)

    async def fork(self, argument: str) -> None:
        original = self._chat.session.log.id
        await self._switch(session_actions.fork(self._chat.session))
        self._page.print_text(f"This is a copy. The original is session {original[:8]}.")

    async def workspace(self, argument: str) -> None:
        chat = self._chat
        now = chat.session.options.workspace
        if not argument:
            self._page.print_text(f"The workspace is {now or 'none'}. To change it: /workspace FOLDER")
            return
        name = os.path.expanduser(argument.strip("'\""))  # noqa: PTH111
        if not os.path.isdir(folder := (now or Path()) / name):  # noqa: PTH112 (Path raises on a long name)
            raise ConfigError(f"There is no folder {one_line(str(folder), 300)}.")
        await chat.session.move_to(folder.resolve(), chat.apply)
        self._page.print_text(f"Workspace: {folder.resolve()}")
        await self.settle_in()

    async def trust(self, argument: str) -> None:
        chat = self._chat
        if not (supplied := chat.session.extensions.untrusted_executables()):
            self._page.print_text("Nothing in this folder is waiting to be trusted.")
            return
        async with chat.asker.floor:
            self._page.print_text("This folder wants to run:", "bold yellow")
            self._page.print_lines(f"  {visible(line)}" for line in supplied.lines)
            self._page.print_text(TRUST_WARNING)
            if await chat.asker.confirm("Trust them?"):
                chat.session.extensions.trust(supplied)
                self._page.print_text("Trusted, until they change.")

    async def _switch(self, session: str | None) -> None:
        await self.open(replace(self._chat.session.options, resume=session, workspace_chosen=False))
        await self.settle_in()

    def _drafts(self) -> SessionLog:
        session = self._chat.session
        return (
            session.log
            if session.log.entries
            else self._chat.runtime.store.pending_drafts(session.options.workspace)
        )

    def _restore_unsent(self) -> None:
        drafts, keyboard = self._drafts(), self._chat.keyboard
        if text := drafts.drafts().get(UNSENT_DRAFT, "").strip():
            if self._chat.session.log.entries or self._page.plain:
                keyboard.put_back(text)
                drafts.save_draft(UNSENT_DRAFT, "")
            else:
                keyboard.remember([text])
