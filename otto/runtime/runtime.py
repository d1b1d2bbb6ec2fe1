"""The runtime: what all the sessions of one Otto home share, and the way to open a session."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import httpx2

from otto.config.config import Config
from otto.config.home import Home
from otto.config.project_secrets import MESSAGE_SECONDS, ProjectSecrets
from otto.core.errors import WorkspaceGone
from otto.core.events import Emit, Event
from otto.core.models import Endpoint, Provider
from otto.core.options import Options
from otto.net.http_client import new_client
from otto.providers import open_provider
from otto.routing.gateway import ModelGateway
from otto.routing.router import Router
from otto.runtime.recall import RecallService
from otto.runtime.session import AgentSession
from otto.sessions.log import SessionLog
from otto.sessions.store import SessionStore

if TYPE_CHECKING:
    from otto.setup.local_models import LocalModels
    from otto.tracing.tracer import Tracer


class AgentRuntime:
    """The configuration, the session store, the connections to models, and the open sessions.

    Use a runtime and its sessions from one event loop.
    """

    def __init__(
        self,
        environ: Mapping[str, str],
        announce: Emit = lambda event: None,
        host_environ: Mapping[str, str] | None = None,
    ) -> None:
        """`announce` gets the events that belong to no turn, and may be called from any thread.

        `host_environ` is the part of `environ` that a host program supplied.
        """
        self.host_environ = dict(host_environ or {})
        self._announce = announce
        self._tracer: Tracer | None = None
        self.environ = dict(environ)
        self.home = Home.locate(environ)
        self._sessions: list[AgentSession] = []
        self.project_secrets = ProjectSecrets(self._open_folders)
        self.config = Config.load(self.home, self.environ, self.host_environ, self.project_secrets)
        self.home.ensure()
        self.store = SessionStore(
            self.home.database, self.home.locks, self.home.outputs, lambda: self.config.secrets.values
        )
        self.gateway = ModelGateway(self.home.routing_database, self.connect, lambda: self.config)
        self.recall_service = RecallService(self)
        self._providers: dict[tuple[Endpoint, float], Provider] = {}

    @cached_property
    def http_client(self) -> httpx2.AsyncClient:
        return new_client()

    @cached_property
    def local_models(self) -> LocalModels:
        from otto.setup.local_models import LocalModels

        return LocalModels(self.home, self.environ, self.http_client, self.connect)

    def announce(self, event: Event) -> None:
        self._announce(event)

    def connect(self, endpoint: Endpoint) -> Provider:
        """The provider, or API client, for an endpoint.

        It is reused, because it caches the messages that it has converted to the vendor's format.
        """
        stall_seconds = self.config.settings.stall_seconds
        key = (endpoint, stall_seconds)
        if key not in self._providers:
            if endpoint.serve:
                from otto.runtime.embedders import progress_event

                self._providers[key] = self.local_models.provider(
                    endpoint, lambda progress: self.announce(progress_event(progress))
                )
            else:
                self._providers[key] = open_provider(endpoint, self.http_client, stall_seconds=stall_seconds)
        return self._providers[key]

    def reload_config(self) -> Config:
        self.config = Config.load(self.home, self.environ, self.host_environ, self.project_secrets)
        return self.config

    def new_router(self, options: Options) -> Router:
        """A router for one turn. The configuration is read again, so that edits to it take effect."""
        return Router(self.reload_config(), self.gateway, options.model, options.effort)

    def observe(self, log: SessionLog, event: Event) -> None:
        """Pass an event of a turn to recall, to the search for secrets and to tracing."""
        self.recall_service.observe(log, event)
        step = event["event"] if event["type"] == "child" else event
        if step["type"] == "tool_started":
            self.project_secrets.read_files_named_by(step["arguments"].values())
        if self._tracer is None and event["type"] == "prompt" and "LANGFUSE_SECRET_KEY" in self.config.env:
            from otto.tracing.tracer import Tracer

            if Tracer.is_enabled(self.config.env):
                self._tracer = Tracer(
                    self.config.env, lambda text: self.announce({"type": "warning", "text": text})
                )
        if self._tracer:
            self._tracer.observe(log.id, event, self.config.secrets.values)

    def open_session(self, options: Options) -> AgentSession:
        """Create a session, or resume the one that `options.resume` names."""
        if options.resume is None:
            log = self.store.create()
        else:
            log = self.store.open(self.store.find(options.resume, options.workspace))
        try:
            # A session that is resumed by name goes back to its own workspace, unless the user chose one.
            if log.entries and not options.workspace_chosen and options.resume != "last":
                if log.workspace and not Path(log.workspace).is_dir():
                    raise WorkspaceGone(log.workspace)
                options = replace(options, workspace=Path(log.workspace) if log.workspace else None)
            session = AgentSession(log, options, self)
        except BaseException:
            log.close()
            raise
        self._sessions.append(session)
        if log.entries or options.attended:
            # Text can be saved or summarised before the first message, so the secrets must be known now.
            self.project_secrets.search(MESSAGE_SECONDS)
        return session

    async def close_session(self, session: AgentSession) -> None:
        if session in self._sessions:
            self._sessions.remove(session)
            await session.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._sessions)))
        self.project_secrets.close()
        await self.recall_service.close()
        await self.gateway.close()
        # A cached property is in `vars` only once it has been used.
        if "local_models" in vars(self):
            await self.local_models.close()
        if self._tracer:
            await asyncio.to_thread(self._tracer.close)
        if "http_client" in vars(self):
            await self.http_client.aclose()
        self.store.close()

    def _open_folders(self) -> list[Path]:
        """The folders of all open sessions."""
        # The search for secrets calls this from its own thread, so it works on a copy of the list.
        all_options = [session.options for session in tuple(self._sessions)]
        return [
            folder
            for options in all_options
            for folder in (options.workspace, *options.extra_folders)
            if folder
        ]
