"""A session's tools, and the executors, sandbox and scratch folder behind them."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from otto.agent.change_recording import ChangeRecorder
from otto.agent.journal import Journal
from otto.agent.tool_environment import ToolEnvironment
from otto.config.config import Config
from otto.config.home import Home
from otto.config.permission_rules import PermissionRules
from otto.core.entries import Log
from otto.core.events import Emit, Event
from otto.core.options import Options
from otto.core.text import one_line
from otto.core.tools import AgentTool
from otto.execution.container.environment import ContainerEnvironment
from otto.execution.environment import ExecutionEnvironment
from otto.execution.jobs import Job, JobTable
from otto.execution.sandbox.policy import credential_paths
from otto.extensions.skills import LoadedSkills
from otto.files.workspace import Workspace
from otto.masking.masker import mask
from otto.runtime.sandboxes import SessionSandboxes
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.limits import WAIT_AT_CLOSE_SECONDS
from otto.snapshots.observer.client import ObserverClient
from otto.snapshots.tracker import ChangeTracker
from otto.tools.background_jobs import JobCommands
from otto.tools.load_skill import LoadSkill
from otto.tools.optional import SessionObjects, ToolDependencies
from otto.tools.registry import file_tools, optional_tools, shell_tool, turn_control_tools

if TYPE_CHECKING:
    from otto.execution.container.executor import ContainerExecutor
    from otto.search.embedding import Embedder


class SessionResources:
    def __init__(
        self,
        home: Home,
        log: Log,
        environ: Mapping[str, str],
        always: Sequence[AgentTool],
        announce: Emit,
        embedder: "Callable[[], Awaitable[Embedder | None]]",
        rules: Callable[[], PermissionRules],
    ) -> None:
        self._always, self._embedder, self._rules = always, embedder, rules
        self._home = home
        self._outputs = home.outputs / log.id
        self._log = log
        self._kept = SessionObjects()
        self._secrets: Collection[str] = ()
        self.jobs = self._kept.get(JobTable, lambda: JobTable(self._jobs_changed))
        self._environ = environ
        self._announce = announce
        self._observers = ObserverClient(home.snapshots, log.id)
        self._sandboxes = SessionSandboxes(home, log, environ, announce, self._observers)
        self._containers: dict[str, ContainerExecutor] = {}
        self._blob_store = BlobStore(home.snapshots)
        self._recordings: dict[tuple[Path, ...], ChangeRecorder] = {}

    def _scratch(self) -> Path:
        """Where commands run with no workspace. It lasts as long as the session."""
        folder = self._home.session_temp(self._log.id) / "work"
        with suppress(OSError):
            for each in (folder.parent.parent, folder.parent, folder):
                each.mkdir(0o700, exist_ok=True)
        return folder

    def tool_environment(
        self, options: Options, config: Config, skills: LoadedSkills | None = None
    ) -> ToolEnvironment:
        skills = skills or LoadedSkills()
        self._blob_store.cap_bytes = config.settings.undo_megabytes * 1024**2
        self._secrets = config.secrets.values
        root, recording, extra = options.workspace, None, options.extra_folders
        if options.container:
            (workspace, environment), extra = self._in_container(options.container, config), ()
        else:
            extra = extra if root else ()
            hidden = (self._home.path, self._home.env_file, *credential_paths(self._environ), *options.hidden)
            own = (root, *extra) if root else ()
            shelves = (s.folder for s in skills.found if not any(map(s.folder.is_relative_to, own)))
            readable = (self._outputs, *shelves)
            workspace = Workspace(
                root or self._scratch(), extra, readable, hidden, self._rules, self._environ
            )
            environment = self._sandboxes.environment(workspace, options, config)
            recording = self._recording(workspace) if root else None
        files = file_tools(workspace, environment.base_executor) if root or options.container else []
        dependencies = ToolDependencies(
            workspace,
            bool(files),
            environment,
            config.settings,
            self._sandboxes.environ_without(config.secrets.names),
            self._home.cache,
            self._log,
            self._kept,
            self._announce,
            self._embedder,
            self._rules,
        )
        shell = shell_tool(environment, config.settings.command_timeout, JobCommands(self.jobs, self._log))
        tools = (*files, shell, *self._always, *turn_control_tools(), *optional_tools(dependencies))
        tools += (LoadSkill(skills.found),) if skills.found else ()
        named = {tool.spec.name: tool for tool in tools}
        return ToolEnvironment(
            root,
            extra,
            environment,
            named,
            self._outputs,
            self._blob_store,
            recording,
            skills.listing,
            workspace=workspace,
        )

    def served_ports(self) -> dict[int, int]:
        return self._sandboxes.served_ports()

    async def close(self) -> None:
        if self._observers.started:
            with suppress(TimeoutError):
                async with asyncio.timeout(WAIT_AT_CLOSE_SECONDS):
                    await asyncio.to_thread(self._observers.finish_pending_files)
        await self._kept.close()
        await self._sandboxes.close()
        for container in self._containers.values():
            await container.close()
        for recording in self._recordings.values():
            await recording.close()
        # Only empty ones go.
        for folder in (self._home.session_temp(self._log.id) / "work", self._home.session_temp(self._log.id)):
            with suppress(OSError):
                folder.rmdir()

    def _recording(self, workspace: Workspace) -> ChangeRecorder:
        folders = (workspace.root, *workspace.extra)
        if folders not in self._recordings:
            places = (workspace.root, workspace.extra, workspace.hidden)
            tracker = ChangeTracker(
                self._blob_store,
                *places,
                observers=self._observers,
                unconfined=self._sandboxes.unobserved_commands,
            )
            self._recordings[folders] = ChangeRecorder(
                tracker,
                Journal(self._log, self._announce_notice),
                self._environ,
                self._outputs,
                self._sandboxes.has_observed_commands,
            )
        return self._recordings[folders]

    def _announce_notice(self, notice: Event) -> None:
        """Between turns, only a file that runs later is worth interrupting the person for."""
        if notice.get("runs_later"):
            self._announce({"type": "warning", "text": notice["text"]})

    def _in_container(self, name: str, config: Config) -> tuple[Workspace, ExecutionEnvironment]:
        from otto.execution.container.engine import find_container
        from otto.execution.container.executor import ContainerExecutor
        from otto.execution.container.workspace import container_workspace

        if name not in self._containers:
            environ = self._sandboxes.environ_without(config.secrets.names)
            self._containers[name] = ContainerExecutor(find_container(name, environ), environ, self._outputs)
        return container_workspace(self._containers[name], self._rules), ContainerEnvironment(
            name, self._containers[name]
        )

    def _jobs_changed(self, running: list[Job]) -> None:
        rows = [
            {"job": job.number, "command": one_line(mask(job.command, self._secrets), 200)} for job in running
        ]
        self._announce({"type": "jobs", "session": self._log.id, "running": rows})
