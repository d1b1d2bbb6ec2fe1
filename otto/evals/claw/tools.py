"""Turning a Claw-Eval task's tools into Otto tools, which send their calls to the task's mock services."""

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
from otto.evals.claw.services import RunningService
from otto.evals.claw.tasks import ClawEndpoint, ClawTask, ClawToolDefinition
from otto.runtime.tool_profiles import check_host_tools
from otto.tools.hosted import HostedTool


class ServiceTool(HostedTool):
    """A tool that calls a mock service.

    A record of each request is added to the list `dispatches`, whichever part of Otto called the tool.
    """

    def __init__(
        self,
        tool: ClawToolDefinition,
        service: RunningService,
        endpoint: ClawEndpoint,
        dispatches: list[Json],
    ) -> None:
        schema = {"type": "object", "properties": {}, **tool.input_schema}
        super().__init__(ToolSpec(tool.name, tool.description, schema), self._send, effect_of(tool.name))
        try:
            check_host_tools([self])
        except ConfigError:
            # Otto already has a tool of that name, such as web_search.
            self.spec = replace(self.spec, name=f"task_{tool.name}")
        self.name_in_task = tool.name
        self._service = service
        self._endpoint = endpoint
        self._dispatches = dispatches

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        # The request is recorded before it is sent, because it may have an effect even if it is cut off.
        dispatch = {
            "tool_use_id": context.call_id,
            "tool_name": self.name_in_task,
            "endpoint_url": self._service.real_url(self._endpoint.url),
            "request_body": arguments,
            "response_status": 500,
            "response_body": {"error": "The call was interrupted."},
        }
        self._dispatches.append(dispatch)
        started = time.monotonic()
        status, body = await self._send(arguments)
        latency_ms = (time.monotonic() - started) * 1000
        dispatch.update(response_status=status, response_body=body, latency_ms=latency_ms)
        text = well_formed(json.dumps(body, ensure_ascii=False))
        return ToolOutput(text, ok=status < 400, summary=one_line(text, 60))

    async def _send(self, arguments: Json) -> tuple[int, object]:
        """Return the status and the JSON body.

        If there is no answer or it is not JSON, the status is 500, as in Claw-Eval's own runner.
        """
        try:
            status, body = await self._service.request(
                self._endpoint.method, self._endpoint.url, json=arguments
            )
            return status, json.loads(body)
        except OttoError as error:
            return 500, {"error": str(error)}
        except (ValueError, RecursionError):
            return 500, {"error": "The request or its answer was not JSON."}


def make_tools(
    task: ClawTask, services: Mapping[int, RunningService], dispatches: list[Json]
) -> list[ServiceTool]:
    """Make each of the task's tools that has a URL on one of the task's services.

    The keys of `services` are the ports that the task's file gives.
    """
    tools = []
    for tool in task.tools:
        if found := task.find_endpoint(tool.name):
            service, endpoint = found
            tools.append(ServiceTool(tool, services[service.port], endpoint, dispatches))
    return tools


def effect_of(tool_name: str) -> Effect:
    """Guess from the words in a tool's name whether it only reads.

    Only the name is used, so that a hold can't reveal to the agent which tools the grader forbids.
    """
    words = set(re.split("[_-]", tool_name.lower()))
    only_reads = words & _word_list("reading.txt") and not words & _word_list("writing.txt")
    return Effect.READ if only_reads else Effect.IRREVERSIBLE


@cache
def _word_list(file_name: str) -> frozenset[str]:
    return frozenset(files(__package__).joinpath(file_name).read_text("utf-8").split())
