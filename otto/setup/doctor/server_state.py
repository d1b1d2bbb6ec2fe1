"""Asking a self-hosted server what context window it has loaded, and `otto doctor`'s check of that size.

The OpenAI-style list of models rarely gives the size, so llama-server, Ollama and LM Studio are each asked
through their own API.
"""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass

import httpx2

from otto.core.models import Endpoint
from otto.providers.json_access import loads, nested_count, nested_flag, nested_value
from otto.routing.router import ASSUMED_WINDOW
from otto.setup.doctor.finding import DoctorCheck, Finding

# A smaller window than this gets a warning.
SMALL_WINDOW_TOKENS = 16_384
REQUEST_SECONDS = 5
_MAX_RESPONSE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class LoadedModel:
    """What a server says about a model that it has loaded. None means that it doesn't say."""

    window: int | None = None
    supports_tools: bool | None = None
    how_to_enlarge: str = "Load the model with a larger context, or pin a model that has one."


async def query_loaded_model(endpoint: Endpoint, model: str, client: httpx2.AsyncClient) -> LoadedModel:
    """Ask the server about the model. The kind of server is unknown, so every kind's API is tried."""
    llama_props, ollama_models, studio_models, old_studio_models = await asyncio.gather(
        # A llama-server that serves several models needs the name.
        _get_json(endpoint, client, "props", model=model),
        _get_json(endpoint, client, "api/ps"),
        _get_json(endpoint, client, "api/v1/models"),
        _get_json(endpoint, client, "api/v0/models"),
    )
    window = nested_count(llama_props, "default_generation_settings", "n_ctx")
    supports_tools = nested_flag(llama_props, "chat_template_caps", "supports_tools")
    if window or supports_tools is not None:
        return LoadedModel(window or None, supports_tools, "Start llama-server with -c 32768 or more.")
    if window := _ollama_window(ollama_models, model):
        return LoadedModel(window, how_to_enlarge="Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more.")
    if window := _lm_studio_window(studio_models, old_studio_models, model):
        advice = "Load the model in LM Studio with a context length of 32768 or more."
        return LoadedModel(window, how_to_enlarge=advice)
    return LoadedModel()


def check_context_window(
    check: DoctorCheck, endpoint: Endpoint, loaded: LoadedModel, known_window: int | None
) -> Finding:
    """Warn if the loaded window is small, or smaller than Otto believes it to be.

    `known_window` is the size that Otto has from routes.json or from the list of models, if any.
    """
    setting = f'"context_window" for {endpoint.name} in routes.json'
    actual_window = loaded.window or known_window
    window_in_use = known_window or ASSUMED_WINDOW
    if not actual_window:
        message = f"The server doesn't say how large its window is, so Otto assumes {window_in_use:,} tokens."
        return check.warn(message, f"Set {setting}.")
    size = f"{actual_window:,} tokens are loaded" if loaded.window else f"{actual_window:,} tokens"
    is_small = actual_window < SMALL_WINDOW_TOKENS
    if actual_window < window_in_use:
        source = "routes.json says" if endpoint.context_window else "Otto assumes"
        message = f"{size}, but {source} {window_in_use:,}: a long conversation will be cut or refused."
        if is_small:
            return check.warn(message, f"{loaded.how_to_enlarge} Then set {setting} to match.")
        return check.warn(message, f"Set {setting} to {actual_window}.")
    if is_small:
        return check.warn(f"{size}. Reading a few files will fill that.", loaded.how_to_enlarge)
    return check.ok(f"{size}.")


def _ollama_window(listing: object, model: str) -> int:
    """The model's window according to Ollama, or 0."""
    windows = (
        nested_count(item, "context_length")
        for item in _list_field(listing, "models")
        if nested_value(item, "name") in (model, f"{model}:latest")
    )
    return next(filter(None, windows), 0)


def _lm_studio_window(listing: object, old_listing: object, model: str) -> int:
    """The model's window according to either version of LM Studio's API, or 0."""
    windows = [
        nested_count(instance, "config", "context_length")
        for item in _list_field(listing, "models")
        for instance in _list_field(item, "loaded_instances")
        if model in (nested_value(item, "key"), nested_value(instance, "id"))
    ]
    windows += [
        nested_count(item, "loaded_context_length")
        for item in _list_field(old_listing, "data")
        if nested_value(item, "id") == model
    ]
    return next(filter(None, windows), 0)


def _list_field(value: object, name: str) -> list[object]:
    """The list in this field of a JSON object. It is empty if the JSON has any other shape."""
    field = nested_value(value, name)
    return field if isinstance(field, list) else []


async def _get_json(endpoint: Endpoint, client: httpx2.AsyncClient, path: str, **query: str) -> object:
    """The JSON at a path beside the endpoint's /v1, or None if there is none."""
    url = f"{endpoint.base_url.removesuffix('/v1')}/{path}"
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    body = b""
    with suppress(httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError):
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            client.stream("GET", url, params=query, headers=headers) as response,
            aclosing(response.aiter_bytes()) as chunks,
        ):
            if not response.is_success:
                return None
            async for chunk in chunks:
                body += chunk
                if len(body) >= _MAX_RESPONSE_BYTES:
                    break
        return loads(body.decode())
    return None
