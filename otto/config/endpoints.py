"""Builds the endpoints that Otto can call, from the built-in vendors, routes.json and the environment."""

import re
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from otto.config.files import unknown_name_message
from otto.config.normalize import clean_key, clean_url, trim
from otto.config.routes import EndpointConfig, Routes
from otto.core.errors import ConfigError
from otto.core.models import Api, Endpoint


class Vendor(NamedTuple):
    """A built-in model vendor. Its key is read from the first of `key_variables` that is set."""

    label: str
    api: Api
    base_url: str
    key_variables: tuple[str, ...]


VENDORS: Mapping[str, Vendor] = MappingProxyType(
    {
        "anthropic": Vendor("Anthropic", "anthropic", "https://api.anthropic.com", ("ANTHROPIC_API_KEY",)),
        "openai": Vendor("OpenAI", "responses", "https://api.openai.com/v1", ("OPENAI_API_KEY",)),
        "gemini": Vendor(
            "Gemini",
            "gemini",
            "https://generativelanguage.googleapis.com",
            ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        ),
        "inception": Vendor("Inception", "chat", "https://api.inceptionlabs.ai/v1", ("INCEPTION_API_KEY",)),
    }
)
# This is used as the URL of a model that Otto serves itself, because the real port is known only once the
# server has started.
_PLACEHOLDER_URL = "http://127.0.0.1/v1"
# Otto's clients for these API formats add the version to the URL, so it is removed from the user's URL.
_VERSION_SEGMENTS: Mapping[Api, str] = {"anthropic": "/v1", "gemini": "/v1beta"}


def variable_name(name: str, suffix: str) -> str:
    """The name of one of an endpoint's variables, such as MY_SERVER_API_KEY for `my-server`."""
    return f"{re.sub('[^A-Z0-9]', '_', name.upper())}_{suffix}"


def usable_endpoints(routes: Routes, env: Mapping[str, str]) -> dict[str, Endpoint]:
    """Vendors that have a key, then custom endpoints that have a URL. Broken ones are left out."""
    return {
        result.name: result
        for result in _try_configured_endpoints(routes, env)
        if isinstance(result, Endpoint)
    }


def endpoint_problems(routes: Routes, env: Mapping[str, str]) -> list[str]:
    """An error message for each endpoint that has a key or a URL, but can't be used."""
    return [
        str(result) for result in _try_configured_endpoints(routes, env) if isinstance(result, ConfigError)
    ]


def require_endpoint(name: str, routes: Routes, env: Mapping[str, str]) -> Endpoint:
    """The endpoint of this name. Raises `ConfigError` if its URL or key is missing or malformed."""
    name = name.lower()
    vendor = VENDORS.get(name)
    config = routes.endpoints.get(name, EndpointConfig())
    if config.serve:
        return Endpoint(
            name, "chat", _PLACEHOLDER_URL, context_window=config.context_window, serve=config.serve
        )
    url_variable = variable_name(name, "BASE_URL")
    url = _read_variable(url_variable, env, clean_url) or config.base_url
    if not url and vendor:
        url = vendor.base_url
    if not url:
        fix = f'set {url_variable}, or give it a "base_url" under "endpoints" in routes.json.'
        if name in routes.endpoints:
            raise ConfigError(f"The endpoint `{name}` has no URL: {fix}")
        known = dict.fromkeys([*VENDORS, *routes.endpoints])
        raise ConfigError(
            f"The model is on an {unknown_name_message('endpoint', name, known)} To add it, {fix}"
        )
    api = config.api or (vendor.api if vendor else "chat")
    url = url.removesuffix(_VERSION_SEGMENTS.get(api, ""))
    # Inception's own clients take this URL without its version, so the user may have left the version out.
    if name == "inception" and api == "chat" and not url.endswith("/v1"):
        url += "/v1"
    key_variable = _key_variable(name, env)
    key = _read_variable(key_variable, env, clean_key)
    if vendor and not key and url == vendor.base_url:
        names = " or ".join(vendor.key_variables)
        raise ConfigError(
            f"There is no key for {vendor.label}. Set {names}, in the environment or Otto's .env."
        )
    return Endpoint(name, api, url, key=key, key_variable=key_variable, context_window=config.context_window)


def _try_configured_endpoints(routes: Routes, env: Mapping[str, str]) -> Iterator[Endpoint | ConfigError]:
    """Each endpoint that the user has given a key or a URL, or the error that keeps it from being used."""
    vendors = [name for name in VENDORS if _is_set(_key_variable(name, env), env)]
    custom = [
        name
        for name, config in routes.endpoints.items()
        if name not in VENDORS
        and (config.base_url or config.serve or _is_set(variable_name(name, "BASE_URL"), env))
    ]
    for name in vendors + custom:
        try:
            yield require_endpoint(name, routes, env)
        except ConfigError as error:
            yield error


def _key_variable(name: str, env: Mapping[str, str]) -> str:
    names = VENDORS[name].key_variables if name in VENDORS else (variable_name(name, "API_KEY"),)
    return next((candidate for candidate in names if _is_set(candidate, env)), names[0])


def _is_set(name: str, env: Mapping[str, str]) -> bool:
    return bool(trim(env.get(name, "")))


def _read_variable(name: str, env: Mapping[str, str], clean: Callable[[str], str]) -> str | None:
    try:
        return clean(env[name]) if _is_set(name, env) else None
    except ConfigError as error:
        raise ConfigError(f"{name}: {error}") from None
