"""The execution environment whose commands run in a sandbox, unless the user lets one run outside it."""

import asyncio
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from otto.core.executor import Executor
from otto.core.tools import Access, Confinement
from otto.execution.environment import ExecutionEnvironment
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox
from otto.net.streams import Streams


class SandboxEnvironment(ExecutionEnvironment):
    """This machine, with a sandbox around commands.

    The sandbox and its policy are given as functions. Finding out which kind of sandbox works on this machine
    is slow, so a turn that runs no command never calls `get_sandbox`. The user's rules can change between two
    commands, so `get_policy` is called for each one.
    """

    def __init__(
        self,
        folder: Path,
        base: Executor,
        get_sandbox: Callable[[], Sandbox],
        get_policy: Callable[[], SandboxPolicy],
    ) -> None:
        super().__init__(folder, base)
        self._get_sandbox = get_sandbox
        self._get_policy = get_policy

    @property
    def sandbox(self) -> Sandbox:
        """The session's sandbox. The first use blocks, to find out which kind works here."""
        return self._get_sandbox()

    @property
    def policy(self) -> SandboxPolicy:
        """What a command that started now would be allowed."""
        return self._get_policy()

    @cached_property
    def confinement(self) -> Confinement:
        sandbox = self._get_sandbox()
        name = sandbox.backend.name
        has_backend = name != "none"
        gaps = sandbox.gaps(self._get_policy())
        return Confinement(
            name, confine=has_backend, read_only=has_backend, gaps=gaps, reports_writes=sandbox.reports_writes
        )

    def executor(self, access: Access) -> Executor:
        if access is Access.OUTSIDE or not self.confinement.confine:
            return self.base_executor
        return self._get_sandbox().executor(self._get_policy(), read_only=access is Access.READ)

    @property
    def host_ports(self) -> tuple[int, ...]:
        return self._get_policy().host_ports

    async def connect(self, port: int, access: Access, *, allowed: bool = False) -> Streams:
        sandbox = self._get_sandbox()
        # The host's network and the sandbox's can each have a server on the same port.
        prefer_host = False
        if access is Access.OUTSIDE:
            prefer_host = port in await asyncio.to_thread(self._addresses_on_host_network)
        if not prefer_host and (connection := await sandbox.connect(port)):
            return await asyncio.open_connection(sock=connection)
        return await super().connect(port, access, allowed=allowed)

    async def listening_ports(self, access: Access) -> set[int]:
        # The sandbox is made here if it doesn't exist yet, so that two threads don't each make one.
        self._get_sandbox()
        return await super().listening_ports(access)

    def is_foreign_port(self, port: int) -> bool:
        return port not in self._get_sandbox().published_ports().values() and super().is_foreign_port(port)

    def _session_ports(self) -> set[int]:
        return self._get_sandbox().listening_ports() | super()._session_ports()

    def _executors_on_host_network(self) -> list[Executor]:
        return [self.base_executor, *self._get_sandbox().executors_on_host_network()]
