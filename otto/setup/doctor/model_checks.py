"""Real requests that show whether a model streams and calls tools."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from otto.core.errors import Fault, ProviderError
from otto.core.messages import Message, Text
from otto.core.models import Delta, Endpoint, Reply, Request, ToolSpec
from otto.core.text import one_line
from otto.routing.endpoint_id import is_on_this_machine
from otto.routing.gateway import ModelGateway
from otto.setup.doctor.finding import DoctorCheck, Finding

# A local server may first have to load the model.
REQUEST_SECONDS = 180
# No model writes a whole reply this fast after waiting that long, so something held it back.
BURST_SECONDS, BUFFERED_WAIT_SECONDS = 0.01, 1.0
# The trial's tool takes over 30 tokens in any template.
TOOL_TOKENS = 10

_TOOL = ToolSpec(
    "get_weather",
    "Get the current weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
_OTHER_MODEL = "Pin a model that is trained to call tools, in `otto setup`."
_TEMPLATE = (
    "Use a model whose chat template has tools. Start llama-server with --jinja, and give it "
    "--chat-template-file if the model's own has none. Behind a proxy, check that it passes `tools` on."
)


@dataclass(frozen=True)
class ModelChecks:
    endpoint: Endpoint
    model: str
    gateway: ModelGateway

    async def check_streaming(self, check: DoctorCheck) -> Finding:
        arrivals: list[float] = []
        started = time.monotonic()
        request = self._request("Count from 1 to 30, with commas.", local_limit=48)
        try:
            await self._ask(request, lambda _: arrivals.append(time.monotonic() - started))
        except ProviderError as error:
            return _failure(check, error)
        return check_arrival_times(check, arrivals)

    async def check_tool_call(self, check: DoctorCheck, template_has_tools: bool | None) -> Finding:
        bare = self._request("What is the weather in Paris? Use the tool.", local_limit=512)
        try:
            reply = await self._ask(replace(bare, tools=(_TOOL,)))
        except ProviderError as error:
            if error.fault in (Fault.BAD_REQUEST, Fault.NO_MODEL) or "--jinja" in error.cause:
                return check.fail(f"A request with a tool was refused. {error.cause}", _TEMPLATE)
            return _failure(check, error)
        if calls := reply.message.calls:
            if calls[0].name == _TOOL.name and isinstance(calls[0].arguments.get("city"), str):
                return check.ok(f"{self.model} called the tool.")
            return check.warn(f"{self.model} made a call, with the wrong name or arguments.", _OTHER_MODEL)
        # The prompt doesn't name the tool, so a model that does has been shown it.
        if _TOOL.name in reply.message.text:
            message = f"{self.model} wrote about the tool as text, and the server made no call of it."
            return check.warn(message, f"Turn on the server's tool-call parsing. {_OTHER_MODEL}")
        dropped = "The server silently drops `tools`"
        if template_has_tools is False:
            return check.fail(f"{dropped}: the model's chat template has no place for them.", _TEMPLATE)
        with_tool = reply.usage.input
        without = await self._prompt_tokens(bare) if with_tool else 0
        if without and with_tool - without < TOOL_TOKENS:
            message = f"{dropped}: the prompt is {with_tool} tokens with a tool, and {without} without."
            return check.fail(message, _TEMPLATE)
        said = "ran out of tokens first" if reply.stop == "length" else "didn't call it"
        if without or template_has_tools:
            return check.warn(f"The tool reached {self.model}, which {said}.", _OTHER_MODEL)
        message = f"{self.model} made no call. With no token counts, Otto can't tell if it saw the tool."
        return check.warn(message, f"{_OTHER_MODEL} If it is one already, check the server's tool support.")

    def _request(self, prompt: str, local_limit: int) -> Request:
        # A hosted model may think unseen before it writes, and a local one writes slowly.
        limit = local_limit if is_on_this_machine(self.endpoint) else 2048
        message = Message("user", (Text(prompt),), "harness")
        return Request("", (message,), model=self.model, max_output=limit, effort="low")

    async def _prompt_tokens(self, request: Request) -> int:
        try:
            return (await self._ask(replace(request, max_output=16))).usage.input
        except ProviderError:
            return 0

    async def _ask(self, request: Request, on_delta: Callable[[Delta], None] | None = None) -> Reply:
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                return await self.gateway.send_check(self.endpoint, request, on_delta)
        except TimeoutError:
            cause = f"{self.model} didn't finish a short reply in {REQUEST_SECONDS} s."
            raise ProviderError(Fault.STALLED, cause, "Check the server, or use a smaller model.") from None


def check_arrival_times(check: DoctorCheck, arrivals: Sequence[float]) -> Finding:
    """`arrivals` holds the seconds from the request to each piece of its reply."""
    fix = "Turn on streaming in the server, and turn off buffering in any proxy (nginx: proxy_buffering off)."
    if not arrivals:
        return check.warn("The reply was empty.", "Check the model's chat template, or pin another model.")
    if len(arrivals) == 1:
        return check.warn("The reply came in one piece, so nothing shows until it is finished.", fix)
    if arrivals[0] > BUFFERED_WAIT_SECONDS and arrivals[-1] - arrivals[0] < BURST_SECONDS:
        return check.warn("The reply's pieces all came at once, so something may hold them back.", fix)
    return check.ok(f"{len(arrivals)} pieces, the first after {arrivals[0]:.1f} s.")


def _failure(check: DoctorCheck, error: ProviderError) -> Finding:
    if error.fault is Fault.RATE_LIMIT:
        return check.warn(error.cause, "Check again in a minute.")
    if error.fault in (Fault.BAD_REQUEST, Fault.OVERFLOW) or not error.fix:
        return check.fail(one_line(error.cause, 600), "Read the server's log, or pin another model.")
    return check.fail(error.cause, error.fix)
