"""Keys, settings and routes, read together so that a turn sees one state of them."""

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
    """Only `accepted` endpoints may see a conversation.

    With `implicit`, the person has chosen none, and the first key in the environment stands in.
    """

    settings: Settings
    routes: Routes
    endpoints: Mapping[str, Endpoint]
    secrets: Secrets
    prices: Mapping[str, Price]
    accepted: frozenset[str]
    implicit: bool
    env: Mapping[str, str] = field(repr=False)

    @classmethod
    def load(
        cls,
        home: Home,
        environ: Mapping[str, str],
        host_keys: Mapping[str, str] | None = None,
        project: SecretSource | None = None,
    ) -> Self:
        """Keys that a host `handed` over count as saved ones. `project` finds the secrets in workspaces."""
        file = EnvFile.read(home)
        env = file.merged_with(environ)
        routes = load_routes(home)
        hidden = _secrets(file, environ, routes, project)
        endpoints = usable_endpoints(routes, env)
        given = _given(routes, saved=file.merged_with(host_keys or {}))
        # Inception is never a default, so its key doesn't displace another.
        implicit = not given - {"inception"}
        stand_in = list(endpoints)[:1] if implicit else []
        accepted = frozenset({*given, *routes.pinned_endpoints, *stand_in})
        return cls(
            load_settings(home, env), routes, endpoints, hidden, load_prices(home), accepted, implicit, env
        )

    def endpoint(self, name: str) -> Endpoint:
        return self.endpoints.get(name) or require_endpoint(name, self.routes, self.env)

    def has_endpoint(self, name: str) -> bool:
        try:
            self.endpoint(name)
        except ConfigError:
            return False
        return True


def known_keys(home: Home, environ: Mapping[str, str]) -> SecretValues:
    """For a command that needs no settings, and must work while they are broken."""
    return _secrets(EnvFile.read(home), environ, load_routes(home), None).values


def _secrets(
    file: EnvFile, environ: Mapping[str, str], routes: Routes, project: SecretSource | None
) -> Secrets:
    # `<NAME>_BASE_URL` alone makes an endpoint that `-m` can name, so its key is a secret too.
    by_url = [
        name.removesuffix("_BASE_URL") for name in file.merged_with(environ) if name.endswith("_BASE_URL")
    ]
    return file.secrets(environ, [*routes.endpoints, *by_url], project)


def _given(routes: Routes, saved: Mapping[str, str]) -> set[str]:
    """The endpoints that the person gave to Otto itself, whether or not they work right now."""
    keyed = {name for name, vendor in VENDORS.items() if any(saved.get(key) for key in vendor.key_variables)}
    return {*routes.accepted, *keyed, *(name for name in routes.endpoints if name not in VENDORS)}
