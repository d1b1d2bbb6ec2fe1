"""Fixtures that give a test an executor, and the file and shell tools, in a real container."""

import pytest

from otto.execution.container.environment import ContainerEnvironment
from otto.execution.container.workspace import container_workspace
from otto.tools.registry import file_tools, shell_tool
from tests.support.podman import podman as podman
from tests.tools.conftest import ToolRig


class ContainerToolRig(ToolRig):
    """The tools in a container. `root` is mounted there, so `put` and `get` reach its files directly."""

    def __init__(self, root, executor):
        super().__init__(root, {})
        self.executor = executor
        environment = ContainerEnvironment(executor.container.name, executor)
        tools = [*file_tools(container_workspace(executor), executor), shell_tool(environment, 60)]
        self.tools = {tool.spec.name: tool for tool in tools}

    async def shell(self, command, **arguments):
        self.streamed.clear()
        await self.run("execute_bash", command=command, **arguments)
        return "".join(self.streamed)


@pytest.fixture
def image():
    return "busybox"


@pytest.fixture
async def executor(podman, image):
    executor = podman.executor(image)
    yield executor
    await executor.close()


@pytest.fixture
def tool_rig(executor, tmp_path):
    executor.cwd = tmp_path / "work"
    executor.cwd.mkdir()
    return ContainerToolRig(executor.cwd, executor)
