"""`/undo`: take back the last turn's file changes, after a preview. `/redo` and `/rewind` build on it."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.commands.builtin.diff import say_diffs
from otto.commands.command import Command
from otto.commands.frontend import Frontend, View
from otto.core.events import Emit
from otto.core.text import one_line
from otto.runtime.session import AgentSession

if TYPE_CHECKING:
    from otto.core.event_types import UndoEvent
    from otto.runtime.undo import UndoAction, UndoPreview


@dataclass(frozen=True)
class UndoPreviewView(View[str | None]):
    """What an undo or a redo would do to each file.

    The result is a key of `choices`, or None if the user cancels.
    """

    preview: UndoPreview
    is_rewind: bool = False

    @property
    def choices(self) -> dict[str, str]:
        return self.preview.rewind_choices() if self.is_rewind else self.preview.choices()

    async def show_plain(self, session: AgentSession, ui: Frontend) -> str | None:
        from otto.presentation.undo import preview_lines

        turn_changes = self.preview.turn_changes
        title = f"{self.preview.title}: {one_line(turn_changes.prompt, 100)}"
        options = self.choices | {"diff": "See the diff"}
        choice = await ui.choose(
            title, options, details="\n".join(preview_lines(self.preview)), is_risky=True
        )
        while choice == "diff":
            await say_diffs(session, ui, turn_changes.changes)
            choice = await ui.choose("Go ahead?", options, is_risky=True)
        if not choice:
            await ui.say("Nothing was changed.")
        return choice


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await preview_and_restore(session, ui, "undo")


async def preview_and_restore(session: AgentSession, ui: Frontend, action: UndoAction) -> None:
    from otto.runtime.undo import preview_undo

    await ui.say("Comparing files…", "progress")
    preview = await preview_undo(session, action)
    if not preview:
        await ui.say(f"There is nothing to {action}.", "status")
    elif choice := await ui.show(UndoPreviewView(preview)):
        await restore_files(session, ui, preview, choice, emit=ui.emit)


async def restore_files(
    session: AgentSession, ui: Frontend, preview: UndoPreview, choice: str, *, emit: Emit
) -> UndoEvent:
    """Carry out what the user chose in the preview."""
    from otto.runtime.undo import CONFLICTS_BY_CHOICE, apply_undo

    await ui.say("Restoring files…", "progress")
    # The user can't stop this part, because the files and the log would then disagree.
    return await asyncio.shield(apply_undo(session, preview, CONFLICTS_BY_CHOICE[choice], emit))


COMMAND = Command("undo", "take back a turn's file changes", run=run, waits_for_turn=True)
