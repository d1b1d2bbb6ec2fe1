"""The vendors' own web search, checked against the SDKs' types and against recorded traffic."""

import warnings

import pydantic
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from tests.providers.test_recordings import load_recording, replay_step
from tests.providers.test_sdks import read_lazy_values
from tests.providers.vendor_sdks import read_with_sdk
from tests.support.vendor import Say

REPLY_WITH_SOURCE = Say("It is 3.", pages=[("https://a.example/", "A")])


@pytest.mark.parametrize(
    ("api", "kind"),
    [("anthropic", MessageCreateParamsStreaming), ("responses", ResponseCreateParamsStreaming)],
)
async def test_a_search_request_has_the_sdks_types(harness, api, kind):
    await harness.ask(api, REPLY_WITH_SOURCE, tools=(), search=True)
    with warnings.catch_warnings(action="ignore"):
        validator = pydantic.TypeAdapter(kind)
    assert read_lazy_values(validator.validate_python(harness.last_request.json)) == harness.last_request.json
    assert harness.last_request.json["tools"][0]["type"].startswith("web_search")


async def test_geminis_search_tool_matches_the_sdks(harness):
    await harness.ask("gemini", REPLY_WITH_SOURCE, tools=(), search=True)
    tool = types.Tool(google_search=types.GoogleSearch())
    assert harness.last_request.json["tools"] == [tool.model_dump(by_alias=True, exclude_none=True)]


@pytest.mark.parametrize("api", ["anthropic", "responses", "gemini"])
def test_the_sdk_reads_the_fakes_search(vendor, api):
    assert read_with_sdk(vendor, api, REPLY_WITH_SOURCE).text == "It is 3."


@pytest.mark.parametrize(
    ("name", "searches", "cited"),
    [("anthropic/web-search", 2, 7), ("gemini/web-search", 1, 5), ("openai/responses-web-search", 1, 0)],
)
async def test_recorded_searches_are_counted_and_their_sources_read(harness, name, searches, cited):
    api, exchanges = load_recording(name)
    reply = await harness.ask(api, replay_step(exchanges[0], seed=1), tools=(), search=True)
    assert (reply.usage.searches, sum(source.cited for source in reply.sources)) == (searches, cited)
    assert all(source.url.startswith("http") and source.title for source in reply.sources)
    assert not reply.search_errors
