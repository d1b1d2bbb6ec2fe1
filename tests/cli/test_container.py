"""`otto run --container`, against a real Podman container."""

import asyncio

import pytest

from tests.execution.processes import eventually
from tests.support.podman import group
from tests.support.podman import podman as podman
from tests.support.vendor import Call, Say

pytestmark = group


@pytest.fixture
def world(world, podman):
    podman.shared("busybox")
    world.env |= {name: value for name, value in podman.env.items() if name != "HOME"}
    return world.connect()


def call_tool(tool, **arguments):
    return Say(calls=[Call(tool, arguments)])


def results(world):
    return world.vendor.requests[-1].results


@pytest.mark.slow
@pytest.mark.no_verify
def test_tools_run_in_the_container_without_asking_and_leave_the_workspace_alone(world, podman):
    world.vendor.script(
        call_tool("execute_bash", command="mkdir -p run/.git && cd run"),
        call_tool("write_file", path="a.txt", content="one\n'two'\n"),
        call_tool("edit_file", path="a.txt", old="one", new="$1"),
        call_tool("write_file", path=".git/config", content=""),
        call_tool("search_files", pattern="two", path="/app/run"),
        call_tool("execute_bash", command="pwd; cat a.txt"),
        Say("Done."),
    )
    done = world.run("run", "go", "--container", "busybox")
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    assert "Undo doesn't cover it" in done.stderr and "Traceback" not in done.stderr
    *_, found, shown = results(world)
    assert (found, shown.strip()) == ("a.txt:2:'two'", "/app/run\n$1\n'two'")
    assert podman("exec", "busybox", "cat", "/app/run/a.txt", "/app/run/.git/config") == "$1\n'two'\n"
    assert list(world.workspace.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(("permissions", "kept"), [("auto", True), ("full", False)])
def test_a_project_mounted_in_the_container_is_not_changed_without_asking(world, podman, permissions, kept):
    (notes := world.workspace / "notes.txt").write_text("mine")
    podman.start(f"mounted-{permissions}", f"--volume={world.workspace}:/app", "--workdir=/app")
    world.vendor.script(
        call_tool("execute_bash", command="cat notes.txt"),
        call_tool("edit_file", path="notes.txt", old="mine", new="theirs"),
        call_tool("execute_bash", command="rm notes.txt"),
        Say("Done."),
    )
    world.run("run", "go", "--container", f"mounted-{permissions}", "--permissions", permissions)
    assert results(world)[0] == "mine"
    assert notes.read_text() == "mine" if kept else not notes.exists()


@pytest.mark.slow
async def test_plan_mode_runs_only_commands_that_are_known_to_be_read_only(world, podman):
    world.vendor.script(
        Say(calls=[Call("execute_bash", {"command": c}) for c in ("touch /tmp/planned", "ls /tmp/planned")]),
        Say("A plan."),
    )
    await world.turn(container="busybox", permissions="plan")
    refused, listed = results(world)
    assert refused.startswith("Not run") and "No such file" in listed


@pytest.mark.slow
async def test_a_call_after_a_cd_in_the_same_reply_starts_there(world):
    calls = [Call("execute_bash", {"command": "cd /bin"}), Call("list_files", {"glob": "busybox"})]
    world.vendor.script(Say(calls=calls), Say("Done."))
    await world.turn(container="busybox")
    assert results(world)[-1] == "busybox"


@pytest.mark.slow
async def test_output_too_long_for_a_result_can_be_read_where_it_was_saved(world, podman):
    # The shared container has Otto's home mounted.
    podman.start("apart")
    world.vendor.script(call_tool("execute_bash", command="seq 1 100000"), Say("Long."))
    async with world.session(container="apart") as session:
        await session.run("go", lambda event: None)
        saved = results(world)[-1].partition("The whole output is in ")[2].partition(" …]")[0]
        world.vendor.script(call_tool("search_files", pattern="^54321$", path=saved), Say("Found."))
        await session.run("look", lambda event: None)
    assert results(world)[-1] == f"{saved}:54321:54321"


def test_a_missing_container_is_named_before_any_request(world):
    done = world.run("run", "go", "--container", "absent")
    assert done.returncode == 2 and "no container named absent" in done.stderr
    assert "Traceback" not in done.stderr and not world.vendor.requests


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["terminate", "kill"])
async def test_processes_in_the_container_end_when_otto_does(world, podman, tmp_path, ending):
    pids = tmp_path / "pids"
    pids.touch()
    world.vendor.script(
        call_tool("execute_bash", command=f"sleep 400 >/dev/null 2>&1 & echo $! >>{pids}"),
        call_tool("execute_bash", command=f"sleep 400 & echo $! >>{pids}; wait"),
    )
    with world.start("run", "go", "--container", "busybox") as otto:
        try:
            await eventually(lambda: len(pids.read_text().split()) == 2)
            assert all(podman.is_running("busybox", pid) for pid in pids.read_text().split())
        finally:
            getattr(otto, ending)()
        await asyncio.to_thread(otto.communicate)
    assert await eventually(
        lambda: not any(podman.is_running("busybox", p) for p in pids.read_text().split())
    )
