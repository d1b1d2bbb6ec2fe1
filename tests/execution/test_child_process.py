"""`ChildProcess`, tried on real Python subprocesses."""

import asyncio
import signal
import subprocess
import sys

import pytest

from otto.execution.child_process import ChildProcess
from otto.execution.reaper import Reaper
from tests.execution.processes import eventually, is_running, posix_only
from tests.support.waiting import TIMEOUT_SECONDS

ECHO = "for line in sys.stdin.buffer: os.write(1, line)"
IGNORE_STDIN = "os.write(1, b'up\\n'); time.sleep(600)"
START_SLEEPER = (
    "sleeper = subprocess.Popen([sys.executable, '-S', '-c', 'import time; time.sleep(600)'], {options})\n"
    "os.write(1, b'%d\\n' % sleeper.pid)\n"
)


def start_python(code, **options):
    return ChildProcess([sys.executable, "-S", "-c", f"import os, subprocess, sys, time\n{code}"], **options)


async def test_lines_go_in_and_come_back_in_order():
    child = start_python(ECHO)
    child.send(b"one\n")
    await child.write(b"two\n")
    assert [await child.read_line(), await child.read_line()] == [b"one\n", b"two\n"]
    await child.end(TIMEOUT_SECONDS)
    assert child.returncode == 0


async def test_a_line_over_the_limit_is_an_error():
    child = start_python(ECHO, max_line_bytes=10)
    child.send(b"0123456789\n0123456789x\n")
    assert await child.read_line() == b"0123456789\n"
    with pytest.raises(ValueError, match="over 10 bytes"):
        await child.read_line()
    await child.end()


def test_a_missing_program_raises_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        ChildProcess([tmp_path / "missing"])


async def test_a_program_may_print_more_than_a_pipe_holds_while_it_cleans_up():
    child = start_python("sys.stdin.read(); print('x' * 1_000_000); sys.exit(7)")
    await child.end(TIMEOUT_SECONDS)
    assert child.returncode == 7


async def test_a_program_that_never_reads_is_killed_even_while_a_write_is_stuck():
    child = start_python(IGNORE_STDIN)
    await child.read_line()
    child.send(b"x" * 1_000_000)
    await child.end(0.01)
    assert child.returncode not in (None, 0)


async def test_cancelling_the_end_kills_the_program_at_once():
    child = start_python(IGNORE_STDIN)
    await child.read_line()
    ending = asyncio.create_task(child.end(600))
    await asyncio.sleep(0)
    ending.cancel()
    with pytest.raises(asyncio.CancelledError):
        await ending
    assert not is_running(child.pid)


async def test_an_ended_program_gives_no_lines_and_takes_no_writes():
    child = start_python(ECHO)
    await child.end()
    await child.end()
    assert await child.read_line() == b""
    with pytest.raises(BrokenPipeError):
        await child.write(b"late\n")


async def test_a_pipe_that_was_taken_stays_open_after_the_end():
    child = start_python("os.write(1, b'out'); os.write(2, b'err')", stderr=subprocess.PIPE)
    with child.take_stdout() as stdout, child.take_stderr() as stderr:
        await child.end(TIMEOUT_SECONDS)
        assert (stdout.read(), stderr.read()) == (b"out", b"err")


@posix_only
async def test_the_children_of_a_program_that_crashes_are_killed():
    child = start_python(START_SLEEPER.format(options="") + "os._exit(3)")
    sleeper = int(await child.read_line())
    assert await child.wait() == 3
    assert await eventually(lambda: not is_running(sleeper))
    await child.end()


@posix_only
async def test_a_reaper_also_ends_children_in_other_process_groups():
    reaper = Reaper()
    child = start_python(START_SLEEPER.format(options="process_group=0") + "time.sleep(600)", reaper=reaper)
    sleeper = int(await child.read_line())
    await child.end()
    assert child.returncode == -signal.SIGTERM
    assert not is_running(sleeper)
    reaper.close()
