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
    """`models` are its chat models. A server that has none yet is still found."""

    name: str
    url: str
    models: tuple[ModelInfo, ...]


async def discover_local_servers(
    client: httpx2.AsyncClient, servers: Mapping[str, str], *, seconds: float = DEADLINE_SECONDS
) -> list[LocalServer]:
    """Ask each base URL in `servers` for its model list. No key is sent."""

    async def ask(name: str, url: str) -> LocalServer | None:
        provider = open_provider(Endpoint(name, "chat", url), client, stall_seconds=seconds)
        try:
            async with asyncio.timeout(seconds):
                models = await provider.models()
        except (ProviderError, TimeoutError):
            return None
        return LocalServer(name, url, tuple(model for model in models if model.chat))

    answers = await asyncio.gather(*(ask(name, url) for name, url in servers.items()))
    return [found for found in answers if found]
