"""The catalogue: each endpoint's list of models, and the parameters that those models have refused.

Both are cached in routing.db, so that all Otto processes share them.

A "refusal" is a record that a model rejected a request parameter, or that its vendor has retired it.
"""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import NamedTuple

from otto.core.errors import OttoError
from otto.core.models import Endpoint, ModelInfo, Provider
from otto.routing.endpoint_id import endpoint_id, is_on_this_machine
from otto.routing.seats import parse_model_info
from otto.sessions.database import Database

# A list that is older than this is fetched again, in the background.
FRESH_SECONDS = 24 * 3600
# The same limit for a server on this machine. It is short, because the models that such a server has loaded
# change often, and asking it is free.
LOCAL_FRESH_SECONDS = 60
# How long to wait after a failed fetch.
RETRY_SECONDS = 300
# How long a refusal is remembered.
REFUSAL_SECONDS = 30 * 24 * 3600

# A retired model is stored as a refusal with this in place of a parameter's name.
_RETIRED = ""
# These refusals are about one conversation and not about the model, so they are kept only in memory.
_TEMPORARY_REFUSALS = frozenset({"reasoning_replay"})

Listing = Mapping[str, ModelInfo]


class _CachedListing(NamedTuple):
    """An endpoint's models, and when they were fetched."""

    fetched_at: float
    models: Listing


class ModelCatalogue:
    """Fetches and remembers what is known about each endpoint's models."""

    def __init__(self, database: Database, connect: Callable[[Endpoint], Provider]) -> None:
        self._database = database
        self._connect = connect
        self._listings: dict[str, _CachedListing] = {}
        self._fetches: dict[str, asyncio.Task[Listing]] = {}
        self._waiter_counts: Counter[asyncio.Task[Listing]] = Counter()
        self._last_fetch_at: dict[str, float] = {}
        self._temporary_refusals: dict[tuple[str, str], frozenset[str]] = {}

    def listing(self, endpoint: Endpoint) -> Listing | None:
        """The chat models that the endpoint last listed, or None if it never has. This sends no request."""
        key = endpoint_id(endpoint)
        cached = self._listings.get(key)
        # The row is read only if another process has fetched a different list.
        with self._database.reading() as db:
            query = "SELECT at, models FROM listings WHERE endpoint = ? AND at IS NOT ?"
            row = db.execute(query, (key, cached.fetched_at if cached else None)).fetchone()
        if row:
            fetched_at, stored = row
            # A list that this version of Otto can't read is treated as missing.
            with suppress(TypeError, ValueError):
                models = {model["name"]: parse_model_info(model) for model in json.loads(stored)}
                self._listings[key] = _CachedListing(fetched_at, models)
        return self._listings[key].models if key in self._listings else None

    def is_stale(self, endpoint: Endpoint) -> bool:
        if self.listing(endpoint) is None:
            return True
        # The age is negative if the clock has been set back.
        age = time.time() - self._listings[endpoint_id(endpoint)].fetched_at
        return not 0 <= age < _fresh_seconds(endpoint)

    def refresh_if_stale(self, endpoint: Endpoint) -> None:
        """Fetch a stale list in the background, unless that was tried recently."""
        seconds_since_try = time.time() - self._last_fetch_at.get(endpoint_id(endpoint), 0)
        was_tried_recently = 0 <= seconds_since_try < min(_fresh_seconds(endpoint), RETRY_SECONDS)
        if self.is_stale(endpoint) and not was_tried_recently:
            self._start_fetch(endpoint)

    async def fetch(self, endpoint: Endpoint) -> Listing:
        """Fetch the list now. Callers share one request, which is cancelled when none of them is waiting."""
        task = self._start_fetch(endpoint)
        self._waiter_counts[task] += 1
        try:
            return await asyncio.shield(task)
        finally:
            self._waiter_counts[task] -= 1
            if not self._waiter_counts[task]:
                del self._waiter_counts[task]
                task.cancel()

    def refused_parameters(self, endpoint: Endpoint, model: str) -> frozenset[str]:
        """The request parameters that this model has refused, and so must not be sent."""
        stored = {
            parameter
            for name, parameter in self._refusals(endpoint)
            if name == model and parameter != _RETIRED
        }
        return self._temporary_refusals.get((endpoint_id(endpoint), model), frozenset()) | stored

    def retired_models(self, endpoint: Endpoint) -> set[str]:
        return {name for name, parameter in self._refusals(endpoint) if parameter == _RETIRED}

    def record_refusal(self, endpoint: Endpoint, model: str, parameter: str) -> None:
        key = (endpoint_id(endpoint), model)
        if parameter in _TEMPORARY_REFUSALS:
            self._temporary_refusals[key] = self._temporary_refusals.get(key, frozenset()) | {parameter}
            return
        with self._database.writing() as db:
            db.execute("INSERT OR REPLACE INTO refusals VALUES (?, ?, ?, ?)", (*key, parameter, time.time()))

    def record_retired(self, endpoint: Endpoint, model: str) -> None:
        self.record_refusal(endpoint, model, _RETIRED)

    def forget_refusals(self) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM refusals")

    async def close(self) -> None:
        tasks = list(self._fetches.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _refusals(self, endpoint: Endpoint) -> list[tuple[str, str]]:
        """The endpoint's recent refusals, each as a model's name and a parameter."""
        with self._database.reading() as db:
            query = "SELECT model, what FROM refusals WHERE endpoint = ? AND at > ?"
            return db.execute(query, (endpoint_id(endpoint), time.time() - REFUSAL_SECONDS)).fetchall()

    def _start_fetch(self, endpoint: Endpoint) -> asyncio.Task[Listing]:
        key = endpoint_id(endpoint)
        if key not in self._fetches or self._fetches[key].done() or self._fetches[key].cancelling():
            self._last_fetch_at[key] = time.time()
            self._fetches[key] = asyncio.create_task(self._download(endpoint))
            # A caller that waits gets any error. If none waits, the error is dropped and the old list stays.
            self._fetches[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._fetches[key]

    async def _download(self, endpoint: Endpoint) -> Listing:
        models = [model for model in await self._connect(endpoint).models() if model.chat]
        key = endpoint_id(endpoint)
        now = time.time()
        self._listings[key] = _CachedListing(now, {model.name: model for model in models})
        with suppress(OttoError), self._database.writing() as db:
            stored = json.dumps([asdict(model) for model in models])
            db.execute("INSERT OR REPLACE INTO listings VALUES (?, ?, ?)", (key, now, stored))
        return self._listings[key].models


def _fresh_seconds(endpoint: Endpoint) -> float:
    return LOCAL_FRESH_SECONDS if is_on_this_machine(endpoint) else FRESH_SECONDS
