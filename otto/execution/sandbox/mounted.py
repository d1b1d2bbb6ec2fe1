"""A short-lived sandbox beside the session's, whose commands see other files at some paths.

It has a supervisor of its own. So undo doesn't take its writes for changes to the workspace, and closing it
ends every process that was started in it.
"""

import asyncio
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from otto.execution.sandbox.backends import backend_program
from otto.execution.sandbox.paths import is_within
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox
from otto.execution.sandbox.unix_sockets import is_socket, socket_paths
from otto.files.path_text import real_path

if sys.platform == "linux":
    from otto.execution.sandbox.executor import SandboxExecutor, UnconfinedExecutor
    from otto.execution.sandbox.supervisor_client import Mount, SupervisorClient, SupervisorOptions

assert sys.platform == "linux"


class MountedSandbox:
    """A bubblewrap sandbox with mounts of its own. Call `add_mounts` before the first command."""

    def __init__(
        self, session: Sandbox, policy: SandboxPolicy | None, layers: Path, network_of: int | None = None
    ) -> None:
        """Start the sandbox. It blocks, and raises `OSError`.

        With no `policy`, commands are not confined. Confined ones share the private network of the process
        `network_of`, and without that they have no network. `layers` is removed when the sandbox ends.
        """
        self.layers = layers
        self._supervisor = SupervisorClient(
            "bubblewrap" if policy else "unconfined",
            backend_program("bubblewrap", session.environ),
            session.lasting_temp if policy else None,
            options=SupervisorOptions(network_of, layers),
        )
        # The process whose network has the servers that commands can reach, if there is one.
        self._network_of = network_of if policy else os.getpid()
        # The folder that commands see as /tmp. It is None if they are not confined, and see the host's.
        self.temp = real_path(self._supervisor.temp) if policy else None
        # An empty folder that commands and Otto can both use.
        self.scratch = self._supervisor.folder / "scratch"
        self.scratch.mkdir()

        async def get_supervisor(_: SandboxPolicy) -> SupervisorClient:
            # One that has died is not replaced, because a new one would show the real files.
            return self._supervisor

        if policy:
            policy = replace(policy, caches=(*policy.caches, self.scratch))
            self.executor = SandboxExecutor(session.environ, policy, False, get_supervisor)
        else:
            self.executor = UnconfinedExecutor(session.environ, SandboxPolicy(), False, get_supervisor)

    def add_mounts(self, mounts: Sequence[Mount]) -> None:
        """Add the mounts in order. It blocks, and raises `OSError`."""
        # This holds the scratch folder, so it is mounted last, over any overlay that would cover it.
        own_folder = str(self._supervisor.folder)
        # A server's socket can't be reached through an overlay, so each gets a mount of its own.
        sockets = [
            Mount(path, path, is_optional=True)
            for path in self._served_sockets()
            if any(is_within(path, mount.target) for mount in mounts)
        ]
        self._supervisor.add_mounts(self.layers, [*mounts, *sockets, Mount(own_folder, own_folder)])

    async def close(self) -> None:
        """End every process, and remove the sandbox's files and its layers."""
        try:
            await self.executor.end_commands()
        finally:
            await asyncio.to_thread(self._supervisor.close)

    def _served_sockets(self) -> set[str]:
        """The real paths of the Unix sockets that are served in the commands' network."""
        if not self._network_of:
            return set()
        paths = socket_paths(self._network_of)
        if self.temp:
            # A server in the sandbox knows the temp folder as /tmp.
            paths |= {str(self.temp / path.removeprefix("/tmp/")) for path in paths}
        return {os.path.realpath(path) for path in paths if is_socket(path)}
