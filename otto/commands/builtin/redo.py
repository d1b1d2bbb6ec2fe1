"""`/redo`: bring back the file changes that `/undo` took back."""

from otto.commands.builtin.undo import preview_and_restore
from otto.commands.command import Command
from otto.commands.frontend import Frontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await preview_and_restore(session, ui, "redo")


COMMAND = Command("redo", "bring back changes that were undone", run=run, waits_for_turn=True)
