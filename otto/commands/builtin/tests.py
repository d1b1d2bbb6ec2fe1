"""`/tests`: show the commands that Otto takes for the project's tests, or correct them for this workspace."""

from collections.abc import Sequence

from otto.commands.command import Command
from otto.commands.frontend import Frontend, ListOutput
from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.presentation import receipts
from otto.runtime.session import AgentSession

_HOW_TO_CORRECT = (
    "/tests COMMAND sets the command for this workspace. /tests none runs no tests, and /tests auto lets "
    "Otto find them."
)


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    from otto.runtime.chosen_tests import chosen_tests, correct_tests

    home, workspace = session.runtime.home, session.options.workspace
    if not workspace:
        raise ConfigError("This session has no workspace, so it has no tests.")
    if argument:
        correct_tests(home, workspace, [argument])
        await ui.say("Saved for this workspace. It applies from your next message.")
    await ui.say("Looking for the tests…", "progress")
    chosen = await chosen_tests(home, workspace)
    await _say_list(ui, chosen.heading, chosen.commands)
    if argument:
        return
    # A task also uses what the model ran and changed, so its choice can differ.
    end = receipts.latest_receipt(session.log.entries)
    used = end["tests"]["commands"] if end and "tests" in end else []
    if used and used != list(chosen.commands):
        await _say_list(ui, "The last task was tested with:", used)
    await ui.say(_HOW_TO_CORRECT)


async def _say_list(ui: Frontend, heading: str, commands: Sequence[str]) -> None:
    await ui.say(heading)
    if commands:
        await ui.say(ListOutput([one_line(command, 500) for command in commands]))


COMMAND = Command("tests", "show or correct how Otto runs the tests", run=run, argument_hint="COMMAND")
