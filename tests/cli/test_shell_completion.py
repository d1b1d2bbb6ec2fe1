"""Tab completion in a shell."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.terminal import Terminal
from tests.support.vendor import Say
from tests.support.world import OTTO

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


def env_with_otto_on_path(world):
    return world.env | {"PATH": f"{Path(OTTO).parent}{os.pathsep}{world.env['PATH']}", "PS1": "$ "}


@pytest.mark.slow
def test_tab_completes_commands_seats_modes_and_sessions_in_bash(world):
    world.connect().vendor.script(Say("Hi."))
    session = json.loads(world.run("run", "--json", "hello").stdout.splitlines()[-1])["session"]
    lines = {
        "otto cha": "otto chat",
        "otto route summ": "otto route summarize",
        "otto chat --permissions au": "otto chat --permissions auto",
        f"otto --resume {session[:2]}": f"otto --resume {session[:8]}",
        f"otto sessions --fork {session[:9]}": f"otto sessions --fork {session}",
    }
    with Terminal(
        [needs.program("bash"), "--norc"], env_with_otto_on_path(world), world.workspace
    ) as terminal:
        terminal.send('eval "$(otto completion bash)"; echo $((6 * 7))\r')
        terminal.expect("42\x20")
        for typed, completed in lines.items():
            terminal.send(f"\x15{typed}\t")
            terminal.expect(completed)


def test_completing_makes_no_file_and_loads_no_core(world):
    env = world.env | {"_OTTO_COMPLETE": "bash_complete", "COMP_WORDS": "otto undo ", "COMP_CWORD": "2"}
    done = subprocess.run([OTTO], env=env | {"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True, text=True)
    assert done.stdout.split() == ["plain,last"] and not list(world.home.iterdir())
    assert "sqlite3" in done.stderr and not {"asyncio", "httpx2", "rich"} & set(done.stderr.split())
