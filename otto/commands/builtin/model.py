"""`/model`: choose the model for the rest of this session."""

from collections.abc import Mapping
from dataclasses import replace

from otto.commands.command import Command
from otto.commands.frontend import Frontend
from otto.commands.session_info import WORKER_SEAT, session_router
from otto.commands.setting_picker import SettingPicker
from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from otto.core.text import listing, one_line
from otto.runtime.session import AgentSession

# The name that hands the choice of model back to Otto.
AUTO_MODEL = "auto"


class ModelPicker(SettingPicker):
    """The models to pick from.

    Endpoints can be slow to list theirs, so the list is loaded only when the picker is shown.
    """

    async def load_values(self, session: AgentSession) -> Mapping[str, str]:
        return await model_choices(session)

    async def show_plain(self, session: AgentSession, ui: Frontend) -> str | None:
        # A long plain list is cut short, so "auto" moves to its top.
        auto_first = {AUTO_MODEL: "", **await self.load_values(session)}
        return await SettingPicker(self.title, auto_first, self.current).show_plain(session, ui)


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    current = str(session.options.model or AUTO_MODEL)
    name: str | None = argument or await ui.show(
        ModelPicker("Model for this session", values={}, current=current)
    )
    if name:
        await ui.say("Listing models…", "progress")
        await ui.say(await use_model(session, name))


async def model_choices(session: AgentSession) -> Mapping[str, str]:
    return {**dict.fromkeys(await list_models(session), ""), AUTO_MODEL: "let Otto choose"}


async def list_models(session: AgentSession) -> list[str]:
    """The models of every endpoint that is set up and answers, starting with those that Otto would use."""
    router = session_router(session)
    catalogue = router.gateway.catalogue
    endpoints = router.endpoints
    await router.refresh_listings(name for name in endpoints if catalogue.listing(endpoints[name]) is None)
    preferred = [str(model) for model in router.resolve(WORKER_SEAT).models]
    listed = [f"{name}:{model}" for name in endpoints for model in catalogue.listing(endpoints[name]) or ()]
    return list(dict.fromkeys([*preferred, *listed]))


async def use_model(session: AgentSession, name: str) -> str:
    """Use this model from the next turn on. Part of a name is enough. Returns what to tell the user."""
    name = name.strip()
    if name.lower() == AUTO_MODEL:
        session.options = replace(session.options, model=None)
        return "Otto chooses the models again."
    endpoint, colon, _ = name.partition(":")
    if not (colon and session.runtime.config.has_endpoint(endpoint.strip().lower())):
        name = await _complete_name(session, name)
    try:
        options = replace(session.options, model=ModelRef.parse(name))
    except ValueError as error:
        raise ConfigError(f"{error}.") from None
    session.runtime.new_router(options).require_endpoint(WORKER_SEAT)
    session.options = options
    return f"This session now uses {options.model}."


async def _complete_name(session: AgentSession, part: str) -> str:
    """The full name of the only model whose name contains `part`. Raises unless there is exactly one.

    If `part` is exactly what follows the colon in some names, only those names count.
    """
    containing = [name for name in await list_models(session) if part.lower() in name.lower()]
    exact = [name for name in containing if name.lower().endswith(f":{part.lower()}")]
    found = exact or containing
    if len(found) != 1:
        advice = f"It could be {listing(found)}." if found else "/model lists them."
        raise ConfigError(f"'{one_line(part, 60)}' doesn't name one model that is set up. {advice}")
    return found[0]


COMMAND = Command(
    "model",
    "use another model in this session",
    run=run,
    argument_hint="ENDPOINT:MODEL",
    suggest=lambda session, ui: model_choices(session),
    aliases=("models",),
)
