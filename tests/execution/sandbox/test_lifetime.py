"""Starting and ending sandboxed processes, and what is left when the sandbox closes or is killed."""

import asyncio
import os
import sys
from pathlib import Path

import psutil
import pytest

from otto.execution.sandbox.backends import SandboxBackend
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox
from tests.execution.processes import eventually, is_running, is_running_in, processes_working_in, read_to_end

DAEMON = "trap '' TERM; setsid sh -c 'touch up; exec sleep 400' & until [ -e up ]; do sleep 0.01; done"
OTTO_STAND_IN = """
import asyncio, os, pathlib, sys
from otto.execution.sandbox.backends import SandboxBackend
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox

async def main():
    folder = pathlib.Path(sys.argv[2])
    executor = Sandbox(os.environ, SandboxBackend(sys.argv[1]), print).executor(SandboxPolicy((folder,)))
    process = await executor.spawn(sys.argv[3] + "; echo $TMPDIR; sleep 400", folder)
    print((await process.read()).decode(), flush=True)
    await asyncio.sleep(400)

asyncio.run(main())
"""


async def test_a_later_command_ends_a_background_one_by_its_id(box):
    pid = int(await box.ok("sleep 400 & echo $!"))
    assert is_running_in(box.work, pid)
    await box.ok(f"kill {pid}")
    assert await eventually(lambda: not is_running_in(box.work, pid))


async def test_a_commands_text_is_not_in_its_parents_command_line_or_its_variables(box):
    output = await box.ok("cat /proc/$PPID/cmdline; echo ${OTTO_COMMAND-unset} # needle")
    assert "needle" not in output and output.endswith("unset\n")


async def test_a_process_of_the_host_can_be_neither_signalled_nor_read(box):
    box.needs_no_gap("signal")
    other = await asyncio.create_subprocess_exec("sleep", "400", env={**box.environ, "KEY": "secret"})
    try:
        output, code = await box.run(f"cat /proc/{other.pid}/environ; kill -0 {other.pid}")
        assert code == 1 and "secret" not in output
    finally:
        other.kill()
        await other.wait()


async def test_close_leaves_no_process_descriptor_or_temp_folder(box):
    me = psutil.Process()
    children, descriptors = set(me.children()), me.num_fds()
    temp = Path(await box.ok(f"{DAEMON}; cd $TMPDIR; mkdir -p a/b; chmod 500 a; printf $TMPDIR"))
    assert processes_working_in(box.work) and temp.exists()
    await box.sandbox.close()
    assert not processes_working_in(box.work) and not temp.parent.exists()
    assert await eventually(lambda: set(me.children()) <= children and me.num_fds() <= descriptors)
    with pytest.raises(OSError, match="closed"):
        await box.start("true")


async def test_nothing_outlives_a_killed_otto(box):
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", OTTO_STAND_IN, box.name, box.work, DAEMON, stdout=asyncio.subprocess.PIPE
    )
    temp = Path((await owner.stdout.readline()).decode().strip())
    pids = [child.pid for child in psutil.Process(owner.pid).children(recursive=True)]
    assert {process.pid for process in processes_working_in(box.work)} <= set(pids) and temp.is_dir()
    owner.kill()
    await owner.wait()
    assert await eventually(lambda: not any(map(is_running, pids)) and not temp.parent.exists())


async def test_a_cancelled_start_leaves_nothing_running(box):
    starting = asyncio.create_task(box.start("sleep 400"))
    await asyncio.sleep(0)
    starting.cancel()
    await asyncio.wait([starting, *box.sandbox.executor(box.policy)._starting])
    assert await eventually(lambda: not processes_working_in(box.work))


async def test_the_sandbox_is_set_up_again_if_its_supervisor_is_killed(box):
    process = await box.start("echo up; sleep 400")
    await process.read()
    os.kill(box.sandbox._supervisor.pid, 9)
    assert await read_to_end(process) == (b"", 137)
    assert await eventually(
        lambda: not box.sandbox._supervisor.is_alive and not processes_working_in(box.work)
    )
    assert await box.ok("echo again") == "again\n"


async def test_commands_started_together_share_one_sandbox(box):
    outputs = await asyncio.gather(*(box.ok(f"echo {n} $TMPDIR", read_only=bool(n % 2)) for n in range(8)))
    assert [int(output.split()[0]) for output in outputs] == list(range(8))
    assert len({output.split()[1] for output in outputs}) == 1


async def test_a_missing_program_or_folder_is_an_error_as_on_the_host(box):
    with pytest.raises(FileNotFoundError, match="no-such-program"):
        await box.start(["no-such-program"])
    box.work.rmdir()
    with pytest.raises(FileNotFoundError, match="work"):
        await box.start("true")


@pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)
async def test_a_sandbox_that_cant_be_built_is_an_error_and_runs_nothing(box):
    (box.home / "inner").mkdir()
    box.allow(hidden=(box.home,))
    with pytest.raises(OSError, match=r"sandbox failed .*inner.*otto doctor"):
        await box.sandbox.executor(box.policy).spawn(f"touch {box.work}/ran", box.home / "inner")
    assert list(box.work.iterdir()) == []


async def test_without_a_back_end_commands_still_run(tmp_path):
    sandbox = Sandbox(os.environ, SandboxBackend("none", ("why",)), print)
    executor = sandbox.executor(SandboxPolicy())
    assert executor is sandbox.executor(SandboxPolicy())
    assert (await read_to_end(await executor.spawn("echo up", tmp_path)))[0].strip() == b"up"
    assert (sandbox.gaps(SandboxPolicy()), sandbox.published_ports()) == (("why",), {})
    await sandbox.close()


@pytest.mark.parametrize("padding", [0, 200_000])
async def test_the_users_bashrc_is_not_run(box, padding):
    (box.home / ".bashrc").write_text("echo greetings")
    box.reopen(SHLVL="0")
    assert await box.ok("echo mine" + " " * padding) == "mine\n"
