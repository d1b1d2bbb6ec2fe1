"""A vendor charges for a stream that it began, so an error carries the usage that was reported so far."""

import pytest

from otto.core.models import Usage
from tests.providers.helpers import every_api, sse_stream
from tests.support.vendor import Fail, Raw, Say, Silence


@every_api
@pytest.mark.parametrize("then", ["cut", "error", "hang"])
async def test_a_stream_that_began_has_usage(harness, clock, api, then):
    error = await clock.fast_forward(
        harness.ask_for_error(api, Say("Half", then=then)), lambda: then == "hang" and harness.deltas
    )
    assert isinstance(error.usage, Usage)


@every_api
@pytest.mark.parametrize("step", [Fail(429), Fail(500), Silence(), Raw('{"error": {"message": "No."}}')])
async def test_a_request_refused_before_its_stream_began_has_no_usage(harness, api, step):
    provider = harness.provider(api, stall=0.05 if step == Silence() else 20)
    assert (await harness.ask_for_error(provider, step)).usage is None


@pytest.mark.parametrize(
    ("api", "frame"),
    [
        ("anthropic", {"type": "message_start", "message": {"usage": {"input_tokens": 7}}}),
        ("responses", {"type": "response.failed", "response": {"usage": {"input_tokens": 7}}}),
        ("gemini", {"usageMetadata": {"promptTokenCount": 7}}),
        ("chat", {"usage": {"prompt_tokens": 7}, "error": {"message": "Overloaded"}}),
    ],
)
async def test_tokens_reported_before_the_failure_are_kept(harness, api, frame):
    assert (await harness.ask_for_error(api, sse_stream(frame))).usage == Usage(fresh=7)
