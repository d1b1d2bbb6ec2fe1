"""The wire format of Anthropic's Messages API."""

from collections.abc import Mapping, Sequence
from typing import Any

from otto.core.messages import Block, Image, Json, Opaque, Text, Thinking, ToolCall
from otto.core.models import ModelInfo, Request, Stop, Usage
from otto.core.text import well_formed
from otto.providers.history_conversion import REPLAY
from otto.providers.json_access import dumps, nested_count, nested_flag, nested_value, parse_object
from otto.providers.reply_builder import BlockBuilder
from otto.providers.wire_format import CallAndResult, InBandError, ReplyDecoder, RequestParts, WireFormat

API_VERSION = "2026-10-21"
# This version is sent to a server that has refused `API_VERSION`.
OLD_API_VERSION = "2023-06-01"
# The API requires `max_tokens`. Each pair is an option's name in `Request.omit`, and a limit in tokens. If
# the vendor refuses one limit the next is tried, and finally `SMALLEST_OUTPUT_LIMIT`.
OUTPUT_LIMITS = (("max_tokens", 32_000), ("max_tokens_8192", 8_192))
SMALLEST_OUTPUT_LIMIT = 4_096
# Later versions of this tool filter results by running code, which not every model can do.
SEARCH_TOOL = {"type": "web_search_20250305", "name": "web_search", "max_uses": 5}

_STOP_REASONS: Mapping[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
}


class AnthropicFormat(WireFormat):
    """Writes requests to the Messages API."""

    history_field = "messages"
    version_path = "v1"
    ties_thinking_to_history = True

    def headers(self, key: str) -> dict[str, str]:
        headers = super().headers(key) | {"anthropic-version": API_VERSION}
        # Some gateways read the key only from the older header, `x-api-key`.
        if key and not self.endpoint.base_url.startswith("https://api.anthropic.com"):
            headers["x-api-key"] = key
        return headers

    def assistant_items(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        content: list[Json] = []
        for block in blocks:
            match block:
                case Text(text):
                    content.append({"type": "text", "text": text})
                case ToolCall(call_id, name, arguments):
                    content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
                case Thinking(text) if "signature" in self.native_data(block):
                    content.append({"type": "thinking", "thinking": text, **self.native_data(block)})
                case Thinking() | Opaque():
                    content.append(self.native_data(block))
        return [{"role": "assistant", "content": content}]

    def user_items(
        self, call_results: Sequence[CallAndResult], user_blocks: Sequence[Text | Image], request: Request
    ) -> list[Json]:
        content: list[Json] = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": result.text,
                "is_error": result.is_error,
            }
            for call, result in call_results
        ]
        for block in user_blocks:
            if isinstance(block, Text):
                content.append({"type": "text", "text": block.text})
            else:
                source = {"type": "base64", "media_type": block.media_type, "data": block.base64}
                content.append({"type": "image", "source": source})
        return [{"role": "user", "content": content}]

    def build_request(self, request: Request, has_native_data: bool) -> RequestParts:
        # No temperature is sent, because every model refuses one.
        body: dict[str, Any] = {"model": request.model, "stream": True, "max_tokens": SMALLEST_OUTPUT_LIMIT}
        if request.system.strip():
            body["system"] = request.system
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        if request.search:
            body.setdefault("tools", []).append(SEARCH_TOOL)
        parts = RequestParts("messages", body, request.omit)
        for name, limit in (("max_output", request.max_output), *OUTPUT_LIMITS):
            if parts.set_optional(name, "max_tokens", limit, r"max_tokens"):
                break
        parts.set_optional("effort", "output_config.effort", request.effort, r"effort|output_config")
        parts.set_optional("cache_control", "cache_control", {"type": "ephemeral"}, r"cache_control")
        thinking: dict[str, Any] = {"type": "adaptive", "display": "summarized"}
        thinks = parts.set_optional("thinking", "thinking", thinking, r"thinking|adaptive")
        if "api_version" in request.omit:
            parts.headers["anthropic-version"] = OLD_API_VERSION
        else:
            parts.body_options["api_version"] = r"anthropic.version"
        if thinks and has_native_data and "thinking_binding" in request.omit:
            thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
            parts.headers["anthropic-beta"] = "thinking-binding-controls-2026-08-01"
        parts.add_history_option(
            "thinking_binding", thinks and has_native_data, r"^.*bound to a different conversation"
        )
        parts.add_history_option(
            REPLAY, has_native_data, r"signature|block_binding|anthropic-beta|thinking` block|bound to a diff"
        )
        return parts

    def decoder(self, request: Request) -> ReplyDecoder:
        return _AnthropicDecoder(request)

    def model_page_query(self, cursor: str | None) -> Mapping[str, str]:
        return {"limit": "1000"} | ({"after_id": cursor} if cursor else {})

    def read_model_page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        models = [_model_info(entry) for entry in body["data"] if entry.get("lifecycle") != "retired"]
        return models, str(body["last_id"]) if body.get("has_more") else None


