"""Reading a Chat Completions reply. Compatible servers differ widely in how they write one."""

from collections.abc import Mapping
from typing import Any

from otto.core.messages import Json
from otto.core.models import Request, Restart, Stop, TextDelta, Usage
from otto.core.text import well_formed
from otto.providers.json_access import dumps, nested_count, nested_value, parse_object
from otto.providers.reply_builder import BlockBuilder
from otto.providers.think_tags import Piece, ThinkTagSplitter
from otto.providers.wire_format import InBandError, ReplyDecoder

_STOP_REASONS: Mapping[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_FAILURE_REASONS = ("error", "abort", "network_error", "insufficient_system_resource")
# Checking a call's name or arguments reads all of them so far. These limits keep the total time linear.
_MAX_FAILED_PARSES = 100
_MAX_NAME_CHARS = 256


class ChatDecoder(ReplyDecoder):
    """Reads a reply from a Chat Completions API."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._tags = ThinkTagSplitter()
        self._calls: list[tuple[object, BlockBuilder]] = []
        self._refused = False
        self._failed_parses = 0
        # Thinking comes first in the message, whenever it arrives.
        self._thinking = self.reply.block("thinking", "thinking")
        self._text = self.reply.block("text", "text")

    def read_event(self, event: Json) -> bool:
        if usage := event.get("usage") or nested_value(event, "x_groq", "usage"):
            self.usage = _usage(usage)
        if event.get("error") or event.get("object") == "error":
            self._read_error(event)
            return True
        if not event.get("choices"):
            return False
        choice = event["choices"][0]
        if choice.get("error"):
            raise InBandError(choice)
        delta = choice.get("delta") or {}
        # A diffusion model's event replaces all the text so far. The event itself is checked, because a
        # server may ignore the request's `diffusing` option.
        text = delta.get("content")
        if text and nested_value(event, "diffusion_meta", "diffusion_content"):
            is_final = nested_count(event, "diffusion_meta", "diffusion_progress") >= 1
            self.reply.replace(self._text, text, noisy=not is_final)
            self._read_delta(delta | {"content": None})
        else:
            self._read_delta(delta)
        if reason := choice.get("finish_reason"):
            if reason in _FAILURE_REASONS:
                raise InBandError(f"it stopped with {reason}")
            # A later finish reason of "stop" must not make a reply that was cut off look complete.
            if self.stop in (None, "end"):
                self.stop = _STOP_REASONS.get(reason.lower(), "refusal" if self._refused else "end")
        return bool(reason) or any(value for name, value in delta.items() if name != "role")

    def read_whole_body(self, body: Json) -> None:
        choice = (body.get("choices") or [{}])[0]
        if message := choice.get("message"):
            calls = [
                call | {"index": position} for position, call in enumerate(message.get("tool_calls") or ())
            ]
            self.read_event({**body, "choices": [choice | {"delta": message | {"tool_calls": calls}}]})
            self.read_done_marker()

    def read_done_marker(self) -> None:
        self.stop = self.stop or "end"
        self.ended = True

    def close(self) -> None:
        self._write_pieces(self._tags.flush())

    def _read_error(self, event: Json) -> None:
        """Raise the error in an event, unless it is the vendor Groq refusing a tool call's arguments.

        The refused call is passed on as it is, so that Otto can tell the model what was wrong with it.
        """
        if nested_value(event, "error", "code") != "tool_use_failed":
            raise InBandError(event)
        call = parse_object(str(event["error"].get("failed_generation")))
        if not call or not isinstance(call.get("name"), str):
            raise InBandError({"code": 500, "message": event["error"].get("message")})
        self._read_call_delta({"index": "failed", "function": call})
        self.read_done_marker()

    def _read_delta(self, delta: Json) -> None:
        for field in ("reasoning_content", "reasoning"):
            if delta.get(field) and isinstance(delta[field], str):
                self._thinking.native["field"] = field
                self._write_thinking(delta[field])
                break
        for detail in delta.get("reasoning_details") or ():
            _merge_reasoning_detail(self._thinking.native.setdefault("details", []), detail)
        content = delta.get("content") or ()
        parts: list[Json] = [{"text": content}] if isinstance(content, str) else list(content)
        for part in parts:
            # Mistral sends thinking as parts of the content.
            for thought in part.get("thinking") or ():
                self._write_thinking(thought["text"])
            self._write_pieces(self._tags.feed(part.get("text") or ""))
        if delta.get("refusal"):
            self._refused = True
            self.reply.write(self._text, delta["refusal"])
        for call in delta.get("tool_calls") or ():
            self._read_call_delta(call)

    def _write_thinking(self, text: str) -> None:
        self._tags.saw_thinking = True
        self.reply.write(self._thinking, text)

    def _write_pieces(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            if isinstance(piece, Restart):
                self._text.pieces.clear()
                self.reply.deltas.append(piece)
            else:
                self.reply.write(self._text if isinstance(piece, TextDelta) else self._thinking, piece.text)

    def _read_call_delta(self, delta: Json) -> None:
        """Add a piece of a tool call to the call that it continues, or start a new call.

        Servers omit, repeat and reuse both `index` and `id`, so the name and the arguments are checked too.
        """
        function = delta.get("function") or {}
        index = delta.get("index")
        call_id = "" if delta.get("id") is None else well_formed(str(delta["id"]))
        name = function.get("name") or ""
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else dumps(arguments)
        builder = self._latest_call(index, call_id)
        if builder and name and builder.name:
            if name != builder.name and self._has_partial_name(builder, call_id):
                whole_name = name if name.startswith(builder.name) else builder.name + name
                name = builder.name = well_formed(whole_name)
            has_new_id = call_id and builder.id not in ("", call_id)
            if name != builder.name or has_new_id:
                builder = None
        if builder and arguments.lstrip().startswith("{") and self._has_complete_arguments(builder):
            is_placeholder = builder.text == "{}"
            is_repeat = call_id and call_id == builder.id and arguments == builder.text
            if is_placeholder or is_repeat:
                builder.pieces.clear()
            else:
                # This is a second call to the same tool.
                name = name or builder.name
                builder = None
        if builder is None:
            builder = self.reply.block(len(self._calls), "call")
            self._calls.append((index, builder))
        self.reply.set_id_and_name(builder, call_id, name)
        self.reply.write(builder, arguments)
        if delta.get("extra_content"):
            builder.native["extra_content"] = delta["extra_content"]

    def _latest_call(self, index: object, call_id: str) -> BlockBuilder | None:
        """The latest call at this index, preferring one with this id. With no index, any call counts."""
        candidates = [builder for position, builder in self._calls if index is None or position == index]
        for candidate in reversed(candidates):
            if call_id and candidate.id == call_id:
                return candidate
        return candidates[-1] if candidates else None

    def _has_partial_name(self, builder: BlockBuilder, call_id: str) -> bool:
        """Whether the call's name so far may be the first part of a name that arrives in pieces."""
        offered = any(tool.name == builder.name for tool in self.request.tools)
        return (
            not offered
            and not builder.pieces
            and call_id in ("", builder.id)
            and len(builder.name) < _MAX_NAME_CHARS
        )

    def _has_complete_arguments(self, builder: BlockBuilder) -> bool:
        end = next(filter(None, map(str.rstrip, reversed(builder.pieces))), "")
        if not end.endswith("}") or self._failed_parses == _MAX_FAILED_PARSES:
            return False
        is_complete = parse_object(builder.text) is not None
        if not is_complete:
            self._failed_parses += 1
        return is_complete


def _merge_reasoning_detail(details: list[dict[str, Any]], detail: Json) -> None:
    """Add a piece to the reasoning details.

    OpenRouter streams each detail in pieces, but wants it back whole.
    """
    last = details[-1] if details else {}
    same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
    if not details or not same or "data" in detail:
        details.append(dict(detail))
        return
    for name, value in detail.items():
        if value:
            last[name] = (last.get(name) or "") + value if name in ("text", "summary") else value


def _usage(usage: Json) -> Usage:
    read = nested_count(usage, "prompt_tokens_details", "cached_tokens")
    if not read:
        read = nested_count(usage, "prompt_cache_hit_tokens")
    written = nested_count(usage, "prompt_tokens_details", "cache_write_tokens")
    fresh = max(0, nested_count(usage, "prompt_tokens") - read - written)
    return Usage(fresh, read, written, nested_count(usage, "completion_tokens"))
