"""A session's permission mode, model and effort, which the editor shows as menus called selectors."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from acp import schema

from otto.commands.builtin.effort import EFFORTS, current_effort, use_effort
from otto.commands.builtin.model import AUTO_MODEL, list_models, use_model
from otto.commands.builtin.permissions import use_permission_mode
from otto.commands.session_info import WORKER_SEAT, session_router
from otto.core.errors import ConfigError, OttoError
from otto.core.options import PERMISSIONS
from otto.core.text import one_line
from otto.runtime.session import AgentSession
from otto.servers.acp.update_sender import UpdateSender

# In `PERMISSIONS`, the text of every mode except `full` starts with a verb, so "Otto" goes in front.
_PERMISSION_DESCRIPTIONS = {
    str(mode): effect.capitalize() if mode == "full" else f"Otto {effect}"
    for mode, effect in PERMISSIONS.items()
}


class EditorSettings:
    """Keeps a session's settings and the editor's selectors in step, whichever of them is changed."""

    def __init__(self, session: AgentSession, sender: UpdateSender) -> None:
        self._session = session
        self._sender = sender
        self._models = [str(model) for model in session_router(session).resolve(WORKER_SEAT).models]
        self._announced_mode = session.permission_mode
        self._announced_options = self.config_options()

    def mode_state(self) -> schema.SessionModeState:
        """The permission modes, which the protocol calls the session's modes."""
        modes = [
            schema.SessionMode(id=mode, name=mode.capitalize(), description=description)
            for mode, description in _PERMISSION_DESCRIPTIONS.items()
        ]
        return schema.SessionModeState(current_mode_id=self._session.permission_mode, available_modes=modes)

    def config_options(self) -> list[Any]:
        """Describe the selectors for the editor.

        An editor that supports selectors ignores `mode_state`, so the permission mode is here too.
        """
        model = str(self._session.options.model or AUTO_MODEL)
        models = dict.fromkeys([AUTO_MODEL, *self._models, model], "")
        models[AUTO_MODEL] = "Otto chooses for each seat"
        return [
            _selector("permissions", "mode", self._session.permission_mode, _PERMISSION_DESCRIPTIONS),
            _selector("model", "model", model, models),
            _selector("effort", "thought_level", current_effort(self._session), EFFORTS),
        ]

    async def load_models(self) -> None:
        """Load the full list of models. Endpoints can be slow, so this runs after the session has opened."""
        with suppress(OttoError):
            self._models = await list_models(self._session)
            self.announce_changes()

    async def change(self, name: str, value: str) -> None:
        """Apply what the user chose in one of the selectors."""
        if name == "permissions":
            use_permission_mode(self._session, value)
        elif name == "model":
            await use_model(self._session, value)
        elif name == "effort":
            use_effort(self._session, value)
        else:
            raise ConfigError(f"There is no option '{one_line(name, 40)}'. Use permissions, model or effort.")
        self.announce_changes()

    def announce_changes(self) -> None:
        """Tell the editor of whatever has changed since it was last told."""
        if self._session.permission_mode != self._announced_mode:
            self._announced_mode = self._session.permission_mode
            self._sender.send(schema.CurrentModeUpdate(current_mode_id=self._announced_mode))
        options = self.config_options()
        if options != self._announced_options:
            self._announced_options = options
            self._sender.send(schema.ConfigOptionUpdate(config_options=options))


def _selector(
    name: str, category: str, current: str, descriptions: Mapping[str, str]
) -> schema.SessionConfigOptionSelect:
    options = [
        schema.SessionConfigSelectOption(value=value, name=value, description=description or None)
        for value, description in descriptions.items()
    ]
    return schema.SessionConfigOptionSelect(
        type="select",
        id=name,
        name=name.capitalize(),
        category=category,
        current_value=current,
        options=options,
    )
