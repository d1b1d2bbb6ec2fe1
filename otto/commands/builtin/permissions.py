"""`/permissions`: set what Otto may do without asking, and see the saved rules."""

from collections.abc import Mapping

from otto.commands.command import Command
from otto.commands.frontend import Frontend, ListOutput
from otto.commands.setting_picker import SettingPicker, require_known
from otto.core.options import PERMISSIONS
from otto.runtime.session import AgentSession

_DESCRIPTIONS = {str(mode): description for mode, description in PERMISSIONS.items()}


class PermissionsPicker(SettingPicker):
    """The permission modes to pick from, along with the saved rules."""

    async def show_plain(self, session: AgentSession, ui: Frontend) -> str | None:
        if rules := session.permissions.saved_rules():
            await ui.say("Saved rules. To change them, run `otto permissions` in another terminal.")
            await ui.say(ListOutput([str(rule) for rule in rules]))
        return await super().show_plain(session, ui)


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    name: str | None = argument or await ui.show(
        PermissionsPicker("Permissions", _DESCRIPTIONS, session.permission_mode)
    )
    if name:
        await ui.say(use_permission_mode(session, name), "status")


async def suggest(session: AgentSession, ui: Frontend) -> Mapping[str, str]:
    return _DESCRIPTIONS


def use_permission_mode(session: AgentSession, name: str) -> str:
    """Use this permission mode from the next tool call on. Returns what to tell the user."""
    mode = require_known(name, PERMISSIONS, "permission mode")
    session.set_permission_mode(mode)
    return f"{mode}: {PERMISSIONS[mode]}"


COMMAND = Command(
    "permissions",
    "what Otto may do unasked",
    run=run,
    argument_hint="MODE",
    suggest=suggest,
    aliases=("approvals",),
)
