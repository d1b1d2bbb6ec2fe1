"""Loading the embedder that the settings name: a local model, or one behind an endpoint."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import httpx2

from otto.config.config import Config
from otto.config.home import Home
from otto.core.errors import OttoError, ProviderError
from otto.core.events import Event
from otto.core.messages import ModelRef
from otto.masking.masker import mask
from otto.routing.gateway import ModelGateway

if TYPE_CHECKING:
    from otto.core.event_types import ModelProgressEvent
    from otto.search.embedding import Embedder
    from otto.setup.download import ModelProgress

MAX_RETRIES = 3
# A failed request for embeddings is not retried if the wait would be longer than this.
MAX_RETRY_SECONDS = 60

MISSING_LIBRARIES = (
    "Its libraries are missing or broken. Install Otto's `recall` extra, on Python 3.11 to 3.14."
)


class RecallDependencies(Protocol):
    """What recall needs from its runtime."""

    home: Home
    config: Config
    gateway: ModelGateway

    @property
    def http_client(self) -> httpx2.AsyncClient: ...

    def announce(self, event: Event, /) -> None: ...


async def load_embedder(runtime: RecallDependencies, setting: str) -> Embedder:
    """Load the embedder that `setting` names. That is either "local" or a model as ENDPOINT:MODEL."""
    if setting == "local":
        return await _load_local(runtime)
    return await _load_remote(runtime, setting)


async def _load_local(runtime: RecallDependencies) -> Embedder:
    from otto.search.local_embedder import LIBRARIES, load_local

    if not all(map(find_spec, LIBRARIES)):
        raise OttoError(MISSING_LIBRARIES)
    return await asyncio.to_thread(load_local, *await fetch_embedder(runtime))


async def _load_remote(runtime: RecallDependencies, setting: str) -> Embedder:
    from otto.providers.embeddings import BATCH_SIZE, EmbeddingsClient
    from otto.search.embedding import Embedder

    model = ModelRef.parse(setting)
    endpoint = runtime.config.endpoint(model.endpoint)
    settings = runtime.config.settings
    source = EmbeddingsClient(endpoint, runtime.http_client, settings.stall_seconds)

    async def embed(texts: Sequence[str], is_query: bool, session: str) -> Sequence[Sequence[float]]:
        masked = [mask(text, runtime.config.secrets.values) for text in texts]
        request = partial(source.embed, model.name, masked, is_query)
        send = partial(runtime.gateway.embed, endpoint, model.name, session, request)
        for attempt in range(MAX_RETRIES):
            try:
                return await send()
            except ProviderError as error:
                wait = error.retry_after or settings.retry_seconds * 2**attempt
                if not error.transient or wait > MAX_RETRY_SECONDS:
                    raise
            await asyncio.sleep(wait)
        return await send()

    # The same name at another address may be another model.
    return Embedder(f"{model}@{source.address}", BATCH_SIZE, embed)


async def fetch_embedder(runtime: RecallDependencies) -> list[Path]:
    """The local embedder's files, downloaded unless they are already in Otto's home."""
    from otto.search.local_embedder import FILES, REPOSITORY
    from otto.setup.download import download_files

    return await download_files(
        runtime.home,
        REPOSITORY,
        FILES,
        runtime.config.env,
        runtime.http_client,
        lambda progress: runtime.announce(progress_event(progress)),
    )


def progress_event(progress: ModelProgress) -> ModelProgressEvent:
    """The event that reports how far a local model's download or loading has got."""
    return {"type": "model_progress", "stage": progress.stage, "done": progress.done, "total": progress.total}
