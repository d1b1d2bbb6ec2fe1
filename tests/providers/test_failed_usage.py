"""A vendor bills a stream that it began, so the error says what had been counted."""

import pytest

from otto.core.models import Usage
from tests.providers.rig import events, every_api
from tests.support.vendor import Fail, Raw, Say, Silence


@every_api
@pytest.mark.parametrize("then", ["cut", "error", "hang"])
async def test_a_stream_that_began_has_usage(rig, clock, api, then):
    error = await clock.fast_forward(
        rig.failure(api, Say("Half", then=then)), lambda: then == "hang" and rig.deltas
    )
    assert isinstance(error.usage, Usage)


@every_api
@pytest.mark.parametrize("step", [Fail(429), Fail(500), Silence(), Raw('{"error": {"message": "No."}}')])
async def test_a_request_refused_outright_has_none(rig, api, step):
    provider = rig.provider(api, stall=0.05 if step == Silence() else 20)
    assert (await rig.failure(provider, step)).usage is None


@pytest.mark.parametrize(
    ("api", "frame"),
    [
        ("anthropic", {"type": "message_start", "message": {"usage": {"input_tokens": 7}}}),
        ("responses", {"type": "response.failed", "response": {"usage": {"input_tokens": 7}}}),
        ("gemini", {"usageMetadata": {"promptTokenCount": 7}}),
        ("chat", {"usage": {"prompt_tokens": 7}, "error": {"message": "Overloaded"}}),
    ],
)
async def test_tokens_reported_before_the_failure_are_kept(rig, api, frame):
    assert (await rig.failure(api, events(frame))).usage == Usage(fresh=7)
