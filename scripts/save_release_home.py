"""Save a home folder that a released Otto made, as a fixture for tests/test_released_homes.py.

    python -m scripts.save_release_home CHECKOUT NAME

CHECKOUT is a checkout of the release. That Otto is run from the command line against the tests'
loopback vendor, until its home holds every stored format. The fixture also keeps what that Otto
printed about its home, so that the test can compare it with what today's Otto prints.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.released_homes import FIXTURES, RECORDED_AT, read_everything
from tests.support.terminal import ENTER
from tests.support.vendor import Call, FakeVendor, Say
from tests.support.world import World

CONFIG = """\
version = 1
# A comment that a later Otto must keep.
max_model_calls = 40
theme = "otto-light"
embedder = "off"

[[hooks]]
on = "session_start"
command = "echo The home hook ran."
"""
WORKSPACE_HOOKS = """\
version = 1

[[hooks]]
on = "prompt"
command = "echo The workspace hook ran."
"""
PRICES = {"version": 1, "prices": {"local:*": {"input": 2, "output": 10}}}
LESSON = {
    "when": "fixing a shell script",
    "text": "Run the script after the last edit, and read what it prints before answering.",
}


class ReleasedWorld(World):
    """A world whose `otto` command is the one in a checkout of a release."""

    program = (sys.executable, "-P", "-m", "otto")

    def __init__(self, folder, vendor, checkout):
        super().__init__(folder, vendor)
        self.env["PYTHONPATH"] = str(checkout)

    def must_run(self, *arguments):
        done = self.run(*arguments)
        if done.returncode:
            sys.exit(f"`otto {' '.join(arguments)}` exited {done.returncode}:\n{done.stderr}")
        return done.stdout


def configure(world):
    """Write the files that users edit, and save a rule, a check and trust."""
    world.connect(context_window=64_000).routes(pins={"reason": "local:worker", "evaluate": "local:judge"})
    (world.home / "config.toml").write_text(CONFIG)
    (world.home / "prices.json").write_text(json.dumps(PRICES))
    (world.workspace / ".agents").mkdir()
    (world.workspace / ".agents/hooks.toml").write_text(WORKSPACE_HOOKS)
    (world.workspace / "greet.sh").write_text("echo Helo\n")
    (world.workspace / "notes.txt").write_text("The greeting is for the lighthouse page.\n")
    world.must_run("trust", "--yes")
    world.must_run("permissions", "--deny", "execute_bash(git push *)", "--allow", "edit_file")
    world.must_run("checks", "--add", "test -f greet.sh")


def work(world):
    """One session: a task that is sent back once, a second task, and a third that is undone."""
    Proof(
        world,
        criteria("The request is met"),
        [verdict(mark("no", why="It prints Hallo.")), verdict(mark("yes"))],
        [Say(calls=[Call("save_lessons", {"lessons": [LESSON]})])],
    )
    world.vendor.script(
        bash("echo 'echo Hallo' > greet.sh"),
        bash("sh greet.sh; seq 1500"),
        Say("Fixed."),
        bash("echo 'echo Hello' > greet.sh"),
        bash("sh greet.sh"),
        Say("The script prints Hello.", thinking="The output is right now."),
        bash("mkdir docs && mv notes.txt docs/"),
        Say("The notes are in docs."),
        write("todo.txt", "Paint the door.\n"),
        Say("The list is in todo.txt."),
    )
    world.must_run("run", "Fix the greeting. See @notes.txt")
    world.must_run("run", "--resume", "last", "Move the notes.")
    world.must_run("run", "--resume", "last", "Start a list.")
    world.must_run("undo", "--yes")


def compact(world):
    """Compact the session, which only a chat can ask for."""
    world.vendor.script(Say("- Fixed the greeting in greet.sh [#1-20]"))
    with world.terminal("chat", "--resume", "last") as terminal:
        terminal.expect("Ready")
        terminal.send("/compact" + ENTER)
        terminal.expect("Compacted")
        terminal.send("/quit" + ENTER)
        terminal.exit_code()


def export(world, folder):
    """Write each kind of export, and the results of two evals."""
    folder.mkdir()
    world.must_run("sessions", "--export", "last", "--to", str(folder / "session.json"))
    world.must_run("lessons", "--export", str(folder / "lessons.json"))
    world.must_run("route", "--export", str(folder / "outcomes.json"))
    world.vendor.respond = lambda request: Say("I can't tell.")
    for name in ("eval-1", "eval-2"):
        world.must_run("eval", "--task", "02-total-refunds", "--no-verify", "--out", str(folder / name))


def main():
    checkout, name = Path(sys.argv[1]).resolve(), sys.argv[2]
    RECORDED_AT.mkdir()
    try:
        with FakeVendor(models=("worker", "judge")) as vendor:
            world = ReleasedWorld(RECORDED_AT, vendor, checkout)
            configure(world)
            work(world)
            compact(world)
            export(world, RECORDED_AT / "exports")
            printed = json.dumps(read_everything(world), indent=1)
        (RECORDED_AT / "printed.json").write_text(printed + "\n")
        for database in RECORDED_AT.rglob("*.db"):
            # This moves the write-ahead log into the file.
            with closing(sqlite3.connect(database)) as connection:
                connection.execute("VACUUM")
        shutil.copytree(
            RECORDED_AT, FIXTURES / name, ignore=shutil.ignore_patterns("locks", "*.lock", ".gitignore")
        )
    finally:
        shutil.rmtree(RECORDED_AT)


if __name__ == "__main__":
    main()
