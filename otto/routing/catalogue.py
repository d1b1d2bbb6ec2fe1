"""What endpoints publish about their models, and what those models have refused."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict

from otto.core.errors import OttoError
from otto.core.models import Endpoint, ModelInfo, Provider
from otto.routing.endpoint_id import endpoint_id, is_on_this_machine
from otto.routing.seats import parse_model_info
from otto.sessions.database import Database

FRESH_SECONDS = 24 * 3600
# What a local server has loaded changes often, and asking it is free.
LOCAL_FRESH_SECONDS = 60
RETRY_SECONDS = 300
REFUSAL_SECONDS = 30 * 24 * 3600

_RETIRED = ""
# About one conversation and not the model, so kept only while this process lives.
_PASSING = frozenset({"reasoning_replay"})

Listing = Mapping[str, ModelInfo]


class ModelCatalogue:
    def __init__(self, database: Database, connect: Callable[[Endpoint], Provider]) -> None:
        self._database = database
        self._connect = connect
        self._listings: dict[str, tuple[float, Listing]] = {}
        self._fetches: dict[str, asyncio.Task[Listing]] = {}
        self._waiting: Counter[asyncio.Task[Listing]] = Counter()
        self._tried: dict[str, float] = {}
        self._passing: dict[tuple[str, str], frozenset[str]] = {}

    def listing(self, endpoint: Endpoint) -> Listing | None:
        """The chat models that it last listed, if it ever has. Never waits."""
        key = endpoint_id(endpoint)
        with self._database.reading() as db:
            known_at = self._listings[key][0] if key in self._listings else None
            row = db.execute(
                "SELECT at, models FROM listings WHERE endpoint = ? AND at IS NOT ?", (key, known_at)
            ).fetchone()
        # A list that this version can't read is only a cache miss.
        with suppress(TypeError, ValueError):
            if row:
                self._listings[key] = (
                    row[0],
                    {model["name"]: parse_model_info(model) for model in json.loads(row[1])},
                )
        return self._listings[key][1] if key in self._listings else None

    def is_stale(self, endpoint: Endpoint) -> bool:
        if self.listing(endpoint) is None:
            return True
        return not 0 <= time.time() - self._listings[endpoint_id(endpoint)][0] < _fresh_seconds(endpoint)

    def refresh_if_stale(self, endpoint: Endpoint) -> None:
        since_tried = time.time() - self._tried.get(endpoint_id(endpoint), 0)
        if self.is_stale(endpoint) and not 0 <= since_tried < min(_fresh_seconds(endpoint), RETRY_SECONDS):
            self._start(endpoint)

    async def fetch(self, endpoint: Endpoint) -> Listing:
        """The live list. Callers share one request, which stops when the last of them gives up."""
        task = self._start(endpoint)
        self._waiting[task] += 1
        try:
            return await asyncio.shield(task)
        finally:
            self._waiting[task] -= 1
            if not self._waiting[task]:
                del self._waiting[task]
                task.cancel()

    def refused_parameters(self, endpoint: Endpoint, model: str) -> frozenset[str]:
        stored = {what for name, what in self._refusals(endpoint) if name == model and what != _RETIRED}
        return self._passing.get((endpoint_id(endpoint), model), frozenset()) | stored

    def retired_models(self, endpoint: Endpoint) -> set[str]:
        return {name for name, what in self._refusals(endpoint) if what == _RETIRED}

    def record_refusal(self, endpoint: Endpoint, model: str, parameter: str) -> None:
        key = (endpoint_id(endpoint), model)
        if parameter in _PASSING:
            self._passing[key] = self._passing.get(key, frozenset()) | {parameter}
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
        with self._database.reading() as db:
            query = "SELECT model, what FROM refusals WHERE endpoint = ? AND at > ?"
            return db.execute(query, (endpoint_id(endpoint), time.time() - REFUSAL_SECONDS)).fetchall()

    def _start(self, endpoint: Endpoint) -> asyncio.Task[Listing]:
        key = endpoint_id(endpoint)
        if key not in self._fetches or self._fetches[key].done() or self._fetches[key].cancelling():
            self._tried[key] = time.time()
            self._fetches[key] = asyncio.create_task(self._download(endpoint))
            # Whoever waits gets the error. In the background the old list simply stays.
            self._fetches[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._fetches[key]

    async def _download(self, endpoint: Endpoint) -> Listing:
        models = [model for model in await self._connect(endpoint).models() if model.chat]
        key, now = endpoint_id(endpoint), time.time()
        self._listings[key] = (now, {model.name: model for model in models})
        with suppress(OttoError), self._database.writing() as db:
            stored = json.dumps([asdict(model) for model in models])
            db.execute("INSERT OR REPLACE INTO listings VALUES (?, ?, ?)", (key, now, stored))
        return self._listings[key][1]


def _fresh_seconds(endpoint: Endpoint) -> float:
    return LOCAL_FRESH_SECONDS if is_on_this_machine(endpoint) else FRESH_SECONDS
