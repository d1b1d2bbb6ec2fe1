"""Fixtures that run the file and shell tools on a real folder."""

import os

import pytest

from otto.core.tools import ToolContext
from otto.execution.environment import ExecutionEnvironment
from otto.execution.host import HostExecutor
from otto.files.workspace import Workspace
from otto.tools.registry import file_tools, shell_tool


class ToolRig:
    """The file and shell tools on a real folder, called as the agent loop calls them."""

    def __init__(self, root, environ):
        self.root = root
        self.executor = HostExecutor(environ)
        workspace = Workspace(root, readable=(root / "home/out",), hidden=(root / "home",))
        tools = [
            *file_tools(workspace, self.executor),
            shell_tool(ExecutionEnvironment(root, self.executor), 60),
        ]
        self.tools = {tool.spec.name: tool for tool in tools}
        self.seen = {}
        self.streamed = []
        self.limit = 48_000

    def put(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def get(self, name):
        return (self.root / name).read_bytes()

    def context(self):
        return ToolContext(self.streamed.append, self.seen.get, self.limit)

    async def preview(self, tool, **arguments):
        return await self.tools[tool].preview(arguments, self.context())

    async def run(self, tool, **arguments):
        output = await self.tools[tool].run(arguments, self.context())
        self.seen.update(output.seen)
        return output


@pytest.fixture
def environ():
    return dict(os.environ)


@pytest.fixture
async def tool_rig(tmp_path, environ):
    root = tmp_path.resolve() / "work"
    root.mkdir()
    tool_rig = ToolRig(root, environ)
    yield tool_rig
    await tool_rig.executor.close()
