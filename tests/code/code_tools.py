"""`code_map` and `rag` on a real folder, called as the loop calls them."""

import os
from types import SimpleNamespace

import pytest

from otto.config.settings import Settings
from otto.core.tools import ToolContext
from otto.execution.environment import ExecutionEnvironment
from otto.execution.host import HostExecutor
from otto.files.workspace import Workspace
from otto.tools.code_map import CodeMap
from otto.tools.optional import SessionObjects, ToolDependencies
from otto.tools.rag import Rag


class CodeTools:
    def __init__(self, root, cache, workspace=None, environment=None):
        self.root, self.cache, self.limit = root, cache, 48_000
        self.workspace = workspace or Workspace(root, hidden=(root / "keys",))
        self.environment = environment or ExecutionEnvironment(root, HostExecutor(dict(os.environ)))
        self.kept, self.settings, self.embedder = SessionObjects(), Settings(), None

    def put(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    async def call(self, tool, arguments):
        log = SimpleNamespace(id="session")
        parts = (self.workspace, True, self.environment, self.settings, {}, self.cache, log, self.kept, print)
        dependencies = ToolDependencies(*parts, embedder=self.embedder)
        return (await tool(dependencies).run(arguments, ToolContext(print, {}.get, self.limit))).text

    async def map(self, action, name="", **arguments):
        return await self.call(CodeMap, {"action": action, "name": name, **arguments})

    async def locations(self, action, name="", **arguments):
        rows = (await self.map(action, name, **arguments)).split("\n")
        return [row.partition(": ")[0] for row in rows if ": " in row and row[0] != "["]

    async def rag(self, query, **arguments):
        return await self.call(Rag, {"query": query, **arguments})


@pytest.fixture
async def code_tools(tmp_path, monkeypatch):
    # A busy machine must not look like a vast tree or a stuck embedder.
    for limit in (
        "otto.code.host_files.MAX_WALK_SECONDS",
        "otto.code.container_files.MAX_LIST_SECONDS",
        "otto.code.index.MAX_QUERY_SECONDS",
        "otto.code.parsers.MAX_FILE_SECONDS",
        "otto.search.files.file_search.WAIT_SECONDS",
        "otto.search.files.file_embedder.WAIT_SECONDS",
        "otto.search.embedding.QUERY_SECONDS",
        "otto.search.embedding.LOADING_WAIT_SECONDS",
    ):
        monkeypatch.setattr(limit, 100)
    (root := tmp_path.resolve() / "tree").mkdir()
    code_tools = CodeTools(root, tmp_path / "cache")
    yield code_tools
    await code_tools.kept.close()
