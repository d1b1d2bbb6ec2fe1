"""Running commands in a container: the current folder, cancelling, and a container that stops."""

import asyncio
import shlex
import sys
from pathlib import Path

import pytest

from otto.core.errors import ConfigError, ToolError
from otto.execution.container import process, shell_pool
from otto.execution.container.engine import find_container
from otto.execution.container.executor import ContainerExecutor
from tests.execution.container.conftest import ContainerToolRig
from tests.execution.processes import eventually, read_to_end
from tests.support.needs import THOROUGH
from tests.support.podman import group

pytestmark = group


@pytest.fixture(params=["busybox", "debian"] if THOROUGH else ["busybox"])
def image(request):
    return request.param


@pytest.mark.slow
async def test_bash_is_used_where_there_is_one(podman):
    assert podman.shared("busybox").shell == "sh"
    executor = podman.executor("debian")
    assert executor.shell == "bash"
    assert await read_to_end(await executor.spawn("a=(x y); cd /tmp; echo ${a[1]}", executor.cwd)) == (
        b"y\n",
        0,
    )
    await executor.close()
    assert executor.cwd == Path("/tmp")


@pytest.mark.slow
async def test_commands_get_no_host_variables_and_no_pager(podman, image):
    executor = ContainerExecutor(podman.shared(image), podman.env | {"MINE": "1", "PAGER": "less"})
    output, _ = await read_to_end(await executor.spawn("env", executor.cwd))
    await executor.close()
    assert b"MINE" not in output
    assert {b"PAGER=cat", b"GIT_EDITOR=true", b"HOME=/root"} <= set(output.splitlines())


async def test_a_cd_lasts_however_the_command_ends(tool_rig):
    for number, ending in enumerate(
        ["", "; false", "; exit 3", "; trap : EXIT", " # done", "; set -eu; false"]
    ):
        folder = tool_rig.root / f"-{number} 'a'\n"
        folder.mkdir()
        await tool_rig.shell(f"cd {shlex.quote(str(folder))}{ending}")
        assert await tool_rig.shell("pwd") == f"{folder}\n"


async def test_a_command_with_no_cd_leaves_the_folder_unchanged(tool_rig, executor):
    tool_rig.put({"sub/f": ""})
    waiting = await executor.spawn("until [ -e go ]; do sleep 0.01; done; (cd /)", executor.cwd)
    await tool_rig.shell("cd sub")
    tool_rig.put({"go": ""})
    await read_to_end(waiting)
    await read_to_end(await executor.spawn(["sh", "-c", "cd /"], tool_rig.root))
    assert executor.cwd == tool_rig.root / "sub"


async def test_a_deleted_folder_falls_back_to_the_containers_own(tool_rig, executor):
    await tool_rig.shell("mkdir a b; cd a")
    await tool_rig.shell("rmdir ../a")
    assert executor.cwd == Path("/app")
    await tool_rig.shell(f"cd {tool_rig.root}/b")
    (tool_rig.root / "b").rmdir()
    assert await tool_rig.shell("pwd") == f"[{tool_rig.root}/b is gone, so this ran in /app.]\n/app\n"
    with pytest.raises(FileNotFoundError):
        await executor.spawn("pwd", Path("/nowhere"))


async def test_a_command_may_use_any_descriptor_and_signal_its_group(tool_rig):
    assert await tool_rig.shell("exec 7>seven 8>eight 9>nine; cd /") == ""
    assert [tool_rig.get(name) for name in ("seven", "eight", "nine")] == [b"", b"", b""]
    output = await tool_rig.run("execute_bash", command="kill 0")
    assert output.exit_code == 143
    assert await tool_rig.shell("echo again") == "again\n"


@pytest.mark.slow
async def test_cancel_ends_children_that_hide_or_resist_and_spares_a_server(tool_rig, podman, image):
    server = int(await tool_rig.shell("sleep 400 >/dev/null 2>&1 & echo $!"))
    daemon = shlex.join([sys.executable, "-Sc", "import os, time; os.setsid(); print(1); time.sleep(400)"])
    command = f"{daemon} >up & echo $! >pids; trap '' TERM; env -i /bin/sleep 400 & echo $! $$ >>pids; wait"
    tool_rig.put({"up": "", "pids": ""})
    call = asyncio.create_task(tool_rig.shell(command))
    await eventually(lambda: tool_rig.get("up") and len(tool_rig.get("pids").split()) == 3)
    pids = list(map(int, tool_rig.get("pids").split()))
    assert all(podman.is_running(image, pid) for pid in pids)
    call.cancel()
    assert await eventually(lambda: not any(podman.is_running(image, pid) for pid in pids))
    assert podman.is_running(image, server)


async def test_file_reads_and_commands_share_one_exec(tool_rig, monkeypatch):
    monkeypatch.setattr(process, "_SETTLE_SECONDS", 60)
    opened, start = [], shell_pool.ShellPool._open_shell
    monkeypatch.setattr(shell_pool.ShellPool, "_open_shell", lambda self: opened.append(1) or start(self))
    tool_rig.put({"src/a": "old\n"})
    await tool_rig.shell("cd src")
    await tool_rig.run("list_files")
    await tool_rig.run("search_files", pattern="old")
    await tool_rig.run("read_file", path="a")
    await tool_rig.run("edit_file", path="a", old="old", new="new")
    assert (len(opened), tool_rig.get("src/a")) == (1, b"new\n")


@pytest.mark.slow
async def test_a_container_that_stops_says_so_and_works_once_started(podman, tmp_path):
    executor = ContainerExecutor(podman.start("brief"), podman.env)
    tool_rig = ContainerToolRig(tmp_path, executor)
    assert executor.cwd == Path("/")
    running = await executor.spawn("echo up; sleep 400", executor.cwd)
    await running.read()
    assert (await tool_rig.run("list_files")).summary != "0 files"
    await asyncio.to_thread(podman, "stop", "brief")
    output, code = await read_to_end(running)
    assert b"container brief" in output and code == 137
    for tool, arguments in [("read_file", {"path": "f"}), ("execute_bash", {"command": "true"})]:
        with pytest.raises(
            ToolError, match=r"no longer running\. Ask the person to run `podman start brief`"
        ):
            await tool_rig.run(tool, **arguments)
    with pytest.raises(ConfigError, match=r"not running\. Run `podman start brief`"):
        find_container("brief", podman.env)
    podman("start", "brief")
    assert await tool_rig.shell("echo back") == "back\n"
    await executor.close()
