"""Opening a session in the full-screen chat, and asking the user what to do if it can't be opened."""

from dataclasses import replace

from otto.core.errors import OttoError, SessionBusy, WorkspaceGone
from otto.core.options import Options
from otto.tui.chat.screen import ChatScreen
from otto.tui.core_client import CoreClient, OpenedSession
from otto.tui.dialogs.choice import ChoiceDialog


class SessionOpener:
    """Opens sessions and shows them in the chat.

    Use it from a Textual worker (a background task) on the screen's thread.
    """

    def __init__(self, chat: ChatScreen, core: CoreClient) -> None:
        self._chat = chat
        self._core = core

    async def open_first(self, options: Options, *, setup: bool) -> bool:
        """Open the session that Otto was started with. False if the user gives up."""
        # An empty id comes from `--resume` with no value.
        if options.resume == "":
            options = replace(options, resume=await self.browse(options, current_id=None))
        opened = await self._open(options)
        if not opened:
            return False
        if setup or opened.status.model.problem:
            await self.show_setup(opened.status.model.problem)
            opened = replace(opened, status=await self._core.read_status())
        self._chat.attach(self._core, opened)
        return True

    async def switch_to(self, session_id: str | None) -> bool:
        """Open a saved session, or a new one. False if the user gives up."""
        options = replace(self._core.session.options, resume=session_id, workspace_chosen=False)
        # The composer keeps its text, so the session that the user is leaving must not keep a copy.
        self._core.save_unsent("")
        opened = await self._open(options)
        if opened:
            self._chat.attach(self._core, opened)
        return opened is not None

    async def browse(self, options: Options, *, current_id: str | None) -> str | None:
        """Let the user pick a saved session, and return its id."""
        from otto.tui.session_browser.screen import SessionBrowserScreen

        return await self._chat.app.push_screen_wait(
            SessionBrowserScreen(self._core, options.workspace, current_id)
        )

    async def show_setup(self, problem: OttoError | None = None) -> None:
        from otto.tui.setup.screen import SetupScreen

        await self._chat.app.push_screen_wait(SetupScreen(self._core, problem))

    async def _open(self, options: Options) -> OpenedSession | None:
        try:
            return await self._core.open_session(options)
        except SessionBusy as busy:
            return await self._open_a_copy(options, busy.session)
        except WorkspaceGone as gone:
            return await self._open_in_another_folder(options, gone.folder)

    async def _open_a_copy(self, options: Options, session_id: str) -> OpenedSession | None:
        details = f"Session {session_id[:8]} is open in another Otto. You can go on in a copy of it, a fork."
        choices = {"fork": "Fork it and go on here", "cancel": "Cancel"}
        if await self._chat.app.push_screen_wait(ChoiceDialog("Already open", details, choices)) != "fork":
            return None
        copy_id = await self._core.call(lambda: self._core.runtime.store.fork(session_id))
        return await self._open(replace(options, resume=copy_id))

    async def _open_in_another_folder(self, options: Options, missing: str) -> OpenedSession | None:
        from otto.tui.dialogs.folder import FolderDialog

        problem = f"This session's folder, {missing}, is gone. Choose another."
        folder = await self._chat.app.push_screen_wait(FolderDialog(options.workspace, problem))
        if not folder or not await self._open(replace(options, workspace=folder, workspace_chosen=True)):
            return None
        await self._core.submit(self._core.session.move_to(folder, lambda event: None))
        return await self._core.read_session()
