"""`/effort`: set how hard the model thinks, for the rest of this session."""

from collections.abc import Mapping
from dataclasses import replace

from otto.commands.command import Command
from otto.commands.frontend import Frontend
from otto.commands.setting_picker import SettingPicker, require_known
from otto.runtime.session import AgentSession

# Each level of effort, with its description for the menus.
EFFORTS = {"auto": "what each seat asks for", "low": "", "medium": "", "high": "", "xhigh": "", "max": ""}


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    details = "How hard the model thinks, in this session. More is slower and costs more."
    level: str | None = argument or await ui.show(
        SettingPicker("Effort", EFFORTS, current_effort(session), details)
    )
    if level:
        await ui.say(use_effort(session, level))


async def suggest(session: AgentSession, ui: Frontend) -> Mapping[str, str]:
    return EFFORTS


def current_effort(session: AgentSession) -> str:
    return session.options.effort or "auto"


def use_effort(session: AgentSession, level: str) -> str:
    """Use this effort from the next turn on. Returns what to tell the user."""
    level = require_known(level, EFFORTS, "effort")
    session.options = replace(session.options, effort=level)
    return f"Effort is {level} from the next turn, if the model has that level."


COMMAND = Command("effort", "how hard the model thinks", run=run, argument_hint="LEVEL", suggest=suggest)
