"""`/new`: leave this session and start an empty one."""

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    await ui.open_session(None)


COMMAND = Command("new", "start a session", run_in_terminal=run, aliases=("clear",), waits_for_turn=True)
