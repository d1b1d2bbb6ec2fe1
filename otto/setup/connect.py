"""The endpoints that setup offers, and checking, saving and removing what the user enters for one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from otto.config.config import Config
from otto.config.endpoints import VENDORS, require_endpoint, variable_name
from otto.config.env import read_env, save_variable
from otto.config.home import Home
from otto.config.normalize import clean_key, clean_url, trim
from otto.config.presets import PRESETS, find_pasted_key
from otto.config.routes import ENDPOINT_NAME, EndpointConfig, Routes, load_routes, save_routes
from otto.core.errors import ConfigError
from otto.core.models import Endpoint
from otto.net.proxy import is_local
from otto.setup.llama_cpp import parse_hub_id

# The name of the endpoint for a model that Otto runs itself.
LOCAL_MODEL_ENDPOINT = "this-computer"
# A key's last four characters are shown only if it is at least this long. They would reveal too much of a
# shorter key.
_MIN_HINTED_KEY_CHARS = 12

# What the user must enter: a key, the URL of a known server, the URL of a new one, or a model to run.
EndpointKind = Literal["key", "url", "new", "served"]


@dataclass(frozen=True)
class EndpointOption:
    """An endpoint in the setup screen's list. `address` is its URL, or the model that Otto runs for it."""

    name: str
    label: str
    kind: EndpointKind
    address: str = ""
    connected: bool = False
    key_hint: str = ""

    @property
    def takes_url(self) -> bool:
        return self.kind in ("url", "new")


@dataclass(frozen=True)
class EndpointForm:
    """What the user entered for an endpoint. An empty `key` keeps the key that is in use."""

    option: EndpointOption
    address: str = ""
    name: str = ""
    key: str = field(default="", repr=False)


def key_ending(key: str) -> str:
    """The last four characters of a key, or nothing if it is too short for them to be shown safely."""
    return key[-4:] if len(key) >= _MIN_HINTED_KEY_CHARS else ""


def key_hint(key: str | None) -> str:
    """What to show in place of a key, such as "…cdef". It is empty if there is no key."""
    return f"…{key_ending(key)}" if key else ""


def key_variables(name: str) -> tuple[str, ...]:
    """The variables that can hold an endpoint's key, with the main one first."""
    return VENDORS[name].key_variables if name in VENDORS else (variable_name(name, "API_KEY"),)


def endpoint_options(config: Config, environ: Mapping[str, str]) -> list[EndpointOption]:
    """The setup screen's list: vendors, the user's own servers, presets, a new URL and a local model.

    A preset is a well-known server whose URL is built into Otto.
    """

    def option(name: str, label: str, kind: EndpointKind, default_address: str = "") -> EndpointOption:
        entry = config.routes.endpoints.get(name, EndpointConfig())
        endpoint = config.endpoints.get(name)
        key_variable = endpoint.key_variable if endpoint else variable_name(name, "API_KEY")
        hint = key_hint(trim(config.env.get(key_variable, "")))
        if hint and environ.get(key_variable, "").strip():
            hint += " from the environment"
        url = config.env.get(variable_name(name, "BASE_URL")) or entry.base_url
        return EndpointOption(
            name=name,
            label=entry.label or label,
            kind="served" if entry.serve else kind,
            address=entry.serve or url or default_address,
            connected=bool(endpoint),
            key_hint=hint,
        )

    # The vendor Inception is closing its service, so it is shown only to users who already have a key.
    vendors = [name for name in VENDORS if name != "inception" or name in config.endpoints]
    built_in_names = (*VENDORS, *PRESETS, LOCAL_MODEL_ENDPOINT)
    return [
        *(option(name, VENDORS[name].label, "key") for name in vendors),
        *(option(name, name, "url") for name in config.routes.endpoints if name not in built_in_names),
        *(
            option(name, preset.label, "url" if preset.local else "key", preset.base_url)
            for name, preset in PRESETS.items()
        ),
        EndpointOption("", "Another URL", "new"),
        option(LOCAL_MODEL_ENDPOINT, "Run a model on this computer", "served"),
    ]


def endpoint_from_form(form: EndpointForm, config: Config) -> Endpoint:
    """The endpoint that the form describes, so that it can be tested before anything is saved."""
    name, entry = _routes_entry(form, config.routes)
    env = dict(config.env)
    if form.option.takes_url:
        # The endpoint's BASE_URL variable would override the URL that the user typed.
        env.pop(variable_name(name, "BASE_URL"), None)
    key_variable = variable_name(name, "API_KEY")
    if key := clean_key(form.key):
        env[key_variable] = key
    elif form.option.kind == "key" and name not in config.endpoints and not env.get(key_variable):
        raise ConfigError(f"Paste your {form.option.label} key first.")
    return require_endpoint(name, Routes({name: entry}), env)


