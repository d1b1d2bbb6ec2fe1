"""`/copy`: put the last answer on the clipboard."""

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    await ui.copy_last_answer()


COMMAND = Command("copy", "copy the last answer", run_in_terminal=run)