def _model_info(entry: Json) -> ModelInfo:
    capabilities = entry.get("capabilities")
    levels = ("low", "medium", "high", "xhigh", "max")
    efforts = tuple(level for level in levels if nested_flag(capabilities, "effort", level, "supported"))
    return ModelInfo(
        well_formed(entry["id"]),
        context_window=nested_count(entry, "max_input_tokens") or None,
        max_output=nested_count(entry, "max_tokens") or None,
        tools=True,
        vision=nested_flag(capabilities, "image_input", "supported"),
        web=nested_flag(capabilities, "server_tools", "web_search", "supported"),
        reasoning=nested_flag(capabilities, "thinking", "supported"),
        efforts=efforts if nested_value(capabilities, "effort") else None,
    )


def _stop_reason(reason: str) -> Stop:
    # Anthropic says to discard such a reply, and to run none of its calls.
    if reason == "schema_enforcement_failed":
        raise InBandError({"code": 500, "message": f"it stopped with {reason}"})
    return _STOP_REASONS.get(reason, "end")


class _AnthropicDecoder(ReplyDecoder):
    """Reads a reply from the Messages API."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._builders: dict[int, BlockBuilder] = {}
        self._inputs: list[tuple[BlockBuilder, object]] = []
        self._counts: dict[str, int] = {}
        self._reason = ""

    def read_event(self, event: Json) -> bool:
        if event.get("error"):
            raise InBandError(event)
        match event.get("type"):
            case "message_start":
                self._update_usage(nested_value(event, "message", "usage"))
            case "content_block_start":
                self._start_block(event["index"], event["content_block"])
            case "content_block_delta":
                self._read_delta(self._builders[event["index"]], event["delta"])
            case "message_delta":
                self._reason = nested_value(event, "delta", "stop_reason") or self._reason
                self._update_usage(event.get("usage"))
            case "message_stop":
                self.stop = _stop_reason(self._reason)
                self.ended = True
            case kind:
                return kind == "content_block_stop"
        return True

    def read_whole_body(self, body: Json) -> None:
        if body.get("type") == "message" and body.get("stop_reason"):
            for index, block in enumerate(body["content"]):
                self._start_block(index, block)
            self._update_usage(body.get("usage"))
            self.stop = _stop_reason(body["stop_reason"])

    def close(self) -> None:
        for builder, initial_input in self._inputs:
            if builder.kind == "opaque":
                builder.native["input"] = parse_object(builder.text) or initial_input
            elif initial_input and not builder.pieces:
                self.reply.write(builder, dumps(initial_input))

    def _start_block(self, index: int, block: Json) -> None:
        reply = self.reply
        match block["type"]:
            case "text":
                # Citations cut a sentence into several blocks, so adjacent text blocks are joined.
                previous = self._builders.get(index - 1)
                builder = previous if previous and previous.kind == "text" else reply.block(index, "text")
                reply.write(builder, block.get("text"))
                self.add_sources(block.get("citations"), cited=True)
            case "thinking":
                builder = reply.block(index, "thinking")
                self._read_delta(builder, block)
            case "tool_use":
                builder = reply.tool_call(index, block.get("id"), block["name"])
            case kind:
                builder = reply.block(index, "thinking" if kind == "redacted_thinking" else "opaque")
                builder.native.update(block)
                if kind == "web_search_tool_result":
                    self.add_sources(block.get("content"), cited=False)
                    if code := nested_value(block, "content", "error_code"):
                        self.search_errors.append(str(code))
        if "input" in block:
            self._inputs.append((builder, block["input"]))
        self._builders[index] = builder

    def _read_delta(self, builder: BlockBuilder, delta: Json) -> None:
        self.reply.write(builder, delta.get("text") or delta.get("thinking") or delta.get("partial_json"))
        if citation := delta.get("citation"):
            self.add_sources([citation], cited=True)
        if signature := delta.get("signature"):
            builder.native["signature"] = builder.native.get("signature", "") + signature

    def _update_usage(self, usage: object) -> None:
        # Counts are cumulative, and a later event may leave some out.
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        self._counts = {name: nested_count(usage, name) or self._counts.get(name, 0) for name in names}
        fresh, read, written, output = self._counts.values()
        searches = nested_count(usage, "server_tool_use", "web_search_requests") or self.usage.searches
        self.usage = Usage(fresh, read, written, output, searches)
