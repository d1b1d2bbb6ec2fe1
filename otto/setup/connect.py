"""What a person can connect, and saving what they typed."""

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

LOCAL_MODEL_ENDPOINT = "this-computer"

EndpointKind = Literal["key", "url", "new", "served"]


@dataclass(frozen=True)
class EndpointOption:
    """A row of the setup screen. `kind` says what it needs; `address` is its URL or model file."""

    name: str
    label: str
    kind: EndpointKind
    address: str = ""
    connected: bool = False
    key_hint: str = ""


@dataclass(frozen=True)
class EndpointForm:
    """What was typed for a slot. An empty key keeps the one in use."""

    option: EndpointOption
    address: str = ""
    name: str = ""
    key: str = field(default="", repr=False)


def key_hint(key: str | None) -> str:
    """Four characters of a short key would be too much of it."""
    return "" if not key else f"…{key[-4:]}" if len(key) >= 12 else "…"


def key_variables(name: str) -> tuple[str, ...]:
    """The variables that can hold an endpoint's key, with the main one first."""
    return VENDORS[name].key_variables if name in VENDORS else (variable_name(name, "API_KEY"),)


def endpoint_options(config: Config, environ: Mapping[str, str]) -> list[EndpointOption]:
    def slot(name: str, label: str, kind: EndpointKind, default: str) -> EndpointOption:
        entry, endpoint = config.routes.endpoints.get(name, EndpointConfig()), config.endpoints.get(name)
        key_name = endpoint.key_variable if endpoint else variable_name(name, "API_KEY")
        hint = key_hint(trim(config.env.get(key_name, "")))
        if hint and environ.get(key_name, "").strip():
            hint += " from the environment"
        address = entry.serve or config.env.get(variable_name(name, "BASE_URL")) or entry.base_url or default
        return EndpointOption(
            name, entry.label or label, "served" if entry.serve else kind, address, bool(endpoint), hint
        )

    # Inception's service is closing, so it is shown only to those who have a key already.
    vendors = [name for name in VENDORS if name != "inception" or name in config.endpoints]
    own = [name for name in config.routes.endpoints if name not in (*VENDORS, *PRESETS, LOCAL_MODEL_ENDPOINT)]
    return [
        *(slot(name, VENDORS[name].label, "key", "") for name in vendors),
        *(slot(name, name, "url", "") for name in own),
        *(slot(name, p.label, "url" if p.local else "key", p.base_url) for name, p in PRESETS.items()),
        EndpointOption("", "Another URL", "new"),
        slot(LOCAL_MODEL_ENDPOINT, "Run a model on this computer", "served", ""),
    ]


def endpoint_from_form(draft: EndpointForm, config: Config) -> Endpoint:
    """What the draft would give once saved, as far as the draft decides it."""
    name, entry = _entry(draft, config.routes)
    env = dict(config.env)
    if draft.option.kind in ("url", "new"):
        env.pop(variable_name(name, "BASE_URL"), None)
    if key := clean_key(draft.key):
        env[variable_name(name, "API_KEY")] = key
    elif (
        draft.option.kind == "key"
        and name not in config.endpoints
        and not env.get(variable_name(name, "API_KEY"))
    ):
        raise ConfigError(f"Paste your {draft.option.label} key first.")
    return require_endpoint(name, Routes({name: entry}), env)


def save_endpoint(draft: EndpointForm, home: Home, environ: Mapping[str, str]) -> str:
    """Save and accept the endpoint. Returns a warning if the environment overrides what was saved."""
    routes = load_routes(home)
    name, entry = _entry(draft, routes)
    endpoints = {**routes.endpoints} | ({name: entry} if entry != EndpointConfig() else {})
    key, key_name, url_name = (
        clean_key(draft.key),
        variable_name(name, "API_KEY"),
        variable_name(name, "BASE_URL"),
    )
    if key:
        save_variable(home, key_name, key)
    typed = {key_name: key, url_name: entry.base_url if draft.option.kind in ("url", "new") else ""}
    if typed[url_name] and read_env(home, {}).get(url_name):
        save_variable(home, url_name, entry.base_url or "")
    save_routes(
        home, replace(routes, endpoints=endpoints, accepted=tuple(dict.fromkeys([*routes.accepted, name])))
    )
    overridden = [
        n for n, value in typed.items() if value and trim(environ.get(n, "")).rstrip("/") not in ("", value)
    ]
    if not overridden:
        return ""
    return (
        f"Saved, but {' and '.join(overridden)} in the environment overrides it. Unset that and restart Otto."
    )


def remove_endpoint(name: str, home: Home) -> None:
    routes = load_routes(home)
    if seats := [seat for seat, models in routes.pins.items() if any(m.endpoint == name for m in models)]:
        raise ConfigError(f"It is pinned to {', '.join(seats)}. Unpin that first.")
    saved = read_env(home, {})
    for key_name in VENDORS[name].key_variables if name in VENDORS else (variable_name(name, "API_KEY"),):
        if saved.get(key_name):
            save_variable(home, key_name, "")
    endpoints = {other: entry for other, entry in routes.endpoints.items() if other != name}
    save_routes(
        home, replace(routes, endpoints=endpoints, accepted=tuple(a for a in routes.accepted if a != name))
    )


def _entry(draft: EndpointForm, routes: Routes) -> tuple[str, EndpointConfig]:
    slot = draft.option
    entry = routes.endpoints.get(slot.name, EndpointConfig())
    if find_pasted_key(f"{draft.address} {draft.name}"):
        raise ConfigError("There is a key in that field. Take it out, and put it in the Key field.")
    if slot.kind == "served":
        source = trim(draft.address)
        if not source:
            raise ConfigError("Name a GGUF file or a Hugging Face id.")
        return slot.name, replace(entry, serve=source if parse_hub_id(source) else _absolute(source))
    if slot.kind == "key":
        return slot.name, entry if slot.name in VENDORS else replace(entry, base_url=clean_url(slot.address))
    url = clean_url(draft.address)
    return slot.name or _new_name(draft.name, url, routes), replace(entry, base_url=url)


def _absolute(path: str) -> str:
    try:
        return str(Path(path).expanduser().absolute())
    except RuntimeError:
        raise ConfigError("That path starts with the name of no user. Write it in full.") from None


def _new_name(typed: str, url: str, routes: Routes) -> str:
    # Names that differ only in punctuation would share a key's variable.
    taken = {variable_name(name, "") for name in (*VENDORS, *routes.endpoints)}
    if name := typed.strip().lower():
        if not ENDPOINT_NAME.fullmatch(name):
            raise ConfigError("A name takes letters, digits, - and _.")
        if variable_name(name, "") in taken:
            raise ConfigError(f"There is already an endpoint named {name}. Choose another name.")
        return name
    host = urlsplit(url).hostname or ""
    word = re.sub(r"[^a-z0-9-]", "", host.split(".")[-2:][0]).strip("-")
    base = "local" if is_local(host) or not word[:1].isalpha() else word
    names = (base if number == 1 else f"{base}{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if variable_name(name, "") not in taken)
