"""OpenAI Responses."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from otto.core.messages import Block, Image, Json, Opaque, Text, Thinking, ToolCall
from otto.core.models import ModelInfo, Request, Usage
from otto.providers.catalogue import read_page
from otto.providers.format import Answer, Decoder, InBandError, RequestParts, WireFormat, data_url
from otto.providers.history_conversion import REPLAY
from otto.providers.json_access import count, dig, dumps, encode
from otto.providers.reply_builder import BlockBuilder

MAX_CACHE_KEY = 64


class ResponsesFormat(WireFormat):
    history_field = "input"

    def assistant(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        linked = self._is_linked(blocks)
        items: list[Json] = []
        for block in blocks:
            assert isinstance(block, Text | Thinking | ToolCall | Opaque)
            native = self.native(block)
            ids = {"id": native["id"]} if linked and "id" in native else {}
            match block:
                case Text(text):
                    # OpenAI infers `type`, and llama.cpp doesn't.
                    item = {"type": "message", "role": "assistant", "content": text} | _picked(
                        native, "phase"
                    )
                    if ids:
                        content = [{"type": "output_text", "text": text, "annotations": []}]
                        item |= ids | {"status": "completed", "content": content}
                    items.append(item)
                case ToolCall(call_id, name, arguments):
                    call = {"call_id": call_id, "name": name, "arguments": dumps(arguments)}
                    items.append({"type": "function_call"} | ids | call)
                case _ if linked:
                    items.append({name: value for name, value in native.items() if name != "before"})
        return items

    def _is_linked(self, blocks: Sequence[Block]) -> bool:
        """Reasoning is refused without the item that followed it, and that item's id without it."""
        natives = [self.native(b) for b in blocks if isinstance(b, Text | Thinking | ToolCall | Opaque)]
        links = [
            one["before"] == other.get("id") for one, other in itertools.pairwise(natives) if "before" in one
        ]
        return bool(links) and all(links)

    def user(self, answers: Sequence[Answer], said: Sequence[Text | Image], request: Request) -> list[Json]:
        items: list[Json] = [
            {"type": "function_call_output", "call_id": call.id, "output": result.text}
            for call, result in answers
        ]
        for block in said:
            if isinstance(block, Text):
                items.append({"role": "user", "content": block.text})
            else:
                image = {"type": "input_image", "image_url": data_url(block), "detail": "auto"}
                items.append({"role": "user", "content": [image]})
        return items

    def outgoing(self, request: Request, replayed: bool) -> RequestParts:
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
        if key and len(key) > MAX_CACHE_KEY:
            key = hashlib.sha256(encode(key)).hexdigest()
        out = RequestParts("responses", body, request.omit)
        out.offer("store", "store", False, r"\bstore\b")
        out.offer("encrypted_reasoning", "include", include, r"encrypted|\binclude\b")
        out.offer("effort", "reasoning.effort", request.effort, r"effort|reasoning\b(?![. ](summar|encr))")
        out.offer("thinking", "reasoning.summary", "auto", r"summar|reasoning\b(?![. ](effort|encr))")
        out.offer("temperature", "temperature", request.temperature, r"temperature")
        out.offer("max_output", "max_output_tokens", request.max_output, r"max_output_tokens")
        out.offer("cache_key", "prompt_cache_key", key, r"prompt_cache_key")
        refusal = r"required (following|'reasoning') item|encrypted.content.*(verif|decrypt|valid)|item.*'rs_"
        out.habit(REPLAY, replayed, refusal)
        return out

    def decoder(self, request: Request) -> Decoder:
        return _Decoder(request)

    def page_query(self, cursor: str | None) -> Mapping[str, str]:
        return {"after": cursor} if cursor else {}

    def page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        return read_page(body, "responses")


def _picked(item: Json, *names: str) -> dict[str, Any]:
    return {name: item[name] for name in names if item.get(name)}


