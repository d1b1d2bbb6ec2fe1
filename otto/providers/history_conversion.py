"""Converting a conversation, whichever models wrote it, into a history that one vendor accepts.

The conversation is converted in rounds. A round is a reply and everything up to the next reply. How a round
is written depends only on earlier rounds, so a request grows only at its end and finished rounds can be
cached.

Native data is what a vendor sent with a block and wants back unchanged, such as a signature.
"""

import hashlib
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from otto.core.messages import (
    Block,
    Image,
    Json,
    Message,
    ModelRef,
    Opaque,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)
from otto.core.models import Request, ToolSpec
from otto.providers.call_ids import new_call_id
from otto.providers.json_access import encode
from otto.providers.wire_format import CallAndResult, WireFormat

INTERRUPTED = "This call was interrupted, and its outcome is unknown."
NO_OUTPUT = "(no output)"
# Vendors need a user message before each reply and at the end. This text is sent where there is none.
CONTINUE_PROMPT = "Continue."
# If this name is in `Request.omit`, all thinking and vendor-specific data is left out of the history.
REPLAY = "reasoning_replay"
# This name is in `Request.omit` once the model has refused an image, even if it is listed as having vision.
IMAGES = "images"
MAX_CACHED_CONVERSATIONS = 4


@dataclass
class EncodedHistory:
    """Messages encoded as a vendor's history items, with a running hash of them in `fingerprint`."""

    fingerprint: str
    messages: tuple[Message, ...] = ()
    items: list[bytes] = field(default_factory=list)
    ids: set[str] = field(default_factory=set)
    has_native_data: bool = False
    has_images: bool = False

    def add(self, items: Sequence[Json]) -> None:
        for item in map(encode, items):
            self.items.append(item)
            self.fingerprint = _digest(self.fingerprint.encode() + item)

    def copy(self) -> Self:
        return replace(self, items=self.items.copy(), ids=self.ids.copy())


