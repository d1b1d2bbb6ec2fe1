"""Short runs of the monkey and soak benchmarks. Each restricts its own process, so each gets a new one."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="they run POSIX commands"),
    pytest.mark.timeout(900),
]


def run(name, *arguments):
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_random_input_neither_crashes_nor_hangs_the_chat():
    assert "200 actions, 0 failures" in run("monkey", "--actions", "200", "--steady")


@pytest.mark.slow
def test_turns_with_stops_and_faults_leave_nothing_behind():
    assert "Level." in run("soak", "--turns", "24", "--session", "4")
