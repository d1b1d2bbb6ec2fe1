"""`/help`: list the commands, and the chat's keyboard shortcuts."""

from collections.abc import Sequence
from dataclasses import dataclass

from otto.commands.command import Command
from otto.commands.frontend import Frontend, ListOutput, View
from otto.commands.registry import available_commands
from otto.core.text import one_line
from otto.runtime.session import AgentSession


@dataclass(frozen=True)
class HelpView(View[None]):
    """The list of commands. A chat that has keyboard shortcuts lists those too."""

    commands: Sequence[Command]

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        rows = [f"/{command.name}: {one_line(command.description, 300)}" for command in self.commands]
        rows.append("!COMMAND: run it in the shell, and add its output to the conversation")
        await ui.say(ListOutput(rows))


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.show(HelpView(available_commands(session)))


COMMAND = Command("help", "keys and commands", run=run)
