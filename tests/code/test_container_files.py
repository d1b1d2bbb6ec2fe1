"""The code map and rag in a real container."""

import pytest

from otto.execution.container.environment import ContainerEnvironment
from otto.execution.container.workspace import container_workspace
from tests.code.code_tools import code_tools as code_tools
from tests.support.podman import group
from tests.support.podman import podman as podman

pytestmark = group


@pytest.mark.slow
@pytest.mark.parametrize("image", ["busybox", "debian"])
async def test_both_tools_follow_a_containers_files(code_tools, podman, image, monkeypatch):
    executor = podman.executor(image)
    executor.cwd = code_tools.root
    code_tools.workspace, code_tools.environment = (
        container_workspace(executor),
        ContainerEnvironment(image, executor),
    )
    code = "def parse_header(): ...\n"
    code_tools.put({"a b.py": code, ".gitignore": "out/\n", "out/b.py": code, "big.py": code * 50_000})
    code_tools.put({"main.py": "import lib\n", "lib.py": "", "env/pyvenv.cfg": "", "env/c.py": code})
    try:
        assert await code_tools.locations("define", "parse_header") == ["a b.py:1"]
        assert await code_tools.locations("imports", path="lib.py") == ["main.py:1"]
        assert (await code_tools.rag("parse header")).startswith("a b.py:1\n")
        code_tools.put({"a b.py": code.replace("header", "footer")})
        assert await code_tools.locations("define", "parse_footer") == ["a b.py:1"]
        # From here on stamps are trusted, where the image has `stat`.
        monkeypatch.setattr("otto.code.container_files._SETTLED_SECONDS", -100)
        assert "parse_footer" in await code_tools.rag("footer")
        code_tools.put({"a b.py": "def parse_trailer(): ...\n"})
        assert "parse_trailer" in await code_tools.rag("trailer")
    finally:
        await executor.close()
