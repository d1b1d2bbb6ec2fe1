"""Diffusion models, such as Inception's, stream whole drafts of an answer. Each replaces the one before."""

import json

import pytest

from otto.core.errors import Fault
from otto.core.models import Endpoint, ModelInfo, TextReplaced
from otto.providers import chat, reply_builder
from tests.providers.helpers import make_request, sse_stream
from tests.support.vendor import Call, Fail, Raw, Say


@pytest.fixture
def inception(harness):
    return harness.provider("chat", name="inception")


def draft_frame(text, progress):
    meta = {"diffusion_content": True, "diffusion_progress": progress}
    return {"choices": [{"delta": {"content": text}}], "diffusion_meta": meta}


def finish_frame(reason="stop"):
    return {"choices": [{"delta": {"content": ""}, "finish_reason": reason}]}


async def test_each_frame_replaces_the_text_and_arguments_still_append(harness, inception):
    say = Say("Hello.", calls=[Call("read_file", {"path": "a"})], chunk=3, frames=["H#l", "He~lo!"])
    reply = await harness.ask(inception, say)
    assert harness.deltas[:3] == [TextReplaced("H#l"), TextReplaced("He~lo!"), TextReplaced("Hello.")]
    assert (reply.message.text, reply.message.calls[0].arguments) == ("Hello.", {"path": "a"})


async def test_an_empty_frame_clears_nothing(harness, inception):
    await harness.ask(
        inception,
        sse_stream(
            draft_frame("H#", 0), draft_frame("", 0), draft_frame("Hi", 1), draft_frame("", 0), finish_frame()
        ),
    )
    assert harness.deltas == [TextReplaced("H#"), TextReplaced("Hi")]


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [finish_frame()],
        [finish_frame("length")],
        ["data: [DONE]\n\n"],
        [draft_frame("", 1.0), finish_frame()],
    ],
)
async def test_a_stream_that_ends_on_an_unfinished_draft_is_cut_short(harness, inception, ending):
    error = await harness.ask_for_error(inception, sse_stream(draft_frame("H#", 0.9), *ending))
    assert error.fault is Fault.CUT


async def test_text_is_appended_when_the_server_ignores_the_diffusing_flag(harness, inception):
    reply = await harness.ask(inception, Say("Hello there.", chunk=3))
    assert (harness.last_request.json["diffusing"], reply.message.text) == (True, "Hello there.")


async def test_replaced_frames_do_not_count_towards_the_size_limit(harness, inception, monkeypatch):
    monkeypatch.setattr(reply_builder, "MAX_REPLY_CHARACTERS", 10)
    assert (await harness.ask(inception, Say("Hello.", frames=["######"] * 5))).message.text == "Hello."
    assert (await harness.ask_for_error(inception, Say("Hello.", frames=["#" * 11]))).fault is Fault.SERVER


async def test_a_refused_flag_can_be_omitted(harness, inception):
    error = await harness.ask_for_error(inception, Fail(400, "Diffusing is not supported for this model"))
    assert (error.fault, error.parameter) == (Fault.PARAMETER, "diffusing")
    await harness.ask(inception, Say("Hi"), omit=frozenset({"diffusing"}))
    assert "diffusing" not in harness.last_request.json


@pytest.mark.parametrize(
    ("url", "asks_for_drafts"),
    [("https://api.inceptionlabs.ai/v1", True), ("https://api.inceptionlabs.ai.example/v1", False)],
)
def test_inception_is_recognised_by_its_host_whatever_the_endpoint_is_called(url, asks_for_drafts):
    sent = chat.ChatFormat(Endpoint("mine", "chat", url)).build_request(make_request(), False)
    assert ("diffusing" in sent.body) is asks_for_drafts


async def test_inception_takes_a_narrow_range_of_temperatures(harness, inception):
    entry = {"id": "m", "supported_sampling_parameters": ["temperature"], "supported_features": ["tools"]}
    harness.vendor.list_models = lambda *_: Raw(json.dumps({"data": [entry]}))
    assert await inception.models() == [ModelInfo("m", tools=True, min_temperature=0.5, max_temperature=1)]