class HistoryConverter:
    """Encodes the history of each request to one endpoint, reusing the rounds that it has encoded before."""

    def __init__(self, wire_format: WireFormat) -> None:
        self._format = wire_format
        self._finished_rounds: dict[tuple[str, str, frozenset[str]], EncodedHistory] = {}
        self._last_tools: Sequence[ToolSpec] | None = None
        self._last_system = ""
        self._last_digest = ""

    def render(self, request: Request) -> EncodedHistory:
        """The request's messages, encoded for this vendor."""
        seed = self._digest_of_system_and_tools(request)
        key = (seed, request.model, request.omit)
        messages = request.messages
        history = self._finished_rounds.pop(key, None)
        if history is None or not self._continues(history, request):
            history = EncodedHistory(seed)
        converted = len(history.messages)
        starts = [
            index for index in range(converted, len(messages)) if self._is_reply(messages[index], request)
        ]
        if not history.items:
            history.add(self._format.opening_items(request))
            self._add_user_messages(history, [], messages[: starts[0] if starts else None], request)
        if not starts:
            return history
        for start, end in itertools.pairwise(starts):
            self._add_round(history, messages[start:end], request)
        # The last round can still gain results and notes.
        history.messages = messages[: starts[-1]]
        self._finished_rounds[key] = history.copy()
        if len(self._finished_rounds) > MAX_CACHED_CONVERSATIONS:
            del self._finished_rounds[next(iter(self._finished_rounds))]
        self._add_round(history, messages[starts[-1] :], request)
        return history

    def _digest_of_system_and_tools(self, request: Request) -> str:
        """A hash of the system prompt and the tools. It is cached, because they seldom change."""
        if self._last_tools is not request.tools or self._last_system != request.system:
            tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
            self._last_digest = _digest(encode([request.system, tools]))
            self._last_tools = request.tools
            self._last_system = request.system
        return self._last_digest

    def _continues(self, history: EncodedHistory, request: Request) -> bool:
        """Whether the request starts with the messages of this cached history, followed by a reply."""
        converted = len(history.messages)
        messages = request.messages
        return (
            len(messages) > converted
            and self._is_reply(messages[converted], request)
            and messages[:converted] == history.messages
        )

    def _is_from_same_model(self, message: Message, request: Request) -> bool:
        # One gateway can serve several vendors, so the model has to match as well.
        return message.model == ModelRef(self._format.endpoint.name, request.model)

    def _is_reply(self, message: Message, request: Request) -> bool:
        """Whether a message is a reply that can be sent.

        No vendor accepts a reply that is empty or has only thinking.
        """
        return message.role == "assistant" and any(
            not isinstance(block, Thinking)
            for block in self._sendable_blocks(message, request, keep_thinking=False)
        )

    def _sendable_blocks(self, message: Message, request: Request, *, keep_thinking: bool) -> list[Block]:
        """The blocks of a reply that this vendor takes. Native data goes only to the model that wrote it."""
        keep_native_data = self._is_from_same_model(message, request) and REPLAY not in request.omit
        blocks: list[Block] = []
        for block in message.blocks:
            if isinstance(block, Image | ToolResult) or (isinstance(block, Text) and not block.text.strip()):
                continue
            if keep_native_data and self._format.native_data(block):
                if keep_thinking or not isinstance(block, Thinking):
                    blocks.append(block)
            elif isinstance(block, Text | ToolCall):
                blocks.append(replace(block, native=None) if block.native else block)
        while blocks and isinstance(blocks[-1], Thinking):
            blocks.pop()
        return blocks

    def _add_round(self, history: EncodedHistory, messages: Sequence[Message], request: Request) -> None:
        reply = messages[0]
        rest = messages[1:]
        keep_thinking = not self._format.ties_thinking_to_history or reply.prefix == history.fingerprint
        blocks = self._sendable_blocks(reply, request, keep_thinking=keep_thinking)
        results = [block for message in rest for block in message.blocks if isinstance(block, ToolResult)]
        call_results: list[CallAndResult] = []
        for index, block in enumerate(blocks):
            history.has_native_data |= bool(getattr(block, "native", None))
            if isinstance(block, ToolCall):
                call = self._valid_call(block, history, self._is_from_same_model(reply, request), request)
                blocks[index] = call
                call_results.append((call, _take_result(results, block.id, call.id)))
        history.add(self._format.assistant_items(blocks, request))
        self._add_user_messages(history, call_results, rest, request, paused=isinstance(blocks[-1], Opaque))

    def _add_user_messages(
        self,
        history: EncodedHistory,
        call_results: Sequence[CallAndResult],
        messages: Sequence[Message],
        request: Request,
        paused: bool = False,
    ) -> None:
        """Add the tool results, prompts and notes that lie between two replies.

        If there are none, `CONTINUE_PROMPT` is added, unless the reply was `paused`: the vendor interrupted
        its own work, such as a web search, and continues without a prompt.
        """
        user_blocks = [
            block
            for message in messages
            if message.role != "assistant"
            for block in message.blocks
            if isinstance(block, Image) or (isinstance(block, Text) and block.text.strip())
        ]
        history.has_images |= any(isinstance(block, Image) for block in user_blocks)
        if call_results or user_blocks:
            history.add(self._format.user_items(call_results, user_blocks, request))
        elif not paused:
            history.add(self._format.user_items((), [Text(CONTINUE_PROMPT)], request))

    def _valid_call(
        self, call: ToolCall, history: EncodedHistory, from_same_model: bool, request: Request
    ) -> ToolCall:
        """A copy of the call with a unique id, a name and arguments that the vendor accepts."""
        call_id = call.id
        if call_id in history.ids or not self._format.accepts_call_id(call_id, from_same_model, request):
            call_id = new_call_id(f"{len(history.ids)}:{call_id}", history.ids)
        history.ids.add(call_id)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name[:64]) or "unnamed"
        arguments = dict(call.arguments)
        try:
            encode(arguments)
        except ValueError:
            arguments = {}
        return ToolCall(call_id, name, arguments, native=call.native)


def _take_result(results: list[ToolResult], old_id: str, new_id: str) -> ToolResult:
    """Remove and return a call's result.

    Vendors need a result for every call, so a missing result is replaced by an error.
    """
    for index, result in enumerate(results):
        if result.call_id == old_id:
            del results[index]
            return ToolResult(new_id, result.text if result.text.strip() else NO_OUTPUT, result.is_error)
    return ToolResult(new_id, INTERRUPTED, is_error=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
