"""A session's permissions, model and effort, as the client's selectors."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from acp import schema

from otto.commands import session_actions
from otto.core.errors import ConfigError, OttoError
from otto.core.options import PERMISSIONS
from otto.core.text import one_line
from otto.runtime.session import AgentSession
from otto.servers.acp.update_sender import UpdateSender


class Settings:
    def __init__(self, session: AgentSession, channel: UpdateSender) -> None:
        self._session, self._channel = session, channel
        self._models = [
            str(model) for model in session_actions.session_router(session).resolve("reason").models
        ]

    def modes(self) -> schema.SessionModeState:
        modes = [
            schema.SessionMode(id=name, name=name.capitalize(), description=f"Otto {does}")
            if name != "full"
            else schema.SessionMode(id=name, name="Full", description=does.capitalize())
            for name, does in PERMISSIONS.items()
        ]
        return schema.SessionModeState(current_mode_id=self._session.permission_mode, available_modes=modes)

    def options(self) -> list[Any]:
        """A client that knows these ignores `modes`, so the permissions are here as well."""
        chosen = self._session.options
        model = str(chosen.model or session_actions.AUTO)
        models = {session_actions.AUTO: "Otto chooses for each seat"} | dict.fromkeys(
            [*self._models, model], ""
        )
        modes = {mode.id: mode.description or "" for mode in self.modes().available_modes}
        efforts = dict.fromkeys(session_actions.EFFORTS, "")
        return [
            _select("permissions", "mode", self._session.permission_mode, modes),
            _select("model", "model", model, models),
            _select("effort", "thought_level", chosen.effort or session_actions.AUTO, efforts),
        ]

    async def list_models(self) -> None:
        """Endpoints can be slow, so a session opens first and its list of models follows."""
        with suppress(OttoError):
            if (models := await session_actions.list_models(self._session)) != self._models:
                self._models = models
                self._channel.send(schema.ConfigOptionUpdate(config_options=self.options()))

    async def change(self, name: str, value: str) -> str:
        """Returns what to tell the person."""
        if name == "model":
            said = await session_actions.use_model(self._session, value)
        elif name == "effort":
            said = session_actions.use_effort(self._session, value)
        elif name != "permissions":
            raise ConfigError(f"There is no option '{one_line(name, 40)}'. Use permissions, model or effort.")
        elif mode := next((mode for mode in PERMISSIONS if mode == value.strip().lower()), None):
            self._session.set_permission_mode(mode)
            self._channel.send(schema.CurrentModeUpdate(current_mode_id=mode))
            said = f"{mode}: {PERMISSIONS[mode]}"
        else:
            raise ConfigError(
                f"There is no mode '{one_line(value, 40)}'. Use one of: {', '.join(PERMISSIONS)}."
            )
        self._channel.send(schema.ConfigOptionUpdate(config_options=self.options()))
        return said


def _select(
    name: str, category: str, now: str, values: Mapping[str, str]
) -> schema.SessionConfigOptionSelect:
    options = [
        schema.SessionConfigSelectOption(value=value, name=value, description=about or None)
        for value, about in values.items()
    ]
    return schema.SessionConfigOptionSelect(
        type="select", id=name, name=name.capitalize(), category=category, current_value=now, options=options
    )
