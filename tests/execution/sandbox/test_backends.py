"""Choosing a back end, as root and as an ordinary user, and reporting what it can't guarantee."""

import json
import os
import subprocess
import sys

import pytest

from otto.execution.sandbox import landlock
from otto.execution.sandbox.backends import find_backend
from tests.execution.sandbox.sandbox_rig import require_backend
from tests.support import needs

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

TRIAL = """
import asyncio, json, os, pathlib, sys
from otto.execution.sandbox.backends import find_backend
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox

async def main():
    found, work = find_backend(os.environ, sys.argv[1]), pathlib.Path(sys.argv[2], "work")
    sandbox = Sandbox(os.environ, found, print)
    process = await sandbox.executor(SandboxPolicy((work,), (work.parent / "key",))).spawn(sys.argv[3], work)
    output = b""
    while piece := await process.read():
        output += piece
    await sandbox.close()
    print(json.dumps([found.name, " ".join(found.gaps), output.decode()]))

asyncio.run(main())
"""
COMMAND = f"id -u; touch in ../out; cat ../key; {sys.executable} -S -c 'import socket; socket.socket()'"


def as_ordinary_user(folder, wanted, *options):
    """A user namespace gives an id other than root's, and no capabilities, whoever runs the tests."""
    require_backend("bubblewrap"), require_backend("landlock")
    (folder / "work").mkdir()
    (folder / "key").write_text("secret")
    user = [needs.program("bwrap"), "--unshare-user", "--uid", "1234", "--gid", "1234", "--cap-drop", "ALL"]
    trial = [sys.executable, "-c", TRIAL, wanted, folder, COMMAND]
    name, gaps, output = json.loads(
        subprocess.check_output([*user, *options, "--dev-bind", "/", "/", *trial])
    )
    assert output.startswith("1234\n") and "secret" not in output
    assert (folder / "work/in").exists() and not (folder / "out").exists()
    return name, gaps, output


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(("wanted", "expected"), [("auto", "bubblewrap"), ("landlock", "landlock")])
def test_an_ordinary_user_gets_a_sandbox_with_a_private_network(tmp_path, wanted, expected):
    name, gaps, output = as_ordinary_user(tmp_path, wanted)
    assert name == expected and "network" not in gaps and "unreachable" not in output


@linux_only
def test_without_namespaces_landlock_takes_over_and_the_network_stays_off(tmp_path):
    name, gaps, output = as_ordinary_user(tmp_path, "auto", "--disable-userns")
    assert name == "landlock" and "no private network" in gaps and "Network is unreachable" in output


@linux_only
def test_a_bubblewrap_that_fails_is_reported_in_its_own_words(tmp_path):
    require_backend("landlock")
    environ = {"PATH": str(tmp_path)}
    assert "bwrap is not on PATH" in find_backend(environ, "bubblewrap").gaps[0]
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no uid map' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    found = find_backend(environ, "bubblewrap")
    assert (found.name, found.gaps[0]) == ("none", "bubblewrap can't be used: bwrap: no uid map.")
    assert "Install the bubblewrap package" in found.gaps[-1]
    assert find_backend(environ, "auto").name == "landlock"


@pytest.mark.parametrize(
    ("platform", "wanted", "words"),
    [("linux", "off", '"off"'), ("linux", "seatbelt", "no seatbelt"), ("win32", "auto", "WSL 2")],
)
def test_having_no_back_end_is_explained(monkeypatch, platform, wanted, words):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        found = find_backend(os.environ, wanted)
    assert found.name == "none" and words in found.gaps[0]


@pytest.mark.parametrize(
    ("version", "words"), [(2, "renamed"), (3, "emptied"), (6, "signal"), (9, "sockets")]
)
def test_an_older_landlock_has_more_gaps(version, words):
    [gap] = set(landlock.gaps(version - 1, True, True)) - set(landlock.gaps(version, True, True))
    assert words in gap
