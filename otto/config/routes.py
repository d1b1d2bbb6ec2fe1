"""Reads and writes routes.json: custom endpoints, each seat's pinned models, and the accepted vendors."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args

from otto.config.files import read_text, unknown_name_message, write_private
from otto.config.home import Home
from otto.config.json_file import JsonFile
from otto.config.normalize import clean_url
from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from otto.core.models import Api
from otto.core.text import one_line, well_formed

VERSION = 1
SEATS = (
    "reason", "plan", "evaluate", "summarize", "chat_fast",
    "vision", "web", "code_complete", "code_edit",
)  # fmt: skip

ENDPOINT_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]*")


@dataclass(frozen=True)
class EndpointConfig:
    """One endpoint in routes.json.

    `serve` is a local model that Otto runs itself, given as a GGUF model file or a Hugging Face id.
    """

    base_url: str | None = None
    api: Api | None = None
    context_window: int | None = None
    label: str | None = None
    serve: str | None = None


@dataclass(frozen=True)
class Routes:
    """The content of routes.json."""

    endpoints: Mapping[str, EndpointConfig] = field(default_factory=dict)
    # For each pinned seat, the models to try, in order.
    pins: Mapping[str, tuple[ModelRef, ...]] = field(default_factory=dict)
    # The endpoints that the user has allowed to see conversations.
    accepted: tuple[str, ...] = ()

    @property
    def pinned_endpoints(self) -> list[str]:
        return [model.endpoint for models in self.pins.values() for model in models]


def load_routes(home: Home) -> Routes:
    text = read_text(home.routes_file)
    return _parse_routes(home.routes_file, text) if text.strip() else Routes()


def save_routes(home: Home, routes: Routes) -> None:
    """Replace routes.json."""
    # This raises if the present file has a mistake, so that the user's edits are never overwritten.
    load_routes(home)
    endpoints = {
        name: {key: value for key, value in asdict(config).items() if value is not None}
        for name, config in routes.endpoints.items()
    }
    pins = {
        seat: str(models[0]) if len(models) == 1 else [str(model) for model in models]
        for seat, models in routes.pins.items()
        if models
    }
    data = {"version": VERSION, "endpoints": endpoints, "pins": pins}
    if routes.accepted:
        data["accepted"] = list(routes.accepted)
    text = well_formed(json.dumps(data, indent=2, ensure_ascii=False)) + "\n"
    # This raises rather than save a file that Otto couldn't read again.
    _parse_routes(home.routes_file, text)
    write_private(home.routes_file, text)


def _parse_routes(path: Path, text: str) -> Routes:
    file = JsonFile(path, text, version=VERSION, top_level_keys=("endpoints", "pins", "accepted"))
    endpoints = file.require_object(("endpoints",), file.top.get("endpoints", {}))
    pins = file.require_object(("pins",), file.top.get("pins", {}))
    file.reject_unknown_keys(("pins",), pins, "seat", SEATS)
    accepted = file.top.get("accepted", [])
    if not isinstance(accepted, list) or not all(isinstance(name, str) for name in accepted):
        raise file.error_at(("accepted",), '`accepted` must list endpoints, such as ["anthropic", "openai"].')
    return Routes(
        {name: _parse_endpoint(file, name, value) for name, value in endpoints.items()},
        {seat: _parse_pin(file, seat, value) for seat, value in pins.items()},
        tuple(dict.fromkeys(name.strip().lower() for name in accepted)),
    )


def _parse_endpoint(file: JsonFile, name: str, value: object) -> EndpointConfig:
    keys = ("endpoints", name)
    if not ENDPOINT_NAME.fullmatch(name):
        raise file.error_at(
            keys, f"`{one_line(name, 60)}` can't name an endpoint. Use letters, digits, - and _."
        )
    data = file.require_object(keys, value, '"base_url": "…"')
    if key_field := next((key for key in data if key in ("api_key", "apikey", "key")), None):
        raise file.error_at((*keys, key_field), "keys don't go here. Put it in .env as <NAME>_API_KEY.")
    file.reject_unknown_keys(keys, data, "endpoint field", [item.name for item in fields(EndpointConfig)])
    for key, item in data.items():
        try:
            data[key] = _parse_endpoint_field(key, item)
        except ConfigError as error:
            raise file.error_at((*keys, key), str(error)) from None
    return EndpointConfig(**data)


def _parse_pin(file: JsonFile, seat: str, value: object) -> tuple[ModelRef, ...]:
    names: list[Any] = value if isinstance(value, list) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise file.error_at(
            ("pins", seat), f'`{seat}` must be "ENDPOINT:MODEL" or a list of them. Remove it to unpin.'
        )
    try:
        return tuple(dict.fromkeys(map(ModelRef.parse, names)))
    except ValueError as error:
        raise file.error_at(("pins", seat), f"{one_line(str(error))}.") from None


def _parse_endpoint_field(key: str, value: object) -> object:
    if key == "context_window":
        if type(value) is not int or value < 1:
            raise ConfigError("`context_window` must be a whole number above 0, unquoted, such as 32768.")
        return value
    if not isinstance(value, str):
        raise ConfigError(f"`{key}` must be text. Put it in double quotes.")
    if key == "api":
        if (api := value.strip().lower()) not in get_args(Api):
            raise ConfigError(unknown_name_message("api", value, get_args(Api)))
        return api
    return clean_url(value) if key == "base_url" else value
