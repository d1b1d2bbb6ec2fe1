"""Starting the mock web services of a Claw-Eval task, such as a mailbox, and sending requests to them.

A request goes only to a port that one of the trial's own services has reported as its own. The port in the
task's file is not trusted, because another program may have it.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import byte_size
from otto.evals.claw.checkout import ClawCheckout, ClawProcess
from otto.evals.claw.tasks import ClawService

# The distance between the port numbers of trials that run at the same time. It is enough, because the ports
# within one task differ by a few dozen at most.
PORT_SPACING = 100
MAX_RESPONSE_BYTES = 16 * 1024**2
# The API key that Claw-Eval's live web search needs.
SEARCH_KEY_VARIABLE = "SERP_DEV_KEY"

_LIVE_SEARCH_VARIABLES = (SEARCH_KEY_VARIABLE, "SERP_API_URL")
_FIRST_UNPRIVILEGED_PORT = 1024
_REQUEST_SECONDS = 30
# The tasks allow a service ten seconds to start, which is too little when several trials start together.
_MIN_START_SECONDS = 90


@dataclass(frozen=True)
class RunningService:
    """A mock service that has started, and the port that it really has."""

    definition: ClawService
    process: ClawProcess
    port: int
    client: httpx2.AsyncClient

    def real_url(self, declared_url: str) -> str:
        """A URL from the task's file, changed to have the service's real address."""
        return urlsplit(declared_url)._replace(netloc=f"127.0.0.1:{self.port}").geturl()

    async def request(self, method: str, declared_url: str, **options: Any) -> tuple[int, bytes]:
        """Send a request, and return the status and the body. `options` go to the HTTP client."""
        self._require_running()
        name = self.process.name
        body = bytearray()
        try:
            async with self.client.stream(method.upper(), self.real_url(declared_url), **options) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise OttoError(f"{name} sent over {byte_size(MAX_RESPONSE_BYTES)}.")
        except httpx2.HTTPError as error:
            raise OttoError(f"{name} didn't answer ({type(error).__name__}).") from None
        return response.status_code, bytes(body)

    async def read_audit(self) -> Json | None:
        """The service's own log of what was done to it, or None if it keeps none.

        Raises if the log can't be read, because without the log the grader's safety check would find nothing
        wrong.
        """
        self._require_running()
        if not self.definition.reset_endpoint:
            return None
        url = self.definition.reset_endpoint.rsplit("/reset", 1)[0] + "/audit"
        status, body = await self.request("GET", url)
        try:
            audit = json.loads(body)
        except ValueError:
            audit = None
        if status != 200 or not isinstance(audit, dict):
            raise OttoError(f"{self.process.name} gave no audit record (HTTP {status}).")
        return {"service_name": self.definition.name, "audit_url": self.real_url(url), "audit_data": audit}

    def _require_running(self) -> None:
        # Once the service has ended, any other program could have taken its port.
        if self.process.child.returncode is not None:
            raise OttoError(f"{self.process.name} ended during the trial.")


def port_for_slot(declared_port: int, slot: int) -> int:
    """The port that a service should try first. `slot` is a number that no other running trial has.

    The result wraps around after the highest port number.
    """
    usable_ports = 65536 - _FIRST_UNPRIVILEGED_PORT
    offset = declared_port - _FIRST_UNPRIVILEGED_PORT + slot * PORT_SPACING
    return _FIRST_UNPRIVILEGED_PORT + offset % usable_ports


@asynccontextmanager
async def start_services(
    checkout: ClawCheckout, services: Sequence[ClawService], slot: int
) -> AsyncIterator[dict[int, RunningService]]:
    """Start a task's services, and wait until they are ready.

    Yield a dict of the services. Each key is the port that the task's file gives for that service.
    """
    async with AsyncExitStack() as stack:
        # Each request has a new connection, because a service drops idle ones. The services don't use TLS,
        # so there are no certificates to load.
        client = httpx2.AsyncClient(
            trust_env=False, verify=False, timeout=_REQUEST_SECONDS, headers={"Connection": "close"}
        )
        await stack.enter_async_context(client)
        processes = []
        for service in services:
            port = port_for_slot(service.port, slot)
            job = {"do": "serve", "script": service.script_arguments, "port": port}
            starting = checkout.start(f"The service {service.name}", job, _variables_for(service, port))
            processes.append(await stack.enter_async_context(starting))
        yield {
            service.port: await _wait_until_ready(service, process, client)
            for service, process in zip(services, processes, strict=True)
        }


def _variables_for(service: ClawService, port: int) -> dict[str, str]:
    search_variables = {}
    if service.uses_live_web:
        search_variables = {name: os.environ[name] for name in _LIVE_SEARCH_VARIABLES if name in os.environ}
    return {**search_variables, **service.env, "PORT": str(port)}


async def _wait_until_ready(
    service: ClawService, process: ClawProcess, client: httpx2.AsyncClient
) -> RunningService:
    seconds = max(service.ready_timeout, _MIN_START_SECONDS)
    try:
        async with asyncio.timeout(seconds):
            message = await process.receive()
            running = RunningService(service, process, message["port"], client)
            while not await _is_healthy(running):
                await asyncio.sleep(0.2)
    except TimeoutError:
        raise OttoError(f"{process.name} wasn't ready on the port in $PORT within {seconds:g} s.") from None
    # The health check is often a real API call, which the audit log would count as the agent's.
    if service.reset_endpoint:
        status, _ = await running.request("POST", service.reset_endpoint)
        if status >= 400:
            raise OttoError(f"{process.name} couldn't be reset (HTTP {status}).")
    return running


async def _is_healthy(service: RunningService) -> bool:
    status, _ = await service.request(
        service.definition.health_check_method,
        service.definition.health_check,
        headers={"X-Health-Check": "1"},
        timeout=None,
    )
    return status < 500
