"""Reading a list of models in OpenAI's format, with the fields that compatible servers add to it.

In this file, an `entry` is the JSON object that describes one model in the list.
"""

import datetime
import re
from typing import Any

from otto.core.messages import Json
from otto.core.models import ModelInfo
from otto.core.text import well_formed
from otto.providers.json_access import nested_count, nested_flag, nested_value

# The fields that may give a model's window, in order of preference. The size that a server has loaded is
# preferred to the size that the model was trained for.
_WINDOW_FIELDS = (
    "meta.n_ctx",
    "loaded_context_length",
    "max_model_len",
    "context_length",
    "context_window",
    "max_context_length",
    "max_input_tokens",
    "meta.n_ctx_train",
)
_OUTPUT_LIMIT_FIELDS = (
    "top_provider.max_completion_tokens",
    "max_completion_tokens",
    "max_output_length",
    "max_output_tokens",
)
# The highest temperature that OpenAI's API accepts. Compatible servers copy this limit.
_MAX_TEMPERATURE = 2.0
_NON_CHAT_MODEL_NAME = (
    r"embed|rerank|whisper|dall-e|moderation|transcribe|realtime|orpheus|(davinci|babbage)-002"
    r"|turbo-instruct|computer-use|deep-research|mercury-(edit|decide)"
    r"|(^|[-/_.])(tts|image|imagen|sora|veo|lyria|audio|live|bge|ocr)($|[-_.:\d])"
)


def is_chat_model_name(name: str) -> bool:
    return not re.search(_NON_CHAT_MODEL_NAME, name.lower())


def read_page(body: Any, api: str) -> tuple[list[ModelInfo], str | None]:
    """The models on one page of the list, and the cursor of the next page."""
    entries = body if isinstance(body, list) else body["data"] or []
    today = datetime.date.today().isoformat()
    # llama.cpp publishes capabilities in a second list, in Ollama's form.
    capabilities = {
        nested_value(model, "model"): nested_value(model, "capabilities")
        for model in _as_list(nested_value(body, "models"))
    }
    models = [
        _model_info({"capabilities": capabilities.get(entry["id"])} | entry, api)
        for entry in entries
        if str(entry.get("shutdown_date") or today) >= today
    ]
    has_more = nested_value(body, "has_more") and entries
    return models, str(body.get("last_id") or entries[-1]["id"]) if has_more else None


def _model_info(entry: Json, api: str) -> ModelInfo:
    name = well_formed(entry["id"])
    parameters = _as_list(entry.get("supported_parameters"))
    features = parameters or _as_list(entry.get("supported_features"))
    sampling = parameters + _as_list(entry.get("supported_sampling_parameters"))
    return ModelInfo(
        name,
        chat=_is_chat_model(entry, name, api),
        context_window=_loaded_window(entry) or _first_count(entry, _WINDOW_FIELDS),
        max_output=_first_count(entry, _OUTPUT_LIMIT_FIELDS),
        tools=_has_tools(entry, features),
        vision=_has_vision(entry),
        reasoning=_has_reasoning(entry, features, parameters),
        max_temperature=_MAX_TEMPERATURE if "temperature" in sampling else None,
    )


def _loaded_window(entry: Json) -> int | None:
    """The smallest window among LM Studio's loaded copies of a model, as any copy may get the request."""
    sizes = (
        nested_count(copy, "config", "context_length") for copy in _as_list(entry.get("loaded_instances"))
    )
    return min(filter(None, sizes), default=None)


def _has_capability(entry: Json, *words: str) -> bool | None:
    """Whether the entry lists one of these capabilities. None if it doesn't say.

    Servers give capabilities as flags or as a list. A list that lacks a capability may be incomplete.
    """
    capabilities = entry.get("capabilities")
    if any(word in _as_list(capabilities) for word in words):
        return True
    return nested_flag(capabilities, words[0])


def _has_tools(entry: Json, features: list[object]) -> bool | None:
    if features:
        return "tools" in features
    return _has_capability(entry, "function_calling", "tools", "tool_use")


def _has_vision(entry: Json) -> bool | None:
    inputs = _as_list(
        nested_value(entry, "architecture", "input_modalities") or entry.get("input_modalities")
    )
    if inputs:
        return "image" in inputs
    if (published := _has_capability(entry, "vision", "multimodal")) is not None:
        return published
    # LM Studio, Ollama and llama.cpp always mention vision if they describe a model that has it.
    if entry.get("type") in ("vlm", "llm") or "completion" in _as_list(entry.get("capabilities")):
        return entry.get("type") == "vlm"
    return None


def _has_reasoning(entry: Json, features: list[object], parameters: list[object]) -> bool | None:
    if any(name in features for name in ("reasoning", "reasoning_effort", "include_reasoning")):
        return True
    # A missing feature proves nothing: the vendor Inception omits reasoning even for models that reason.
    if _has_capability(entry, "reasoning", "thinking"):
        return True
    return False if parameters else nested_flag(entry, "capabilities", "reasoning")


def _is_chat_model(entry: Json, name: str, api: str) -> bool:
    if (published := nested_flag(entry, "capabilities", "completion_chat")) is not None:
        return published
    outputs = _as_list(
        nested_value(entry, "architecture", "output_modalities") or entry.get("output_modalities")
    )
    if outputs and "text" not in outputs:
        return False
    if entry.get("type") in ("embedding", "embeddings", "image", "audio", "rerank", "moderation"):
        return False
    if entry.get("capabilities") == ["embedding"]:
        return False
    # OpenAI serves its search models only through Chat Completions.
    return is_chat_model_name(name) and not (api == "responses" and "-search-" in name)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _first_count(entry: Json, paths: tuple[str, ...]) -> int | None:
    return next(filter(None, (nested_count(entry, *path.split(".")) for path in paths)), None)
