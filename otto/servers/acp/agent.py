"""The protocol's methods. The SDK calls each by name, with its params checked."""

import asyncio
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.agent import AgentSideConnection

from otto import __version__
from otto.config.home import Home
from otto.core.errors import ConfigError, NoModel, OttoError
from otto.core.events import Event
from otto.core.options import Options
from otto.core.text import one_line, printable, well_formed
from otto.presentation.wording import port_line
from otto.runtime.deleting import delete_session
from otto.runtime.runtime import AgentRuntime
from otto.servers.acp.conversation import Conversation
from otto.servers.acp.session_options import absolute, folder, options_for, parse_mcp_servers
from otto.servers.acp.stdio_transport import StdioTransport
from otto.servers.acp.update_sender import UpdateSender
from otto.servers.acp.user_prompts import Asker
from otto.storage import crash_log

MAX_SESSIONS = 100
SESSIONS_PER_PAGE = 100

_AUTH, _NOT_FOUND, _INVALID, _INTERNAL = -32000, -32002, -32602, -32603
_SETUP = "Run `otto setup` in a terminal to add a key or a local model. Then choose this to go on."


class AcpAgent:
    _client: AgentSideConnection

    def __init__(self, options: Options, environ: Mapping[str, str], wire: StdioTransport) -> None:
        self._options, self._environ, self._wire = options, environ, wire
        self._loop = asyncio.get_running_loop()
        self._started: AgentRuntime | None = None
        self._open: dict[str, Conversation] = {}
        self._changing = asyncio.Lock()
        self._forms = self._notices = False

    @property
    def _runtime(self) -> AgentRuntime:
        """Made at first use, so that a mistake in the configuration reaches the editor as an error."""
        self._started = self._started or AgentRuntime(self._environ, self._announce)
        return self._started

    def on_connect(self, client: AgentSideConnection) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        can = client_capabilities or schema.ClientCapabilities()
        self._forms = bool(can.elicitation and can.elicitation.form)
        self._notices = bool(can.session and can.session.notices)
        sessions = ("list", "delete", "resume", "close", "additionalDirectories")
        capabilities = {
            "loadSession": True,
            "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
            "mcpCapabilities": {"http": True, "sse": False},
            "sessionCapabilities": {name: {} for name in sessions},
        }
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities.model_validate(capabilities),
            auth_methods=[
                schema.AuthMethodAgent(id="setup", name="I have set up a model", description=_SETUP)
            ],
            agent_info=schema.Implementation(name="otto", title="Otto", version=__version__),
        )

    async def authenticate(self, **_: Any) -> None:
        with self._explained():
            self._runtime.new_router(self._options).require_endpoint("reason")

    async def new_session(self, **params: Any) -> schema.NewSessionResponse:
        with self._explained():
            talk = await self._begin(**params)
            name, settings = talk.session.log.id, talk.settings
            self._wire.once_known[name] = talk.greet
            return schema.NewSessionResponse(
                session_id=name, modes=settings.modes(), config_options=settings.options()
            )

    async def load_session(self, **params: Any) -> schema.LoadSessionResponse:
        with self._explained():
            talk = await self._begin(**params)
            await talk.replay()
            talk.greet()
            return schema.LoadSessionResponse(
                modes=talk.settings.modes(), config_options=talk.settings.options()
            )

    async def resume_session(self, **params: Any) -> schema.ResumeSessionResponse:
        with self._explained():
            talk = await self._begin(**params)
            talk.greet()
            return schema.ResumeSessionResponse(
                modes=talk.settings.modes(), config_options=talk.settings.options()
            )

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with self._explained():
            if cursor and not (cursor.isdecimal() and len(cursor) < 10):
                raise ConfigError("That cursor is not one of Otto's. List again without it.")
            root, start = absolute(cwd) if cwd else None, int(cursor or 0)
            rows = self._runtime.store.recent(root, SESSIONS_PER_PAGE + 1, start)
            wanted = [not root or row.workspace == str(root) for row in rows]
            sessions = [
                schema.SessionInfo(
                    session_id=row.id,
                    cwd=cwd or row.workspace,
                    title=row.title or None,
                    updated_at=datetime.fromtimestamp(row.updated_at, UTC).isoformat(),
                )
                for row, listed in zip(rows[:SESSIONS_PER_PAGE], wanted, strict=False)
                if listed and row.workspace and row.turns
            ]
            more = len(rows) > SESSIONS_PER_PAGE and wanted[SESSIONS_PER_PAGE]
            return schema.ListSessionsResponse(
                sessions=sessions, next_cursor=str(start + SESSIONS_PER_PAGE) if more else None
            )

    async def close_session(self, session_id: str, **_: Any) -> None:
        with self._explained():
            async with self._changing:
                await self._release(session_id)

    async def delete_session(self, session_id: str, **_: Any) -> None:
        with self._explained():
            async with self._changing:
                await self._release(session_id)
                if self._is_saved(session_id):
                    delete_session(self._runtime.home, self._runtime.store, session_id)

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> schema.PromptResponse:
        with self._explained():
            return await self._talk(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if talk := self._open.get(session_id):
            talk.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with self._explained():
            await self._talk(session_id).settings.change("permissions", mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with self._explained():
            settings = self._talk(session_id).settings
            await settings.change(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=settings.options())

    async def close(self) -> None:
        # Requests that came just before the end have not begun yet.
        await asyncio.sleep(0)
        for talk in self._open.values():
            talk.cancel()
        await self._wire.answered()
        await asyncio.gather(*(talk.close() for talk in self._open.values()))
        if self._started:
            await self._started.close()

    async def _begin(
        self,
        cwd: str,
        session_id: str | None = None,
        mcp_servers: Sequence[Any] | None = None,
        additional_directories: Sequence[str] | None = None,
        **_: Any,
    ) -> Conversation:
        root = folder(cwd)
        servers, warnings = parse_mcp_servers(mcp_servers or ())
        options = options_for(self._options, root, additional_directories or (), servers, session_id)
        runtime = self._runtime
        runtime.new_router(options).require_endpoint("reason")
        async with self._changing:
            if session_id is not None:
                if not self._is_saved(session_id):
                    # A session is saved with its first prompt.
                    return self._talk(session_id)
                await self._release(session_id)
            if len(self._open) >= MAX_SESSIONS:
                raise ConfigError(f"{MAX_SESSIONS} sessions are open. Close some, or restart the agent.")
            session = runtime.open_session(options)
            channel = UpdateSender(self._wire, session.log.id, notices=self._notices)
            talk = Conversation(session, root, Asker(self._client, session.log.id, channel, self._forms))
            self._open[session.log.id] = talk
        for warning in warnings:
            talk.hear(warning)
        return talk

    async def _release(self, session: str) -> None:
        if talk := self._open.pop(session, None):
            await talk.close()
            await self._runtime.close_session(talk.session)

    def _is_saved(self, session: str) -> bool:
        with suppress(ConfigError):
            return bool(self._runtime.store.summary(well_formed(session)))
        return False

    def _talk(self, session: str) -> Conversation:
        if session not in self._open:
            raise _error(
                _NOT_FOUND, f"There is no session '{one_line(session, 60)}' here. Start or load one."
            )
        return self._open[session]

    def _announce(self, event: Event) -> None:
        if event["type"] in ("warning", "port_opened"):
            text = event["text"] if event["type"] == "warning" else port_line(event)
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._spread, text, event.get("session"))

    def _spread(self, text: str, session: str | None) -> None:
        print(f"otto: {printable(text)}", file=sys.stderr, flush=True)
        talks = [talk for name, talk in self._open.items() if session in (None, name)]
        for talk in [talk for talk in talks if talk.busy] or talks:
            talk.hear(text)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RequestError:
            raise
        except OttoError as error:
            code = (
                _AUTH
                if isinstance(error, NoModel)
                else _INVALID
                if isinstance(error, ConfigError)
                else _INTERNAL
            )
            raise _error(code, str(error)) from None
        except Exception as error:
            raise _error(_INTERNAL, crash_log.report(error, Home.locate(self._environ).logs)) from None


def _error(code: int, text: str) -> RequestError:
    """Some clients show the message, and some the details."""
    return RequestError(code, text, {"details": text})
