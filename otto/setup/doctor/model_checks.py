"""`otto doctor`'s checks of a model, which send real requests to see whether it streams and calls tools.

A chat template is the pattern with which a server turns the messages and tools into the model's prompt.
"""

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

# The time limit for a request is long, because a local server may first have to load the model.
REQUEST_SECONDS = 180
# If a reply starts later than `BUFFERED_WAIT_SECONDS`, and then all of it arrives within
# `BUFFERED_BURST_SECONDS`, something has buffered it. No model writes that fast.
BUFFERED_WAIT_SECONDS = 1.0
BUFFERED_BURST_SECONDS = 0.01
# The test tool adds over 30 tokens to the prompt in any chat template. If the prompt grows by fewer tokens
# than this, the server has dropped the tool.
MIN_TOOL_TOKENS = 10
# The output limit for a model on another machine is high, because it may use many tokens on hidden thinking
# before it writes anything.
_HOSTED_OUTPUT_TOKENS = 2048

_TEST_TOOL = ToolSpec(
    "get_weather",
    "Get the current weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
_OTHER_MODEL_FIX = "Pin a model that is trained to call tools, in `otto setup`."
_TEMPLATE_FIX = (
    "Use a model whose chat template has tools. Start llama-server with --jinja, and give it "
    "--chat-template-file if the model's own has none. Behind a proxy, check that it passes `tools` on."
)


@dataclass(frozen=True)
class ModelChecks:
    """The checks of one model on one endpoint."""

    endpoint: Endpoint
    model: str
    gateway: ModelGateway

    async def check_streaming(self, check: DoctorCheck) -> Finding:
        """Check that a reply arrives piece by piece."""
        arrivals: list[float] = []
        started = time.monotonic()
        request = self._make_request("Count from 1 to 30, with commas.", local_output_tokens=48)
        try:
            await self._send(request, lambda _: arrivals.append(time.monotonic() - started))
        except ProviderError as error:
            return _finding_from_error(check, error)
        return check_arrival_times(check, arrivals)

    async def check_tool_call(self, check: DoctorCheck, template_has_tools: bool | None) -> Finding:
        """Check that the model calls a tool. `template_has_tools` is None if the server doesn't say."""
        request_without_tool = self._make_request(
            "What is the weather in Paris? Use the tool.", local_output_tokens=512
        )
        try:
            reply = await self._send(replace(request_without_tool, tools=(_TEST_TOOL,)))
        except ProviderError as error:
            if error.fault in (Fault.BAD_REQUEST, Fault.NO_MODEL) or "--jinja" in error.cause:
                return check.fail(f"A request with a tool was refused. {error.cause}", _TEMPLATE_FIX)
            return _finding_from_error(check, error)
        if calls := reply.message.calls:
            if calls[0].name == _TEST_TOOL.name and isinstance(calls[0].arguments.get("city"), str):
                return check.ok(f"{self.model} called the tool.")
            return check.warn(
                f"{self.model} called a tool, but with the wrong name or arguments.", _OTHER_MODEL_FIX
            )
        # The prompt doesn't name the tool, so a model that names it has been shown it.
        if _TEST_TOOL.name in reply.message.text:
            message = f"{self.model} wrote the tool call as text, and the server didn't turn it into a call."
            return check.warn(message, f"Turn on the server's tool-call parsing. {_OTHER_MODEL_FIX}")
        if template_has_tools is False:
            message = "The server silently drops `tools`: the model's chat template has no place for them."
            return check.fail(message, _TEMPLATE_FIX)
        return await self._explain_missing_call(check, reply, request_without_tool, template_has_tools)

    async def _explain_missing_call(
        self, check: DoctorCheck, reply: Reply, request_without_tool: Request, template_has_tools: bool | None
    ) -> Finding:
        """Find out whether the model saw the tool, by comparing the prompt's size with and without it."""
        tokens_with_tool = reply.usage.input
        tokens_without = await self._count_prompt_tokens(request_without_tool) if tokens_with_tool else 0
        if tokens_without and tokens_with_tool - tokens_without < MIN_TOOL_TOKENS:
            return check.fail(
                f"The server silently drops `tools`: the prompt is {tokens_with_tool} tokens with a tool, "
                f"and {tokens_without} without.",
                _TEMPLATE_FIX,
            )
        if tokens_without or template_has_tools:
            outcome = "ran out of tokens first" if reply.stop == "length" else "didn't call it"
            return check.warn(f"The tool reached {self.model}, which {outcome}.", _OTHER_MODEL_FIX)
        return check.warn(
            f"{self.model} made no call. With no token counts, Otto can't tell if it saw the tool.",
            f"{_OTHER_MODEL_FIX} If it should be able to call tools, check that the server supports tools.",
        )

    def _make_request(self, prompt: str, local_output_tokens: int) -> Request:
        """A request with one message. A local model gets a low output limit, because it writes slowly."""
        max_output = local_output_tokens if is_on_this_machine(self.endpoint) else _HOSTED_OUTPUT_TOKENS
        message = Message("user", (Text(prompt),), "harness")
        return Request("", (message,), model=self.model, max_output=max_output, effort="low")

    async def _count_prompt_tokens(self, request: Request) -> int:
        """The request's input tokens, as the server counts them, or 0 if the request fails."""
        try:
            return (await self._send(replace(request, max_output=16))).usage.input
        except ProviderError:
            return 0

    async def _send(self, request: Request, on_delta: Callable[[Delta], None] | None = None) -> Reply:
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                return await self.gateway.send_check(self.endpoint, request, on_delta)
        except TimeoutError:
            cause = f"{self.model} didn't finish a short reply in {REQUEST_SECONDS} s."
            raise ProviderError(Fault.STALLED, cause, "Check the server, or use a smaller model.") from None


def check_arrival_times(check: DoctorCheck, arrivals: Sequence[float]) -> Finding:
    """Judge whether a reply was streamed. `arrivals` has the seconds from the request to each piece."""
    fix = "Turn on streaming in the server, and turn off buffering in any proxy (nginx: proxy_buffering off)."
    if not arrivals:
        return check.warn("The reply was empty.", "Check the model's chat template, or pin another model.")
    if len(arrivals) == 1:
        return check.warn("The reply came in one piece, so nothing shows until it is finished.", fix)
    if arrivals[0] > BUFFERED_WAIT_SECONDS and arrivals[-1] - arrivals[0] < BUFFERED_BURST_SECONDS:
        return check.warn("The reply's pieces all came at once, so something may be buffering them.", fix)
    return check.ok(f"{len(arrivals)} pieces, the first after {arrivals[0]:.1f} s.")


def _finding_from_error(check: DoctorCheck, error: ProviderError) -> Finding:
    if error.fault is Fault.RATE_LIMIT:
        return check.warn(error.cause, "Run `otto doctor` again in a minute.")
    if error.fault in (Fault.BAD_REQUEST, Fault.OVERFLOW) or not error.fix:
        return check.fail(one_line(error.cause, 600), "Read the server's log, or pin another model.")
    return check.fail(error.cause, error.fix)
