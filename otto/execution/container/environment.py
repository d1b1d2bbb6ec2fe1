"""The execution environment whose commands and files are in a container."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.tools import Access, Confinement
from otto.execution.environment import ExecutionEnvironment
from otto.net.streams import ForeignPort, Streams

if TYPE_CHECKING:
    from otto.execution.container.executor import ContainerExecutor


class ContainerEnvironment(ExecutionEnvironment):
    """A running container.

    Every level of access gets the same executor, because the container already confines commands.
    """

    def __init__(self, name: str, base: "ContainerExecutor") -> None:
        super().__init__(base.cwd, base)
        self.container_executor = base
        self.container_name = name
        self.mounted_folders = base.container.mounted_folders
        self.container_programs = base.container.programs
        self.container_info = base.container

    @property
    def cwd(self) -> Path:
        return self.container_executor.cwd

    @cached_property
    def confinement(self) -> Confinement:
        return Confinement("container", confine=True)

    async def listening_ports(self, access: Access) -> set[int]:
        from otto.execution.container.tunnel import ports_served_in_container

        return set(await ports_served_in_container(self.container_executor))

    async def connect(self, port: int, access: Access, *, allowed: bool = False) -> Streams:
        from otto.execution.container.tunnel import connect_in_container, ports_served_in_container

        addresses = await ports_served_in_container(self.container_executor)
        if port not in addresses and not allowed:
            raise ForeignPort(port)
        return await connect_in_container(self.container_executor, addresses.get(port, "127.0.0.1"), port)

    def is_foreign_port(self, port: int) -> bool:
        return False
