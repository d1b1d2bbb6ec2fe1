"""What a client can ask."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from otto.core.messages import Json
from otto.core.text import one_line, well_formed
from otto.runtime.tool_profiles import check_host_tools
from otto.servers.websocket import params
from otto.servers.websocket.protocol import RequestRefused
from otto.servers.websocket.served_session import ServedSession
from otto.servers.websocket.session_manager import SessionManager

if TYPE_CHECKING:
    from otto.servers.websocket.connection import ClientConnection


class MethodDispatcher:
    """One request. Nothing may wait after `follow`, so that the reply precedes the events."""

    def __init__(self, hub: SessionManager, connection: "ClientConnection", request: object) -> None:
        self._hub, self._connection, self._request = hub, connection, request

    async def call(self, name: str, given: Json) -> Json:
        if name not in _METHODS:
            raise RequestRefused(
                "unknown_method", f"'{one_line(name, 40)}' is none of: {', '.join(_METHODS)}."
            )
        kind, method = _METHODS[name]
        self._hub.check_running()
        return await method(self, params.parse_params(kind, given))

    async def open(self, asked: params.OpenParams) -> Json:
        self._connection.check_room()
        return self._connection.follow(await self._hub.open(asked), 0)

    async def attach(self, asked: params.AttachParams) -> Json:
        live = self._hub.find(asked.session)
        complete = asked.stream == live.feed.stream and live.feed.reaches(asked.after)
        state = self._connection.follow(live, asked.after if complete else live.feed.last)
        return {**state, "complete": complete}

    async def listing(self, asked: params.ListParams) -> Json:
        return {"sessions": self._hub.listed(asked.limit, asked.offset)}

    async def status(self, _: params.MethodParams) -> Json:
        hub, pool = self._hub, self._hub.pool
        turns = {"running": len(pool.running), "queued": len(pool.waiting)}
        return {"connections": len(hub.connections), "sessions": len(hub.sessions), **turns}

    async def close(self, asked: params.SessionParams) -> Json:
        await self._hub.close(self._live(asked), "asked")
        return {}

    async def run(self, asked: params.RunParams) -> Json:
        return self._live(asked).run(asked.prompt, self._request)

    async def answer(self, asked: params.AnswerParams) -> Json:
        return {"accepted": self._live(asked).answer(asked.request, asked.answer, well_formed(asked.reason))}

    async def result(self, asked: params.ResultParams) -> Json:
        return {"accepted": self._live(asked).callbacks.settle(asked)}

    async def steer(self, asked: params.SteerParams) -> Json:
        return {"accepted": self._live(asked).session.steer(asked.text)}

    async def cancel(self, asked: params.SessionParams) -> Json:
        return {"accepted": self._live(asked).cancel()}

    async def recall(self, asked: params.RecallParams) -> Json:
        log = self._live(asked).session.log
        return {
            "text": await self._hub.runtime.recall_service.recall(
                log, well_formed(asked.query), asked.max_chars
            )
        }

    async def history(self, asked: params.HistoryParams) -> Json:
        return self._live(asked).history(asked.after, asked.until)

    async def add_tool(self, asked: params.AddToolParams) -> Json:
        live = self._live(asked)
        tool = await asyncio.to_thread(live.callbacks.tool, asked.tool)
        check_host_tools(tools := (*live.session.options.tools, tool))
        live.session.options = replace(live.session.options, tools=tools)
        return {}

    async def set_permissions(self, asked: params.SetPermissionsParams) -> Json:
        self._live(asked).session.set_permission_mode(self._hub.bounds.permitted(asked.permissions))
        return {}

    def _live(self, asked: params.SessionParams) -> ServedSession:
        if (live := self._hub.find(asked.session)).reader is not self._connection:
            raise RequestRefused(
                "not_attached", "This connection doesn't have that session. Use `attach` first."
            )
        return live


_METHODS: dict[str, tuple[type[params.MethodParams], Callable[[MethodDispatcher, Any], Awaitable[Json]]]] = {
    "open": (params.OpenParams, MethodDispatcher.open),
    "attach": (params.AttachParams, MethodDispatcher.attach),
    "list": (params.ListParams, MethodDispatcher.listing),
    "status": (params.MethodParams, MethodDispatcher.status),
    "close": (params.SessionParams, MethodDispatcher.close),
    "run": (params.RunParams, MethodDispatcher.run),
    "answer": (params.AnswerParams, MethodDispatcher.answer),
    "result": (params.ResultParams, MethodDispatcher.result),
    "steer": (params.SteerParams, MethodDispatcher.steer),
    "cancel": (params.SessionParams, MethodDispatcher.cancel),
    "recall": (params.RecallParams, MethodDispatcher.recall),
    "history": (params.HistoryParams, MethodDispatcher.history),
    "add_tool": (params.AddToolParams, MethodDispatcher.add_tool),
    "set_permissions": (params.SetPermissionsParams, MethodDispatcher.set_permissions),
}
