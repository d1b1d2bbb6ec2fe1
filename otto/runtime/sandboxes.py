"""The executors that run a session's commands on this machine, with or without the sandbox.

This module also builds the sandbox's policy, which says what commands may read, write and reach.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from otto.config.config import Config
from otto.config.home import Home
from otto.config.permission_rules import PermissionRules, granted_scopes
from otto.config.read_grants import granted_folders
from otto.core.entries import Log
from otto.core.events import Emit
from otto.core.options import Options
from otto.execution.environment import ExecutionEnvironment
from otto.execution.host import HostExecutor
from otto.execution.sandbox.backends import SandboxBackend, find_backend
from otto.execution.sandbox.environment import SandboxEnvironment
from otto.execution.sandbox.policy import SandboxPolicy, default_caches
from otto.execution.sandbox.session import Sandbox, WriteObserver
from otto.files.path_text import home_folder, real_path
from otto.files.workspace import Workspace

if TYPE_CHECKING:
    from otto.execution.sandbox.denied_search import DeniedFileSearch
    from otto.execution.sandbox.hidden_home import HiddenHome

# The system picks free ports from this number up. Test suites open many of those, so the user is told only
# when a command opens a lower port.
_FIRST_EPHEMERAL_PORT = 32768


class SessionSandboxes:
    """Creates and keeps the executors that run a session's commands.

    Commands never get the environment variables that hold Otto's API keys. Adding an endpoint can add to
    those variables, so there is one executor for each set of them. Earlier executors are kept, because they
    may still have running jobs.
    """

    def __init__(
        self, home: Home, log: Log, environ: Mapping[str, str], announce: Emit, observer: WriteObserver
    ) -> None:
        self._home = home
        self._log = log
        self._environ = environ
        self._announce = announce
        self._observer = observer
        self._announced_ports: set[tuple[int, int]] = set()
        self._host_executors: dict[frozenset[str], HostExecutor] = {}
        self._backends: dict[str, SandboxBackend] = {}
        self._sandboxes: dict[tuple[frozenset[str], str], Sandbox] = {}
        self._hidden_homes: dict[tuple[tuple[Path, ...], tuple[Path, ...]], HiddenHome] = {}
        self._denied_searches: dict[tuple[PermissionRules, tuple[Path, ...]], DeniedFileSearch] = {}

    def environment(self, workspace: Workspace, options: Options, config: Config) -> ExecutionEnvironment:
        """Where the workspace's commands run. The sandbox and its policy are made only when first needed."""
        key_names = config.secrets.names.intersection(self._environ)
        if key_names not in self._host_executors:
            self._host_executors[key_names] = HostExecutor(self.environ_without(key_names))

        def get_sandbox() -> Sandbox:
            backend_name = config.settings.sandbox
            if (key_names, backend_name) not in self._sandboxes:
                environ = self.environ_without(key_names)
                if backend_name not in self._backends:
                    self._backends[backend_name] = find_backend(environ, backend_name)
                self._sandboxes[key_names, backend_name] = Sandbox(
                    environ,
                    self._backends[backend_name],
                    self._announce_port,
                    lasting_temp=self._home.session_temp(self._log.id),
                    observer=self._observer,
                )
            return self._sandboxes[key_names, backend_name]

        def get_policy() -> SandboxPolicy:
            return self._with_rules(base_policy(), workspace)

        base_policy = cache(lambda: self._base_policy(workspace, options, config))
        return SandboxEnvironment(workspace.root, self._host_executors[key_names], get_sandbox, get_policy)

    def _base_policy(self, workspace: Workspace, options: Options, config: Config) -> SandboxPolicy:
        """The part of the sandbox's policy that comes from the settings, and so lasts for the turn."""
        from otto.execution.sandbox.hidden_home import HiddenHome

        settings = config.settings
        folders = (workspace.root, *workspace.extra)
        named_caches = tuple(map(self._expand_home, settings.sandbox_caches))
        usual_caches = default_caches(self._environ)
        if (folders, named_caches) not in self._hidden_homes:
            writable = (*usual_caches, *named_caches)
            self._hidden_homes[folders, named_caches] = HiddenHome(
                self._environ, folders, writable, [self._home.path]
            )
        key_names = config.secrets.names.intersection(self._environ)
        passed = {
            name
            for name in config.secrets.credentials
            if any(fnmatchcase(name.upper(), pattern.upper()) for pattern in settings.pass_env)
        }
        return SandboxPolicy(
            writable=folders,
            hidden=workspace.hidden,
            readable=(*workspace.readable, self._home.path.resolve() / "skills"),
            caches=(*usual_caches, *map(real_path, named_caches)),
            host_ports=tuple(sorted({*settings.host_ports, *options.host_ports})),
            hidden_home=self._hidden_homes[folders, named_caches],
            withheld_variables=(config.secrets.credentials - passed) | key_names,
            otto_key_variables=key_names,
        )

    def _with_rules(self, policy: SandboxPolicy, workspace: Workspace) -> SandboxPolicy:
        """Add what the user allows and denies, which can change between two calls."""
        from otto.execution.sandbox.denied_search import DeniedFileSearch
        from otto.files.denied import file_deny_rules

        rules = workspace.rules()
        named = map(self._expand_home, granted_folders(granted_scopes(self._log.entries), rules))
        deny_rules = file_deny_rules(rules)
        key = (deny_rules, policy.writable)
        if deny_rules.deny and key not in self._denied_searches:
            self._denied_searches[key] = DeniedFileSearch(deny_rules, workspace.root, policy.writable)
        folders = tuple(folder for folder in named if folder.is_absolute())
        return replace(policy, granted=folders, denied_search=self._denied_searches.get(key))

    def _expand_home(self, path: str) -> Path:
        if path == "~" or path.startswith("~/"):
            return real_path(home_folder(self._environ)) / path[2:]
        return Path(path)

    def environ_without(self, names: frozenset[str]) -> dict[str, str]:
        return {name: value for name, value in self._environ.items() if name not in names}

    def served_ports(self) -> dict[int, int]:
        """For each port that a sandboxed command listens on, the port that reaches it from this machine."""
        return {
            port: host
            for sandbox in self._sandboxes.values()
            for port, host in sandbox.published_ports().items()
        }

    def unobserved_commands(self) -> set[int]:
        """The process ids of running commands whose writes no sandbox reports. Any thread may call this."""
        sandboxes = [sandbox for sandbox in list(self._sandboxes.values()) if not sandbox.reports_writes]
        executors: list[HostExecutor | Sandbox] = [*self._host_executors.values(), *sandboxes]
        return {pid for executor in executors for pid in executor.leader_pids()}

    def has_observed_commands(self) -> bool:
        """Whether a command is running in a sandbox that reports its writes."""
        return any(
            sandbox.leader_pids() for sandbox in list(self._sandboxes.values()) if sandbox.reports_writes
        )

    async def close(self) -> None:
        for host in self._host_executors.values():
            await host.close()
        for sandbox in self._sandboxes.values():
            await sandbox.close()

    def _announce_port(self, port: int, host_port: int) -> None:
        if port < _FIRST_EPHEMERAL_PORT and (port, host_port) not in self._announced_ports:
            self._announced_ports.add((port, host_port))
            self._announce({"type": "port_opened", "port": port, "url": f"http://localhost:{host_port}"})
