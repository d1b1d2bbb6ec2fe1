"""Calls that the client carries out: its tools, and its phone."""

import asyncio
import json
from dataclasses import dataclass
from functools import partial
from itertools import count

from otto.core.errors import ToolError
from otto.core.events import Event
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import duration, well_formed
from otto.core.tools import AgentTool
from otto.embed.options import tools_for_phone
from otto.servers.websocket.event_buffer import ReplayBuffer
from otto.servers.websocket.params import CALLBACK_SECONDS, ResultParams, ToolParams
from otto.tools.hosted import HostedTool


@dataclass(frozen=True)
class _Call:
    event: Event
    result: asyncio.Future[ResultParams]


class ClientCalls:
    """The feed is rewritten as a call moves on, so that no replay can get it run late or twice."""

    def __init__(self) -> None:
        self.feed: ReplayBuffer
        self._numbers = count(1)
        self._open: dict[int, _Call] = {}

    def tool(self, offer: ToolParams) -> AgentTool:
        spec = ToolSpec(offer.name, offer.description, offer.parameters)
        call = partial(self._call, "tool", offer.timeout, offer.name)
        return HostedTool(spec, call, offer.effect, offer.guidance, offer.target)

    def phone(self) -> tuple[AgentTool, ...]:
        from otto.phone.remote_backend import RemotePhone

        return tools_for_phone(RemotePhone(partial(self._call, "phone", CALLBACK_SECONDS)))

    def sending(self, number: int) -> None:
        if call := self._open.get(number):
            call.event["repeat"] = True
            self.feed.replace(number, call.event)

    def open_up_to(self, last: int) -> list[Event]:
        """For sending, outside the numbered events."""
        events = {n: dict(c.event) for n, c in self._open.items() if n <= last and not c.result.done()}
        for number in events:
            self.sending(number)
        return list(events.values())

    def settle(self, result: ResultParams) -> bool:
        for call in self._open.values():
            if call.event["id"] == result.callback and not call.result.done():
                call.result.set_result(result)
                return True
        return False

    async def _call(self, kind: str, seconds: float, name: str, arguments: Json) -> object:
        which = {"id": f"{self.feed.stream}-{next(self._numbers)}", "kind": kind, "name": name}
        event = {"type": "callback", **which, "arguments": arguments, "timeout": seconds, "repeat": False}
        number, reason = self.feed.add(event), "cancelled"
        self._open[number] = call = _Call(event, asyncio.get_running_loop().create_future())
        try:
            async with asyncio.timeout(seconds):
                result = await call.result
            reason = "answered"
        except TimeoutError:
            reason = "timeout"
            outcome = "It may have run, so check before trying again" if event["repeat"] else "It was not run"
            raise ToolError(f"The client gave no result in {duration(seconds)}. {outcome}.") from None
        finally:
            del self._open[number]
            closed = {"type": "callback_closed", **which, "reason": reason}
            self.feed.replace(number, closed)
            if reason != "answered":
                self.feed.add(closed)
        if result.error is not None:
            raise ToolError(well_formed(result.error[:2000]) or "The client could not do it.")
        # JSON can hold half of a surrogate pair, which no log or vendor takes.
        return json.loads(well_formed(json.dumps(result.value, ensure_ascii=False)))
