"""What every executor must do. These run on the host and in each sandbox, and again in a container."""

import os
import shlex
import sys
from contextlib import asynccontextmanager
from functools import partial

import pytest

from otto.execution.host import HostExecutor
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox
from tests.execution.processes import eventually, is_running, is_running_in, posix_only, read_to_end
from tests.execution.sandbox.sandbox_rig import CONFINING_BACKENDS, require_backend

pytestmark = posix_only


@asynccontextmanager
async def on_host(folder):
    executor = HostExecutor(os.environ)
    yield executor, is_running
    await executor.close()


@asynccontextmanager
async def in_sandbox(name, folder):
    sandbox = Sandbox(os.environ, require_backend(name), lambda *_: None)
    yield sandbox.executor(SandboxPolicy((folder,))), partial(is_running_in, folder)
    await sandbox.close()


# Each gives an executor that may write in the folder, and a way to tell if one of its process ids is running.
EXECUTORS = {"host": on_host} | {name: partial(in_sandbox, name) for name in CONFINING_BACKENDS}


@pytest.fixture(params=EXECUTORS)
async def executor(request, tmp_path, monkeypatch):
    async with EXECUTORS[request.param](tmp_path) as (executor, check_running):
        monkeypatch.setitem(globals(), "is_running", check_running)
        yield executor


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        ("echo a; echo b >&2; echo c; exit 3", b"a\nb\nc\n", 3),
        ("read x", b"", 1),
        (r"printf '\377\000\377'", b"\xff\0\xff", 0),
        ("kill -9 $$", b"", 137),
        ("(: </dev/tty) 2>/dev/null || echo none", b"none\n", 0),
        ("-x 2>/dev/null", b"", 127),
        ("yes | head -1", b"y\n", 0),
        pytest.param(f"echo {'x' * 300_000} | wc -c | tr -d ' '; cat", b"300001\n", 0, id="long"),
    ],
)
async def test_a_command_gives_its_merged_output_and_exit_code(executor, tmp_path, command, output, code):
    assert await read_to_end(await executor.spawn(command, tmp_path)) == (output, code)


async def test_a_command_starts_in_the_folder_given(executor, tmp_path):
    assert await read_to_end(await executor.spawn("pwd", tmp_path)) == (f"{tmp_path}\n".encode(), 0)


async def test_arguments_reach_a_program_untouched(executor, tmp_path):
    argv = [await executor.which("printf"), "%s|", "$x 'y'", "*"]
    assert await read_to_end(await executor.spawn(argv, tmp_path)) == (b"$x 'y'|*|", 0)
    assert await executor.which("no-such-program") is None


async def test_large_output_arrives_whole(executor, tmp_path):
    data = os.urandom(3_000_000) + b"\xff"
    await executor.write(tmp_path / "f", data)
    assert await read_to_end(await executor.spawn("cat f", tmp_path)) == (data, 0)


async def test_output_ends_though_the_command_made_the_pipe_non_blocking(executor, tmp_path):
    script = "import os; os.set_blocking(1, False); os.write(1, b'x' * 500_000)"
    output, code = await read_to_end(await executor.spawn([sys.executable, "-S", "-c", script], tmp_path))
    assert (set(output), code) == ({ord("x")}, 0)


async def test_a_background_child_outlives_the_shell_and_ends_at_close(executor, tmp_path):
    output, code = await read_to_end(await executor.spawn("sleep 400 & echo $!", tmp_path))
    assert code == 0
    assert is_running(int(output))
    await executor.close()
    assert not is_running(int(output))


async def test_a_background_writer_neither_blocks_nor_dies(executor, tmp_path):
    command = "(until [ -e go ]; do sleep 0.01; done; seq 1 200000 && touch finished) & echo up"
    assert await read_to_end(await executor.spawn(command, tmp_path)) == (b"up\n", 0)
    (tmp_path / "go").touch()
    assert await eventually((tmp_path / "finished").exists)


async def test_the_end_is_seen_while_a_background_child_floods(executor, tmp_path):
    output, code = await read_to_end(await executor.spawn("yes & echo up", tmp_path))
    assert (b"up\n" in output, code) == (True, 0)


async def test_stop_lets_a_command_clean_up(executor, tmp_path, monkeypatch):
    monkeypatch.setattr("otto.execution.reaper_posix._GRACE_SECONDS", 15)
    process = await executor.spawn("trap 'touch cleaned; exit' TERM; sleep 400 & echo up; wait", tmp_path)
    await process.read()
    process.stop()
    assert await eventually((tmp_path / "cleaned").exists)


async def test_stop_ends_a_child_with_a_process_group_of_its_own(executor, tmp_path):
    script = "import os, time; os.setpgid(0, 0); print(os.getpid(), end='', flush=True); time.sleep(400)"
    process = await executor.spawn(shlex.join([sys.executable, "-S", "-c", script]) + "; :", tmp_path)
    pid = int(await process.read())
    process.stop()
    assert await eventually(lambda: not is_running(pid))


@pytest.mark.slow
async def test_close_waits_for_a_child_that_ignores_term(executor, tmp_path):
    process = await executor.spawn("trap '' TERM; sleep 400 & echo $!; wait", tmp_path)
    pid = int(await process.read())
    await executor.close()
    assert not is_running(pid)


async def test_a_written_file_is_read_back_intact(executor, tmp_path):
    path, data = tmp_path / "new" / "a 'b'", bytes(range(256)) * 10_000
    assert await executor.stat(path) is None
    await executor.write(path, data)
    assert b"".join([piece async for piece in executor.read(path)]) == data
    info = await executor.stat(path)
    assert (info.kind, info.size, info.writable) == ("file", len(data), True)
    assert await executor.names(path.parent) == ["a 'b'"]


async def test_write_keeps_the_mode_and_the_symlink(executor, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"old")
    real.chmod(0o751)
    os.utime(real, (1, 1))
    link.symlink_to("real")
    await executor.write(link, b"new")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o751, True)
    assert real.stat().st_mtime > 1


async def test_a_reader_of_the_old_file_never_sees_the_write(executor, tmp_path):
    path = tmp_path / "f"
    path.write_bytes(b"old")
    with path.open("rb") as reader:
        await executor.write(path, b"new")
        assert reader.read() == b"old"


async def test_write_respects_a_read_only_file(executor, tmp_path):
    (tmp_path / "f").touch(0o444)
    with pytest.raises(PermissionError):
        await executor.write(tmp_path / "f", b"new")


async def test_a_failed_write_leaves_nothing_behind(executor, tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match="folder"):
        await executor.write(tmp_path / "folder", b"new")
    assert await executor.names(tmp_path) == ["folder"]


async def test_a_program_can_be_sent_input(executor, tmp_path):
    process = await executor.spawn(
        ["sh", "-c", 'read a; echo "<$a>"; read b; echo $b; exit 4'], tmp_path, stdin=True
    )
    await process.write(b"one\n")
    assert await process.read() == b"<one>\n"
    await process.write(b"two\n")
    assert await read_to_end(process) == (b"two\n", 4)


async def test_stop_ends_a_program_that_has_stdin(executor, tmp_path):
    process = await executor.spawn(["sh", "-c", "echo $$; exec sleep 60"], tmp_path, stdin=True)
    pid = int(await process.read())
    process.stop()
    await eventually(lambda: not is_running(pid))
