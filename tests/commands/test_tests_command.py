"""`/tests` in each chat."""

import sys

import pytest

from otto.config.home import Home
from otto.config.workspaces import saved_test_commands
from tests.repl.test_chat import chatting, command_prints, say
from tests.support.receipts import FIX_SUMMARY, script_right_fix
from tests.support.terminal import ENTER

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")]


def saved(world):
    return saved_test_commands(Home.locate(world.env), world.workspace)


def test_the_full_screen_chat_shows_and_corrects_the_tests(world):
    (world.connect().workspace / "Makefile").write_text("test:\n\t./run\n")
    with world.terminal(size=(100, 40)) as terminal:
        terminal.expect("Ask, or describe a task")
        terminal.send(f"/tests{ENTER}")
        terminal.expect("make test")
        terminal.send(f"/tests pytest -k '[b]'{ENTER}")
        terminal.expect("what you chose")
    assert saved(world) == ("pytest -k '[b]'",)


def test_a_correction_in_the_plain_chat_is_used_for_the_next_message(world):
    script_right_fix(world)
    with chatting(world) as terminal:
        command_prints(terminal, "/tests pytest tests --strict-markers", "what you chose")
        say(terminal, "fix add", FIX_SUMMARY)
        terminal.expect("Tested with pytest tests --strict-markers")
        command_prints(terminal, "/tests auto", "Otto finds these tests")
        command_prints(terminal, "/tests", "The last task was tested with")
    assert saved(world) is None
