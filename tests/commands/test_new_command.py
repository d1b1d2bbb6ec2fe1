"""A new command is one new file. These tests add one to a copy of Otto, and use it in each front end."""

import shutil
import sys
from pathlib import Path

import pytest

import otto
from tests.repl.test_chat import answer, chatting
from tests.servers.acp.editor import open_editor
from tests.support.terminal import ENTER
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")]

CTRL_P = "\x10"
PAGE_DOWN = "\x1b[6~"
DOWN = "\x1b[B"
ESCAPE = "\x1b[27u"

# It uses all four of choose, confirm, show and say, with a view that no front end knows.
NEW_FILE = """
from dataclasses import dataclass

from otto.commands.command import Command
from otto.commands.frontend import ListOutput, View


@dataclass(frozen=True)
class OrderView(View[None]):
    drink: str
    guest: str

    async def show_plain(self, session, ui):
        await ui.say(ListOutput([f"One {self.drink} for {self.guest}"]))


async def run(session, ui, argument):
    drink = await ui.choose("Which drink?", {"tea": "A pot of tea", "milk": "A glass of milk"})
    if drink and await ui.confirm("Order it?"):
        await ui.show(OrderView(drink, argument))


COMMAND = Command("order", "fetch something to drink", run=run, argument_hint="GUEST")
"""


@pytest.fixture(scope="module")
def otto_with_new_command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    shutil.copytree(Path(otto.__file__).parent, folder / "otto")
    (folder / "otto/commands/builtin/order.py").write_text(NEW_FILE)
    return folder


@pytest.fixture(autouse=True)
def run_the_copy(world, otto_with_new_command):
    world.connect().env["PYTHONPATH"] = str(otto_with_new_command)


def test_the_full_screen_chat_has_it_in_its_help_its_palette_and_its_menu_and_runs_it(world):
    with world.terminal(size=(100, 40)) as terminal:
        terminal.expect("Ask, or describe a task")
        terminal.send(f"/help{ENTER}")
        terminal.expect("Steer: send it")
        terminal.send(PAGE_DOWN * 3)
        terminal.expect("fetch something to drink")
        terminal.send(ESCAPE)
        terminal.until(lambda: "fetch something" not in terminal.text)

        terminal.send(CTRL_P)
        terminal.expect("keys and commands")
        terminal.send("orde")
        terminal.expect("fetch something to drink")
        terminal.send(ESCAPE)
        terminal.until(lambda: "fetch something" not in terminal.text)

        terminal.send("/ord")
        terminal.expect("/order GUEST")
        terminal.send(f"\tAnn{ENTER}")
        terminal.expect("A glass of milk")
        terminal.send(DOWN + ENTER)
        terminal.expect("Order it?")
        terminal.send(DOWN + ENTER)
        terminal.expect("One milk for Ann")


def test_otto_chat_has_it_in_its_menu_and_its_help_and_runs_it(world):
    with chatting(world) as terminal:
        terminal.send("/ord")
        terminal.expect("/order GUEST")
        terminal.send(f"er Ann{ENTER}")
        answer(terminal, "Number (Enter cancels):", "2")
        answer(terminal, "Order it? [y/N]", "y")
        terminal.expect("One milk for Ann")
        assert "fetch something to drink" not in terminal.text
        terminal.send(f"/help{ENTER}")
        terminal.expect("fetch something to drink")


async def test_an_editor_is_offered_it_and_has_it_in_its_help_and_runs_it(world):
    async with open_editor(world) as editor:
        await editor.new()
        await until(lambda: editor.of("available_commands_update"))
        offered = editor.of("available_commands_update")[0].available_commands
        assert {command.name: command.description for command in offered}[
            "order"
        ] == "fetch something to drink"
        await editor.say("/help")
        assert "/order: fetch something to drink" in editor.text()
        editor.choices = ["milk", "yes"]
        await editor.say("/order Ann")
        assert editor.text().strip() == "- One milk for Ann"
