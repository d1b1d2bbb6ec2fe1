"""The WebSocket server's shared state: its runtime, its open sessions and its connected clients."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Protocol

from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.messages import Json
from otto.core.text import one_line, well_formed
from otto.core.tools import AgentTool
from otto.runtime.runtime import AgentRuntime
from otto.runtime.tool_profiles import check_host_tools
from otto.servers.websocket.client_calls import ClientCalls
from otto.servers.websocket.client_policy import ClientPolicy
from otto.servers.websocket.params import OpenParams
from otto.servers.websocket.protocol import RequestRefused, ServerLimits, error_json
from otto.servers.websocket.served_session import ServedSession, ServerContext, Subscriber
from otto.servers.websocket.turn_limiter import TurnLimiter
from otto.sessions.session_rows import SessionGone
from otto.storage import crash_log

if TYPE_CHECKING:
    from otto.servers.websocket.event_types import (
        ErrorJson,
        SessionCloseReason,
        SessionStateJson,
        UnnumberedEvent,
    )

# The longest time between two searches for idle sessions.
_MAX_IDLE_CHECK_SECONDS = 15


class ConnectedClient(Subscriber, Protocol):
    """What the rest of the server needs from a connection. See `ClientConnection` for each method."""

    def attach(self, session: ServedSession, after: int) -> SessionStateJson: ...

    def check_session_limit(self) -> None: ...

    def send_unnumbered(self, event: UnnumberedEvent) -> None: ...

    async def close_gracefully(self, timeout: float) -> None: ...


class SessionManager:
    """Opens, finds and closes sessions for all clients, within the server's policy and limits."""

    def __init__(self, environ: Mapping[str, str], policy: ClientPolicy, limits: ServerLimits) -> None:
        self.policy = policy
        self.limits = limits
        self.sessions: dict[str, ServedSession] = {}
        self.connections: set[ConnectedClient] = set()
        self.turn_limiter = TurnLimiter(max_running=limits.turns, max_waiting=limits.queue)
        self._is_stopping = False
        self._loop = asyncio.get_running_loop()
        self._context = ServerContext(
            self.turn_limiter, limits.buffer_bytes, policy.confines_clients, self.report_error
        )
        self.runtime = AgentRuntime(environ, self._on_runtime_event)

    async def open(self, params: OpenParams) -> ServedSession:
        """Start a new session, or resume a saved one."""
        callbacks = ClientCalls()
        tools: tuple[AgentTool, ...] = ()
        if params.tools or params.phone:
            # Checking the tools' schemas is slow.
            tools = await asyncio.to_thread(_make_client_tools, callbacks, params)
        # Nothing below may await, or two requests could both pass the limit on sessions.
        check_host_tools(tools)
        self.check_not_stopping()
        if params.resume in self.sessions:
            raise RequestRefused("already_open", "This session is already open here. Use `attach`.")
        if len(self.sessions) >= self.limits.sessions:
            raise RequestRefused(
                "too_many_sessions", f"{len(self.sessions)} sessions are open. Close one first."
            )
        saved_workspace = None if params.resume is None else self._saved_workspace(params.resume)
        configured_permissions = self.runtime.config.settings.permissions
        options = self.policy.session_options(params, configured_permissions, saved_workspace)
        agent_session = self.runtime.open_session(replace(options, tools=tools))
        session = ServedSession(agent_session, callbacks, self._context)
        self.sessions[session.id] = session
        return session

    def find(self, session_id: str) -> ServedSession:
        """The open session with this id. Finding it counts as activity, so it is not closed as idle."""
        session = self.sessions.get(session_id)
        if not session or session.close_task:
            raise RequestRefused("not_open", "This session is not open. Use `open` with `resume`.")
        session.mark_active()
        return session

    def list_saved_sessions(self, limit: int, offset: int) -> list[Json]:
        """One page of the sessions that clients may resume, with the latest first."""
        rows = [row for row in self.runtime.store.recent(None) if self.policy.allows_workspace(row.workspace)]
        rows.sort(key=lambda row: row.updated_at, reverse=True)
        return [asdict(row) | {"open": row.id in self.sessions} for row in rows[offset : offset + limit]]

    def close(self, session: ServedSession, reason: SessionCloseReason) -> asyncio.Future[None]:
        """Start closing a session. Closing continues even if the caller stops waiting for the result."""
        if not session.close_task:
            session.cancel()
            session.close_task = asyncio.create_task(self._finish_closing(session, reason))
        return asyncio.shield(session.close_task)

    async def close_idle_sessions(self) -> None:
        """Close each session once it has been idle for too long. This runs until it is cancelled."""
        while True:
            await asyncio.sleep(min(self.limits.idle_seconds / 4, _MAX_IDLE_CHECK_SECONDS))
            for session in self.sessions.values():
                if session.idle_seconds() >= self.limits.idle_seconds:
                    self.close(session, "idle")

    async def stop(self) -> None:
        """Refuse further requests, tell the clients, and close every session."""
        self._is_stopping = True
        self._broadcast({"type": "shutdown"})
        await asyncio.gather(*(self.close(session, "shutdown") for session in self.sessions.values()))

    def check_not_stopping(self) -> None:
        if self._is_stopping:
            raise RequestRefused(
                "shutting_down", "The server is stopping. Resume the session once it is back."
            )

    def report_error(self, error: Exception) -> ErrorJson:
        """The error as a client should get it. An unexpected one is also logged and printed."""
        if not isinstance(error, OttoError):
            error = RequestRefused("internal", crash_log.report(error, self.runtime.home.logs))
            print(f"otto: {error}", file=sys.stderr)
        return error_json(error)

    def _saved_workspace(self, session_id: str) -> str | None:
        """The folder of a saved session. A session that clients may not use is reported as not found."""
        with suppress(SessionGone):
            workspace = self.runtime.store.summary(well_formed(session_id)).workspace
            if self.policy.allows_workspace(workspace):
                return workspace
        raise RequestRefused(
            "not_found", f"There is no session '{one_line(session_id, 40)}'. Use an id from `list`."
        )

    async def _finish_closing(self, session: ServedSession, reason: SessionCloseReason) -> None:
        try:
            await session.wait_for_turn_to_finish()
            await self.runtime.close_session(session.agent_session)
        except Exception as error:
            session.events.add({"type": "warning", "text": self.report_error(error)["message"]})
        del self.sessions[session.id]
        session.is_closed = True
        session.events.add({"type": "closed", "reason": reason})

    def _on_runtime_event(self, event: Event) -> None:
        """Take an event that belongs to no turn. It can come from any thread, even after the loop closed."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._route_event, event)

    def _route_event(self, event: Event) -> None:
        if "session" not in event:
            self._broadcast(event)
        elif session := self.sessions.get(event["session"]):
            session.events.add(event)

    def _broadcast(self, event: UnnumberedEvent) -> None:
        for client in self.connections:
            client.send_unnumbered(event)


def _make_client_tools(callbacks: ClientCalls, params: OpenParams) -> tuple[AgentTool, ...]:
    tools = tuple(callbacks.make_tool(tool) for tool in params.tools)
    if params.phone:
        tools += callbacks.make_phone_tools()
    return tools
