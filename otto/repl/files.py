"""The commands that show and take back changes."""

import asyncio
from collections.abc import Sequence
from contextlib import closing

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.presentation.undo import preview_lines
from otto.repl.chat import Chat
from otto.runtime.undo import CONFLICTS_BY_CHOICE, UndoAction, UndoPreview, apply_undo, preview_undo, rewind
from otto.runtime.undo_stack import UndoStack
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import change_kind, changed_files
from otto.snapshots.report import file_diff

MESSAGES_LISTED, FILES_DIFFED = 30, 200


class Files:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._page = chat, chat.page

    async def diff(self, argument: str) -> None:
        session = self._chat.session
        changes = await asyncio.to_thread(UndoStack, tuple(session.log.entries))
        if changes.turns:
            last = changes.turns[-1]
            self._page.print_lines((f"! {gap}" for gap in last.gaps), "yellow")
            await self._show(changes.changes_by_workspace[last.workspace])
        elif session.options.container:
            self._page.print_text("Changes to files in a container are not recorded.")
        else:
            self._page.print_text("No turn has changed a file.")

    async def undo(self, argument: str) -> None:
        await self._restore("undo")

    async def redo(self, argument: str) -> None:
        await self._restore("redo")

    async def rewind(self, argument: str) -> None:
        chat, session = self._chat, self._chat.session
        path = tuple(session.log.entries)
        places = [place for place, entry in enumerate(path) if entry.kind == "prompt"][::-1]
        if not places:
            self._page.print_text("There is no message to go back to.")
            return
        choices = {place: one_line(path[place].body["text"], 70) for place in places[:MESSAGES_LISTED]}
        async with chat.asker.floor:
            place = await chat.asker.choose("Go back to a message, newest first, to edit it", choices)
        if place is None:
            return
        try:
            proposal = await preview_undo(session, "undo", path[place].turn)
        except OttoError as error:
            proposal = None
            self._page.print_text(f"Files stay as they are. {error}")
        if proposal and not await self._agree(proposal, proposal.rewind_choices()):
            return
        kept = await rewind(session, place)
        self._page.print_text(f"Rewound. The old branch is kept as session {kept[:8]}.")
        chat.transcript.replay(session.log.entries)
        chat.keyboard.put_back(path[place].body["text"])

    async def _restore(self, action: UndoAction) -> None:
        if proposal := await preview_undo(self._chat.session, action):
            await self._agree(proposal, proposal.choices())
        else:
            self._page.print_text(f"There is nothing to {action}.")

    async def _agree(self, proposal: UndoPreview, choices: dict[str, str]) -> bool:
        """Show the preview, and do what the person chooses. False if they cancel."""
        chat, offers = self._chat, choices | {"diff": "See the diff"}
        async with chat.asker.floor:
            self._page.print_text(f"{proposal.title}: {one_line(proposal.turn_changes.prompt, 100)}", "bold")
            self._page.print_lines(preview_lines(proposal))
            while (choice := await chat.asker.choose("Go ahead?", offers, guarded=True)) == "diff":
                await self._show(proposal.turn_changes.changes)
        if choice in CONFLICTS_BY_CHOICE:
            job = apply_undo(chat.session, proposal, CONFLICTS_BY_CHOICE[choice], chat.apply)
            # Ctrl+C must not part the files from the log.
            await asyncio.shield(job)
        elif not choice:
            self._page.print_text("Nothing was changed.")
        return bool(choice)

    async def _show(self, changes: Sequence[Json]) -> None:
        files = await asyncio.to_thread(changed_files, changes)
        # A shelf of its own, as a running turn holds the session's.
        with closing(BlobStore(self._chat.runtime.home.snapshots)) as blob_store:
            for at, file in enumerate(files):
                self._page.print_text(f"{change_kind(file)} {one_line(file['path'], 400)}", "bold")
                if at < FILES_DIFFED:
                    diff, remark = await asyncio.to_thread(file_diff, blob_store, file)
                    self._page.print_lines(filter(None, [remark]), "dim")
                    if diff:
                        self._page.print_code(diff.text, "diff")
        if not files:
            self._page.print_text("No file differs.")
