"""The requests that an editor can send to Otto in the Agent Client Protocol (ACP).

The protocol's SDK, the `acp` package, validates each request and calls the matching method of `AcpAgent`.
"""

import asyncio
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.agent import AgentSideConnection

from otto import __version__
from otto.commands.session_info import WORKER_SEAT
from otto.config.home import Home
from otto.core.errors import ConfigError, NoModel, OttoError
from otto.core.events import Event
from otto.core.options import Options
from otto.core.text import one_line, printable, well_formed
from otto.presentation.wording import port_line
from otto.runtime.deleting import delete_session
from otto.runtime.runtime import AgentRuntime
from otto.servers.acp.conversation import EditorConversation
from otto.servers.acp.session_options import (
    absolute_path,
    existing_folder,
    parse_mcp_servers,
    session_options,
)
from otto.servers.acp.stdio_transport import StdioTransport
from otto.servers.acp.update_sender import UpdateSender
from otto.servers.acp.user_prompts import EditorPrompter
from otto.storage import crash_log

# How many sessions may be open at once.
MAX_SESSIONS = 100
SESSIONS_PER_PAGE = 100

# The protocol's error codes.
_AUTH_REQUIRED = -32000
_NOT_FOUND = -32002
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603

# The cursor of `list_sessions` is an offset, written in at most this many digits.
_MAX_CURSOR_DIGITS = 9
_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": False},
    "sessionCapabilities": {
        name: {} for name in ("list", "delete", "resume", "close", "additionalDirectories")
    },
}
_SETUP_ADVICE = "Run `otto setup` in a terminal to add a key or a local model. Then choose this to go on."


