"""A session's built-in tools, and the executors, jobs, folders and undo recorder that they need."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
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
from otto.execution.run_queue import RunQueue
from otto.execution.sandbox.policy import credential_paths
from otto.extensions.skills import LoadedSkills
from otto.files.workspace import Workspace
from otto.masking.command_variables import CommandVariables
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
    from otto.core.json_types import RunningJobJson
    from otto.execution.container.executor import ContainerExecutor
    from otto.search.embedding import Embedder


class SessionResources:
    """Keeps what must last from one turn to the next, and builds each turn's `ToolEnvironment` from it."""

    def __init__(
        self,
        *,
        home: Home,
        log: Log,
        environ: Mapping[str, str],
        recall_tool: AgentTool,
        announce: Emit,
        embedder: Callable[[], Awaitable[Embedder | None]],
        rules: Callable[[], PermissionRules],
    ) -> None:
        self._home = home
        self._log = log
        self._environ = environ
        self._recall_tool = recall_tool
        self._announce = announce
        self._embedder = embedder
        self._rules = rules
        self._output_folder = home.outputs / log.id
        self._scratch_folder = home.session_temp(log.id) / "work"
        self._secrets: Collection[str] = ()
        self._session_objects = SessionObjects()
        self.jobs = self._session_objects.get(JobTable, lambda: JobTable(self._announce_jobs))
        self._run_queue = RunQueue()
        self._command_variables = CommandVariables()
        self._observers = ObserverClient(home.snapshots, log.id)
        self._sandboxes = SessionSandboxes(home, log, environ, announce, self._observers)
        self._containers: dict[str, ContainerExecutor] = {}
        self._blob_store = BlobStore(home.snapshots)
        self._recorders: dict[tuple[Path, ...], ChangeRecorder] = {}

    def tool_environment(
        self, options: Options, config: Config, skills: LoadedSkills | None = None
    ) -> ToolEnvironment:
        """All the built-in tools that these options and settings allow."""
        skills = skills or LoadedSkills()
        self._blob_store.cap_bytes = config.settings.undo_megabytes * 1024**2
        self._secrets = config.secrets.values
        extra_folders: tuple[Path, ...] = ()
        recorder = None
        if options.container:
            workspace, execution = self._in_container(options.container, config)
        else:
            workspace = self._host_workspace(options, skills)
            execution = self._sandboxes.environment(workspace, options, config)
            if options.workspace:
                extra_folders = options.extra_folders
                recorder = self._recorder_for(workspace)
        has_files = bool(options.workspace or options.container)
        tools = self._built_in_tools(workspace, execution, config, has_files=has_files)
        if skills.found:
            tools.append(LoadSkill(skills.found))
        return ToolEnvironment(
            root=options.workspace,
            extra_folders=extra_folders,
            execution=execution,
            tools={tool.spec.name: tool for tool in tools},
            output_folder=self._output_folder,
            blob_store=self._blob_store,
            recorder=recorder,
            run_queue=self._run_queue,
            command_variables=self._command_variables,
            session_objects=self._session_objects,
            skills_listing=skills.listing,
            workspace=workspace,
        )

    def served_ports(self) -> dict[int, int]:
        return self._sandboxes.served_ports()

    async def close(self) -> None:
        if self._observers.started:
            with suppress(TimeoutError):
                async with asyncio.timeout(WAIT_AT_CLOSE_SECONDS):
                    await asyncio.to_thread(self._observers.finish_pending_files)
        await self._session_objects.close()
        await self._sandboxes.close()
        for container in self._containers.values():
            await container.close()
        for recorder in self._recorders.values():
            await recorder.close()
        # `rmdir` removes only an empty folder, so files that the session left are kept for when it resumes.
        for folder in (self._scratch_folder, self._scratch_folder.parent):
            with suppress(OSError):
                folder.rmdir()

    def _built_in_tools(
        self, workspace: Workspace, execution: ExecutionEnvironment, config: Config, *, has_files: bool
    ) -> list[AgentTool]:
        dependencies = ToolDependencies(
            workspace=workspace,
            has_files=has_files,
            environment=execution,
            settings=config.settings,
            environ=self._sandboxes.environ_without(config.secrets.names),
            cache=self._home.cache,
            log=self._log,
            session_objects=self._session_objects,
            announce=self._announce,
            embedder=self._embedder,
            rules=self._rules,
        )
        return [
            *(file_tools(workspace, execution.base_executor) if has_files else ()),
            shell_tool(execution, config.settings.command_timeout, JobCommands(self.jobs, self._log)),
            self._recall_tool,
            *turn_control_tools(),
            *optional_tools(dependencies),
        ]

    def _host_workspace(self, options: Options, skills: LoadedSkills) -> Workspace:
        """The folders on this machine that the tools may write, may only read, and may not see."""
        extra = options.extra_folders if options.workspace else ()
        writable = (options.workspace, *extra) if options.workspace else ()
        skill_folders = [
            skill.folder for skill in skills.found if not any(map(skill.folder.is_relative_to, writable))
        ]
        return Workspace(
            options.workspace or self._make_scratch_folder(),
            extra=extra,
            readable=(self._output_folder, *skill_folders),
            hidden=(self._home.path, self._home.env_file, *credential_paths(self._environ), *options.hidden),
            rules=self._rules,
            environ=self._environ,
        )

    def _make_scratch_folder(self) -> Path:
        """The folder where commands run if there is no workspace. It lasts as long as the session."""
        scratch = self._scratch_folder
        # Each level is made separately, because `parents=True` would not make the parents private.
        with suppress(OSError):
            for folder in (scratch.parent.parent, scratch.parent, scratch):
                folder.mkdir(0o700, exist_ok=True)
        return scratch

    def _in_container(self, name: str, config: Config) -> tuple[Workspace, ExecutionEnvironment]:
        from otto.execution.container.engine import find_container
        from otto.execution.container.executor import ContainerExecutor
        from otto.execution.container.workspace import container_workspace

        if name not in self._containers:
            environ = self._sandboxes.environ_without(config.secrets.names)
            container = find_container(name, environ)
            self._containers[name] = ContainerExecutor(container, environ, self._output_folder)
        executor = self._containers[name]
        return container_workspace(executor, self._rules), ContainerEnvironment(name, executor)

    def _recorder_for(self, workspace: Workspace) -> ChangeRecorder:
        folders = (workspace.root, *workspace.extra)
        if folders not in self._recorders:
            tracker = ChangeTracker(
                self._blob_store,
                workspace.root,
                extra=workspace.extra,
                hidden=workspace.hidden,
                observers=self._observers,
                unconfined=self._sandboxes.unobserved_commands,
            )
            self._recorders[folders] = ChangeRecorder(
                tracker,
                between_turns_journal=Journal(self._log, self._announce_between_turns),
                environ=self._environ,
                output_folder=self._output_folder,
                has_running_jobs=self._sandboxes.has_observed_commands,
            )
        return self._recorders[folders]

    def _announce_between_turns(self, event: Event) -> None:
        """Warn the user if a background job changed a file that other programs run, such as a git hook.

        No other event between turns is worth interrupting the user for.
        """
        if event["type"] == "notice" and event.get("runs_later"):
            self._announce({"type": "warning", "text": event["text"]})

    def _announce_jobs(self, running: list[Job]) -> None:
        rows: list[RunningJobJson] = [
            {"job": job.number, "command": one_line(mask(job.command, self._secrets), 200)} for job in running
        ]
        self._announce({"type": "jobs", "session": self._log.id, "running": rows})
