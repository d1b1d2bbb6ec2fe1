"""Anthropic Messages."""

from collections.abc import Mapping, Sequence
from typing import Any

from otto.core.messages import Block, Image, Json, Opaque, Text, Thinking, ToolCall
from otto.core.models import ModelInfo, Request, Stop, Usage
from otto.core.text import well_formed
from otto.providers.format import Answer, Decoder, InBandError, RequestParts, WireFormat
from otto.providers.history_conversion import REPLAY
from otto.providers.json_access import count, dig, dumps, flag, json_object
from otto.providers.reply_builder import BlockBuilder

API_VERSION = "2026-10-21"
OLD_API_VERSION = "2023-06-01"
# `max_tokens` is required. Each refusal steps down, until a size that every model takes.
OUTPUT_LIMITS = (("max_tokens", 32_000), ("max_tokens_8192", 8_192))
SMALLEST_OUTPUT_LIMIT = 4_096
# Later versions filter results by running code, which not every model can.
SEARCH_TOOL = {"type": "web_search_20250305", "name": "web_search", "max_uses": 5}

_STOPS: Mapping[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
}


class AnthropicFormat(WireFormat):
    history_field = "messages"
    version = "v1"
    binds_thinking = True

    def headers(self, key: str) -> dict[str, str]:
        headers = super().headers(key) | {"anthropic-version": API_VERSION}
        # Some gateways read only the older header.
        if key and not self.endpoint.base_url.startswith("https://api.anthropic.com"):
            headers["x-api-key"] = key
        return headers

    def assistant(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        content: list[Json] = []
        for block in blocks:
            match block:
                case Text(text):
                    content.append({"type": "text", "text": text})
                case ToolCall(call_id, name, arguments):
                    content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
                case Thinking(text) if "signature" in self.native(block):
                    content.append({"type": "thinking", "thinking": text, **self.native(block)})
                case Thinking() | Opaque():
                    content.append(self.native(block))
        return [{"role": "assistant", "content": content}]

    def user(self, answers: Sequence[Answer], said: Sequence[Text | Image], request: Request) -> list[Json]:
        content: list[Json] = [
            {"type": "tool_result", "tool_use_id": call.id, "content": it.text, "is_error": it.is_error}
            for call, it in answers
        ]
        for block in said:
            if isinstance(block, Text):
                content.append({"type": "text", "text": block.text})
            else:
                source = {"type": "base64", "media_type": block.media_type, "data": block.base64}
                content.append({"type": "image", "source": source})
        return [{"role": "user", "content": content}]

    def outgoing(self, request: Request, replayed: bool) -> RequestParts:
        # No temperature: every model refuses one.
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
        out = RequestParts("messages", body, request.omit)
        for name, limit in (("max_output", request.max_output), *OUTPUT_LIMITS):
            if out.offer(name, "max_tokens", limit, r"max_tokens"):
                break
        out.offer("effort", "output_config.effort", request.effort, r"effort|output_config")
        out.offer("cache_control", "cache_control", {"type": "ephemeral"}, r"cache_control")
        thinking: dict[str, Any] = {"type": "adaptive", "display": "summarized"}
        thinks = out.offer("thinking", "thinking", thinking, r"thinking|adaptive")
        if "api_version" in request.omit:
            out.headers["anthropic-version"] = OLD_API_VERSION
        else:
            out.settings["api_version"] = r"anthropic.version"
        if thinks and replayed and "thinking_binding" in request.omit:
            thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
            out.headers["anthropic-beta"] = "thinking-binding-controls-2026-08-01"
        out.habit("thinking_binding", thinks and replayed, r"^.*bound to a different conversation")
        out.habit(REPLAY, replayed, r"signature|block_binding|anthropic-beta|thinking` block|bound to a diff")
        return out

    def decoder(self, request: Request) -> Decoder:
        return _Decoder(request)

    def page_query(self, cursor: str | None) -> Mapping[str, str]:
        return {"limit": "1000"} | ({"after_id": cursor} if cursor else {})

    def page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        models = [_model(entry) for entry in body["data"] if entry.get("lifecycle") != "retired"]
        return models, str(body["last_id"]) if body.get("has_more") else None


def _model(entry: Json) -> ModelInfo:
    can = entry.get("capabilities")
    levels = ("low", "medium", "high", "xhigh", "max")
    efforts = tuple(level for level in levels if flag(can, "effort", level, "supported"))
    return ModelInfo(
        well_formed(entry["id"]),
        context_window=count(entry, "max_input_tokens") or None,
        max_output=count(entry, "max_tokens") or None,
        tools=True,
        vision=flag(can, "image_input", "supported"),
        web=flag(can, "server_tools", "web_search", "supported"),
        reasoning=flag(can, "thinking", "supported"),
        efforts=efforts if dig(can, "effort") else None,
    )


def _stop(reason: str) -> Stop:
    # Anthropic says to discard such a reply, and to run none of its calls.
    if reason == "schema_enforcement_failed":
        raise InBandError({"code": 500, "message": f"it stopped with {reason}"})
    return _STOPS.get(reason, "end")


class _Decoder(Decoder):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._slots: dict[int, BlockBuilder] = {}
        self._inputs: list[tuple[BlockBuilder, object]] = []
        self._counts: dict[str, int] = {}
        self._reason = ""

    def frame(self, frame: Json) -> bool:
        if frame.get("error"):
            raise InBandError(frame)
        match frame.get("type"):
            case "message_start":
                self._count(dig(frame, "message", "usage"))
            case "content_block_start":
                self._start(frame["index"], frame["content_block"])
            case "content_block_delta":
                self._delta(self._slots[frame["index"]], frame["delta"])
            case "message_delta":
                self._reason = dig(frame, "delta", "stop_reason") or self._reason
                self._count(frame.get("usage"))
            case "message_stop":
                self.stop, self.ended = _stop(self._reason), True
            case kind:
                return kind == "content_block_stop"
        return True

    def whole(self, body: Json) -> None:
        if body.get("type") == "message" and body.get("stop_reason"):
            for index, block in enumerate(body["content"]):
                self._start(index, block)
            self._count(body.get("usage"))
            self.stop = _stop(body["stop_reason"])

    def close(self) -> None:
        for slot, given in self._inputs:
            if slot.kind == "opaque":
                slot.native["input"] = json_object(slot.text) or given
            elif given and not slot.pieces:
                self.draft.write(slot, dumps(given))

    def _start(self, index: int, block: Json) -> None:
        draft = self.draft
        match block["type"]:
            case "text":
                # Citations cut a sentence into several blocks.
                before = self._slots.get(index - 1)
                slot = before if before and before.kind == "text" else draft.slot(index, "text")
                draft.write(slot, block.get("text"))
                self.found(block.get("citations"), cited=True)
            case "thinking":
                slot = draft.slot(index, "thinking")
                self._delta(slot, block)
            case "tool_use":
                slot = draft.call(index, block.get("id"), block["name"])
            case kind:
                slot = draft.slot(index, "thinking" if kind == "redacted_thinking" else "opaque")
                slot.native.update(block)
                if kind == "web_search_tool_result":
                    self.found(block.get("content"), cited=False)
                    if code := dig(block, "content", "error_code"):
                        self.search_errors.append(str(code))
        if "input" in block:
            self._inputs.append((slot, block["input"]))
        self._slots[index] = slot

    def _delta(self, slot: BlockBuilder, delta: Json) -> None:
        self.draft.write(slot, delta.get("text") or delta.get("thinking") or delta.get("partial_json"))
        if citation := delta.get("citation"):
            self.found([citation], cited=True)
        if signature := delta.get("signature"):
            slot.native["signature"] = slot.native.get("signature", "") + signature

    def _count(self, usage: object) -> None:
        # Counts are cumulative, and a later event may leave some out.
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        self._counts = {name: count(usage, name) or self._counts.get(name, 0) for name in names}
        fresh, read, written, output = self._counts.values()
        searches = count(usage, "server_tool_use", "web_search_requests") or self.usage.searches
        self.usage = Usage(fresh, read, written, output, searches)
