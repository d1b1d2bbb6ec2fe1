"""Gemini generateContent."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from otto.core.messages import Block, Image, Json, Opaque, Text, Thinking, ToolCall
from otto.core.models import ModelInfo, Request, Stop, Usage
from otto.core.text import well_formed
from otto.providers.catalogue import named_like_chat
from otto.providers.format import Answer, Decoder, InBandError, RequestParts, WireFormat
from otto.providers.history_conversion import REPLAY
from otto.providers.json_access import count, dig, dumps, flag
from otto.providers.reply_builder import BlockBuilder, Kind

# What Gemini takes in place of a signature, for a call that another model made.
UNSIGNED = base64.b64encode(b"skip_thought_signature_validator").decode()

_TEXT_FIELDS = frozenset({"text", "thought", "thoughtSignature"})
_LEVELS = {"none": "LOW", "minimal": "LOW", "xhigh": "HIGH", "max": "HIGH"}
_STOPS: Mapping[str, Stop] = {"STOP": "end", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_REFUSAL = "SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|LANGUAGE|ESCALATION|PUP_|MODEL_ARMOR"


class GeminiFormat(WireFormat):
    history_field = "contents"
    version = "v1beta"

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def assistant(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        parts: list[dict[str, Any]] = []
        for block in blocks:
            match block:
                case Text(text):
                    parts.append({"text": text, **self.native(block)})
                case Thinking(text):
                    parts.append({"text": text, "thought": True, **self.native(block)})
                case ToolCall(call_id, name, arguments):
                    call = {"id": call_id, "name": name, "args": arguments}
                    parts.append({"functionCall": call, **self.native(block)})
                case Opaque():
                    parts.append(dict(self.native(block)))
        if first_call := next((part for part in parts if "functionCall" in part), None):
            first_call.setdefault("thoughtSignature", UNSIGNED)
        return [{"role": "model", "parts": parts}]

    def user(self, answers: Sequence[Answer], said: Sequence[Text | Image], request: Request) -> list[Json]:
        results: list[Json] = []
        for call, result in answers:
            response = {"error" if result.is_error else "output": result.text}
            results.append({"functionResponse": {"id": call.id, "name": call.name, "response": response}})
        rest: list[Json] = [
            {"text": block.text}
            if isinstance(block, Text)
            else {"inlineData": {"mimeType": block.media_type, "data": block.base64}}
            for block in said
        ]
        # The turn that answers calls holds one part for each call, and nothing else.
        return [{"role": "user", "parts": parts} for parts in (results, rest) if parts]

    def outgoing(self, request: Request, replayed: bool) -> RequestParts:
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
        out = RequestParts(f"models/{model}:streamGenerateContent", body, request.omit, {"alt": "sse"})
        level = _LEVELS.get(request.effort, request.effort.upper()) if request.effort else None
        thinking = "generationConfig.thinkingConfig"
        out.offer("effort", f"{thinking}.thinkingLevel", level, r"thinking")
        out.offer("thinking", f"{thinking}.includeThoughts", True, r"thinking(?!.?level)|include.?thoughts")
        out.offer("temperature", "generationConfig.temperature", request.temperature, r"temperature")
        out.offer(
            "max_output", "generationConfig.maxOutputTokens", request.max_output, r"max.?output.?tokens"
        )
        out.habit(REPLAY, replayed, r"thought.?signature")
        return out

    def decoder(self, request: Request) -> Decoder:
        return _Decoder(request)

    def page_query(self, cursor: str | None) -> Mapping[str, str]:
        return {"pageSize": "1000"} | ({"pageToken": cursor} if cursor else {})

    def page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        # An empty list is left out of the body.
        models = [_model(entry) for entry in (body["models"] if body else ())]
        return models, str(body["nextPageToken"]) if body.get("nextPageToken") else None


def _model(entry: Json) -> ModelInfo:
    name = well_formed(entry["name"]).removeprefix("models/")
    methods, hottest = entry.get("supportedGenerationMethods"), entry.get("maxTemperature")
    return ModelInfo(
        name,
        chat=(methods is None or "generateContent" in methods) and named_like_chat(name),
        context_window=count(entry, "inputTokenLimit") or None,
        max_output=count(entry, "outputTokenLimit") or None,
        reasoning=flag(entry, "thinking"),
        max_temperature=hottest if isinstance(hottest, int | float) else None,
    )


class _Decoder(Decoder):
    def frame(self, frame: Json) -> bool:
        if frame.get("error"):
            raise InBandError(frame)
        if usage := frame.get("usageMetadata"):
            read = count(usage, "cachedContentTokenCount")
            total = count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount")
            output = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
            self.usage = Usage(max(0, total - read), read, 0, output, self.usage.searches)
        if dig(frame, "promptFeedback", "blockReason"):
            self.stop = "refusal"
        for candidate in (frame.get("candidates") or ())[:1]:
            for part in dig(candidate, "content", "parts") or ():
                self._part(part)
            if grounding := candidate.get("groundingMetadata"):
                self._grounded(grounding)
            if (reason := candidate.get("finishReason")) and reason != "FINISH_REASON_UNSPECIFIED":
                self.stop = _stop(reason)
        return bool(frame.get("candidates") or self.stop)

    def whole(self, body: Json) -> None:
        self.frame(body)

    def _grounded(self, grounding: Json) -> None:
        self.found([dig(chunk, "web") for chunk in grounding.get("groundingChunks") or ()], cited=True)
        queries = len(set(filter(None, grounding.get("webSearchQueries") or ())))
        # Before Gemini 3 a request was billed once, however many queries it ran.
        billed = min(queries, 1) if "gemini-2" in self.request.model else queries
        self.usage = replace(self.usage, searches=max(billed, self.usage.searches))

    def _part(self, part: Json) -> None:
        draft = self.draft
        if call := part.get("functionCall"):
            slot = draft.call(len(draft.slots), call.get("id"), call.get("name"))
            draft.write(slot, dumps(call.get("args") or {}))
        elif part.get("text") or (part.get("thoughtSignature") and part.keys() <= _TEXT_FIELDS):
            slot = self._run("thinking" if part.get("thought") else "text")
            draft.write(slot, part.get("text"))
        elif part.keys() - _TEXT_FIELDS:
            slot = draft.slot(len(draft.slots), "opaque")
            slot.native.update(part)
        if signature := part.get("thoughtSignature"):
            slot.native["thoughtSignature"] = signature

    def _run(self, kind: Kind) -> BlockBuilder:
        """Parts of one kind that follow each other are one block."""
        last = self.draft.slots.get(len(self.draft.slots) - 1)
        return last if last and last.kind == kind else self.draft.slot(len(self.draft.slots), kind)


def _stop(reason: str) -> Stop:
    if reason in _STOPS:
        return _STOPS[reason]
    if re.search(_REFUSAL, reason):
        return "refusal"
    if reason == "MISSING_THOUGHT_SIGNATURE":
        raise InBandError({"code": 400, "message": "a thought signature is missing"})
    # The rest, such as a call that Gemini couldn't parse, may not happen on another attempt.
    raise InBandError({"code": 500, "message": f"it stopped with {reason}"})
