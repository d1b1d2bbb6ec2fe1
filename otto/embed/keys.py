"""Listing, setting and testing API keys for a host program.

These functions run on the core thread, which is the thread of Otto's event loop. See `otto.embed.bridge`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.core.errors import ConfigError

if TYPE_CHECKING:
    from otto.runtime.runtime import AgentRuntime


@dataclass(frozen=True)
class Key:
    """An API key that is set for an endpoint. `masked` shows at most its last four characters."""

    endpoint: str
    variable: str
    masked: str


@dataclass(frozen=True)
class Probe:
    """The result of testing an endpoint.

    `status` is ok, bad_key, no_credit, unreachable, tls, proxy, wrong_url, no_models or error.
    """

    ok: bool
    status: str
    message: str
    fix: str
    models: tuple[str, ...]


def list_keys(runtime: "AgentRuntime") -> list[Key]:
    from otto.setup.connect import key_hint

    return [
        Key(endpoint.name, endpoint.key_variable, masked=key_hint(endpoint.key))
        for endpoint in runtime.reload_config().endpoints.values()
        if endpoint.key
    ]


def set_key(runtime: "AgentRuntime", endpoint: str, key: str | None, *, in_memory: bool) -> None:
    """Set an endpoint's key, or remove it if `key` is None. Unless `in_memory`, it is saved in .env."""
    from otto.config.endpoints import VENDORS
    from otto.config.env import save_variable
    from otto.config.normalize import clean_key
    from otto.setup.connect import key_variables

    name = endpoint.strip().lower()
    config = runtime.reload_config()
    if name not in VENDORS:
        # This raises an error if there is no such endpoint.
        config.endpoint(name)
    new_key = "" if key is None else clean_key(key)
    if key is not None and not new_key:
        raise ConfigError("The key is empty. To remove one, pass None.")
    # Some vendors accept a key under several names. An old key must not remain under one of the other names.
    main_variable, *other_variables = key_variables(name)
    changes = {main_variable: new_key} | {other: "" for other in other_variables if config.env.get(other)}
    for variable, value in changes.items():
        if in_memory:
            runtime.host_environ[variable] = value
            runtime.environ[variable] = value
        else:
            save_variable(runtime.home, variable, value)
            # A value in the environment would override the saved one.
            runtime.environ.pop(variable, None)
    runtime.reload_config()


async def probe_key(runtime: "AgentRuntime", endpoint: str) -> Probe:
    """Test an endpoint and its key. Secrets are masked in the result's message."""
    from otto.masking.masker import mask
    from otto.setup.probe import probe_endpoint

    config = runtime.reload_config()
    result = await probe_endpoint(config.endpoint(endpoint.strip().lower()), runtime.gateway)
    return Probe(
        ok=result.ok,
        status=result.status,
        message=mask(result.message, config.secrets.values),
        fix=result.fix,
        models=tuple(model.name for model in result.models),
    )
