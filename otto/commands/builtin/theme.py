"""`/theme`: change the chat's colours, for this run and later ones."""

from collections.abc import Mapping

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.commands.setting_picker import SettingPicker, require_known
from otto.runtime.session import AgentSession


class ThemePicker(SettingPicker):
    """The themes to pick from. The full-screen chat previews each one."""


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    name: str | None = argument.lower() or await ui.show(ThemePicker("Theme", ui.themes, ui.current_theme))
    if not name:
        return
    # "dark" and "light" are short for Otto's own two themes.
    if f"otto-{name}" in ui.themes:
        name = f"otto-{name}"
    await ui.use_theme(require_known(name, ui.themes, "theme"))


async def suggest(session: AgentSession, ui: TerminalFrontend) -> Mapping[str, str]:
    return ui.themes


COMMAND = Command("theme", "change the colours", run_in_terminal=run, argument_hint="NAME", suggest=suggest)
