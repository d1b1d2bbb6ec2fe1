"""A session's extensions: the skills, commands, hooks and MCP servers of the user and the workspace.

A workspace's hooks and MCP servers are its "executables". They run programs, so they are off until the user
trusts them.
"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from otto.config.config import Config
from otto.config.home import Home
from otto.config.hooks import Hook, load_hooks
from otto.config.mcp_servers import load_user_servers
from otto.config.trust import WorkspaceExecutables, is_trusted, set_trusted, workspace_executables
from otto.core.entries import Log
from otto.core.events import Emit
from otto.core.options import Options
from otto.core.tools import AgentTool
from otto.execution.host import HostExecutor
from otto.extensions.commands import CommandFile, load_commands
from otto.extensions.hooks import HookOutput, HookRunner
from otto.extensions.search_paths import SearchPaths
from otto.extensions.skills import LoadedSkills, load_skills
from otto.masking.masker import mask

if TYPE_CHECKING:
    from otto.extensions.mcp.connection import ServerState
    from otto.extensions.mcp.manager import McpManager

_UNTRUSTED = (
    "This folder has MCP servers or hooks that you haven't trusted, or that have changed, so they are off. "
    "See them with /trust or `otto trust`, or pass --trust."
)


class SessionExtensions:
    """Loads and runs one session's extensions. They are read again for each turn."""

    def __init__(
        self,
        *,
        home: Home,
        environ: Mapping[str, str],
        options: Callable[[], Options],
        config: Callable[[], Config],
        log: Log,
        announce: Emit,
    ) -> None:
        self._home = home
        self._environ = environ
        self._options = options
        self._config = config
        self._log = log
        self._announce = announce
        self._mcp_manager: McpManager | None = None
        self._hook_executors: dict[Path, HostExecutor] = {}
        self._session_start_task: asyncio.Task[HookOutput] | None = None
        self._session_start_was_read = False
        self._shown_warnings: set[str] = set()
        executables = self._workspace_executables() if options().trust else None
        self._trusted_by_flag = (executables.workspace, executables.digest) if executables else None

    def skills(self) -> LoadedSkills:
        return load_skills(self._search_paths())

    def command_files(self) -> tuple[CommandFile, ...]:
        return load_commands(self._search_paths())[0]

    def untrusted_executables(self) -> WorkspaceExecutables | None:
        """The workspace's hooks and MCP servers, if the user has not trusted them as they are now."""
        executables = self._workspace_executables()
        return executables if executables and not self._is_trusted(executables) else None

    def trust(self, seen: WorkspaceExecutables) -> None:
        """Trust the hooks and servers that the user has `seen`, and start them."""
        set_trusted(self._home, seen)
        self.start()

    def start(self) -> list[str]:
        """Start the servers and hooks that aren't running, without waiting. Return warnings for the user."""
        warnings = self._start_servers()
        hooks = self.hooks()
        if hooks and not self._session_start_task and hooks.has_hook_for("session_start"):
            details = {"resumed": bool(self._options().resume)}
            self._session_start_task = asyncio.create_task(hooks.run_hooks("session_start", details))
        skills = self.skills()
        _, command_warnings = load_commands(self._search_paths())
        warnings += [*skills.warnings, *command_warnings]
        if self.untrusted_executables():
            warnings.append(_UNTRUSTED)
        return [warning for warning in warnings if warning not in self._shown_warnings]

    def start_and_mark_shown(self, *, asks_trust: bool = False) -> list[str]:
        """Like `start`, for a front end that shows the warnings at once. No turn will repeat them.

        With `asks_trust`, the front end asks about trust in its own way, so that warning is left out.
        """
        if asks_trust:
            self._shown_warnings.add(_UNTRUSTED)
        warnings = self.start()
        self._shown_warnings.update(warnings)
        return warnings

    async def session_start_output(self) -> HookOutput:
        """Wait for the `session_start` hooks, and return what they printed. Later calls return nothing."""
        if not self._session_start_task or self._session_start_was_read:
            return HookOutput()
        output = await asyncio.shield(self._session_start_task)
        self._session_start_was_read = True
        return output

    def hooks(self) -> HookRunner | None:
        """The hooks for a turn, or None if there are none.

        A mistake in the user's own hooks raises an error, because one of them may be there to block calls.
        """
        user_hooks = load_hooks(self._home.config_file)
        executables = self._workspace_executables()
        has_workspace_hooks = bool(executables and executables.hooks and self._is_trusted(executables))
        if not user_hooks and not has_workspace_hooks:
            return None

        def current_hooks() -> Sequence[Hook]:
            # The workspace's hooks lose their trust as soon as they are edited, even during a turn.
            latest = self._workspace_executables() if has_workspace_hooks else None
            if latest and self._is_trusted(latest):
                return (*user_hooks, *latest.hooks)
            return user_hooks

        secrets = self._config().secrets
        cwd = self._cwd()
        if cwd not in self._hook_executors:
            environ = {name: value for name, value in self._environ.items() if name not in secrets.names}
            self._hook_executors[cwd] = HostExecutor(environ | {"OTTO_WORKSPACE": str(cwd)})
        return HookRunner(
            current_hooks=current_hooks,
            executor=self._hook_executors[cwd],
            cwd=cwd,
            session_fields=self._describe_session,
            mask_secrets=lambda text: mask(text, secrets.values),
            warn=self._warn,
        )

    async def tools(self) -> Sequence[AgentTool]:
        """The tools of the MCP servers."""
        return await self._mcp_manager.tools() if self._mcp_manager else ()

    def server_states(self) -> Sequence[ServerState]:
        return self._mcp_manager.states() if self._mcp_manager else ()

    def restart_server(self, server: str) -> None:
        # A workspace's server may have lost its trust since it last started.
        self.start()
        if self._mcp_manager:
            self._mcp_manager.restart(server)

    async def close(self) -> None:
        if self._session_start_task:
            self._session_start_task.cancel()
            await asyncio.gather(self._session_start_task, return_exceptions=True)
        if self._mcp_manager:
            await self._mcp_manager.close()
        for executor in self._hook_executors.values():
            await executor.close()

    def _start_servers(self) -> list[str]:
        """Start the MCP servers of the user, a trusted workspace and the host program. Return warnings."""
        user_servers = load_user_servers(self._home.config_file)
        executables = self._workspace_executables()
        workspace_servers = executables.servers if executables and self._is_trusted(executables) else ()
        all_servers = (*user_servers.servers, *workspace_servers, *self._options().servers)
        by_name = {server.name: server for server in all_servers}
        if by_name and not self._mcp_manager:
            from otto.extensions.mcp.manager import McpManager

            self._mcp_manager = McpManager(self._log, self._home.logs, self._announce)
        if self._mcp_manager:
            self._mcp_manager.set_servers(list(by_name.values()), self._cwd(), self._config())
        return [*user_servers.warnings, *(executables.warnings if executables is not None else ())]

    def _describe_session(self) -> dict[str, object]:
        """The fields that every hook gets."""
        options = self._options()
        return {
            "session": self._log.id,
            "workspace": str(options.workspace) if options.workspace else None,
            "permissions": options.permissions or self._config().settings.permissions,
        }

    def _warn(self, text: str) -> None:
        self._announce({"type": "warning", "text": text})

    def _cwd(self) -> Path:
        return self._options().workspace or self._home.path

    def _search_paths(self) -> SearchPaths:
        user_home = self._environ.get("USERPROFILE" if sys.platform == "win32" else "HOME")
        options = self._options()
        return SearchPaths(
            self._home.path, Path(user_home) if user_home and options.personal else None, options.workspace
        )

    def _workspace_executables(self) -> WorkspaceExecutables | None:
        workspace = self._options().workspace
        return workspace_executables(workspace) if workspace else None

    def _is_trusted(self, executables: WorkspaceExecutables) -> bool:
        """Whether the user has trusted these hooks and servers, either earlier or with `--trust`.

        `--trust` covers what the workspace had when the session opened, and not what a model writes later.
        """
        return self._trusted_by_flag == (executables.workspace, executables.digest) or is_trusted(
            self._home, executables
        )
