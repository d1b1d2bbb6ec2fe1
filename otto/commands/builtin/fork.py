"""`/fork`: copy this session and continue in the copy."""

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.commands.session_info import saved_session_id
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    original = saved_session_id(session)
    if await ui.open_session(session.runtime.store.fork(original)):
        await ui.say(f"This is a copy. The original is kept as session {original[:8]}.")


COMMAND = Command("fork", "go on in a copy of this session", run_in_terminal=run, waits_for_turn=True)
