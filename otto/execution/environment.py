"""The place where a session's commands run: this machine, a sandbox on it, or a container.

Tools ask the environment for an executor, which runs their commands, and for connections to the servers that
their commands started.
"""

import asyncio
from functools import cached_property
from pathlib import Path

from otto.core.executor import Executor
from otto.core.tools import Access, Confinement
from otto.net.streams import ForeignPort, Streams


class ExecutionEnvironment:
    """This machine, with no sandbox. `SandboxEnvironment` and `ContainerEnvironment` extend it."""

    def __init__(self, folder: Path, base: Executor) -> None:
        self._folder = folder
        # This executor is not confined. The file tools read and write through it.
        self.base_executor = base
        # Only a `ContainerEnvironment` sets these three. `ContainerInfo` describes them.
        self.container_name: str | None = None
        self.mounted_folders: tuple[str, ...] = ()
        self.container_programs: frozenset[str] | None = None

    @property
    def cwd(self) -> Path:
        """The folder in which the next command starts."""
        return self._folder

    @cached_property
    def confinement(self) -> Confinement:
        """What confines commands here, and which guarantees it lacks."""
        return Confinement()

    def executor(self, access: Access) -> Executor:
        """The executor for a command that has been given this level of access."""
        return self.base_executor

    @property
    def host_ports(self) -> tuple[int, ...]:
        """The ports of this machine that the user has opened to commands."""
        return ()

    async def listening_ports(self, access: Access) -> set[int]:
        """The ports on which this session's commands are listening now."""
        return await asyncio.to_thread(self._session_ports)

    async def connect(self, port: int, access: Access, *, allowed: bool = False) -> Streams:
        """Connect to a port of localhost, as commands see it.

        Raises `ForeignPort` if the server isn't the session's own, unless the user has `allowed` it.
        """
        addresses = await asyncio.to_thread(self._addresses_on_host_network)
        if port not in addresses and not allowed and port not in self.host_ports:
            raise ForeignPort(port)
        return await asyncio.open_connection(addresses.get(port, "localhost"), port)

    def is_foreign_port(self, port: int) -> bool:
        """Whether a program from outside this session is known to listen on `port`. It blocks briefly."""
        from otto.execution.listening_ports import is_port_taken

        return port not in self._session_ports() and is_port_taken(port)

    def _session_ports(self) -> set[int]:
        return set(self._addresses_on_host_network())

    def _addresses_on_host_network(self) -> dict[int, str]:
        """The address of each port that the session's commands listen on in this machine's own network."""
        from otto.execution.listening_ports import ports_served_by

        return ports_served_by(self._executors_on_host_network())

    def _executors_on_host_network(self) -> list[Executor]:
        return [self.base_executor]
