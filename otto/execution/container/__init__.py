"""Files and commands in a running Docker or Podman container."""

from otto.execution.container.engine import ContainerInfo, find_container
from otto.execution.container.executor import ContainerExecutor
from otto.execution.container.paths import container_workspace

__all__ = ["ContainerExecutor", "ContainerInfo", "container_workspace", "find_container"]
