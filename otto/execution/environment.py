"""Where a session's commands run, for each level of access."""

import asyncio
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.executor import Executor
from otto.core.tools import Access, Confinement
from otto.net.streams import ForeignPort, Streams

if TYPE_CHECKING:
    from otto.execution.container import ContainerExecutor
    from otto.execution.sandbox import Sandbox, SandboxPolicy


class ExecutionEnvironment:
    """This machine, with nothing around a command. `base` also reads and writes the files."""

    def __init__(self, folder: Path, base: Executor) -> None:
        self._folder = folder
        self.base_executor = base
        self.container_name: str | None = None
        self.mounted_folders: tuple[str, ...] = ()
        self.container_programs: frozenset[str] | None = None

    @property
    def cwd(self) -> Path:
        return self._folder

    @cached_property
    def confinement(self) -> Confinement:
        return Confinement()

    def executor(self, access: Access) -> Executor:
        return self.base_executor

    @property
    def host_ports(self) -> tuple[int, ...]:
        """The ports of this machine that the person has opened to commands."""
        return ()

    async def listening_ports(self, access: Access) -> set[int]:
        """The ports that this session's commands serve now."""
        return await asyncio.to_thread(self._own_ports)

    async def connect(self, port: int, access: Access, *, allowed: bool = False) -> Streams:
        """Connect to localhost as commands know it. Unless `allowed`, the server must be the session's."""
        own = await asyncio.to_thread(self._on_host)
        if port not in own and not allowed and port not in self.host_ports:
            raise ForeignPort(port)
        return await asyncio.open_connection(own.get(port, "localhost"), port)

    def is_foreign_port(self, port: int) -> bool:
        """Whether some other program is known to serve it. It blocks briefly."""
        from otto.execution.listening_ports import is_port_taken

        return port not in self._own_ports() and is_port_taken(port)

    def _own_ports(self) -> set[int]:
        return set(self._on_host())

    def _on_host(self, *others: Executor) -> dict[int, str]:
        from otto.execution.listening_ports import ports_served_by

        return ports_served_by([self.base_executor, *others])


class SandboxEnvironment(ExecutionEnvironment):
    """`find` looks for a back end, which a turn that runs no command never waits for."""

    def __init__(
        self, folder: Path, base: Executor, find: "Callable[[], tuple[str, Sandbox, SandboxPolicy]]"
    ) -> None:
        super().__init__(folder, base)
        self._find = find

    @cached_property
    def confinement(self) -> Confinement:
        name, sandbox, policy = self._find()
        return Confinement(name, name != "none", name != "none", sandbox.gaps(policy), sandbox.reports_writes)

    def executor(self, access: Access) -> Executor:
        if access is Access.OUTSIDE or not self.confinement.confine:
            return self.base_executor
        _, sandbox, policy = self._find()
        return sandbox.executor(policy, read_only=access is Access.READ)

    @property
    def host_ports(self) -> tuple[int, ...]:
        return self._find()[2].host_ports

    async def connect(self, port: int, access: Access, *, allowed: bool = False) -> Streams:
        sandbox = self._find()[1]
        # Both networks can have a server on one port.
        outside = access is Access.OUTSIDE and port in await asyncio.to_thread(self._on_host)
        if not outside and (connection := await sandbox.connect(port)):
            return await asyncio.open_connection(sock=connection)
        return await super().connect(port, access, allowed=allowed)

    async def listening_ports(self, access: Access) -> set[int]:
        # Two threads must not each make a sandbox.
        self._find()
        return await super().listening_ports(access)

    def is_foreign_port(self, port: int) -> bool:
        return port not in self._find()[1].published_ports().values() and super().is_foreign_port(port)

    def _own_ports(self) -> set[int]:
        return self._find()[1].listening_ports() | super()._own_ports()

    def _on_host(self, *others: Executor) -> dict[int, str]:
        return super()._on_host(*self._find()[1].executors_on_host_network())


class ContainerEnvironment(ExecutionEnvironment):
    def __init__(self, name: str, base: "ContainerExecutor") -> None:
        super().__init__(base.cwd, base)
        self._inside = base
        self.container_name = name
        self.mounted_folders = base.container.mounted_folders
        self.container_programs = base.container.programs
        self.container_info = base.container

    @property
    def cwd(self) -> Path:
        return self._inside.cwd

    @cached_property
    def confinement(self) -> Confinement:
        return Confinement("container", confine=True)

    async def listening_ports(self, access: Access) -> set[int]:
        from otto.execution.container.tunnel import served_inside

        return set(await served_inside(self._inside))

    async def connect(self, port: int, access: Access, *, allowed: bool = False) -> Streams:
        from otto.execution.container.tunnel import dial_inside, served_inside

        own = await served_inside(self._inside)
        if port not in own and not allowed:
            raise ForeignPort(port)
        return await dial_inside(self._inside, own.get(port, "127.0.0.1"), port)

    def is_foreign_port(self, port: int) -> bool:
        return False
