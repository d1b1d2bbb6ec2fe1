"""The wire format of OpenAI's Responses API."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from otto.core.messages import Block, Image, Json, Opaque, Text, Thinking, ToolCall
from otto.core.models import ModelInfo, Request, Usage
from otto.providers.history_conversion import REPLAY
from otto.providers.json_access import dumps, encode, nested_count, nested_value
from otto.providers.model_list import read_page
from otto.providers.reply_builder import BlockBuilder
from otto.providers.wire_format import (
    CallAndResult,
    InBandError,
    ReplyDecoder,
    RequestParts,
    WireFormat,
    data_url,
)

MAX_CACHE_KEY_CHARS = 64


class ResponsesFormat(WireFormat):
    """Writes requests to the Responses API."""

    history_field = "input"

    def assistant_items(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        replays_reasoning = self._can_replay_reasoning(blocks)
        items: list[Json] = []
        for block in blocks:
            assert isinstance(block, Text | Thinking | ToolCall | Opaque)
            native = self.native_data(block)
            ids = {"id": native["id"]} if replays_reasoning and "id" in native else {}
            match block:
                case Text(text):
                    # OpenAI can infer `type`, but llama.cpp needs it to be sent.
                    item: dict[str, Any] = {"type": "message", "role": "assistant", "content": text}
                    item |= _only_fields(native, "phase")
                    if ids:
                        content = [{"type": "output_text", "text": text, "annotations": []}]
                        item |= ids | {"status": "completed", "content": content}
                    items.append(item)
                case ToolCall(call_id, name, arguments):
                    call = {"call_id": call_id, "name": name, "arguments": dumps(arguments)}
                    items.append({"type": "function_call"} | ids | call)
                case _ if replays_reasoning:
                    items.append({name: value for name, value in native.items() if name != "before"})
        return items

    def _can_replay_reasoning(self, blocks: Sequence[Block]) -> bool:
        """Whether each reasoning item is still followed by the item that followed it in the reply.

        OpenAI refuses a reasoning item without that next item, and the next item's id without the
        reasoning. So either both are sent back or neither is.
        """
        natives = [
            self.native_data(block)
            for block in blocks
            if isinstance(block, Text | Thinking | ToolCall | Opaque)
        ]
        # `before` is the id of the item that followed a reasoning item in the reply.
        still_adjacent = [
            item["before"] == following.get("id")
            for item, following in itertools.pairwise(natives)
            if "before" in item
        ]
        return bool(still_adjacent) and all(still_adjacent)

    def user_items(
        self, call_results: Sequence[CallAndResult], user_blocks: Sequence[Text | Image], request: Request
    ) -> list[Json]:
        items: list[Json] = [
            {"type": "function_call_output", "call_id": call.id, "output": result.text}
            for call, result in call_results
        ]
        for block in user_blocks:
            if isinstance(block, Text):
                items.append({"role": "user", "content": block.text})
            else:
                image = {"type": "input_image", "image_url": data_url(block), "detail": "auto"}
                items.append({"role": "user", "content": [image]})
        return items

    def build_request(self, request: Request, has_native_data: bool) -> RequestParts:
        body: dict[str, Any] = {"model": request.model, "stream": True}
        if request.system.strip():
            body["instructions"] = request.system
        if request.tools:
            # Strict mode, the default, would make every optional argument required.
            body["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
        include = ["reasoning.encrypted_content"]
        if request.search:
            body.setdefault("tools", []).append({"type": "web_search"})
            include.append("web_search_call.action.sources")
        key = request.cache_key
        if key and len(key) > MAX_CACHE_KEY_CHARS:
            key = hashlib.sha256(encode(key)).hexdigest()
        parts = RequestParts("responses", body, request.omit)
        parts.set_optional("store", "store", False, r"\bstore\b")
        parts.set_optional("encrypted_reasoning", "include", include, r"encrypted|\binclude\b")
        parts.set_optional(
            "effort", "reasoning.effort", request.effort, r"effort|reasoning\b(?![. ](summar|encr))"
        )
        parts.set_optional(
            "thinking", "reasoning.summary", "auto", r"summar|reasoning\b(?![. ](effort|encr))"
        )
        parts.set_optional("temperature", "temperature", request.temperature, r"temperature")
        parts.set_optional("max_output", "max_output_tokens", request.max_output, r"max_output_tokens")
        parts.set_optional("cache_key", "prompt_cache_key", key, r"prompt_cache_key")
        refusal = r"required (following|'reasoning') item|encrypted.content.*(verif|decrypt|valid)|item.*'rs_"
        parts.add_history_option(REPLAY, has_native_data, refusal)
        return parts

    def decoder(self, request: Request) -> ReplyDecoder:
        return _ResponsesDecoder(request)

    def model_page_query(self, cursor: str | None) -> Mapping[str, str]:
        return {"after": cursor} if cursor else {}

    def read_model_page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        return read_page(body, "responses")


def _only_fields(item: Json, *names: str) -> dict[str, Any]:
    return {name: item[name] for name in names if item.get(name)}


class _ResponsesDecoder(ReplyDecoder):
    """Reads a reply from the Responses API."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._finished_items: dict[int, Json] = {}
        self._refused = False
        self._searches = 0

    def read_event(self, event: Json) -> bool:
        kind = event.get("type") or ""
        reply = self.reply
        index = event.get("output_index", 0)
        if kind == "error" or event.get("error"):
            raise InBandError(event)
        match kind.removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                reply.write(reply.block(index, "text"), event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                reply.write(reply.block(index, "thinking"), event["delta"])
            case "reasoning_summary_part.added" if event.get("summary_index"):
                reply.write(reply.block(index, "thinking"), "\n\n")
            case "function_call_arguments.delta":
                reply.write(reply.block(index, "call"), event["delta"])
            case "output_item.added":
                self._block_for(index, event["item"])
            case "output_item.done":
                self._finish_item(index, event["item"])
            case "failed":
                self._update_usage(nested_value(event, "response", "usage"))
                raise InBandError(nested_value(event, "response", "error") or "the response failed")
            case "completed" | "incomplete" as status:
                self._finish_response(event["response"], status)
        return kind.startswith("response.")

    def read_whole_body(self, body: Json) -> None:
        if body.get("status") in ("completed", "incomplete") and "output" in body:
            self._finish_response(body, body["status"])

    def close(self) -> None:
        for index, builder in self.reply.builders.items():
            if builder.kind == "thinking" and builder.native and isinstance(index, int):
                builder.native["before"] = self._finished_items.get(index + 1, {}).get("id", "")

    def _block_for(self, index: int, item: Json) -> BlockBuilder:
        match item["type"]:
            case "function_call":
                return self.reply.tool_call(index, item.get("call_id"), item.get("name"))
            case "message":
                return self.reply.block(index, "text")
            case kind:
                return self.reply.block(index, "thinking" if kind == "reasoning" else "opaque")

    def _finish_item(self, index: int, item: Json) -> None:
        builder = self._block_for(index, item)
        text = ""
        self._finished_items[index] = item
        if builder.kind == "call":
            text = item.get("arguments") or builder.text
            builder.native = _only_fields(item, "id")
            builder.pieces.clear()
        elif builder.kind == "text":
            parts = item.get("content") or ()
            self._refused |= any(part.get("refusal") for part in parts)
            text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
            builder.native = _only_fields(item, "id", "phase")
            for part in parts:
                self.add_sources(part.get("annotations"), cited=True)
        elif builder.kind == "thinking":
            text = "\n\n".join(part["text"] for part in item.get("summary") or item.get("content") or ())
            # Otto asks the vendor to store nothing, so an item can be sent back in a later request only with
            # its encrypted content.
            if item.get("encrypted_content"):
                fields = _only_fields(item, "type", "id", "summary", "encrypted_content")
                builder.native = {"summary": []} | fields
        else:
            builder.native = dict(item)
            if item["type"] == "web_search_call":
                self._read_search(item)
        if not builder.pieces:
            self.reply.write(builder, text)

    def _read_search(self, item: Json) -> None:
        self.add_sources(nested_value(item, "action", "sources"), cited=False)
        if item.get("status") == "failed":
            self.search_errors.append("failed")
        # Opening a page, or looking within one, is not billed as a search.
        elif nested_value(item, "action", "type") in (None, "search"):
            self._searches += 1

    def _update_usage(self, usage: object) -> None:
        read = nested_count(usage, "input_tokens_details", "cached_tokens")
        written = nested_count(usage, "input_tokens_details", "cache_write_tokens")
        fresh = max(0, nested_count(usage, "input_tokens") - read - written)
        self.usage = Usage(fresh, read, written, nested_count(usage, "output_tokens"), self._searches)

    def _finish_response(self, response: Json, status: str) -> None:
        if not self._finished_items:
            for index, item in enumerate(response.get("output") or ()):
                self._finish_item(index, item)
        self._update_usage(response.get("usage"))
        self.ended = True
        if self._refused or nested_value(response, "incomplete_details", "reason") == "content_filter":
            self.stop = "refusal"
        else:
            self.stop = "length" if "incomplete" in (status, response.get("status")) else "end"
