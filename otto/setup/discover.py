"""Finding model servers that are already running on this computer."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

import httpx2

from otto.core.errors import ProviderError
from otto.core.models import Endpoint, ModelInfo
from otto.providers import open_provider

DEADLINE_SECONDS = 1.0


@dataclass(frozen=True)
class LocalServer:
    """A model server that answered. `models` has its chat models, and is empty if it has none yet."""

    name: str
    url: str
    models: tuple[ModelInfo, ...]


async def discover_local_servers(
    client: httpx2.AsyncClient, servers: Mapping[str, str], *, seconds: float = DEADLINE_SECONDS
) -> list[LocalServer]:
    """Return the servers that answer a request for their models within `seconds`. No API key is sent.

    `servers` maps each server's name to its base URL.
    """

    async def query(name: str, url: str) -> LocalServer | None:
        provider = open_provider(Endpoint(name, "chat", url), client, stall_seconds=seconds)
        try:
            async with asyncio.timeout(seconds):
                models = await provider.models()
        except (ProviderError, TimeoutError):
            return None
        return LocalServer(name, url, tuple(model for model in models if model.chat))

    answers = await asyncio.gather(*(query(name, url) for name, url in servers.items()))
    return [server for server in answers if server]
