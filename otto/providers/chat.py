"""The wire format of OpenAI-compatible Chat Completions.

`chat_stream.py` reads the replies. Each name in `request.omit` stands for a feature of a request that this
server has refused before. The request is written without that feature, or in another form.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from otto.core.messages import Block, Image, Json, Text, Thinking, ToolCall
from otto.core.models import Endpoint, ModelInfo, Request
from otto.providers.chat_stream import ChatDecoder
from otto.providers.history_conversion import REPLAY
from otto.providers.json_access import dumps
from otto.providers.model_list import read_page
from otto.providers.wire_format import CallAndResult, ReplyDecoder, RequestParts, WireFormat, data_url

# Only these servers are sent a cache key. Others cache without one, and some refuse unknown fields.
_URLS_WITH_CACHE_KEY = ("https://api.openai.com/", "https://openrouter.ai/", "https://api.mistral.ai/")


class ChatFormat(WireFormat):
    """Writes requests to a Chat Completions API."""

    history_field = "messages"
    can_search_web = False

    def accepts_call_id(self, call_id: str, from_same_model: bool, request: Request) -> bool:
        if "long_call_ids" in request.omit:
            return re.fullmatch(r"[A-Za-z0-9]{9}", call_id) is not None
        # Kimi expects its own ids back, which look like `functions.read:0`.
        if from_same_model and re.fullmatch(r"[!-~]{1,40}", call_id):
            return True
        return super().accepts_call_id(call_id, from_same_model, request)

    def opening_items(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system.strip() else []

    def assistant_items(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        text = "\n\n".join(block.text for block in blocks if isinstance(block, Text))
        message: dict[str, Any] = {"role": "assistant", "content": text or None}
        if "missing_reasoning" in request.omit:
            message["reasoning_content"] = " "
        for block in blocks:
            if isinstance(block, Thinking):
                native = self.native_data(block)
                if "field" in native:
                    message[native["field"]] = block.text
                if "details" in native:
                    message["reasoning_details"] = native["details"]
            elif isinstance(block, ToolCall):
                function = {"name": block.name, "arguments": dumps(block.arguments)}
                call = {"id": block.id, "type": "function", "function": function, **self.native_data(block)}
                message.setdefault("tool_calls", []).append(call)
        return [message] if text or "tool_calls" in message else []

    def user_items(
        self, call_results: Sequence[CallAndResult], user_blocks: Sequence[Text | Image], request: Request
    ) -> list[Json]:
        messages: list[Json] = [
            {"role": "tool", "tool_call_id": call.id, "content": result.text} for call, result in call_results
        ]
        if not user_blocks:
            return messages
        if call_results and "user_after_tool" in request.omit:
            messages += self.assistant_items([Text("Noted.")], request)
        # The blocks are joined into one message, because many servers need the roles to alternate. Text alone
        # is sent as a string, because some servers take nothing else.
        texts = [block.text for block in user_blocks if isinstance(block, Text)]
        content = (
            "\n\n".join(texts)
            if len(texts) == len(user_blocks)
            else [_content_part(block) for block in user_blocks]
        )
        return [*messages, {"role": "user", "content": content}]

    def build_request(self, request: Request, has_native_data: bool) -> RequestParts:
        body: dict[str, Any] = {"model": request.model, "stream": True}
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        parts = RequestParts("chat/completions", body, request.omit)
        parts.set_optional(
            "stream_options", "stream_options", {"include_usage": True}, r"stream_options|include_usage"
        )
        parts.set_optional("temperature", "temperature", request.temperature, r"temperature")
        parts.set_optional(
            "effort", "reasoning_effort", request.effort, r"reasoning.?effort|support (think|reason)ing"
        )
        # Most servers know only `max_tokens`, and OpenAI's newer models only `max_completion_tokens`.
        limit_refused = r"max_(completion_)?tokens"
        if not parts.set_optional("max_tokens", "max_tokens", request.max_output, limit_refused):
            parts.set_optional("max_output", "max_completion_tokens", request.max_output, limit_refused)
        if self.endpoint.base_url.startswith(_URLS_WITH_CACHE_KEY):
            parts.set_optional("cache_key", "prompt_cache_key", request.cache_key, r"prompt_cache_key")
        if request.model.startswith("anthropic/"):
            parts.set_optional("cache_control", "cache_control", {"type": "ephemeral"}, r"cache_control")
        if _is_inception(self.endpoint):
            parts.set_optional("diffusing", "diffusing", True, r"diffusing")
        _add_history_options(parts, request, has_native_data)
        return parts

    def decoder(self, request: Request) -> ReplyDecoder:
        return ChatDecoder(request)

    def model_page_query(self, cursor: str | None) -> Mapping[str, str]:
        return {"after": cursor} if cursor else {}

    def read_model_page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        models, cursor = read_page(body, "chat")
        if _is_inception(self.endpoint):
            # Inception silently resets a temperature outside this range, and its list doesn't say so.
            models = [
                replace(model, min_temperature=0.5, max_temperature=1.0) if model.max_temperature else model
                for model in models
            ]
        return models, cursor


def _add_history_options(parts: RequestParts, request: Request, has_native_data: bool) -> None:
    """Record in `parts` each feature of this history that a server may refuse.

    Each feature has a name, and a regular expression that matches the server's refusal.
    """
    replies = [message for message in request.messages if message.role == "assistant"]
    has_calls = any(message.calls for message in replies)
    reasoning_required = r"^(?=.*reasoning_content).*(missing|passed back|required)"
    parts.add_history_option("missing_reasoning", bool(replies), reasoning_required)
    reasoning_refused = r"reasoning_content|reasoning_details|[.'\"`]reasoning['\"`:]|extra_content|signature"
    replays_reasoning = has_native_data and "missing_reasoning" not in request.omit
    parts.add_history_option(REPLAY, replays_reasoning, reasoning_refused)
    parts.add_history_option("long_call_ids", has_calls, r"tool.call.id.*length (of )?9")
    parts.add_history_option("user_after_tool", has_calls, r"role 'user' after role 'tool'")


def _is_inception(endpoint: Endpoint) -> bool:
    hosted = re.match(r"\s*https?://api\.inceptionlabs\.ai(:\d+)?(/|$)", endpoint.base_url, re.IGNORECASE)
    return endpoint.name == "inception" or hosted is not None


def _content_part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    return {"type": "image_url", "image_url": {"url": data_url(block)}}
