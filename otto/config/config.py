"""The whole configuration: keys, settings, routes and prices. They are read together, once for each turn.

The routes are the content of routes.json: the user's own endpoints, the models that are pinned to each seat,
and the endpoints that the user allows to see conversations.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from otto.config.endpoints import VENDORS, require_endpoint, usable_endpoints
from otto.config.env import EnvFile, Secrets
from otto.config.home import Home
from otto.config.prices import Price, load_prices
from otto.config.routes import Routes, load_routes
from otto.config.settings import Settings, load_settings
from otto.core.errors import ConfigError
from otto.core.models import Endpoint
from otto.masking.known_secrets import SecretSource, SecretValues


@dataclass(frozen=True)
class Config:
    """Everything that the user has configured, as it was at one moment."""

    settings: Settings
    routes: Routes
    # The endpoints that have the key or URL that they need.
    endpoints: Mapping[str, Endpoint]
    secrets: Secrets
    prices: Mapping[str, Price]
    # The names of the endpoints that may be sent a conversation.
    accepted: frozenset[str]
    # Whether the user has chosen no endpoint, so that Otto accepts the first one whose key is in the
    # environment.
    implicit: bool
    # The environment, merged with Otto's .env file.
    env: Mapping[str, str] = field(repr=False)

    @classmethod
    def load(
        cls,
        home: Home,
        environ: Mapping[str, str],
        host_keys: Mapping[str, str] | None = None,
        project: SecretSource | None = None,
    ) -> Self:
        """Read every configuration file.

        `host_keys` come from a program that embeds Otto, and count as keys that the user saved.
        `project` finds the secrets in open workspaces.
        """
        env_file = EnvFile.read(home)
        env = env_file.merged_with(environ)
        routes = load_routes(home)
        secrets = _collect_secrets(env_file, environ, routes, project)
        endpoints = usable_endpoints(routes, env)
        chosen = _chosen_endpoints(routes, saved_keys=env_file.merged_with(host_keys or {}))
        # The vendor Inception never supplies a default model, so choosing only it doesn't count as a choice.
        implicit = not chosen - {"inception"}
        fallback = list(endpoints)[:1] if implicit else []
        return cls(
            settings=load_settings(home, env),
            routes=routes,
            endpoints=endpoints,
            secrets=secrets,
            prices=load_prices(home),
            accepted=frozenset({*chosen, *routes.pinned_endpoints, *fallback}),
            implicit=implicit,
            env=env,
        )

    def endpoint(self, name: str) -> Endpoint:
        """The endpoint of this name. Raises `ConfigError`, which says what it lacks, if it can't be used."""
        return self.endpoints.get(name) or require_endpoint(name, self.routes, self.env)

    def has_endpoint(self, name: str) -> bool:
        try:
            self.endpoint(name)
        except ConfigError:
            return False
        return True


def known_keys(home: Home, environ: Mapping[str, str]) -> SecretValues:
    """The secrets to mask, for a command that needs no settings and must work while they are broken."""
    return _collect_secrets(EnvFile.read(home), environ, load_routes(home), None).values


def _collect_secrets(
    env_file: EnvFile, environ: Mapping[str, str], routes: Routes, project: SecretSource | None
) -> Secrets:
    # Setting `<NAME>_BASE_URL` makes an endpoint even if it isn't in routes.json, so its key is a secret too.
    variables = env_file.merged_with(environ)
    endpoints_with_url = [name.removesuffix("_BASE_URL") for name in variables if name.endswith("_BASE_URL")]
    return env_file.secrets(environ, [*routes.endpoints, *endpoints_with_url], project)


def _chosen_endpoints(routes: Routes, saved_keys: Mapping[str, str]) -> set[str]:
    """The endpoints that the user set up in Otto itself, whether or not they work right now."""
    vendors_with_key = {
        name for name, vendor in VENDORS.items() if any(saved_keys.get(key) for key in vendor.key_variables)
    }
    custom = {name for name in routes.endpoints if name not in VENDORS}
    return {*routes.accepted, *vendors_with_key, *custom}
