"""The wire format of Gemini's generateContent API."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from otto.core.messages import Block, Image, Json, Opaque, Text, Thinking, ToolCall
from otto.core.models import ModelInfo, Request, Stop, Usage
from otto.core.text import well_formed
from otto.providers.history_conversion import REPLAY
from otto.providers.json_access import dumps, nested_count, nested_flag, nested_value
from otto.providers.model_list import is_chat_model_name
from otto.providers.reply_builder import BlockBuilder, BlockKind
from otto.providers.wire_format import CallAndResult, InBandError, ReplyDecoder, RequestParts, WireFormat

# Gemini signs its tool calls, and wants each signature back in later requests. It accepts this value instead
# for a call that another model made.
PLACEHOLDER_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()

_TEXT_FIELDS = frozenset({"text", "thought", "thoughtSignature"})
_THINKING_LEVEL_OF_EFFORT = {"none": "LOW", "minimal": "LOW", "xhigh": "HIGH", "max": "HIGH"}
_STOP_REASONS: Mapping[str, Stop] = {"STOP": "end", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_REFUSAL_REASONS = "SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|LANGUAGE|ESCALATION|PUP_|MODEL_ARMOR"


class GeminiFormat(WireFormat):
    """Writes requests to generateContent."""

    history_field = "contents"
    version_path = "v1beta"

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def assistant_items(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        parts: list[dict[str, Any]] = []
        for block in blocks:
            match block:
                case Text(text):
                    parts.append({"text": text, **self.native_data(block)})
                case Thinking(text):
                    parts.append({"text": text, "thought": True, **self.native_data(block)})
                case ToolCall(call_id, name, arguments):
                    call = {"id": call_id, "name": name, "args": arguments}
                    parts.append({"functionCall": call, **self.native_data(block)})
                case Opaque():
                    parts.append(dict(self.native_data(block)))
        if first_call := next((part for part in parts if "functionCall" in part), None):
            first_call.setdefault("thoughtSignature", PLACEHOLDER_SIGNATURE)
        return [{"role": "model", "parts": parts}]

    def user_items(
        self, call_results: Sequence[CallAndResult], user_blocks: Sequence[Text | Image], request: Request
    ) -> list[Json]:
        results: list[Json] = []
        for call, result in call_results:
            response = {"error" if result.is_error else "output": result.text}
            results.append({"functionResponse": {"id": call.id, "name": call.name, "response": response}})
        rest: list[Json] = [
            {"text": block.text}
            if isinstance(block, Text)
            else {"inlineData": {"mimeType": block.media_type, "data": block.base64}}
            for block in user_blocks
        ]
        # Gemini requires that a message with tool results has one part for each call, and nothing else.
        return [{"role": "user", "parts": parts} for parts in (results, rest) if parts]

    def build_request(self, request: Request, has_native_data: bool) -> RequestParts:
        body: dict[str, Any] = {}
        if request.system.strip():
            body["systemInstruction"] = {"role": "user", "parts": [{"text": request.system}]}
        if request.tools:
            declarations = [
                {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
                for tool in request.tools
            ]
            body["tools"] = [{"functionDeclarations": declarations}]
        if request.search:
            body.setdefault("tools", []).append({"googleSearch": {}})
        model = quote(request.model.removeprefix("models/"), safe="", errors="replace")
        parts = RequestParts(f"models/{model}:streamGenerateContent", body, request.omit, {"alt": "sse"})
        level = (
            _THINKING_LEVEL_OF_EFFORT.get(request.effort, request.effort.upper()) if request.effort else None
        )
        thinking = "generationConfig.thinkingConfig"
        parts.set_optional("effort", f"{thinking}.thinkingLevel", level, r"thinking")
        parts.set_optional(
            "thinking", f"{thinking}.includeThoughts", True, r"thinking(?!.?level)|include.?thoughts"
        )
        parts.set_optional("temperature", "generationConfig.temperature", request.temperature, r"temperature")
        parts.set_optional(
            "max_output", "generationConfig.maxOutputTokens", request.max_output, r"max.?output.?tokens"
        )
        parts.add_history_option(REPLAY, has_native_data, r"thought.?signature")
        return parts

    def decoder(self, request: Request) -> ReplyDecoder:
        return _GeminiDecoder(request)

    def model_page_query(self, cursor: str | None) -> Mapping[str, str]:
        return {"pageSize": "1000"} | ({"pageToken": cursor} if cursor else {})

    def read_model_page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        # An empty list is left out of the body.
        models = [_model_info(entry) for entry in (body["models"] if body else ())]
        return models, str(body["nextPageToken"]) if body.get("nextPageToken") else None


def _model_info(entry: Json) -> ModelInfo:
    name = well_formed(entry["name"]).removeprefix("models/")
    methods = entry.get("supportedGenerationMethods")
    max_temperature = entry.get("maxTemperature")
    return ModelInfo(
        name,
        chat=(methods is None or "generateContent" in methods) and is_chat_model_name(name),
        context_window=nested_count(entry, "inputTokenLimit") or None,
        max_output=nested_count(entry, "outputTokenLimit") or None,
        reasoning=nested_flag(entry, "thinking"),
        max_temperature=max_temperature if isinstance(max_temperature, int | float) else None,
    )


class _GeminiDecoder(ReplyDecoder):
    """Reads a reply from generateContent."""

    def read_event(self, event: Json) -> bool:
        if event.get("error"):
            raise InBandError(event)
        if usage := event.get("usageMetadata"):
            read = nested_count(usage, "cachedContentTokenCount")
            total = nested_count(usage, "promptTokenCount") + nested_count(usage, "toolUsePromptTokenCount")
            output = nested_count(usage, "candidatesTokenCount") + nested_count(usage, "thoughtsTokenCount")
            self.usage = Usage(max(0, total - read), read, 0, output, self.usage.searches)
        if nested_value(event, "promptFeedback", "blockReason"):
            self.stop = "refusal"
        for candidate in (event.get("candidates") or ())[:1]:
            for part in nested_value(candidate, "content", "parts") or ():
                self._read_part(part)
            if grounding := candidate.get("groundingMetadata"):
                self._read_grounding(grounding)
            reason = candidate.get("finishReason")
            if reason and reason != "FINISH_REASON_UNSPECIFIED":
                self.stop = _stop_reason(reason)
        return bool(event.get("candidates") or self.stop)

    def read_whole_body(self, body: Json) -> None:
        self.read_event(body)

    def _read_grounding(self, grounding: Json) -> None:
        self.add_sources(
            [nested_value(chunk, "web") for chunk in grounding.get("groundingChunks") or ()], cited=True
        )
        queries = len(set(filter(None, grounding.get("webSearchQueries") or ())))
        # Before Gemini 3 a request was billed once, however many queries it ran.
        billed = min(queries, 1) if "gemini-2" in self.request.model else queries
        self.usage = replace(self.usage, searches=max(billed, self.usage.searches))

    def _read_part(self, part: Json) -> None:
        reply = self.reply
        if call := part.get("functionCall"):
            builder = reply.tool_call(len(reply.builders), call.get("id"), call.get("name"))
            reply.write(builder, dumps(call.get("args") or {}))
        elif part.get("text") or (part.get("thoughtSignature") and part.keys() <= _TEXT_FIELDS):
            builder = self._current_block("thinking" if part.get("thought") else "text")
            reply.write(builder, part.get("text"))
        elif part.keys() - _TEXT_FIELDS:
            builder = reply.block(len(reply.builders), "opaque")
            builder.native.update(part)
        if signature := part.get("thoughtSignature"):
            builder.native["thoughtSignature"] = signature

    def _current_block(self, kind: BlockKind) -> BlockBuilder:
        """The last block if it is of this kind, or else a new one, so that adjacent parts are joined."""
        last = self.reply.builders.get(len(self.reply.builders) - 1)
        return last if last and last.kind == kind else self.reply.block(len(self.reply.builders), kind)


def _stop_reason(reason: str) -> Stop:
    if reason in _STOP_REASONS:
        return _STOP_REASONS[reason]
    if re.search(_REFUSAL_REASONS, reason):
        return "refusal"
    if reason == "MISSING_THOUGHT_SIGNATURE":
        raise InBandError({"code": 400, "message": "a thought signature is missing"})
    # Any other reason, such as a call that Gemini couldn't parse, may not recur. Status 500 allows a retry.
    raise InBandError({"code": 500, "message": f"it stopped with {reason}"})
