"""Reading a vendor's list of models, and what it says that each model can do."""

import json

import pytest

from otto.core.errors import Fault, ProviderError
from otto.core.models import ModelInfo
from tests.providers.helpers import every_api
from tests.support.vendor import Fail, Raw, Silence


async def models_from(harness, api, body):
    harness.vendor.list_models = lambda *_: Raw(json.dumps(body), content_type="application/json")
    return await harness.provider(api).models()


@every_api
async def test_every_page_of_the_list_is_read(harness, api):
    harness.vendor.models = list("abcde")
    assert [model.name for model in await harness.provider(api).models()] == list("abcde")


async def test_anthropic_and_gemini_publish_what_a_model_can_do(harness):
    efforts = ("low", "medium", "high", "max")
    claude = ModelInfo("fake-model", True, 200_000, 64_000, True, True, True, True, efforts)
    assert await harness.provider("anthropic").models() == [claude]
    gemini = ModelInfo("fake-model", True, 200_000, 64_000, reasoning=True, max_temperature=2)
    assert await harness.provider("gemini").models() == [gemini]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"meta": {"n_ctx": 4096, "n_ctx_train": 32768}}, {"context_window": 4096}),
        ({"max_model_len": 8192}, {"context_window": 8192}),
        ({"context_window": 9, "max_completion_tokens": 3}, {"context_window": 9, "max_output": 3}),
        (
            {"max_context_length": 9, "capabilities": {"function_calling": True, "vision": False}},
            {"context_window": 9, "tools": True, "vision": False},
        ),
        (
            {"context_length": 9, "max_output_length": 3, "supported_features": ["json_mode"]},
            {"context_window": 9, "max_output": 3, "tools": False},
        ),
        (
            {
                "top_provider": {"max_completion_tokens": 3},
                "architecture": {"input_modalities": ["text", "image"], "output_modalities": ["text"]},
                "supported_parameters": ["tools", "reasoning"],
            },
            {"max_output": 3, "tools": True, "vision": True, "reasoning": True},
        ),
        ({"capabilities": {"completion_chat": False}}, {"chat": False}),
        ({"architecture": {"output_modalities": ["image"]}}, {"chat": False}),
        (
            {"supported_parameters": ["temperature"]},
            {"tools": False, "reasoning": False, "max_temperature": 2},
        ),
        ({"supported_parameters": ["tools", "reasoning_effort"]}, {"tools": True, "reasoning": True}),
        ({"supported_sampling_parameters": ["temperature", "stop"]}, {"max_temperature": 2}),
        (
            {"capabilities": ["completion", "vision", "tools", "thinking"]},
            {"tools": True, "vision": True, "reasoning": True},
        ),
        ({"capabilities": ["embedding"]}, {"chat": False}),
        (
            {
                "type": "vlm",
                "capabilities": ["tool_use"],
                "max_context_length": 9,
                "loaded_context_length": 4,
            },
            {"context_window": 4, "tools": True, "vision": True},
        ),
        (
            {"type": "llm", "max_context_length": 9, "loaded_instances": [{"config": {"context_length": 4}}]},
            {"context_window": 4, "vision": False},
        ),
        ({"context_length": "big", "meta": [], "capabilities": 7, "max_model_len": True}, {}),
    ],
)
async def test_capabilities_are_read_from_the_fields_of_each_compatible_server(harness, entry, expected):
    assert await models_from(harness, "chat", {"data": [{"id": "m"} | entry]}) == [ModelInfo("m", **expected)]


@pytest.mark.parametrize(
    ("capabilities", "vision"), [(["completion"], False), (["completion", "multimodal"], True)]
)
async def test_llama_cpp_publishes_vision_in_a_second_list(harness, capabilities, vision):
    body = {"models": [{"model": "m", "capabilities": capabilities}], "data": [{"id": "m"}]}
    assert await models_from(harness, "chat", body) == [ModelInfo("m", vision=vision)]


async def test_models_that_cannot_chat_are_marked(harness):
    chats = ["gpt-6.2-sol", "gpt-6-luna", "olive-7b", "qwen3-instruct"]
    others = [
        "text-embedding-3-small",
        "tts-1",
        "whisper-1",
        "gpt-image-1",
        "gpt-realtime",
        "gpt-5-search-api",
    ]
    harness.vendor.models = chats + others
    assert [model.name for model in await harness.provider("responses").models() if model.chat] == chats
    entry = {"name": "models/aqa", "supportedGenerationMethods": ["generateAnswer"]}
    assert await models_from(harness, "gemini", {"models": [entry]}) == [ModelInfo("aqa", chat=False)]


async def test_retired_models_are_left_out(harness):
    assert await models_from(harness, "anthropic", {"data": [{"id": "old", "lifecycle": "retired"}]}) == []
    data = [{"id": "old", "shutdown_date": "2020-01-01"}, {"id": "new", "shutdown_date": "2999-01-01"}]
    assert await models_from(harness, "responses", {"data": data}) == [ModelInfo("new")]


async def test_a_model_list_may_be_a_bare_array_or_null_or_claim_more_pages_forever(harness):
    assert await models_from(harness, "chat", [{"id": "m"}]) == [ModelInfo("m")]
    assert await models_from(harness, "chat", {"data": None}) == []
    assert await models_from(harness, "chat", {"data": [{"id": "m"}], "has_more": True}) == [ModelInfo("m")]


@every_api
@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (Fail(401), Fault.AUTH),
        (Fail(404), Fault.WRONG_URL),
        (Raw("<html>"), Fault.WRONG_URL),
        (Raw('{"data": [7], "models": [7]}'), Fault.WRONG_URL),
        (Raw('{"status": "ok"}'), Fault.WRONG_URL),
        (Raw("{", then="drop"), Fault.CUT),
        (Silence(), Fault.STALLED),
    ],
)
async def test_a_failure_to_list_models_is_classified(harness, api, step, fault):
    harness.vendor.list_models = lambda *_: step
    with pytest.raises(ProviderError) as raised:
        await harness.provider(api, stall=0.05 if fault is Fault.STALLED else 20).models()
    assert raised.value.fault is fault
