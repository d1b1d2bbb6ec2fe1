"""Recognising from a command's output that the sandbox stopped it."""

import json
import shlex
import socket
import sys
from pathlib import Path

import pytest

from otto.execution.sandbox.denial_detection import detect_denial
from tests.support import needs

NETWORK, GIT = "the network is off", "`.git` is read-only"
WRITE = "it wrote outside the folders that it may change"


@pytest.mark.parametrize(
    ("output", "phrase"),
    [
        ("npm error code EAI_AGAIN\nnpm error syscall getaddrinfo", NETWORK),
        ("curl: (6) Could not resolve host: example.invalid", NETWORK),
        ("  [6] Could not resolve hostname (Could not resolve host: index.example.invalid)", NETWORK),
        ("ssh: Could not resolve hostname example.invalid: Temporary failure in name resolution", NETWORK),
        (
            "E   urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>",
            NETWORK,
        ),
        ("OSError: [Errno 101] Network is unreachable", NETWORK),
        ("fatal: Unable to create '/w/.git/index.lock': Read-only file system", GIT),
        ("error: unable to create temporary file: Read-only file system", GIT),
        ("error: could not lock config file /h/.gitconfig: Read-only file system", WRITE),
        ("error: could not lock config file /h/.gitconfig: Permission denied", WRITE),
        (
            "ERROR: Could not install packages due to an OSError: [Errno 13] Permission denied: '/v/w.py'",
            WRITE,
        ),
        ("npm error enoent ENOENT: no such file or directory, mkdir '/h/g'", WRITE),
        ("Error: EROFS: read-only file system, open '../x'", WRITE),
        ("mkdir: cannot create directory ‘../n’: Permission denied", WRITE),
        ("curl: (7) Failed to connect to localhost port 8000 after 0 ms: Couldn't connect to server", None),
        ('assertion `left == right` failed\n  left: "Read-only file system"\n right: "x"', None),
        ("E         - Network is unreachable\nE         + timed out", None),
        ('>       with mock.patch("open", side_effect=OSError(30, "Read-only file system")):', None),
        ("E   PermissionError: [Errno 13] Permission denied: '/w/f'", None),
        ("E   ConnectionRefusedError: [Errno 111] Connection refused", None),
        ("a.py:3: PytestCacheWarning: could not create cache path: [Errno 30] Read-only file system", None),
        ("bash: line 1: locked.txt: Permission denied", None),
        ("ERROR: No matching distribution found for nonesuch", None),
        ("fatal: not a git repository (or any of the parent directories): .git", None),
        pytest.param("touch: x: Read-only file system\n" + "ok\n" * 5000 + "1 failed", None, id="long ago"),
    ],
)
def test_only_what_the_sandbox_does_is_blamed_on_it(output, phrase):
    assert detect_denial(output, 1) == phrase


def test_a_command_that_succeeded_or_is_not_executable_was_not_stopped():
    assert detect_denial("log.txt: Network is unreachable", 0) is None
    assert detect_denial("bash: line 1: /w/run.sh: Permission denied", 126) is None


@pytest.mark.slow
@pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize("tool", ["curl", "git", *(["pip", "npm"] if needs.THOROUGH else [])])
async def test_a_real_tool_that_wants_the_network_is_recognised(box, tool):
    url = "https://index.invalid/"
    # With no name server listed, only the private loopback is asked.
    box.allow(hidden=(Path("/etc/resolv.conf").resolve(),))
    if tool == "pip":
        await box.ok(f"{shlex.quote(sys.executable)} -m venv .venv")
    else:
        needs.program(tool)
    (box.work / "package.json").write_text(json.dumps({}))
    commands = {
        "curl": f"curl -sS {url}",
        "git": f"git clone {url}",
        "pip": f"PIP_CONFIG_FILE=/dev/null .venv/bin/pip install --disable-pip-version-check -i {url} thing",
        "npm": f"npm install --registry {url} thing",
    }
    assert detect_denial(*await box.run(commands[tool])) == NETWORK


async def test_a_remote_on_the_hosts_loopback_is_recognised(box):
    needs.program("git")
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert (
            detect_denial(*await box.run(f"git clone http://127.0.0.1:{server.getsockname()[1]}/r"))
            == NETWORK
        )
