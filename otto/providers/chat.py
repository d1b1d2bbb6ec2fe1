"""OpenAI-compatible chat: the request."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from otto.core.messages import Block, Image, Json, Text, Thinking, ToolCall
from otto.core.models import Endpoint, ModelInfo, Request
from otto.providers.catalogue import read_page
from otto.providers.chat_stream import ChatDecoder
from otto.providers.format import Answer, Decoder, RequestParts, WireFormat, data_url
from otto.providers.history_conversion import REPLAY
from otto.providers.json_access import dumps

# Other servers cache by prefix unasked, and some refuse a field that they don't know.
_TAKES_CACHE_KEY = ("https://api.openai.com/", "https://openrouter.ai/", "https://api.mistral.ai/")


class ChatFormat(WireFormat):
    history_field = "messages"
    searches = False

    def accepts_id(self, call_id: str, own: bool, request: Request) -> bool:
        if "long_call_ids" in request.omit:
            return re.fullmatch(r"[A-Za-z0-9]{9}", call_id) is not None
        # Kimi expects its own ids back, which look like `functions.read:0`.
        if own and re.fullmatch(r"[!-~]{1,40}", call_id):
            return True
        return super().accepts_id(call_id, own, request)

    def opening(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system.strip() else []

    def assistant(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        text = "\n\n".join(block.text for block in blocks if isinstance(block, Text))
        message: dict[str, Any] = {"role": "assistant", "content": text or None}
        if "missing_reasoning" in request.omit:
            message["reasoning_content"] = " "
        for block in blocks:
            if isinstance(block, Thinking):
                native = self.native(block)
                if "field" in native:
                    message[native["field"]] = block.text
                if "details" in native:
                    message["reasoning_details"] = native["details"]
            elif isinstance(block, ToolCall):
                function = {"name": block.name, "arguments": dumps(block.arguments)}
                call = {"id": block.id, "type": "function", "function": function, **self.native(block)}
                message.setdefault("tool_calls", []).append(call)
        return [message] if text or "tool_calls" in message else []

    def user(self, answers: Sequence[Answer], said: Sequence[Text | Image], request: Request) -> list[Json]:
        messages: list[Json] = [
            {"role": "tool", "tool_call_id": call.id, "content": result.text} for call, result in answers
        ]
        if not said:
            return messages
        if answers and "user_after_tool" in request.omit:
            messages += self.assistant([Text("Noted.")], request)
        # Many chat templates demand that roles alternate, and some take only a string.
        texts = [block.text for block in said if isinstance(block, Text)]
        content = "\n\n".join(texts) if len(texts) == len(said) else [_part(block) for block in said]
        return [*messages, {"role": "user", "content": content}]

    def outgoing(self, request: Request, replayed: bool) -> RequestParts:
        body: dict[str, Any] = {"model": request.model, "stream": True}
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        out = RequestParts("chat/completions", body, request.omit)
        out.offer(
            "stream_options", "stream_options", {"include_usage": True}, r"stream_options|include_usage"
        )
        out.offer("temperature", "temperature", request.temperature, r"temperature")
        out.offer(
            "effort", "reasoning_effort", request.effort, r"reasoning.?effort|support (think|reason)ing"
        )
        # Most servers know only the old name, and OpenAI's newer models only the new one.
        if not out.offer("max_tokens", "max_tokens", request.max_output, r"max_(completion_)?tokens"):
            out.offer("max_output", "max_completion_tokens", request.max_output, r"max_(completion_)?tokens")
        if self.endpoint.base_url.startswith(_TAKES_CACHE_KEY):
            out.offer("cache_key", "prompt_cache_key", request.cache_key, r"prompt_cache_key")
        if request.model.startswith("anthropic/"):
            out.offer("cache_control", "cache_control", {"type": "ephemeral"}, r"cache_control")
        if _is_inception(self.endpoint):
            out.offer("diffusing", "diffusing", True, r"diffusing")
        replies = [message for message in request.messages if message.role == "assistant"]
        called = any(message.calls for message in replies)
        wanted = r"^(?=.*reasoning_content).*(missing|passed back|required)"
        out.habit("missing_reasoning", bool(replies), wanted)
        unwanted = r"reasoning_content|reasoning_details|[.'\"`]reasoning['\"`:]|extra_content|signature"
        out.habit(REPLAY, replayed and "missing_reasoning" not in request.omit, unwanted)
        out.habit("long_call_ids", called, r"tool.call.id.*length (of )?9")
        out.habit("user_after_tool", called, r"role 'user' after role 'tool'")
        return out

    def decoder(self, request: Request) -> Decoder:
        return ChatDecoder(request)

    def page_query(self, cursor: str | None) -> Mapping[str, str]:
        return {"after": cursor} if cursor else {}

    def page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        models, cursor = read_page(body, "chat")
        if _is_inception(self.endpoint):
            # Inception silently resets a temperature outside this range, and its list doesn't say so.
            models = [
                replace(model, min_temperature=0.5, max_temperature=1.0) if model.max_temperature else model
                for model in models
            ]
        return models, cursor


def _is_inception(endpoint: Endpoint) -> bool:
    hosted = re.match(r"\s*https?://api\.inceptionlabs\.ai(:\d+)?(/|$)", endpoint.base_url, re.IGNORECASE)
    return endpoint.name == "inception" or hosted is not None


def _part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    return {"type": "image_url", "image_url": {"url": data_url(block)}}
