"""`/setup`: add API keys and models."""

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    await ui.set_up()


COMMAND = Command("setup", "keys and models", run_in_terminal=run, aliases=("login",))
