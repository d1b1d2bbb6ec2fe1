"""`/compact`: shorten the conversation now, to make room in the model's context window."""

from otto.commands.command import Command
from otto.commands.frontend import Frontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    if not await session.compact(ui.emit):
        await ui.say("Nothing was compacted.", "status")


COMMAND = Command("compact", "make room in the context", run=run, waits_for_turn=True, activity="Compacting")
