"""Seeing and taking back what turns did."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.text import one_line
from otto.tui.dialogs.choice import ChoiceDialog
from otto.tui.errands.base import Base

if TYPE_CHECKING:
    from otto.runtime.undo import UndoAction, UndoPreview
    from otto.tui.dialogs.diff import DiffScope


class Files(Base):
    async def diff(self) -> None:
        from otto.tui.dialogs.diff import diff_scopes

        session = self._link.session
        if scopes := await asyncio.to_thread(diff_scopes, tuple(session.log.entries)):
            with self._chat.asker.held():
                await self._show_diff(scopes)
        elif session.options.container:
            self._chat.tell("Changes to files in a container are not recorded.", "!", "warning")
        else:
            self._chat.status.flash("No turn has changed a file")

    async def undo(self) -> None:
        await self._restore("undo")

    async def redo(self) -> None:
        await self._restore("redo")

    async def rewind(self) -> None:
        from otto.runtime import undo

        link, chat = self._link, self._chat
        path = tuple(link.session.log.entries)
        places = [place for place in range(len(path) - 1, -1, -1) if path[place].kind == "prompt"]
        if not places:
            chat.status.flash("There is no message to go back to")
            return
        choices = {
            str(place): f"{path[place].turn:>3}  {one_line(path[place].body['text'])}" for place in places
        }
        about = "Go back to a message, to edit and send it again. If files have changed, you are asked."
        if not (chosen := await self._app.push_screen_wait(ChoiceDialog("Rewind", about, choices))):
            return
        message, done, files = path[int(chosen)], None, ""
        try:
            proposal = await self._slowly(
                undo.preview_undo(link.session, "undo", message.turn), "Comparing files…"
            )
        except OttoError as error:
            proposal, files = None, f" Files stay as they are. {error}"
        if proposal:
            if not (choice := await self._preview(proposal, rewinding=True)):
                return
            done = None if choice == "leave" else await self._carry_out(proposal, choice)
            files = "" if done else " Files stay as they are."
        kept = await link.submit(undo.rewind(link.session, int(chosen)))
        chat.composer.put_back(message.body["text"])
        chat.attach(link, replace(await link.reopened(), unsent=""))
        if done:
            chat.story.apply(done)
            files = f" To have the files back again: otto undo --redo {kept[:8]}" * bool(done["files"])
        chat.tell(f"Rewound. The old branch is kept as session {kept[:8]}.{files}", "↶", "muted")

    async def _restore(self, action: "UndoAction") -> None:
        from otto.runtime.undo import preview_undo

        if not (proposal := await self._slowly(preview_undo(self._link.session, action), "Comparing files…")):
            self._chat.status.flash(f"There is nothing to {action}")
        elif choice := await self._preview(proposal):
            await self._carry_out(proposal, choice)

    async def _preview(self, proposal: "UndoPreview", *, rewinding: bool = False) -> str | None:
        from otto.tui.dialogs.diff import DiffScope
        from otto.tui.dialogs.undo import UndoDialog

        while (choice := await self._app.push_screen_wait(UndoDialog(proposal, rewinding))) == "diff":
            await self._show_diff([DiffScope.of_turn(proposal.turn_changes)])
        return choice

    async def _carry_out(self, proposal: "UndoPreview", choice: str) -> Event:
        from otto.runtime.undo import CONFLICTS_BY_CHOICE, apply_undo

        job = apply_undo(self._link.session, proposal, CONFLICTS_BY_CHOICE[choice], self._chat.inbox.put)
        return await self._slowly(job, "Restoring files…")

    async def _show_diff(self, scopes: Sequence["DiffScope"]) -> None:
        from otto.snapshots.blob_store import BlobStore
        from otto.tui.dialogs.diff import DiffDialog

        # A shelf of its own, as a running turn holds the session's.
        with closing(BlobStore(self._link.runtime.home.snapshots)) as item_list:
            await self._app.push_screen_wait(DiffDialog(item_list, scopes))