class _Decoder(Decoder):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._done: dict[int, Json] = {}
        self._refused = False
        self._searches = 0

    def frame(self, frame: Json) -> bool:
        kind, draft, index = frame.get("type") or "", self.draft, frame.get("output_index", 0)
        if kind == "error" or frame.get("error"):
            raise InBandError(frame)
        match kind.removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                draft.write(draft.slot(index, "text"), frame["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                draft.write(draft.slot(index, "thinking"), frame["delta"])
            case "reasoning_summary_part.added" if frame.get("summary_index"):
                draft.write(draft.slot(index, "thinking"), "\n\n")
            case "function_call_arguments.delta":
                draft.write(draft.slot(index, "call"), frame["delta"])
            case "output_item.added":
                self._slot(index, frame["item"])
            case "output_item.done":
                self._finish(index, frame["item"])
            case "failed":
                self._count(dig(frame, "response", "usage"))
                raise InBandError(dig(frame, "response", "error") or "the response failed")
            case "completed" | "incomplete" as status:
                self._end(frame["response"], status)
        return kind.startswith("response.")

    def whole(self, body: Json) -> None:
        if body.get("status") in ("completed", "incomplete") and "output" in body:
            self._end(body, body["status"])

    def close(self) -> None:
        for index, slot in self.draft.slots.items():
            if slot.kind == "thinking" and slot.native and isinstance(index, int):
                slot.native["before"] = self._done.get(index + 1, {}).get("id", "")

    def _slot(self, index: int, item: Json) -> BlockBuilder:
        match item["type"]:
            case "function_call":
                return self.draft.call(index, item.get("call_id"), item.get("name"))
            case "message":
                return self.draft.slot(index, "text")
            case kind:
                return self.draft.slot(index, "thinking" if kind == "reasoning" else "opaque")

    def _finish(self, index: int, item: Json) -> None:
        slot, text = self._slot(index, item), ""
        self._done[index] = item
        if slot.kind == "call":
            text, slot.native = item.get("arguments") or slot.text, _picked(item, "id")
            slot.pieces.clear()
        elif slot.kind == "text":
            parts = item.get("content") or ()
            self._refused |= any(part.get("refusal") for part in parts)
            text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
            slot.native = _picked(item, "id", "phase")
            for part in parts:
                self.found(part.get("annotations"), cited=True)
        elif slot.kind == "thinking":
            text = "\n\n".join(part["text"] for part in item.get("summary") or item.get("content") or ())
            # Nothing is stored at the vendor, so an item without its encrypted content can't be replayed.
            if item.get("encrypted_content"):
                slot.native = {"summary": []} | _picked(item, "type", "id", "summary", "encrypted_content")
        else:
            slot.native = dict(item)
            if item["type"] == "web_search_call":
                self._searched(item)
        if not slot.pieces:
            self.draft.write(slot, text)

    def _searched(self, item: Json) -> None:
        self.found(dig(item, "action", "sources"), cited=False)
        if item.get("status") == "failed":
            self.search_errors.append("failed")
        # Opening a page, or looking within one, is not billed as a search.
        elif dig(item, "action", "type") in (None, "search"):
            self._searches += 1

    def _count(self, usage: object) -> None:
        read = count(usage, "input_tokens_details", "cached_tokens")
        written = count(usage, "input_tokens_details", "cache_write_tokens")
        fresh = max(0, count(usage, "input_tokens") - read - written)
        self.usage = Usage(fresh, read, written, count(usage, "output_tokens"), self._searches)

    def _end(self, response: Json, status: str) -> None:
        if not self._done:
            for index, item in enumerate(response.get("output") or ()):
                self._finish(index, item)
        self._count(response.get("usage"))
        self.ended = True
        if self._refused or dig(response, "incomplete_details", "reason") == "content_filter":
            self.stop = "refusal"
        else:
            self.stop = "length" if "incomplete" in (status, response.get("status")) else "end"
