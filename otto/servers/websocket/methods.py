"""The methods that a WebSocket client can call, such as `open` and `run`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from otto.core.messages import Json
from otto.core.text import one_line, well_formed
from otto.runtime.tool_profiles import check_host_tools
from otto.servers.websocket.params import (
    AddToolParams,
    AnswerParams,
    AttachParams,
    HistoryParams,
    ListParams,
    MethodParams,
    OpenParams,
    RecallParams,
    ResultParams,
    RunParams,
    SessionParams,
    SetPermissionsParams,
    SteerParams,
    parse_params,
)
from otto.servers.websocket.protocol import RequestRefused
from otto.servers.websocket.served_session import ServedSession
from otto.servers.websocket.session_manager import ConnectedClient, SessionManager

MethodResult = Mapping[str, object]


class MethodDispatcher:
    """Carries out one request. docs/reference/server.md says what each method does.

    A method must not await anything after `client.attach`. Otherwise the session's events could be sent
    before the method's reply.
    """

    def __init__(self, manager: SessionManager, client: ConnectedClient, request_id: int | str) -> None:
        self._manager = manager
        self._client = client
        self._request_id = request_id

    async def dispatch(self, name: str, raw_params: Json) -> MethodResult:
        """Check the parameters of the method `name`, call it, and return its result."""
        if name not in _METHODS:
            message = f"There is no method '{one_line(name, 40)}'. Use one of: {', '.join(_METHODS)}."
            raise RequestRefused("unknown_method", message)
        params_class, method = _METHODS[name]
        self._manager.check_not_stopping()
        return await method(self, parse_params(params_class, raw_params))

    async def open(self, params: OpenParams) -> MethodResult:
        self._client.check_session_limit()
        return self._client.attach(await self._manager.open(params), after=0)

    async def attach(self, params: AttachParams) -> MethodResult:
        session = self._manager.find(params.session)
        events = session.events
        can_replay = params.stream == events.stream_id and events.can_replay_after(params.after)
        state = self._client.attach(session, after=params.after if can_replay else events.last_number)
        return {**state, "complete": can_replay}

    async def list_sessions(self, params: ListParams) -> MethodResult:
        return {"sessions": self._manager.list_saved_sessions(params.limit, params.offset)}

    async def status(self, _: MethodParams) -> MethodResult:
        manager = self._manager
        return {
            "connections": len(manager.connections),
            "sessions": len(manager.sessions),
            "running": len(manager.turn_limiter.running),
            "queued": len(manager.turn_limiter.waiting),
        }

    async def close(self, params: SessionParams) -> MethodResult:
        await self._manager.close(self._attached_session(params), "asked")
        return {}

    async def run(self, params: RunParams) -> MethodResult:
        return {"position": self._attached_session(params).queue_turn(params.prompt, self._request_id)}

    async def answer(self, params: AnswerParams) -> MethodResult:
        session = self._attached_session(params)
        return {"accepted": session.answer(params.request, params.answer, well_formed(params.reason))}

    async def result(self, params: ResultParams) -> MethodResult:
        return {"accepted": self._attached_session(params).callbacks.accept_result(params)}

    async def steer(self, params: SteerParams) -> MethodResult:
        return {"accepted": self._attached_session(params).agent_session.steer(params.text)}

    async def cancel(self, params: SessionParams) -> MethodResult:
        return {"accepted": self._attached_session(params).cancel()}

    async def recall(self, params: RecallParams) -> MethodResult:
        log = self._attached_session(params).agent_session.log
        recall_service = self._manager.runtime.recall_service
        return {"text": await recall_service.recall(log, well_formed(params.query), params.max_chars)}

    async def history(self, params: HistoryParams) -> MethodResult:
        return self._attached_session(params).history_page(params.after, params.until)

    async def add_tool(self, params: AddToolParams) -> MethodResult:
        session = self._attached_session(params)
        tool = await asyncio.to_thread(session.callbacks.make_tool, params.tool)
        options = session.agent_session.options
        tools = (*options.tools, tool)
        check_host_tools(tools)
        session.agent_session.options = replace(options, tools=tools)
        return {}

    async def set_permissions(self, params: SetPermissionsParams) -> MethodResult:
        session = self._attached_session(params)
        self._manager.policy.check_permissions(params.permissions)
        session.agent_session.set_permission_mode(params.permissions)
        return {}

    def _attached_session(self, params: SessionParams) -> ServedSession:
        """The session that the request names. It must be attached to this client."""
        session = self._manager.find(params.session)
        if session.subscriber is not self._client:
            raise RequestRefused(
                "not_attached", "This connection doesn't have that session. Use `attach` first."
            )
        return session


# Each method's name, with the class that checks its parameters and the function that carries it out.
_METHODS: dict[str, tuple[type[MethodParams], Callable[[MethodDispatcher, Any], Awaitable[MethodResult]]]] = {
    "open": (OpenParams, MethodDispatcher.open),
    "attach": (AttachParams, MethodDispatcher.attach),
    "list": (ListParams, MethodDispatcher.list_sessions),
    "status": (MethodParams, MethodDispatcher.status),
    "close": (SessionParams, MethodDispatcher.close),
    "run": (RunParams, MethodDispatcher.run),
    "answer": (AnswerParams, MethodDispatcher.answer),
    "result": (ResultParams, MethodDispatcher.result),
    "steer": (SteerParams, MethodDispatcher.steer),
    "cancel": (SessionParams, MethodDispatcher.cancel),
    "recall": (RecallParams, MethodDispatcher.recall),
    "history": (HistoryParams, MethodDispatcher.history),
    "add_tool": (AddToolParams, MethodDispatcher.add_tool),
    "set_permissions": (SetPermissionsParams, MethodDispatcher.set_permissions),
}
