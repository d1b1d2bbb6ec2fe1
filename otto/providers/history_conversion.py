"""One pass that makes any history valid for the target vendor.

A history is read as rounds: a reply, then everything up to the next reply. A round's rendering
depends only on earlier rounds, so a request grows only at its end and finished rounds are reused.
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
from otto.core.models import Request
from otto.providers.format import Answer, WireFormat
from otto.providers.ids import fresh_id
from otto.providers.json_access import encode

INTERRUPTED = "This call was interrupted, and its outcome is unknown."
NO_OUTPUT = "(no output)"
# Vendors want a user turn before each reply and at the end.
GO_ON = "Continue."
# The name in `Request.omit` that drops all thinking and native data.
REPLAY = "reasoning_replay"
# The name in `Request.omit` of a model that has refused an image, whatever its listing says.
IMAGES = "images"
CONVERSATIONS_KEPT = 4


@dataclass
class History:
    """`messages`, as encoded `items`. `replayed` tells whether they hold native data."""

    fingerprint: str
    messages: tuple[Message, ...] = ()
    items: list[bytes] = field(default_factory=list)
    ids: set[str] = field(default_factory=set)
    replayed: bool = False
    has_images: bool = False

    def add(self, items: Sequence[Json]) -> None:
        for item in map(encode, items):
            self.items.append(item)
            self.fingerprint = _digest(self.fingerprint.encode() + item)

    def copy(self) -> Self:
        return replace(self, items=self.items.copy(), ids=self.ids.copy())


class HistoryConverter:
    def __init__(self, wire: WireFormat) -> None:
        self._wire = wire
        self._settled: dict[tuple[str, str, frozenset[str]], History] = {}
        self._seeded: tuple[object, str, str] = None, "", ""

    def render(self, request: Request) -> History:
        if self._seeded[0] is not request.tools or self._seeded[1] != request.system:
            tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
            self._seeded = request.tools, request.system, _digest(encode([request.system, tools]))
        seed = self._seeded[2]
        key, messages = (seed, request.model, request.omit), request.messages
        history = self._settled.pop(key, None)
        if history is None or not self._continues(history, request):
            history = History(seed)
        done = len(history.messages)
        starts = [at for at in range(done, len(messages)) if self._is_reply(messages[at], request)]
        if not history.items:
            history.add(self._wire.opening(request))
            self._between(history, [], messages[: starts[0] if starts else None], request)
        if not starts:
            return history
        for start, end in itertools.pairwise(starts):
            self._round(history, messages[start:end], request)
        # The last round can still gain results and notes.
        history.messages = messages[: starts[-1]]
        self._settled[key] = history.copy()
        if len(self._settled) > CONVERSATIONS_KEPT:
            del self._settled[next(iter(self._settled))]
        self._round(history, messages[starts[-1] :], request)
        return history

    def _continues(self, history: History, request: Request) -> bool:
        done, messages = len(history.messages), request.messages
        return (
            len(messages) > done
            and self._is_reply(messages[done], request)
            and messages[:done] == history.messages
        )

    def _is_own(self, message: Message, request: Request) -> bool:
        # One gateway can serve several vendors, so the model has to match as well.
        return message.model == ModelRef(self._wire.endpoint.name, request.model)

    def _is_reply(self, message: Message, request: Request) -> bool:
        """No vendor takes a reply that is empty or holds only thinking."""
        return message.role == "assistant" and any(
            not isinstance(block, Thinking) for block in self._blocks(message, request, fresh=False)
        )

    def _blocks(self, message: Message, request: Request, *, fresh: bool) -> list[Block]:
        own = self._is_own(message, request) and REPLAY not in request.omit
        blocks: list[Block] = []
        for block in message.blocks:
            if isinstance(block, Image | ToolResult) or (isinstance(block, Text) and not block.text.strip()):
                continue
            if own and self._wire.native(block):
                if fresh or not isinstance(block, Thinking):
                    blocks.append(block)
            elif isinstance(block, Text | ToolCall):
                blocks.append(replace(block, native=None) if block.native else block)
        while blocks and isinstance(blocks[-1], Thinking):
            blocks.pop()
        return blocks

    def _round(self, history: History, messages: Sequence[Message], request: Request) -> None:
        reply, rest = messages[0], messages[1:]
        fresh = not self._wire.binds_thinking or reply.prefix == history.fingerprint
        blocks = self._blocks(reply, request, fresh=fresh)
        results = [b for message in rest for b in message.blocks if isinstance(b, ToolResult)]
        answers: list[Answer] = []
        for at, block in enumerate(blocks):
            history.replayed |= bool(getattr(block, "native", None))
            if isinstance(block, ToolCall):
                blocks[at] = call = self._legal(block, history, self._is_own(reply, request), request)
                answers.append((call, _take_result(results, block.id, call.id)))
        history.add(self._wire.assistant(blocks, request))
        self._between(history, answers, rest, request, paused=isinstance(blocks[-1], Opaque))

    def _between(
        self,
        history: History,
        answers: Sequence[Answer],
        messages: Sequence[Message],
        request: Request,
        paused: bool = False,
    ) -> None:
        said = [
            block
            for message in messages
            if message.role != "assistant"
            for block in message.blocks
            if isinstance(block, Image) or (isinstance(block, Text) and block.text.strip())
        ]
        history.has_images |= any(isinstance(block, Image) for block in said)
        if answers or said:
            history.add(self._wire.user(answers, said, request))
        elif not paused:
            history.add(self._wire.user((), [Text(GO_ON)], request))

    def _legal(self, call: ToolCall, history: History, own: bool, request: Request) -> ToolCall:
        call_id = call.id
        if call_id in history.ids or not self._wire.accepts_id(call_id, own, request):
            call_id = fresh_id(f"{len(history.ids)}:{call_id}", history.ids)
        history.ids.add(call_id)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name[:64]) or "unnamed"
        arguments = dict(call.arguments)
        try:
            encode(arguments)
        except ValueError:
            arguments = {}
        return ToolCall(call_id, name, arguments, native=call.native)


def _take_result(results: list[ToolResult], old_id: str, new_id: str) -> ToolResult:
    for at, result in enumerate(results):
        if result.call_id == old_id:
            del results[at]
            return ToolResult(new_id, result.text if result.text.strip() else NO_OUTPUT, result.is_error)
    return ToolResult(new_id, INTERRUPTED, is_error=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
