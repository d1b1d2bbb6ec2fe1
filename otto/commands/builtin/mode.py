"""`/mode`: set the kind of work that Otto does, which also picks the seat whose model does it."""

from collections.abc import Mapping

from otto.commands.command import Command
from otto.commands.frontend import Frontend
from otto.commands.setting_picker import SettingPicker
from otto.core.modes import MODES
from otto.runtime.session import AgentSession

_DESCRIPTIONS = {name: mode.description for name, mode in MODES.items()}


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    details = "How Otto works, and on which model. It doesn't change what Otto may do."
    name: str | None = argument.lower() or await ui.show(
        SettingPicker("Mode", _DESCRIPTIONS, session.mode, details)
    )
    if name:
        session.set_mode(name, ui.emit)
        await ui.say(f"{name}: {_DESCRIPTIONS[name]}", "status")


async def suggest(session: AgentSession, ui: Frontend) -> Mapping[str, str]:
    return _DESCRIPTIONS


COMMAND = Command("mode", "solve, plan, summarize or find", run=run, argument_hint="MODE", suggest=suggest)
