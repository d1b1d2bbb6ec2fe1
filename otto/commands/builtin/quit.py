"""`/quit`: leave the chat."""

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    await ui.quit()


COMMAND = Command("quit", "leave", run_in_terminal=run, aliases=("exit",))
