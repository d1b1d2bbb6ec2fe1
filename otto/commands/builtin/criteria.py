"""`/criteria`: edit the criteria that the running turn must meet."""

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    unsaved = await ui.edit_criteria()
    if unsaved is None:
        await ui.say("Criteria can be edited while a turn runs.", "status")
    elif unsaved:
        # The turn ended before the edits were saved, so they become a message that the user can send.
        await ui.put_back("\n- ".join(["Done means:", *unsaved]))


COMMAND = Command("criteria", "edit what done means", run_in_terminal=run)
