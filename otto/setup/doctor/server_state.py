"""What a self-hosted server has loaded, which its OpenAI-style list rarely says."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from otto.core.models import Endpoint
from otto.providers.json_access import loads, nested_count, nested_flag, nested_value
from otto.routing.router import ASSUMED_WINDOW
from otto.setup.doctor.finding import DoctorCheck, Finding

SMALL_WINDOW = 16_384
ASK_SECONDS = 5
_MAX_BYTES = 4 * 2**20


@dataclass(frozen=True)
class LoadedModel:
    """None means that the server doesn't say. `enlarge` tells how to raise its window."""

    window: int | None = None
    supports_tools: bool | None = None
    how_to_enlarge: str = "Load the model with a larger context, or pin a model that has one."


async def query_loaded_model(endpoint: Endpoint, model: str, client: httpx2.AsyncClient) -> LoadedModel:
    props, ollama, studio, older_studio = await asyncio.gather(
        # A llama-server that routes between several models needs the name.
        _get(endpoint, client, "props", model=model),
        *(_get(endpoint, client, path) for path in ("api/ps", "api/v1/models", "api/v0/models")),
    )
    window = nested_count(props, "default_generation_settings", "n_ctx")
    tools = nested_flag(props, "chat_template_caps", "supports_tools")
    if window or tools is not None:
        return LoadedModel(window or None, tools, "Start llama-server with -c 32768 or more.")
    for entry in _items(ollama, "models"):
        if nested_value(entry, "name") in (model, f"{model}:latest") and (
            window := nested_count(entry, "context_length")
        ):
            return LoadedModel(
                window, how_to_enlarge="Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more."
            )
    windows = [
        nested_count(instance, "config", "context_length")
        for entry in _items(studio, "models")
        for instance in _items(entry, "loaded_instances")
        if model in (nested_value(entry, "key"), nested_value(instance, "id"))
    ]
    windows += [
        nested_count(e, "loaded_context_length")
        for e in _items(older_studio, "data")
        if nested_value(e, "id") == model
    ]
    if window := next(filter(None, windows), 0):
        return LoadedModel(
            window, how_to_enlarge="Load the model in LM Studio with a context length of 32768 or more."
        )
    return LoadedModel()


def check_context_window(
    check: DoctorCheck, endpoint: Endpoint, loaded: LoadedModel, believed: int | None
) -> Finding:
    """`believed` is the window that Otto would work with, where it knows one."""
    setting = f'"context_window" for {endpoint.name} in routes.json'
    window, used = loaded.window or believed, believed or ASSUMED_WINDOW
    if not window:
        return check.warn(f"The server doesn't say, so Otto assumes {used:,} tokens.", f"Set {setting}.")
    size = f"{window:,} tokens" + (" are loaded" if loaded.window else "")
    if window < used:
        source = "routes.json says" if endpoint.context_window else "Otto assumes"
        fix = f"Set {setting} to {window}."
        if window < SMALL_WINDOW:
            fix = f"{loaded.how_to_enlarge} Then set {setting} to match."
        return check.warn(f"{size}, but {source} {used:,}: a long conversation will be cut or refused.", fix)
    if window < SMALL_WINDOW:
        return check.warn(f"{size}, which a few files will fill.", loaded.how_to_enlarge)
    return check.ok(f"{size}.")


def _items(value: object, name: str) -> list[Any]:
    found = nested_value(value, name)
    return found if isinstance(found, list) else []


async def _get(endpoint: Endpoint, client: httpx2.AsyncClient, path: str, **query: str) -> Any:
    url = f"{endpoint.base_url.removesuffix('/v1')}/{path}"
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    data = b""
    with suppress(httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError):
        async with (
            asyncio.timeout(ASK_SECONDS),
            client.stream("GET", url, params=query, headers=headers) as response,
            aclosing(response.aiter_bytes()) as pieces,
        ):
            while response.is_success and len(data) < _MAX_BYTES and (piece := await anext(pieces, b"")):
                data += piece
        return loads(data.decode())
    return None