def save_endpoint(form: EndpointForm, home: Home, environ: Mapping[str, str]) -> str:
    """Save the endpoint, and add it to those that Otto may send conversations to.

    Return a warning if an environment variable overrides the saved key or URL, and otherwise "".
    """
    routes = load_routes(home)
    name, entry = _routes_entry(form, routes)
    new_values = {}
    if key := clean_key(form.key):
        key_variable = variable_name(name, "API_KEY")
        new_values[key_variable] = key
        save_variable(home, key_variable, key)
    if form.option.takes_url and entry.base_url:
        url_variable = variable_name(name, "BASE_URL")
        new_values[url_variable] = entry.base_url
        # The URL belongs in routes.json, but an older one in .env would override it.
        if read_env(home, {}).get(url_variable):
            save_variable(home, url_variable, entry.base_url)
    endpoints = dict(routes.endpoints)
    if entry != EndpointConfig():
        endpoints[name] = entry
    accepted = tuple(dict.fromkeys([*routes.accepted, name]))
    save_routes(home, replace(routes, endpoints=endpoints, accepted=accepted))
    return _override_warning(new_values, environ)


def remove_endpoint(name: str, home: Home) -> None:
    """Remove an endpoint and its saved key. This is refused while a seat is pinned to it."""
    routes = load_routes(home)
    pinned_seats = [
        seat for seat, models in routes.pins.items() if any(model.endpoint == name for model in models)
    ]
    if pinned_seats:
        raise ConfigError(f"{name} is pinned to {', '.join(pinned_seats)}. Unpin those seats first.")
    saved_variables = read_env(home, {})
    for variable in key_variables(name):
        if saved_variables.get(variable):
            save_variable(home, variable, "")
    endpoints = {other: entry for other, entry in routes.endpoints.items() if other != name}
    accepted = tuple(other for other in routes.accepted if other != name)
    save_routes(home, replace(routes, endpoints=endpoints, accepted=accepted))


def _override_warning(new_values: Mapping[str, str], environ: Mapping[str, str]) -> str:
    overridden = [
        variable
        for variable, value in new_values.items()
        if trim(environ.get(variable, "")).rstrip("/") not in ("", value)
    ]
    if not overridden:
        return ""
    return (
        f"Saved, but {' and '.join(overridden)} in the environment overrides it. Unset that and restart Otto."
    )


def _routes_entry(form: EndpointForm, routes: Routes) -> tuple[str, EndpointConfig]:
    """Check the form, and return the endpoint's name and its entry for routes.json."""
    option = form.option
    entry = routes.endpoints.get(option.name, EndpointConfig())
    if find_pasted_key(f"{form.address} {form.name}"):
        raise ConfigError("There is a key in that field. Take it out, and put it in the Key field.")
    if option.kind == "served":
        source = trim(form.address)
        if not source:
            raise ConfigError("Name a GGUF file or a Hugging Face id.")
        return option.name, replace(entry, serve=source if parse_hub_id(source) else _absolute_path(source))
    if option.kind == "key":
        if option.name not in VENDORS:
            entry = replace(entry, base_url=clean_url(option.address))
        return option.name, entry
    url = clean_url(form.address)
    return option.name or _name_for_new_endpoint(form.name, url, routes), replace(entry, base_url=url)


def _absolute_path(path: str) -> str:
    try:
        return str(Path(path).expanduser().absolute())
    except RuntimeError:
        raise ConfigError("The ~ in that path names no known user. Write the full path.") from None


def _name_for_new_endpoint(typed_name: str, url: str, routes: Routes) -> str:
    """Check and return the name that the user typed. If it is empty, make an unused name from the URL."""
    # Names that differ only in punctuation would share one key variable, so compare the variables' prefixes.
    taken_prefixes = {variable_name(name, "") for name in (*VENDORS, *routes.endpoints)}
    if name := typed_name.strip().lower():
        if not ENDPOINT_NAME.fullmatch(name):
            raise ConfigError("A name can have only letters, digits, - and _.")
        if variable_name(name, "") in taken_prefixes:
            raise ConfigError(f"There is already an endpoint named {name}. Choose another name.")
        return name
    base_name = _name_from_host(urlsplit(url).hostname or "")
    name = base_name
    number = 1
    while variable_name(name, "") in taken_prefixes:
        number += 1
        name = f"{base_name}{number}"
    return name


def _name_from_host(host: str) -> str:
    """Make an endpoint's name from a host name.

    The name is "example" for api.example.com, and "local" for this machine or an IP address.
    """
    labels = host.split(".")
    main_label = labels[-2] if len(labels) > 1 else labels[0]
    name = re.sub(r"[^a-z0-9-]", "", main_label).strip("-")
    return "local" if is_local(host) or not name[:1].isalpha() else name
