"""One home's shared parts. Use it, and its sessions, from one event loop."""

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
    from otto.tracing import Tracer


class AgentRuntime:
    """`announce` gets the events that belong to no turn, from any thread.

    `given` is the part of `environ` that a host handed over.
    """

    def __init__(
        self,
        environ: Mapping[str, str],
        announce: Emit = lambda event: None,
        host_environ: Mapping[str, str] | None = None,
    ) -> None:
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
    def local_models(self) -> "LocalModels":
        from otto.setup.local_models import LocalModels

        return LocalModels(self.home, self.environ, self.http_client, self.connect)

    def announce(self, event: Event) -> None:
        self._announce(event)

    def connect(self, endpoint: Endpoint) -> Provider:
        """Providers are kept, as each remembers the history that it has already rendered."""
        key = (endpoint, self.config.settings.stall_seconds)
        if key not in self._providers and endpoint.serve:
            self._providers[key] = self.local_models.provider(
                endpoint, lambda progress: self.announce({"type": "model_progress", **vars(progress)})
            )
        elif key not in self._providers:
            self._providers[key] = open_provider(endpoint, self.http_client, stall_seconds=key[1])
        return self._providers[key]

    def reload_config(self) -> Config:
        self.config = Config.load(self.home, self.environ, self.host_environ, self.project_secrets)
        return self.config

    def new_router(self, options: Options) -> Router:
        """Reads the configuration again, so that a change on disk takes effect with the next turn."""
        return Router(self.reload_config(), self.gateway, options.model, options.effort)

    def observe(self, log: SessionLog, event: Event) -> None:
        self.recall_service.observe(log, event)
        step = event["event"] if event["type"] == "child" else event
        if step["type"] == "tool_started":
            self.project_secrets.read_files_named_by(step["arguments"].values())
        if self._tracer is None and event["type"] == "prompt" and "LANGFUSE_SECRET_KEY" in self.config.env:
            from otto.tracing import Tracer

            if Tracer.wanted(env := self.config.env):
                self._tracer = Tracer(env, lambda text: self.announce({"type": "warning", "text": text}))
        if self._tracer:
            self._tracer.observe(log.id, event, self.config.secrets.values)

    def open_session(self, options: Options) -> AgentSession:
        if options.resume is None:
            log = self.store.create()
        else:
            log = self.store.open(self.store.find(options.resume, options.workspace))
        try:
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
            # A draft is saved, or an earlier turn is summarised, before any message is sent.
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
        if "local" in vars(self):
            await self.local_models.close()
        if self._tracer:
            await asyncio.to_thread(self._tracer.close)
        if "client" in vars(self):
            await self.http_client.aclose()
        self.store.close()

    def _open_folders(self) -> list[Path]:
        # A search calls this from its own thread, while sessions open and close.
        chosen = [session.options for session in tuple(self._sessions)]
        return [
            folder for options in chosen for folder in (options.workspace, *options.extra_folders) if folder
        ]
