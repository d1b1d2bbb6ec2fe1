"""OpenAI-compatible chat: the reply, in all the ways that servers write it."""

from collections.abc import Mapping
from typing import Any

from otto.core.messages import Json
from otto.core.models import Request, Restart, Stop, TextDelta, Usage
from otto.core.text import well_formed
from otto.providers.format import Decoder, InBandError
from otto.providers.json_access import count, dig, dumps, json_object
from otto.providers.reply_builder import BlockBuilder
from otto.providers.think_tags import Piece, ThinkTags

_STOPS: Mapping[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_FAILURES = ("error", "abort", "network_error", "insufficient_system_resource")
# Each of these checks reads all that came before it, so the bounds keep the time linear.
_MOST_MISSES = 100
_LONGEST_NAME = 256


class ChatDecoder(Decoder):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._tags = ThinkTags()
        self._calls: list[tuple[object, BlockBuilder]] = []
        self._refused = False
        self._misses = 0
        # Thinking comes first in the message, whenever it arrives.
        self._thinking = self.draft.slot("thinking", "thinking")
        self._text = self.draft.slot("text", "text")

    def frame(self, frame: Json) -> bool:
        if usage := frame.get("usage") or dig(frame, "x_groq", "usage"):
            self.usage = _usage(usage)
        if frame.get("error") or frame.get("object") == "error":
            self._failed(frame)
            return True
        if not frame.get("choices"):
            return False
        choice = frame["choices"][0]
        if choice.get("error"):
            raise InBandError(choice)
        delta = choice.get("delta") or {}
        # Only the frame says whether it replaces: a server may ignore `diffusing`.
        if dig(frame, "diffusion_meta", "diffusion_content") and (text := delta.get("content")):
            clean = count(frame, "diffusion_meta", "diffusion_progress") >= 1
            self.draft.replace(self._text, text, noisy=not clean)
            self._delta(delta | {"content": None})
        else:
            self._delta(delta)
        if reason := choice.get("finish_reason"):
            if reason in _FAILURES:
                raise InBandError(f"it stopped with {reason}")
            # A later "stop" must not make a cut reply look whole.
            if self.stop in (None, "end"):
                self.stop = _STOPS.get(reason.lower(), "refusal" if self._refused else "end")
        return bool(reason) or any(value for name, value in delta.items() if name != "role")

    def whole(self, body: Json) -> None:
        choice = (body.get("choices") or [{}])[0]
        if message := choice.get("message"):
            calls = [call | {"index": at} for at, call in enumerate(message.get("tool_calls") or ())]
            self.frame({**body, "choices": [choice | {"delta": message | {"tool_calls": calls}}]})
            self.sentinel()

    def sentinel(self) -> None:
        self.stop, self.ended = self.stop or "end", True

    def close(self) -> None:
        self._write(self._tags.flush())

    def _failed(self, frame: Json) -> None:
        """Groq checks a call's arguments itself. Passing the call on lets the model be corrected."""
        if dig(frame, "error", "code") != "tool_use_failed":
            raise InBandError(frame)
        call = json_object(str(frame["error"].get("failed_generation")))
        if not call or not isinstance(call.get("name"), str):
            raise InBandError({"code": 500, "message": frame["error"].get("message")})
        self._call({"index": "failed", "function": call})
        self.sentinel()

    def _delta(self, delta: Json) -> None:
        for field in ("reasoning_content", "reasoning"):
            if delta.get(field) and isinstance(delta[field], str):
                self._thinking.native["field"] = field
                self._think(delta[field])
                break
        for detail in delta.get("reasoning_details") or ():
            _merge(self._thinking.native.setdefault("details", []), detail)
        content = delta.get("content") or ()
        parts: list[Json] = [{"text": content}] if isinstance(content, str) else list(content)
        for part in parts:
            # Mistral sends thinking as parts of the content.
            for thought in part.get("thinking") or ():
                self._think(thought["text"])
            self._write(self._tags.feed(part.get("text") or ""))
        if delta.get("refusal"):
            self._refused = True
            self.draft.write(self._text, delta["refusal"])
        for call in delta.get("tool_calls") or ():
            self._call(call)

    def _think(self, text: str) -> None:
        self._tags.thought = True
        self.draft.write(self._thinking, text)

    def _write(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            if isinstance(piece, Restart):
                self._text.pieces.clear()
                self.draft.deltas.append(piece)
            else:
                self.draft.write(self._text if isinstance(piece, TextDelta) else self._thinking, piece.text)

    def _call(self, delta: Json) -> None:
        function, index = delta.get("function") or {}, delta.get("index")
        call_id = "" if delta.get("id") is None else well_formed(str(delta["id"]))
        name, arguments = function.get("name") or "", function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else dumps(arguments)
        near = [slot for at, slot in self._calls if index is None or at == index]
        slot = next((s for s in reversed(near) if call_id and s.id == call_id), near[-1] if near else None)
        if slot and name and slot.name and name != slot.name and self._is_half_a_name(slot, call_id):
            name = slot.name = well_formed(name if name.startswith(slot.name) else slot.name + name)
        if slot and name and slot.name and (name != slot.name or (call_id and slot.id not in ("", call_id))):
            slot = None
        if slot and arguments.lstrip().startswith("{") and self._is_whole(slot):
            if slot.text == "{}" or (call_id and call_id == slot.id and arguments == slot.text):
                # A placeholder for the arguments, or the finished call sent once more.
                slot.pieces.clear()
            else:
                name, slot = name or slot.name, None
        if slot is None:
            slot = self.draft.slot(len(self._calls), "call")
            self._calls.append((index, slot))
        self.draft.identify(slot, call_id, name)
        self.draft.write(slot, arguments)
        if delta.get("extra_content"):
            slot.native["extra_content"] = delta["extra_content"]

    def _is_half_a_name(self, slot: BlockBuilder, call_id: str) -> bool:
        offered = any(tool.name == slot.name for tool in self.request.tools)
        return not offered and not slot.pieces and call_id in ("", slot.id) and len(slot.name) < _LONGEST_NAME

    def _is_whole(self, slot: BlockBuilder) -> bool:
        end = next(filter(None, map(str.rstrip, reversed(slot.pieces))), "")
        if not end.endswith("}") or self._misses == _MOST_MISSES:
            return False
        whole = json_object(slot.text) is not None
        self._misses += not whole
        return whole


def _merge(details: list[dict[str, Any]], detail: Json) -> None:
    """OpenRouter streams each reasoning detail in pieces, and wants it back in one."""
    last = details[-1] if details else {}
    same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
    if not details or not same or "data" in detail:
        details.append(dict(detail))
        return
    for name, value in detail.items():
        if value:
            last[name] = (last.get(name) or "") + value if name in ("text", "summary") else value


def _usage(usage: Json) -> Usage:
    read = count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    written = count(usage, "prompt_tokens_details", "cache_write_tokens")
    fresh = max(0, count(usage, "prompt_tokens") - read - written)
    return Usage(fresh, read, written, count(usage, "completion_tokens"))
