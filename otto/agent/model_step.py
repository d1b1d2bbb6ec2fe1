"""Getting one reply from the model: streaming it to the screen, repairing its tool calls and logging it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from otto.agent.arguments import resolve_tool_name
from otto.agent.context_window import ContextWindow
from otto.agent.journal import Journal
from otto.agent.text_tool_calls import parse_text_calls
from otto.core.errors import Fault, ProviderError
from otto.core.messages import Block, Text, ToolCall, dump_message
from otto.core.models import (
    CallDelta,
    Delta,
    ModelClient,
    Reply,
    Request,
    Restart,
    TextDelta,
    TextReplaced,
    ThinkingDelta,
)

if TYPE_CHECKING:
    from otto.core.entry_bodies import ReplyBody

# The names under which the journal saves a reply while it streams, so that it survives a crash.
REPLY_DRAFTS = ("text", "thinking")
# How many times a request that a vendor refuses as too long is compacted and sent again.
MAX_OVERFLOW_RETRIES = 6


class ModelStep:
    """Asks the model for the next reply in one conversation."""

    def __init__(
        self,
        *,
        journal: Journal,
        client: ModelClient,
        seat: Callable[[], str],
        window: ContextWindow,
        on_call_started: Callable[[], None],
    ) -> None:
        """`on_call_started` is called as soon as the model starts to write a tool call."""
        self._on_call_started = on_call_started
        self._journal = journal
        self._client = client
        self._seat = seat
        self._window = window

    async def request_reply(self) -> Reply:
        """Send the conversation to the model, log its reply and return it."""
        request = self._window.request()
        reply = _repair_tool_calls(await self._call_model(request), request)
        body: ReplyBody = {
            "message": dump_message(reply.message),
            "stop": reply.stop,
            "usage": reply.usage.to_json(),
        }
        self._journal.record("reply", body, clears_drafts=REPLY_DRAFTS)
        return reply

    async def _call_model(self, request: Request) -> Reply:
        """Call the model. If the request is too long, compact the conversation and try again."""
        for _ in range(MAX_OVERFLOW_RETRIES):
            try:
                return await self._client.call(
                    self._seat(), request, self._show_delta, self._window.fit_request
                )
            except ProviderError as error:
                if error.fault is not Fault.OVERFLOW:
                    raise
                self._show_delta(Restart())
                if not await self._window.recover_from_overflow(error):
                    raise
        return await self._client.call(self._seat(), request, self._show_delta, self._window.fit_request)

    def _show_delta(self, delta: Delta) -> None:
        journal = self._journal
        match delta:
            case TextDelta(text):
                journal.draft("text", text, extend=True)
                journal.emit({"type": "text_delta", "text": text})
            case TextReplaced(text):
                journal.draft("text", text, extend=False)
                journal.emit({"type": "text_replace", "text": text})
            case ThinkingDelta(text):
                journal.draft("thinking", text, extend=True)
                journal.emit({"type": "thinking_delta", "text": text})
            case CallDelta(name):
                self._on_call_started()
                journal.emit({"type": "tool_pending", "name": name})
            case Restart():
                discard_streamed_reply(journal)


def discard_streamed_reply(journal: Journal) -> None:
    """Clear the part of a reply that has been streamed so far, from the drafts and from the screen."""
    for slot in REPLY_DRAFTS:
        journal.draft(slot, "", extend=False)
    journal.emit({"type": "reply_reset"})


def _repair_tool_calls(reply: Reply, request: Request) -> Reply:
    """Correct tool names that are slightly wrong, or turn calls that were written as text into real ones."""
    message = reply.message
    blocks: list[Block]
    if message.calls:
        names = [tool.name for tool in request.tools]
        blocks = [
            replace(block, name=resolve_tool_name(block.name, names) or block.name)
            if isinstance(block, ToolCall)
            else block
            for block in message.blocks
        ]
    else:
        prose, calls = parse_text_calls(message.text, request.tools)
        if not calls:
            return reply
        blocks = [*(block for block in message.blocks if not isinstance(block, Text)), Text(prose), *calls]
    stop = "tools" if reply.stop == "end" else reply.stop
    return replace(reply, message=replace(message, blocks=tuple(blocks)), stop=stop)
