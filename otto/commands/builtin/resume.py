"""`/resume`: pick a saved session and continue it."""

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    chosen = await ui.choose_session()
    if chosen and chosen != session.log.id:
        await ui.open_session(chosen)


COMMAND = Command(
    "resume", "browse sessions", run_in_terminal=run, aliases=("sessions",), waits_for_turn=True
)
