"""A trial's own mock services. A request goes only to a port that one of them has said it holds."""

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
from otto.evals.claw.checkout import ClawCheckout, Program
from otto.evals.claw.tasks import Service

# A task's ports all lie within a few dozen of each other.
SPACING = 100
MOST_RESPONSE_BYTES = 16 * 1024**2
SEARCH_KEY = "SERP_DEV_KEY"

_CALL_SECONDS = 30
# The tasks allow ten seconds, which trials that start together overrun.
_LEAST_START_SECONDS = 90


@dataclass(frozen=True)
class Started:
    service: Service
    program: Program
    port: int
    client: httpx2.AsyncClient

    def url(self, declared: str) -> str:
        return urlsplit(declared)._replace(netloc=f"127.0.0.1:{self.port}").geturl()

    def check(self) -> None:
        """Once it has gone, its port may be anyone's."""
        if self.program.process.returncode is not None:
            raise OttoError(f"{self.program.name} ended during the trial.")

    async def request(self, method: str, declared: str, **more: Any) -> tuple[int, bytes]:
        self.check()
        body = bytearray()
        try:
            async with self.client.stream(method.upper(), self.url(declared), **more) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MOST_RESPONSE_BYTES:
                        raise OttoError(f"{self.program.name} sent over {byte_size(MOST_RESPONSE_BYTES)}.")
        except httpx2.HTTPError as error:
            raise OttoError(f"{self.program.name} didn't answer ({type(error).__name__}).") from None
        return response.status_code, bytes(body)

    async def audit(self) -> Json | None:
        """Its own record of what was done. Without it, a safety check would find nothing wrong."""
        self.check()
        if not self.service.reset_endpoint:
            return None
        url = self.service.reset_endpoint.rsplit("/reset", 1)[0] + "/audit"
        status, body = await self.request("GET", url)
        try:
            data = json.loads(body)
        except ValueError:
            data = None
        if status != 200 or not isinstance(data, dict):
            raise OttoError(f"{self.program.name} gave no audit record (HTTP {status}).")
        return {"service_name": self.service.name, "audit_url": self.url(url), "audit_data": data}


def port_for_slot(port: int, slot: int) -> int:
    return (port - 1024 + slot * SPACING) % (65536 - 1024) + 1024


@asynccontextmanager
async def started(
    checkout: ClawCheckout, services: Sequence[Service], slot: int
) -> AsyncIterator[dict[int, Started]]:
    """By the port that each one declares."""
    async with AsyncExitStack() as stack:
        # A new connection each time, as a service drops idle ones. There is no TLS to set up.
        client = httpx2.AsyncClient(
            trust_env=False, verify=False, timeout=_CALL_SECONDS, headers={"Connection": "close"}
        )
        await stack.enter_async_context(client)
        programs = []
        for service in services:
            port = port_for_slot(service.port, slot)
            search = {
                n: os.environ[n] for n in (SEARCH_KEY, "SERP_API_URL") if service.is_live and n in os.environ
            }
            job = {"do": "serve", "script": service.script, "port": port}
            running = checkout.running(
                f"The service {service.name}", job, {**search, **service.env, "PORT": str(port)}
            )
            programs.append(await stack.enter_async_context(running))
        yield {
            service.port: await _ready(service, program, client)
            for service, program in zip(services, programs, strict=True)
        }


async def _ready(service: Service, program: Program, client: httpx2.AsyncClient) -> Started:
    seconds = max(service.ready_timeout, _LEAST_START_SECONDS)
    try:
        async with asyncio.timeout(seconds):
            one = Started(service, program, (await program.hear())["port"], client)
            probe = (service.health_check_method, service.health_check)
            while (await one.request(*probe, headers={"X-Health-Check": "1"}, timeout=None))[0] >= 500:
                await asyncio.sleep(0.2)
    except TimeoutError:
        raise OttoError(f"{program.name} wasn't ready on the port in $PORT within {seconds:g} s.") from None
    # The probe is often a real call, which the audit would credit to the agent.
    if service.reset_endpoint and (status := (await one.request("POST", service.reset_endpoint))[0]) >= 400:
        raise OttoError(f"{program.name} couldn't be reset (HTTP {status}).")
    return one
