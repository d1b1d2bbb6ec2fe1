"""Opening, leaving and saving sessions."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from otto.commands import session_actions
from otto.core.errors import ConfigError, OttoError, SessionBusy, WorkspaceGone
from otto.core.options import Options
from otto.core.text import one_line
from otto.tui.core_client import OpenedSession
from otto.tui.dialogs.choice import ChoiceDialog
from otto.tui.errands.base import Base


class Sessions(Base):
    async def start(self, options: Options, *, setup: bool) -> bool:
        """Open the first session. False if the person gives up."""
        if options.resume == "":
            options = replace(options, resume=await self._browse(options, None))
        opened = await self._open(options)
        if opened and (setup or opened.about.problem):
            await self._set_up(opened.about.problem)
            opened = replace(opened, about=await self._link.about())
        if opened:
            self._chat.attach(self._link, opened)
        return opened is not None

    async def setup(self) -> None:
        await self._set_up(None)
        self._chat.describe(await self._link.about())

    async def new(self) -> None:
        await self._switch(None)

    async def resume(self) -> None:
        log = self._link.session.log
        chosen = await self._browse(self._link.session.options, log.id)
        if chosen in (None, log.id):
            self._chat.describe(await self._link.about())
        else:
            await self._switch(chosen)

    async def fork(self) -> None:
        link = self._link
        original = link.session.log.id
        copy = await link.call(lambda: session_actions.fork(link.session))
        await self._switch(copy)
        if link.session.log.id == copy:
            self._say(f"This is a fork. The original is kept as session {original[:8]}.")

    async def export(self, name: str) -> None:
        file = await self._link.call(lambda: session_actions.export_session(self._link.session, name))
        self._say(f"Saved the session as {file}")

    async def workspace(self, name: str) -> None:
        from otto.tui.dialogs.folder import FolderDialog

        link, chat = self._link, self._chat
        here = chat.header.workspace
        folder = await (asyncio.to_thread(_folder, here, name) if name else self._ask(FolderDialog(here)))
        if folder:
            await link.submit(link.session.move_to(folder, chat.inbox.put))
            chat.describe(await link.about())
            chat.completer.commands = await link.call(link.session.extensions.commands)
            chat.start_extras(link)
            await chat.check_trust().wait()

    async def _switch(self, session: str | None) -> None:
        """What is typed in the composer comes along."""
        options = replace(self._link.session.options, resume=session, workspace_chosen=False)
        self._link.keep_unsent("")
        if opened := await self._open(options):
            self._chat.attach(self._link, opened)

    async def _browse(self, options: Options, current: str | None) -> str | None:
        from otto.tui.session_browser.screen import SessionBrowserScreen

        return await self._app.push_screen_wait(SessionBrowserScreen(self._link, options.workspace, current))

    async def _open(self, options: Options) -> OpenedSession | None:
        """Open a session, asking about whatever stands in the way. None if the person gives up."""
        link = self._link
        try:
            return await link.open(options)
        except SessionBusy as busy:
            session = busy.session
            about = f"Session {session[:8]} is open in another Otto. A fork is a copy that goes its own way."
            choices = {"fork": "Fork it and go on here", "cancel": "Cancel"}
            if await self._app.push_screen_wait(ChoiceDialog("Already open", about, choices)) != "fork":
                return None
            options = replace(options, resume=await link.call(lambda: link.runtime.store.fork(session)))
        except WorkspaceGone as gone:
            from otto.tui.dialogs.folder import FolderDialog

            why = f"This session's folder, {gone.folder}, is gone. Choose another."
            folder = await self._app.push_screen_wait(FolderDialog(options.workspace, why))
            if folder is None:
                return None
            opened = await self._open(replace(options, workspace=folder, workspace_chosen=True))
            if opened:
                await link.submit(link.session.move_to(folder, lambda event: None))
            return opened and await link.reopened()
        return await self._open(options)

    async def _set_up(self, problem: OttoError | None) -> None:
        from otto.tui.setup.screen import SetupScreen

        await self._app.push_screen_wait(SetupScreen(self._link, problem))


def _folder(here: Path | None, name: str) -> Path:
    folder = (here or Path.cwd()) / os.path.expanduser(name.strip("'\"").replace("\0", ""))  # noqa: PTH111
    if not os.path.isdir(folder):  # noqa: PTH112 (Path's raises on an overlong name)
        raise ConfigError(f"Not a folder (/workspace alone lets you browse): {one_line(str(folder), 120)}")
    return folder.resolve()
