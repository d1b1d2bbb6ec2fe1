"""Setting, listing and trying keys, on the core's loop."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.core.errors import ConfigError

if TYPE_CHECKING:
    from otto.runtime.runtime import AgentRuntime


@dataclass(frozen=True)
class Key:
    """`masked` shows at most the key's last four characters."""

    endpoint: str
    variable: str
    masked: str


@dataclass(frozen=True)
class Probe:
    """`status` is ok, bad_key, no_credit, unreachable, tls, proxy, wrong_url, no_models or error."""

    ok: bool
    status: str
    message: str
    fix: str
    models: tuple[str, ...]


def list_keys(core: "AgentRuntime") -> list[Key]:
    from otto.setup.connect import key_hint

    endpoints = core.reload_config().endpoints.values()
    return [Key(one.name, one.key_variable, key_hint(one.key)) for one in endpoints if one.key]


def set_key(core: "AgentRuntime", endpoint: str, key: str | None, *, in_memory: bool) -> None:
    from otto.config.endpoints import VENDORS, variable_name
    from otto.config.env import save_variable
    from otto.config.normalize import clean_key

    name, config = endpoint.strip().lower(), core.reload_config()
    if name not in VENDORS:
        config.endpoint(name)
    value = "" if key is None else clean_key(key)
    if key is not None and not value:
        raise ConfigError("The key is empty. To remove one, pass None.")
    first, *others = VENDORS[name].key_variables if name in VENDORS else (variable_name(name, "API_KEY"),)
    for each, text in ((first, value), *((other, "") for other in others if config.env.get(other))):
        if in_memory:
            core.host_environ[each] = core.environ[each] = text
        else:
            save_variable(core.home, each, text)
            # The environment would win over the file.
            core.environ.pop(each, None)
    core.reload_config()


async def probe_key(core: "AgentRuntime", endpoint: str) -> Probe:
    from otto.masking.masker import mask
    from otto.setup.probe import probe_endpoint

    config = core.reload_config()
    found = await probe_endpoint(config.endpoint(endpoint.strip().lower()), core.gateway)
    message = mask(found.message, config.secrets.values)
    return Probe(found.ok, found.status, message, found.fix, tuple(model.name for model in found.models))
