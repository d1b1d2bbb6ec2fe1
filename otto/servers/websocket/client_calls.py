"""Callbacks: tool calls and phone actions that Otto asks the WebSocket client to carry out."""

from __future__ import annotations

import asyncio
import json
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import duration, well_formed
from otto.core.tools import AgentTool
from otto.embed.options import tools_for_phone
from otto.servers.websocket.event_buffer import ReplayBuffer
from otto.servers.websocket.params import CALLBACK_SECONDS, ResultParams, ToolParams
from otto.tools.hosted import HostedTool

if TYPE_CHECKING:
    from otto.servers.websocket.event_types import (
        CallbackClosedEvent,
        CallbackCloseReason,
        CallbackEvent,
        CallbackFields,
        CallbackKind,
    )

# An error message from the client is cut to this length.
_MAX_ERROR_CHARS = 2000


@dataclass(frozen=True)
class _PendingCallback:
    """A callback that waits for the client's result."""

    event: CallbackEvent
    result: asyncio.Future[ResultParams]


class ClientCalls:
    """The callbacks of one session.

    A client that reconnects is sent old events again, and must not run a callback late or twice. So once a
    callback's event has been sent, its copy in the replay buffer is marked `repeat`. When the call ends, that
    copy is replaced with a `callback_closed` event.
    """

    def __init__(self) -> None:
        # `ServedSession` sets this later, because the client's tools must be made before the session is.
        self.events: ReplayBuffer
        self._counter = count(1)
        # The key is the number of the callback's event in the buffer.
        self._pending: dict[int, _PendingCallback] = {}

    def make_tool(self, params: ToolParams) -> AgentTool:
        """A tool whose calls are sent to the client."""
        spec = ToolSpec(params.name, params.description, params.parameters)
        call = partial(self._call_client, "tool", params.timeout, params.name)
        return HostedTool(spec, call, params.effect, params.guidance, params.target)

    def make_phone_tools(self) -> tuple[AgentTool, ...]:
        """The phone tools, for a phone that the client operates."""
        from otto.phone.remote_backend import RemotePhone

        return tools_for_phone(RemotePhone(partial(self._call_client, "phone", CALLBACK_SECONDS)))

    def mark_sent(self, number: int) -> None:
        """If event `number` is a pending callback, mark any later copy of it as a repeat."""
        if callback := self._pending.get(number):
            callback.event["repeat"] = True
            self.events.replace(number, callback.event)

    def resend_pending(self, last_number: int) -> list[CallbackEvent]:
        """Return the unanswered callbacks up to event `last_number`, and mark them as sent."""
        events = []
        for number, callback in self._pending.items():
            if number <= last_number and not callback.result.done():
                events.append(callback.event.copy())
                self.mark_sent(number)
        return events

    def accept_result(self, result: ResultParams) -> bool:
        """Give the client's result to its callback. Return False if that callback no longer waits."""
        for callback in self._pending.values():
            if callback.event["id"] == result.callback and not callback.result.done():
                callback.result.set_result(result)
                return True
        return False

    async def _call_client(self, kind: CallbackKind, timeout: float, name: str, arguments: Json) -> object:
        """Send a callback and return its result. Raise `ToolError` if it fails or takes too long."""
        callback_id = f"{self.events.stream_id}-{next(self._counter)}"
        fields: CallbackFields = {"id": callback_id, "kind": kind, "name": name}
        event: CallbackEvent = {
            "type": "callback",
            **fields,
            "arguments": arguments,
            "timeout": timeout,
            "repeat": False,
        }
        number = self.events.add(event)
        callback = _PendingCallback(event, asyncio.get_running_loop().create_future())
        self._pending[number] = callback
        reason: CallbackCloseReason = "cancelled"
        try:
            async with asyncio.timeout(timeout):
                result = await callback.result
            reason = "answered"
        except TimeoutError:
            reason = "timeout"
            was_sent = event["repeat"]
            outcome = "It may have run, so check before trying again" if was_sent else "It was not run"
            raise ToolError(f"The client gave no result in {duration(timeout)}. {outcome}.") from None
        finally:
            del self._pending[number]
            closed: CallbackClosedEvent = {"type": "callback_closed", **fields, "reason": reason}
            self.events.replace(number, closed)
            if reason != "answered":
                self.events.add(closed)
        if result.error is not None:
            raise ToolError(well_formed(result.error[:_MAX_ERROR_CHARS]) or "The client could not do it.")
        # JSON can hold half of a surrogate pair, which neither the log nor a vendor accepts.
        return json.loads(well_formed(json.dumps(result.value, ensure_ascii=False)))
