"""The state that the setup panes share, and their changes to the configuration."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from otto.config.routes import SEATS
from otto.core.messages import ModelRef
from otto.core.options import Options
from otto.core.text import byte_size
from otto.presentation.models import ModelRow, model_rows
from otto.presentation.routes import SeatRow, seat_row
from otto.routing.endpoint_id import is_on_this_machine
from otto.routing.router import Router
from otto.setup import connect, seats
from otto.setup.discover import discover_local_servers
from otto.setup.download import ModelProgress
from otto.setup.llama_cpp import SUGGESTED_MODEL, find_llama_server, install_command
from otto.setup.probe import ProbeResult, probe_endpoint
from otto.tui.core_client import CoreClient
from otto.tui.labels import short_path

T = TypeVar("T")


class SetupState:
    """Tests endpoints and saves the user's choices.

    That work runs on the runtime's thread, through `CoreClient`. `on_change` tells the panes to redraw.
    """

    def __init__(self, core: CoreClient, on_change: Callable[[], None]) -> None:
        self._core = core
        self._runtime = core.runtime
        self._on_change = on_change
        self._has_accepted_before = bool(self._runtime.config.routes.accepted)
        # The result of each endpoint's latest check, by name.
        self.probes: dict[str, ProbeResult] = {}
        self.key_file = short_path(self._runtime.home.env_file, 40)

    @property
    def endpoint_options(self) -> list[connect.EndpointOption]:
        return connect.endpoint_options(self._runtime.config, self._runtime.environ)

    @property
    def serving_advice(self) -> str:
        """What to tell a user who wants Otto to run a model on this computer."""
        if not find_llama_server(self._runtime.environ):
            return f"This needs llama-server, which isn't installed. Install it with: {install_command()}"
        suggestion = f"{SUGGESTED_MODEL.source} ({byte_size(SUGGESTED_MODEL.size)})"
        return f"Name a GGUF file, or a Hugging Face id to download. {suggestion} calls tools well."

    @property
    def unaccepted_vendors(self) -> list[str]:
        """The vendors with a working key in the environment that the user hasn't agreed to use."""
        config = self._runtime.config
        working = (name for name in config.endpoints if name in self.probes and self.probes[name].ok)
        # The vendor Inception never supplies a default model, so there is no need to ask about it.
        return [name for name in working if name not in config.accepted and name != "inception"]

    @property
    def should_propose_unaccepted(self) -> bool:
        """Whether to propose `unaccepted_vendors`.

        They aren't proposed if the user has accepted vendors before, or has set up only local models.
        """
        config = self._runtime.config
        used = [endpoint for name, endpoint in config.endpoints.items() if name in config.accepted]
        only_local = all(endpoint.key is None and is_on_this_machine(endpoint) for endpoint in used)
        return not self._has_accepted_before and not only_local

    async def check(self, name: str) -> None:
        """Check a saved endpoint, and keep the result in `probes`."""
        endpoint = self._runtime.config.endpoints[name]
        result = await self._core.submit(probe_endpoint(endpoint, self._runtime.gateway))
        # If the endpoint was changed in the meantime, it already has a newer result.
        if self._runtime.config.endpoints.get(name) == endpoint:
            self.probes[name] = result
            self._on_change()

    async def discover(self, servers: Mapping[str, str]) -> dict[str, int]:
        """Look for local servers, given as addresses by name. Return each running server's model count."""
        client = await self._core.call(lambda: self._runtime.http_client)
        return {
            found.name: len(found.models)
            for found in await self._core.submit(discover_local_servers(client, servers))
        }

    async def test_connection(
        self, form: connect.EndpointForm, on_progress: Callable[[str, int, int | None], None]
    ) -> ProbeResult:
        """Check an endpoint without saving it. `on_progress` follows a local model's download and loading."""
        runtime = self._runtime
        loop = asyncio.get_running_loop()

        def report_progress(progress: ModelProgress) -> None:
            # The screen's loop may have closed while the download goes on.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(on_progress, progress.stage, progress.done, progress.total)

        async def job() -> ProbeResult:
            endpoint = connect.endpoint_from_form(form, self._new_router().config)
            if endpoint.serve:
                await runtime.local_models.start(endpoint, report_progress)
            return await probe_endpoint(endpoint, runtime.gateway)

        return await self._core.submit(job())

    async def save(self, form: connect.EndpointForm, result: ProbeResult) -> str:
        """Save an endpoint with the result of its check. Return a warning for the user, if there is one."""
        runtime = self._runtime
        name = connect.endpoint_from_form(form, runtime.config).name
        warning = await self._change_config(
            lambda: connect.save_endpoint(form, runtime.home, runtime.environ)
        )
        if not warning:
            self.probes[name] = result
        self._on_change()
        return warning

    async def remove(self, name: str) -> None:
        await self._change_config(lambda: connect.remove_endpoint(name, self._runtime.home))
        self.probes.pop(name, None)
        self._on_change()

    async def pin(self, seat: str, models: Sequence[ModelRef]) -> None:
        await self._change_config(
            lambda: seats.pin_seat(self._runtime.home, self._runtime.config, seat, models)
        )
        self._on_change()

    async def accept(self, names: Sequence[str]) -> None:
        await self._change_config(
            lambda: seats.accept_endpoints(self._runtime.home, self._runtime.config, names)
        )

    async def proposed_seats(self, also_accepted: Sequence[str]) -> list[SeatRow]:
        """Report on each seat as it would be if the user accepted these vendors too."""

        def job() -> list[SeatRow]:
            router = self._new_router()
            return [seat_row(router, seat, router.config.accepted | set(also_accepted)) for seat in SEATS]

        return await self._core.call(job)

    async def models(self) -> list[ModelRow]:
        return await self._core.call(lambda: model_rows(self._new_router()))

    def _new_router(self) -> Router:
        return self._runtime.new_router(Options())

    async def _change_config(self, change: Callable[[], T]) -> T:
        def job() -> T:
            result = change()
            # Making a router reads the changed configuration again.
            self._new_router()
            return result

        # Esc must not interrupt a change, because a half-made change is worse than a late one.
        return await asyncio.shield(self._core.call(job))