class AcpAgent:
    """Serves one editor, and keeps the sessions that it has open."""

    # The SDK sets this, through `on_connect`.
    _client: AgentSideConnection

    def __init__(self, options: Options, environ: Mapping[str, str], transport: StdioTransport) -> None:
        self._options = options
        self._environ = environ
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._started_runtime: AgentRuntime | None = None
        self._conversations: dict[str, EditorConversation] = {}
        # This lock is held while a session is opened, closed or deleted.
        self._sessions_lock = asyncio.Lock()
        self._client_has_forms = False
        self._client_has_notices = False

    @property
    def _runtime(self) -> AgentRuntime:
        """Otto's runtime.

        It is made at first use, so that a mistake in the configuration reaches the editor as an error.
        """
        if not self._started_runtime:
            self._started_runtime = AgentRuntime(self._environ, self._announce)
        return self._started_runtime

    def on_connect(self, client: AgentSideConnection) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        capabilities = client_capabilities or schema.ClientCapabilities()
        self._client_has_forms = bool(capabilities.elicitation and capabilities.elicitation.form)
        self._client_has_notices = bool(capabilities.session and capabilities.session.notices)
        setup = schema.AuthMethodAgent(id="setup", name="I have set up a model", description=_SETUP_ADVICE)
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities.model_validate(_CAPABILITIES),
            auth_methods=[setup],
            agent_info=schema.Implementation(name="otto", title="Otto", version=__version__),
        )

    async def authenticate(self, **_: Any) -> None:
        """Otto has no sign-in of its own, so this only checks that a model is now set up."""
        with self._as_protocol_errors():
            self._runtime.new_router(self._options).require_endpoint(WORKER_SEAT)

    async def new_session(self, **params: Any) -> schema.NewSessionResponse:
        with self._as_protocol_errors():
            conversation = await self._open_conversation(**params)
            session_id = conversation.session.log.id
            # The editor would drop updates about a session whose id it doesn't know yet.
            self._transport.call_once_session_is_known(session_id, conversation.start)
            return schema.NewSessionResponse(
                session_id=session_id,
                modes=conversation.settings.mode_state(),
                config_options=conversation.settings.config_options(),
            )

    async def load_session(self, **params: Any) -> schema.LoadSessionResponse:
        """Open a saved session, and send its conversation to the editor."""
        with self._as_protocol_errors():
            conversation = await self._open_conversation(**params)
            await conversation.replay()
            conversation.start()
            settings = conversation.settings
            return schema.LoadSessionResponse(
                modes=settings.mode_state(), config_options=settings.config_options()
            )

    async def resume_session(self, **params: Any) -> schema.ResumeSessionResponse:
        """Open a saved session whose conversation the editor already has."""
        with self._as_protocol_errors():
            conversation = await self._open_conversation(**params)
            conversation.start()
            settings = conversation.settings
            return schema.ResumeSessionResponse(
                modes=settings.mode_state(), config_options=settings.config_options()
            )

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        """One page of the saved sessions of the folder `cwd`, or of all folders. The cursor is an offset."""
        with self._as_protocol_errors():
            if cursor and not (cursor.isdecimal() and len(cursor) <= _MAX_CURSOR_DIGITS):
                raise ConfigError("That cursor is not one of Otto's. List again without it.")
            folder = absolute_path(cwd) if cwd else None
            offset = int(cursor or 0)
            # The store lists the folder's own sessions first. One extra row shows whether a page follows.
            rows = self._runtime.store.recent(folder, SESSIONS_PER_PAGE + 1, offset)
            rows = [row for row in rows if not folder or row.workspace == str(folder)]
            sessions = [
                schema.SessionInfo(
                    session_id=row.id,
                    cwd=cwd or row.workspace,
                    title=row.title or None,
                    updated_at=datetime.fromtimestamp(row.updated_at, UTC).isoformat(),
                )
                for row in rows[:SESSIONS_PER_PAGE]
                if row.workspace and row.turns
            ]
            next_cursor = str(offset + SESSIONS_PER_PAGE) if len(rows) > SESSIONS_PER_PAGE else None
            return schema.ListSessionsResponse(sessions=sessions, next_cursor=next_cursor)

    async def close_session(self, session_id: str, **_: Any) -> None:
        with self._as_protocol_errors():
            async with self._sessions_lock:
                await self._close_conversation(session_id)

    async def delete_session(self, session_id: str, **_: Any) -> None:
        with self._as_protocol_errors():
            async with self._sessions_lock:
                await self._close_conversation(session_id)
                if self._is_saved(session_id):
                    delete_session(self._runtime.home, self._runtime.store, session_id)

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> schema.PromptResponse:
        with self._as_protocol_errors():
            return await self._conversation(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if conversation := self._conversations.get(session_id):
            conversation.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with self._as_protocol_errors():
            await self._conversation(session_id).settings.change("permissions", mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with self._as_protocol_errors():
            settings = self._conversation(session_id).settings
            await settings.change(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=settings.config_options())

    async def close(self) -> None:
        """Stop every prompt, let the last answers go out, and close the sessions."""
        # A request that has only just arrived can't be stopped until it has begun, so let it begin.
        await asyncio.sleep(0)
        for conversation in self._conversations.values():
            conversation.cancel()
        await self._transport.wait_until_all_answered()
        await asyncio.gather(*(conversation.close() for conversation in self._conversations.values()))
        if self._started_runtime:
            await self._started_runtime.close()

    async def _open_conversation(
        self,
        cwd: str,
        session_id: str | None = None,
        mcp_servers: Sequence[Any] | None = None,
        additional_directories: Sequence[str] | None = None,
        **_: Any,
    ) -> EditorConversation:
        """Open a new session, or the saved one with this id. If that is open already, close it first."""
        root = existing_folder(cwd)
        servers, warnings = parse_mcp_servers(mcp_servers or ())
        options = session_options(
            self._options,
            root,
            extra_folders=additional_directories or (),
            servers=servers,
            resume=session_id,
        )
        self._runtime.new_router(options).require_endpoint(WORKER_SEAT)
        async with self._sessions_lock:
            if session_id is not None:
                if not self._is_saved(session_id):
                    # A session is saved with its first prompt. Before that, it can only be one that is open.
                    return self._conversation(session_id)
                await self._close_conversation(session_id)
            if len(self._conversations) >= MAX_SESSIONS:
                raise ConfigError(f"{MAX_SESSIONS} sessions are open. Close some, or restart the agent.")
            session = self._runtime.open_session(options)
            sender = UpdateSender(self._transport, session.log.id, notices=self._client_has_notices)
            prompter = EditorPrompter(self._client, session.log.id, sender, has_forms=self._client_has_forms)
            conversation = EditorConversation(session, root, sender, prompter)
            self._conversations[session.log.id] = conversation
        for warning in warnings:
            conversation.notify(warning)
        return conversation

    async def _close_conversation(self, session_id: str) -> None:
        if conversation := self._conversations.pop(session_id, None):
            await conversation.close()
            await self._runtime.close_session(conversation.session)

    def _is_saved(self, session_id: str) -> bool:
        with suppress(ConfigError):
            return bool(self._runtime.store.summary(well_formed(session_id)))
        return False

    def _conversation(self, session_id: str) -> EditorConversation:
        if session_id not in self._conversations:
            message = f"There is no session '{one_line(session_id, 60)}' here. Start or load one."
            raise _protocol_error(_NOT_FOUND, message)
        return self._conversations[session_id]

    def _announce(self, event: Event) -> None:
        """Take an event from outside any turn.

        The event can come from any thread, even after the event loop has closed.
        """
        if event["type"] == "warning":
            text = event["text"]
        elif event["type"] == "port_opened":
            text = port_line(event)
        else:
            return
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._notify, text, event.get("session"))

    def _notify(self, text: str, session_id: str | None) -> None:
        """Show a notice in the session `session_id`.

        If that is None, show it in the sessions that are answering a prompt, or in all of them if none is.
        """
        print(f"otto: {printable(text)}", file=sys.stderr, flush=True)
        concerned = [
            conversation
            for own_id, conversation in self._conversations.items()
            if session_id in (None, own_id)
        ]
        busy = [conversation for conversation in concerned if conversation.is_busy]
        for conversation in busy or concerned:
            conversation.notify(text)

    @contextmanager
    def _as_protocol_errors(self) -> Iterator[None]:
        """Turn any error into the protocol's own, with a message that the user can act on."""
        try:
            yield
        except RequestError:
            raise
        except NoModel as error:
            raise _protocol_error(_AUTH_REQUIRED, str(error)) from None
        except ConfigError as error:
            raise _protocol_error(_INVALID_PARAMS, str(error)) from None
        except OttoError as error:
            raise _protocol_error(_INTERNAL_ERROR, str(error)) from None
        except Exception as error:
            message = crash_log.report(error, Home.locate(self._environ).logs)
            raise _protocol_error(_INTERNAL_ERROR, message) from None


def _protocol_error(code: int, text: str) -> RequestError:
    # Some clients show the message, and some the details.
    return RequestError(code, text, {"details": text})
