"""The open sessions, and what they share."""

import asyncio
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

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
from otto.servers.websocket.served_session import ServedSession, ServerContext
from otto.servers.websocket.turn_limiter import TurnLimiter
from otto.sessions.session_rows import SessionGone
from otto.storage import crash_log

if TYPE_CHECKING:
    from otto.servers.websocket.connection import ClientConnection


class SessionManager:
    def __init__(self, environ: Mapping[str, str], bounds: ClientPolicy, limits: ServerLimits) -> None:
        self.bounds, self.limits = bounds, limits
        self.sessions: dict[str, ServedSession] = {}
        self.connections: set[ClientConnection] = set()
        self.pool = TurnLimiter(limits.turns, limits.queue)
        self.stopping = False
        self._loop = asyncio.get_running_loop()
        self._shared = ServerContext(self.pool, limits.buffer_bytes, bounds.confined, self.explain)
        self.runtime = AgentRuntime(environ, self._announce)

    async def open(self, asked: OpenParams) -> ServedSession:
        callbacks = ClientCalls()

        def offered() -> tuple[AgentTool, ...]:
            return (*map(callbacks.tool, asked.tools), *(callbacks.phone() if asked.phone else ()))

        # Checking schemas takes time. Nothing below waits, so no two requests can take the last place.
        tools = await asyncio.to_thread(offered) if asked.tools or asked.phone else ()
        check_host_tools(tools)
        self.check_running()
        if asked.resume in self.sessions:
            raise RequestRefused("already_open", "This session is open here. Use `attach`.")
        if len(self.sessions) >= self.limits.sessions:
            raise RequestRefused(
                "too_many_sessions", f"{len(self.sessions)} sessions are open. Close one first."
            )
        saved = None if asked.resume is None else self._workspace_of(asked.resume)
        options = self.bounds.options(asked, self.runtime.config.settings.permissions, saved)
        live = ServedSession(
            self.runtime.open_session(replace(options, tools=tools)), callbacks, self._shared
        )
        self.sessions[live.id] = live
        return live

    def find(self, session: str) -> ServedSession:
        if not (live := self.sessions.get(session)) or live.closing:
            raise RequestRefused("not_open", "This session is not open. Use `open` with `resume`.")
        live.touch()
        return live

    def listed(self, limit: int, offset: int) -> list[Json]:
        rows = (row for row in self.runtime.store.recent(None) if self.bounds.covers(row.workspace))
        latest = sorted(rows, key=lambda row: -row.updated_at)
        return [asdict(row) | {"open": row.id in self.sessions} for row in latest[offset : offset + limit]]

    def close(self, live: ServedSession, reason: str) -> asyncio.Future[None]:
        """It goes on even if the one who asked has gone."""
        if not live.closing:
            live.cancel()
            live.closing = asyncio.create_task(self._close(live, reason))
        return asyncio.shield(live.closing)

    async def close_idle(self) -> None:
        while True:
            await asyncio.sleep(min(self.limits.idle_seconds / 4, 15))
            for live in self.sessions.values():
                if live.idle_for() >= self.limits.idle_seconds:
                    self.close(live, "idle")

    async def stop(self) -> None:
        self.stopping = True
        self._tell({"type": "shutdown"})
        await asyncio.gather(*(self.close(live, "shutdown") for live in self.sessions.values()))

    def check_running(self) -> None:
        if self.stopping:
            raise RequestRefused(
                "shutting_down", "The server is stopping. Resume the session once it is back."
            )

    def explain(self, error: Exception) -> Json:
        if not isinstance(error, OttoError):
            error = RequestRefused("internal", crash_log.report(error, self.runtime.home.logs))
            print(f"otto: {error}", file=sys.stderr)
        return error_json(error)

    def _workspace_of(self, session: str) -> str | None:
        with suppress(SessionGone):
            if self.bounds.covers(workspace := self.runtime.store.summary(well_formed(session)).workspace):
                return workspace
        raise RequestRefused(
            "not_found", f"There is no session '{one_line(session, 40)}'. Use an id from `list`."
        )

    async def _close(self, live: ServedSession, reason: str) -> None:
        try:
            await live.finish()
            await self.runtime.close_session(live.session)
        except Exception as error:
            live.feed.add({"type": "warning", "text": self.explain(error)["message"]})
        del self.sessions[live.id]
        live.ended = True
        live.feed.add({"type": "closed", "reason": reason})

    def _announce(self, event: Event) -> None:
        # A thread can outlast the loop.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._tell, event)

    def _tell(self, event: Event) -> None:
        if "session" not in event:
            for connection in self.connections:
                connection.notify({"event": event})
        elif live := self.sessions.get(event["session"]):
            live.feed.add(event)
