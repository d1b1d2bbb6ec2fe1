"""Common tools, such as pytest, venv, make and npm, work in the sandbox."""

import json
import shlex
import sys

import pytest

from otto.execution.sandbox.denial_detection import detect_denial
from otto.execution.sandbox.policy import credential_paths, default_caches
from tests.support import needs

PYTHON = shlex.quote(sys.executable)
TESTS = """
import multiprocessing, os, socket
from multiprocessing.shared_memory import SharedMemory

def test_temp(tmp_path):
    (tmp_path / "f").write_text("x")

def test_processes():
    with multiprocessing.Pool(1) as pool, multiprocessing.Manager() as manager:
        assert manager.list(pool.map(abs, [-1]))[0] == 1
    SharedMemory(create=True, size=8).unlink()

def test_terminal_and_server():
    os.openpty()
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()

def test_wrong():
    error = OSError(30, "Read-only file system")
    assert error.strerror == "Network is unreachable"
"""


def use_a_sessions_policy(box):
    box.allow(hidden=credential_paths(box.environ), caches=default_caches(box.environ))


@pytest.mark.slow
async def test_pytest_runs_and_its_own_failure_is_not_blamed_on_the_sandbox(box):
    box.needs_no_gap("private network")
    use_a_sessions_policy(box)
    (box.work / "test_it.py").write_text(TESTS)
    output, code = await box.run(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q")
    assert "1 failed, 3 passed" in output
    assert detect_denial(output, code) is None


@pytest.mark.slow
async def test_a_virtual_environment_is_made_and_used(box):
    use_a_sessions_policy(box)
    await box.ok(f"{PYTHON} -m venv {'' if needs.THOROUGH else '--without-pip'} .venv")
    assert await box.ok(".venv/bin/python -c 'import sys; print(sys.prefix)'") == f"{box.work}/.venv\n"


async def test_make_runs(box):
    needs.program("make")
    (box.work / "Makefile").write_text(
        "all: a b\na b:\n\t@t=$$(mktemp); echo $@ > $$t; cat <(cat $$t) > $@\n"
    )
    await box.ok("make -j2 SHELL=bash >/dev/stderr")
    assert (box.work / "b").read_text() == "b\n"


async def test_npm_test_runs(box):
    needs.program("npm")
    use_a_sessions_policy(box)
    (box.home / ".npmrc").write_text("fund=false\n")
    (box.work / ".npmrc").write_text("update-notifier=false\n")
    (box.work / "package.json").write_text(json.dumps({"scripts": {"test": "node -p 6*7"}}))
    assert (await box.ok("npm test")).endswith("42\n")
