"""The code map and rag in a real container."""

import pytest

from otto.execution.container.environment import ContainerEnvironment
from otto.execution.container.workspace import container_workspace
from tests.code.code_tools import desk as desk
from tests.support.podman import group
from tests.support.podman import podman as podman

pytestmark = group


@pytest.mark.slow
@pytest.mark.parametrize("image", ["busybox", "debian"])
async def test_both_tools_follow_a_containers_files(desk, podman, image, monkeypatch):
    executor = podman.executor(image)
    executor.cwd = desk.root
    desk.workspace, desk.ground = container_workspace(executor), ContainerEnvironment(image, executor)
    code = "def parse_header(): ...\n"
    desk.put({"a b.py": code, ".gitignore": "out/\n", "out/b.py": code, "big.py": code * 50_000})
    desk.put({"main.py": "import lib\n", "lib.py": "", "env/pyvenv.cfg": "", "env/c.py": code})
    try:
        assert await desk.locations("define", "parse_header") == ["a b.py:1"]
        assert await desk.locations("imports", path="lib.py") == ["main.py:1"]
        assert (await desk.rag("parse header")).startswith("a b.py:1\n")
        desk.put({"a b.py": code.replace("header", "footer")})
        assert await desk.locations("define", "parse_footer") == ["a b.py:1"]
        # From here on stamps are trusted, where the image has `stat`.
        monkeypatch.setattr("otto.code.container_files._SETTLED_SECONDS", -100)
        assert "parse_footer" in await desk.rag("footer")
        desk.put({"a b.py": "def parse_trailer(): ...\n"})
        assert "parse_trailer" in await desk.rag("trailer")
    finally:
        await executor.close()
