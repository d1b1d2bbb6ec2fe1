import json

import pytest

from otto.core.errors import Fault
from otto.core.models import Endpoint, ModelInfo, TextReplaced
from otto.providers import chat, reply_builder
from tests.providers.rig import events, request
from tests.support.vendor import Call, Fail, Raw, Say


@pytest.fixture
def inception(rig):
    return rig.provider("chat", name="inception")


def canvas(text, progress):
    meta = {"diffusion_content": True, "diffusion_progress": progress}
    return {"choices": [{"delta": {"content": text}}], "diffusion_meta": meta}


def finish(reason="stop"):
    return {"choices": [{"delta": {"content": ""}, "finish_reason": reason}]}


async def test_each_frame_replaces_the_text_and_arguments_still_append(rig, inception):
    say = Say("Hello.", calls=[Call("read_file", {"path": "a"})], chunk=3, frames=["H#l", "He~lo!"])
    reply = await rig.ask(inception, say)
    assert rig.deltas[:3] == [TextReplaced("H#l"), TextReplaced("He~lo!"), TextReplaced("Hello.")]
    assert (reply.message.text, reply.message.calls[0].arguments) == ("Hello.", {"path": "a"})


async def test_an_empty_frame_clears_nothing(rig, inception):
    await rig.ask(inception, events(canvas("H#", 0), canvas("", 0), canvas("Hi", 1), canvas("", 0), finish()))
    assert rig.deltas == [TextReplaced("H#"), TextReplaced("Hi")]


@pytest.mark.parametrize(
    "ending", [[], [finish()], [finish("length")], ["data: [DONE]\n\n"], [canvas("", 1.0), finish()]]
)
async def test_a_stream_that_ends_on_noise_is_not_an_answer(rig, inception, ending):
    error = await rig.failure(inception, events(canvas("H#", 0.9), *ending))
    assert error.fault is Fault.CUT


async def test_a_server_that_ignores_the_flag_still_appends(rig, inception):
    reply = await rig.ask(inception, Say("Hello there.", chunk=3))
    assert (rig.sent.json["diffusing"], reply.message.text) == (True, "Hello there.")


async def test_replaced_frames_do_not_count_towards_the_size_limit(rig, inception, monkeypatch):
    monkeypatch.setattr(reply_builder, "MAX_REPLY_CHARACTERS", 10)
    assert (await rig.ask(inception, Say("Hello.", frames=["######"] * 5))).message.text == "Hello."
    assert (await rig.failure(inception, Say("Hello.", frames=["#" * 11]))).fault is Fault.SERVER


async def test_a_refused_flag_can_be_omitted(rig, inception):
    error = await rig.failure(inception, Fail(400, "Diffusing is not supported for this model"))
    assert (error.fault, error.parameter) == (Fault.PARAMETER, "diffusing")
    await rig.ask(inception, Say("Hi"), omit=frozenset({"diffusing"}))
    assert "diffusing" not in rig.sent.json


@pytest.mark.parametrize(
    ("url", "asked"),
    [("https://api.inceptionlabs.ai/v1", True), ("https://api.inceptionlabs.ai.example/v1", False)],
)
def test_inception_is_known_by_its_host_under_any_name(url, asked):
    sent = chat.ChatFormat(Endpoint("mine", "chat", url)).build_request(request(), False)
    assert ("diffusing" in sent.body) is asked


async def test_inception_takes_a_narrow_range_of_temperatures(rig, inception):
    entry = {"id": "m", "supported_sampling_parameters": ["temperature"], "supported_features": ["tools"]}
    rig.vendor.list_models = lambda *_: Raw(json.dumps({"data": [entry]}))
    assert await inception.models() == [ModelInfo("m", tools=True, min_temperature=0.5, max_temperature=1)]
