"""The setup screen's state, and its errands on the core's thread."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from otto.config.routes import SEATS
from otto.core.messages import ModelRef
from otto.core.options import Options
from otto.core.text import byte_size
from otto.presentation.models import ModelRow, model_rows
from otto.presentation.routes import seat_row
from otto.routing.endpoint_id import is_on_this_machine
from otto.routing.router import Router
from otto.setup import connect, seats
from otto.setup.discover import discover
from otto.setup.llama import SUGGESTED, find_llama, install_advice
from otto.setup.local_models import Progress
from otto.setup.probe import Probe, probe
from otto.tui.core_client import CoreClient
from otto.tui.labels import short_path

T = TypeVar("T")


class SetupState:
    """`on_change` runs after anything that panes should redraw for."""

    def __init__(self, link: CoreClient, on_change: Callable[[], None]) -> None:
        self._link, self._runtime, self._on_change = link, link.runtime, on_change
        self._chose_before = bool(self._runtime.config.routes.accepted)
        self.probes: dict[str, Probe] = {}
        self.key_file = short_path(self._runtime.home.env_file, 40)

    @property
    def endpoint_options(self) -> list[connect.EndpointOption]:
        return connect.slots(self._runtime.config, self._runtime.environ)

    @property
    def serving_advice(self) -> str:
        if not find_llama(self._runtime.environ):
            return f"This needs llama-server, which isn't installed. Install it with: {install_advice()}"
        size = byte_size(SUGGESTED.size)
        return f"A GGUF file, or a Hugging Face id to download. {SUGGESTED.source} ({size}) calls tools well."

    @property
    def unaccepted_vendors(self) -> list[str]:
        """Working vendors whose keys are only in the environment, and that haven't been accepted."""
        config = self._runtime.config
        working = (name for name in config.endpoints if name in self.probes and self.probes[name].ok)
        return [name for name in working if name not in config.accepted and name != "inception"]

    @property
    def should_propose_unaccepted(self) -> bool:
        """Not to someone who has left them out before, or who has chosen only local models."""
        config = self._runtime.config
        used = [endpoint for name, endpoint in config.endpoints.items() if name in config.accepted]
        return not self._chose_before and not all(e.key is None and is_on_this_machine(e) for e in used)

    async def check(self, name: str) -> None:
        endpoint = self._runtime.config.endpoints[name]
        result = await self._link.submit(probe(endpoint, self._runtime.gateway))
        # A key that was saved meanwhile has a newer result.
        if self._runtime.config.endpoints.get(name) == endpoint:
            self.probes[name] = result
            self._on_change()

    async def discover(self, servers: Mapping[str, str]) -> dict[str, int]:
        client = await self._link.call(lambda: self._runtime.http_client)
        return {found.name: len(found.models) for found in await self._link.submit(discover(client, servers))}

    async def test_connection(
        self, draft: connect.EndpointForm, on_progress: Callable[[str, int, int | None], None]
    ) -> Probe:
        runtime, loop = self._runtime, asyncio.get_running_loop()

        def tell(progress: Progress) -> None:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(on_progress, progress.stage, progress.done, progress.total)

        async def job() -> Probe:
            endpoint = connect.to_endpoint(draft, self._router().config)
            if endpoint.serve:
                await runtime.local_models.start(endpoint, tell)
            return await probe(endpoint, runtime.gateway)

        return await self._link.submit(job())

    async def save(self, draft: connect.EndpointForm, result: Probe) -> str:
        runtime = self._runtime
        name = connect.to_endpoint(draft, runtime.config).name
        warning = await self._change(lambda: connect.save(draft, runtime.home, runtime.environ))
        if not warning:
            self.probes[name] = result
        self._on_change()
        return warning

    async def remove(self, name: str) -> None:
        await self._change(lambda: connect.remove(name, self._runtime.home))
        self.probes.pop(name, None)
        self._on_change()

    async def pin(self, seat: str, models: Sequence[ModelRef]) -> None:
        await self._change(lambda: seats.pin(self._runtime.home, self._runtime.config, seat, models))
        self._on_change()

    async def accept(self, names: Sequence[str]) -> None:
        await self._change(lambda: seats.accept(self._runtime.home, self._runtime.config, names))

    async def proposed_seats(self, extra: Sequence[str]) -> list[ModelRow]:
        def job() -> list[ModelRow]:
            router = self._router()
            return [seat_row(router, seat, router.config.accepted | set(extra)) for seat in SEATS]

        return await self._link.call(job)

    async def models(self) -> list[ModelRow]:
        return await self._link.call(lambda: model_rows(self._router()))

    def _router(self) -> Router:
        return self._runtime.new_router(Options())

    async def _change(self, change: Callable[[], T]) -> T:
        def job() -> T:
            result = change()
            self._router()
            return result

        # Half of a change would be worse than one that ends after Esc.
        return await asyncio.shield(self._link.call(job))
