"""However either chat ends or is suspended, a real shell gets its terminal back as it was."""

import re
import shlex
import signal
import sys

import psutil
import pytest

from tests.support import needs
from tests.support.terminal import ENTER, Terminal
from tests.support.vendor import Say
from tests.support.waiting import run_at_startup

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs job control in a pty"),
    pytest.mark.parametrize("front", ["screen", "chat"]),
]

BUG_AT_START = """
from otto.runtime.runtime import AgentRuntime
AgentRuntime.open_session = lambda *_: 1 / 0
"""
# Wrapping and the cursor.
ON_BY_DEFAULT = {b"7", b"25"}


def left_changed(output):
    last = dict(re.findall(rb"\x1b\[\?(\d+)([hl])", output))
    changed = [mode for mode, state in last.items() if (state == b"h") != (mode in ON_BY_DEFAULT)]
    changed += ["title"] * (output.count(b"\x1b[22;0t") != output.count(b"\x1b[23;0t"))
    return changed + ["keyboard"] * (len(re.findall(rb"\x1b\[>\d+u", output)) != output.count(b"\x1b[<u"))


class Shell(Terminal):
    """Dash, as bash would put the terminal right by itself."""

    def __init__(self, world, front):
        command = [needs.program("setsid"), "--ctty", "--wait", needs.program("dash"), "-i"]
        super().__init__(command, world.env | {"PS1": "shell> "}, world.workspace)
        self.expect("shell>")
        self._before = self._settings()
        self.send(shlex.join(world.command(*["chat"] * (front == "chat"))) + ENTER)

    def __exit__(self, *details):
        for process in psutil.Process(self.process.pid).children(recursive=True):
            process.kill()
        super().__exit__(*details)

    @property
    def otto(self):
        return psutil.Process(self.process.pid).children(recursive=True)[1]

    def _settings(self):
        import termios

        return termios.tcgetattr(self._master)

    def answers(self, message):
        self.until(lambda: b"2004" in left_changed(self.output) and self._settings() != self._before)
        self.send(message + ENTER)
        self.expect(f"Heard {message}")

    def is_restored(self, prompts):
        self.until(lambda: self.output.count(b"shell> ") >= prompts)
        assert left_changed(self.output) == []
        assert self._settings() == self._before


@pytest.fixture
def shell(world, front):
    world.connect().vendor.respond = lambda request: Say(
        f"Heard {request.texts[-1][1][-3:]}\n\nand", then="hang"
    )
    return lambda: Shell(world, front)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGQUIT"])
def test_a_signal_in_the_middle_of_a_turn_restores_the_terminal(shell, name):
    with shell() as term:
        term.answers("one")
        # One that follows no stop must not make raw mode the one to restore.
        term.otto.send_signal(signal.SIGCONT)
        term.otto.send_signal(getattr(signal, name))
        term.is_restored(2)
        assert b"--resume" in term.output


@pytest.mark.slow
def test_suspending_restores_the_terminal_and_fg_goes_on(shell, front):
    with shell() as term:
        term.answers("one")
        term.send("\x1a")
        term.is_restored(2)
        term.send("fg" + ENTER)
        term.until(lambda: b"2004" in left_changed(term.output))
        term.send("typed on")
        term.expect("typed on")
        term.otto.send_signal(signal.SIGTSTP)
        term.is_restored(3)
        term.send("fg" + ENTER)
        term.until(lambda: b"2004" in left_changed(term.output))
        term.send(" and on")
        term.expect("typed on and on")
        term.otto.terminate()
        term.is_restored(4)


@pytest.mark.slow
def test_a_bug_that_leaves_no_session_restores_the_terminal_and_names_the_log(world, shell):
    run_at_startup(world, BUG_AT_START)
    with shell() as term:
        term.is_restored(2)
        assert b"internal error (ZeroDivisionError)" in term.output and b"Traceback" not in term.output
