"""What the person, and the workspace, add to a session: skills, commands, hooks and MCP servers."""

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
    """Everything is read again for each turn, so that a change on disk needs no restart."""

    def __init__(
        self,
        home: Home,
        environ: Mapping[str, str],
        options: Callable[[], Options],
        config: Callable[[], Config],
        log: Log,
        announce: Emit,
    ) -> None:
        self._home, self._environ, self._log, self._announce = home, environ, log, announce
        self._options, self._config = options, config
        self._hub: McpManager | None = None
        self._executors: dict[Path, HostExecutor] = {}
        self._greeting: asyncio.Task[HookOutput] | None = None
        self._greeted = False
        self._shown: set[str] = set()
        supplied = self._supplied() if options().trust else None
        self._at_start = supplied and (supplied.workspace, supplied.digest)

    def skills(self) -> LoadedSkills:
        return load_skills(self._places())

    def command_files(self) -> tuple[CommandFile, ...]:
        return load_commands(self._places())[0]

    def untrusted_executables(self) -> WorkspaceExecutables | None:
        """What the workspace would run, for the person to see, unless they have agreed to it."""
        supplied = self._supplied()
        return supplied if supplied and not self._trusted(supplied) else None

    def trust(self, seen: WorkspaceExecutables) -> None:
        set_trusted(self._home, seen)
        self.start()

    def start(self) -> list[str]:
        """Start what isn't running, without waiting for it. Returns what to tell the person."""
        own, supplied, options = load_user_servers(self._home.config_file), self._supplied(), self._options()
        warnings = [*own.warnings, *(supplied.warnings if supplied is not None else ())]
        trusted = supplied.servers if supplied and self._trusted(supplied) else ()
        servers = {server.name: server for server in (*own.servers, *trusted, *options.servers)}
        if servers and not self._hub:
            from otto.extensions.mcp.manager import McpManager

            self._hub = McpManager(self._log, self._home.logs, self._announce)
        if self._hub:
            self._hub.set_servers(list(servers.values()), self._cwd(), self._config())
        hooks = self.hooks()
        if hooks and not self._greeting and hooks.has_hook_for("session_start"):
            self._greeting = asyncio.create_task(
                hooks.run_hooks("session_start", {"resumed": bool(options.resume)})
            )
        skills = self.skills()
        warnings += [*skills.warnings, *load_commands(self._places())[1]]
        warnings += [_UNTRUSTED] * bool(self.untrusted_executables())
        return [warning for warning in warnings if warning not in self._shown]

    def start_and_mark_shown(self, *, asks_trust: bool = False) -> list[str]:
        """As `start`, for a front end that shows the warnings at once, so that no turn repeats them."""
        if asks_trust:
            self._shown.add(_UNTRUSTED)
        warnings = self.start()
        self._shown.update(warnings)
        return warnings

    async def session_start_output(self) -> HookOutput:
        """What the session_start hooks printed, the first time that it is asked for."""
        if not self._greeting or self._greeted:
            return HookOutput()
        heard = await asyncio.shield(self._greeting)
        self._greeted = True
        return heard

    def hooks(self) -> HookRunner | None:
        """A mistake in the person's own raises, as one of them may be a guard."""
        own, supplied = load_hooks(self._home.config_file), self._supplied()
        theirs = bool(supplied and supplied.hooks and self._trusted(supplied))
        if not own and not theirs:
            return None

        def current() -> Sequence[Hook]:
            now = self._supplied() if theirs else None
            return (*own, *now.hooks) if now and self._trusted(now) else own

        def about() -> dict[str, object]:
            options, default = self._options(), self._config().settings.permissions
            workspace = str(options.workspace) if options.workspace else None
            return {
                "session": self._log.id,
                "workspace": workspace,
                "permissions": options.permissions or default,
            }

        secrets, cwd = self._config().secrets, self._cwd()
        if cwd not in self._executors:
            environ = {name: value for name, value in self._environ.items() if name not in secrets.names}
            self._executors[cwd] = HostExecutor(environ | {"OTTO_WORKSPACE": str(cwd)})
        return HookRunner(
            current, self._executors[cwd], cwd, about, lambda t: mask(t, secrets.values), self._warn
        )

    async def tools(self) -> Sequence[AgentTool]:
        return await self._hub.tools() if self._hub else ()

    def server_states(self) -> "Sequence[ServerState]":
        return self._hub.states() if self._hub else ()

    def restart_server(self, server: str) -> None:
        # A workspace's server may have lost its trust since it last started.
        self.start()
        if self._hub:
            self._hub.restart(server)

    async def close(self) -> None:
        if self._greeting:
            self._greeting.cancel()
            await asyncio.gather(self._greeting, return_exceptions=True)
        if self._hub:
            await self._hub.close()
        for executor in self._executors.values():
            await executor.close()

    def _warn(self, text: str) -> None:
        self._announce({"type": "warning", "text": text})

    def _cwd(self) -> Path:
        return self._options().workspace or self._home.path

    def _places(self) -> SearchPaths:
        person = self._environ.get("USERPROFILE" if sys.platform == "win32" else "HOME")
        options = self._options()
        return SearchPaths(
            self._home.path, Path(person) if person and options.personal else None, options.workspace
        )

    def _supplied(self) -> WorkspaceExecutables | None:
        workspace = self._options().workspace
        return workspace_executables(workspace) if workspace else None

    def _trusted(self, supplied: WorkspaceExecutables) -> bool:
        """`--trust` covers what was there at the start, not what a model writes later."""
        return self._at_start == (supplied.workspace, supplied.digest) or is_trusted(self._home, supplied)
