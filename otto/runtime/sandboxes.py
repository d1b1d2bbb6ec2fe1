"""A session's executors on this machine: the unconfined one, the sandbox, and the sandbox's policy."""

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

# Tests serve on ports that the system picks, from here up, and nobody wants to hear of those.
_FIRST_PICKED_PORT = 32768


class SessionSandboxes:
    """A new endpoint can make a variable a key mid-session. Earlier executors then keep their jobs."""

    def __init__(
        self, home: Home, log: Log, environ: Mapping[str, str], announce: Emit, observer: WriteObserver
    ) -> None:
        self._home, self._log, self._environ = home, log, environ
        self._announce, self._observer = announce, observer
        self._announced: set[tuple[int, int]] = set()
        self._hosts: dict[frozenset[str], HostExecutor] = {}
        self._backends: dict[str, SandboxBackend] = {}
        self._sandboxes: dict[tuple[frozenset[str], str], Sandbox] = {}
        self._homes: dict[tuple[tuple[Path, ...], tuple[Path, ...]], HiddenHome] = {}
        self._denied: dict[tuple[PermissionRules, tuple[Path, ...]], DeniedFileSearch] = {}

    def environment(self, workspace: Workspace, options: Options, config: Config) -> ExecutionEnvironment:
        keys, settings = config.secrets.names.intersection(self._environ), config.settings
        if keys not in self._hosts:
            self._hosts[keys] = HostExecutor(self.environ_without(keys))

        def get_sandbox() -> Sandbox:
            wanted = settings.sandbox
            if (keys, wanted) not in self._sandboxes:
                environ = self.environ_without(keys)
                if wanted not in self._backends:
                    self._backends[wanted] = find_backend(environ, wanted)
                self._sandboxes[keys, wanted] = Sandbox(
                    environ,
                    self._backends[wanted],
                    self._port_opened,
                    lasting_temp=self._home.session_temp(self._log.id),
                    observer=self._observer,
                )
            return self._sandboxes[keys, wanted]

        def get_policy() -> SandboxPolicy:
            return self._with_rules(lasting_policy(), workspace)

        lasting_policy = cache(lambda: self._policy(workspace, options, config))
        return SandboxEnvironment(workspace.root, self._hosts[keys], get_sandbox, get_policy)

    def _policy(self, workspace: Workspace, options: Options, config: Config) -> SandboxPolicy:
        from otto.execution.sandbox.hidden_home import HiddenHome

        settings, folders = config.settings, (workspace.root, *workspace.extra)
        named_caches = tuple(map(self._expanded, settings.sandbox_caches))
        usual_caches = default_caches(self._environ)
        if (folders, named_caches) not in self._homes:
            writable = (*usual_caches, *named_caches)
            self._homes[folders, named_caches] = HiddenHome(
                self._environ, folders, writable, [self._home.path]
            )
        own_keys = config.secrets.names.intersection(self._environ)
        passed = {
            name
            for name in config.secrets.credentials
            if any(fnmatchcase(name.upper(), pattern.upper()) for pattern in settings.pass_env)
        }
        return SandboxPolicy(
            folders,
            workspace.hidden,
            (*workspace.readable, self._home.path.resolve() / "skills"),
            (*usual_caches, *map(real_path, named_caches)),
            tuple(sorted({*settings.host_ports, *options.host_ports})),
            hidden_home=self._homes[folders, named_caches],
            withheld_variables=(config.secrets.credentials - passed) | own_keys,
            otto_key_variables=own_keys,
        )

    def _with_rules(self, policy: SandboxPolicy, workspace: Workspace) -> SandboxPolicy:
        """With what the person allows and denies, which can change between two calls."""
        from otto.execution.sandbox.denied_search import DeniedFileSearch
        from otto.files.denied import file_deny_rules

        rules = workspace.rules()
        named = map(self._expanded, granted_folders(granted_scopes(self._log.entries), rules))
        key = (file_deny_rules(rules), policy.writable)
        if key[0].deny and key not in self._denied:
            self._denied[key] = DeniedFileSearch(key[0], workspace.root, policy.writable)
        folders = tuple(folder for folder in named if folder.is_absolute())
        return replace(policy, granted=folders, denied_search=self._denied.get(key))

    def _expanded(self, path: str) -> Path:
        if path == "~" or path.startswith("~/"):
            return real_path(home_folder(self._environ)) / path[2:]
        return Path(path)

    def environ_without(self, names: frozenset[str]) -> dict[str, str]:
        return {name: value for name, value in self._environ.items() if name not in names}

    def served_ports(self) -> dict[int, int]:
        return {
            port: host
            for sandbox in self._sandboxes.values()
            for port, host in sandbox.published_ports().items()
        }

    def unobserved_commands(self) -> set[int]:
        """The first process of each running command whose writes no observer sees. Any thread may ask."""
        sandboxes = [sandbox for sandbox in list(self._sandboxes.values()) if not sandbox.reports_writes]
        places: list[HostExecutor | Sandbox] = [*self._hosts.values(), *sandboxes]
        return {pid for place in places for pid in place.leader_pids()}

    def has_observed_commands(self) -> bool:
        return any(
            sandbox.leader_pids() for sandbox in list(self._sandboxes.values()) if sandbox.reports_writes
        )

    async def close(self) -> None:
        for host in self._hosts.values():
            await host.close()
        for sandbox in self._sandboxes.values():
            await sandbox.close()

    def _port_opened(self, port: int, host_port: int) -> None:
        if port < _FIRST_PICKED_PORT and (port, host_port) not in self._announced:
            self._announced.add((port, host_port))
            self._announce({"type": "port_opened", "port": port, "url": f"http://localhost:{host_port}"})
