"""A task's tools, bound to its services for one trial."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, well_formed
from otto.core.tools import Effect, ToolContext, ToolOutput
from otto.evals.claw.services import Started
from otto.evals.claw.tasks import ClawTask, Endpoint, ToolDefinition
from otto.runtime.tool_profiles import check_host_tools
from otto.tools.hosted import HostedTool


class ServiceTool(HostedTool):
    """Every request that it sends is added to `dispatches`, whoever in Otto made the call."""

    def __init__(
        self, tool: ToolDefinition, service: Started, endpoint: Endpoint, dispatches: list[Json]
    ) -> None:
        spec = ToolSpec(
            tool.name, tool.description, {"type": "object", "properties": {}, **tool.input_schema}
        )
        super().__init__(spec, self._send, effect_of(tool.name))
        try:
            check_host_tools([self])
        except ConfigError:
            # Otto has a tool of that name, such as web_search.
            self.spec = replace(self.spec, name=f"task_{tool.name}")
        self.own_name, self._service, self._endpoint, self._dispatches = (
            tool.name,
            service,
            endpoint,
            dispatches,
        )

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        # Recorded first, as a request that is cut off may still have had its effect.
        dispatch = {
            "tool_use_id": context.call_id,
            "tool_name": self.own_name,
            "endpoint_url": self._service.url(self._endpoint.url),
            "request_body": arguments,
            "response_status": 500,
            "response_body": {"error": "The call was interrupted."},
        }
        self._dispatches.append(dispatch)
        begun = time.monotonic()
        status, body = await self._send(arguments)
        dispatch.update(
            response_status=status, response_body=body, latency_ms=(time.monotonic() - begun) * 1000
        )
        text = well_formed(json.dumps(body, ensure_ascii=False))
        return ToolOutput(text, ok=status < 400, summary=one_line(text, 60))

    async def _send(self, arguments: Json) -> tuple[int, object]:
        """As in their own harness, no answer or one that isn't JSON counts as a 500."""
        try:
            status, body = await self._service.request(
                self._endpoint.method, self._endpoint.url, json=arguments
            )
            return status, json.loads(body)
        except OttoError as error:
            return 500, {"error": str(error)}
        except (ValueError, RecursionError):
            return 500, {"error": "The request or its answer was not JSON."}


def bound(definition: ClawTask, services: Mapping[int, Started], dispatches: list[Json]) -> list[ServiceTool]:
    return [
        ServiceTool(tool, services[found[0].port], found[1], dispatches)
        for tool in definition.tools
        if (found := definition.endpoint(tool.name))
    ]


def effect_of(name: str) -> Effect:
    """By its name alone, so that it tells the agent nothing of what a grader forbids."""
    words = set(re.split("[_-]", name.lower()))
    reads = words & _words("reading.txt") and not words & _words("writing.txt")
    return Effect.READ if reads else Effect.IRREVERSIBLE


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(files(__package__).joinpath(name).read_text("utf-8").split())
