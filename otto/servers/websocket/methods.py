"""What a client can ask."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from otto.core.messages import Json
from otto.core.text import one_line, well_formed
from otto.runtime.tool_profiles import check_host_tools
from otto.servers.websocket import params
from otto.servers.websocket.protocol import Refusal
from otto.servers.websocket.served_session import ServedSession
from otto.servers.websocket.session_manager import SessionManager

if TYPE_CHECKING:
    from otto.servers.websocket.connection import Connection


class Methods:
    """One request. Nothing may wait after `follow`, so that the reply precedes the events."""

    def __init__(self, hub: SessionManager, connection: "Connection", request: object) -> None:
        self._hub, self._connection, self._request = hub, connection, request

    async def call(self, name: str, given: Json) -> Json:
        if name not in _METHODS:
            raise Refusal("unknown_method", f"'{one_line(name, 40)}' is none of: {', '.join(_METHODS)}.")
        kind, method = _METHODS[name]
        self._hub.check_running()
        return await method(self, params.parsed(kind, given))

    async def open(self, asked: params.Open) -> Json:
        self._connection.check_room()
        return self._connection.follow(await self._hub.open(asked), 0)

    async def attach(self, asked: params.Attach) -> Json:
        live = self._hub.find(asked.session)
        complete = asked.stream == live.feed.stream and live.feed.reaches(asked.after)
        state = self._connection.follow(live, asked.after if complete else live.feed.last)
        return {**state, "complete": complete}

    async def listing(self, asked: params.ToolParams) -> Json:
        return {"sessions": self._hub.listed(asked.limit, asked.offset)}

    async def status(self, _: params.Params) -> Json:
        hub, pool = self._hub, self._hub.pool
        turns = {"running": len(pool.running), "queued": len(pool.waiting)}
        return {"connections": len(hub.connections), "sessions": len(hub.sessions), **turns}

    async def close(self, asked: params.Named) -> Json:
        await self._hub.close(self._live(asked), "asked")
        return {}

    async def run(self, asked: params.Run) -> Json:
        return self._live(asked).run(asked.prompt, self._request)

    async def answer(self, asked: params.Answering) -> Json:
        return {"accepted": self._live(asked).answer(asked.request, asked.answer, well_formed(asked.reason))}

    async def result(self, asked: params.Result) -> Json:
        return {"accepted": self._live(asked).callbacks.settle(asked)}

    async def steer(self, asked: params.Steer) -> Json:
        return {"accepted": self._live(asked).session.steer(asked.text)}

    async def cancel(self, asked: params.Named) -> Json:
        return {"accepted": self._live(asked).cancel()}

    async def recall(self, asked: params.Recall) -> Json:
        log = self._live(asked).session.log
        return {
            "text": await self._hub.runtime.recall_service.recall(
                log, well_formed(asked.query), asked.max_chars
            )
        }

    async def history(self, asked: params.History) -> Json:
        return self._live(asked).history(asked.after, asked.until)

    async def add_tool(self, asked: params.AddTool) -> Json:
        live = self._live(asked)
        tool = await asyncio.to_thread(live.callbacks.tool, asked.tool)
        check_host_tools(tools := (*live.session.options.tools, tool))
        live.session.options = replace(live.session.options, tools=tools)
        return {}

    async def set_permissions(self, asked: params.SetPermissions) -> Json:
        self._live(asked).session.set_permission_mode(self._hub.bounds.permitted(asked.permissions))
        return {}

    def _live(self, asked: params.Named) -> ServedSession:
        if (live := self._hub.find(asked.session)).reader is not self._connection:
            raise Refusal("not_attached", "This connection doesn't have that session. Use `attach` first.")
        return live


_METHODS: dict[str, tuple[type[params.Params], Callable[[Methods, Any], Awaitable[Json]]]] = {
    "open": (params.Open, Methods.open),
    "attach": (params.Attach, Methods.attach),
    "list": (params.ToolParams, Methods.listing),
    "status": (params.Params, Methods.status),
    "close": (params.Named, Methods.close),
    "run": (params.Run, Methods.run),
    "answer": (params.Answering, Methods.answer),
    "result": (params.Result, Methods.result),
    "steer": (params.Steer, Methods.steer),
    "cancel": (params.Named, Methods.cancel),
    "recall": (params.Recall, Methods.recall),
    "history": (params.History, Methods.history),
    "add_tool": (params.AddTool, Methods.add_tool),
    "set_permissions": (params.SetPermissions, Methods.set_permissions),
}
