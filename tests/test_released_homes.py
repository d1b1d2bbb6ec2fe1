"""Everything that a released Otto stored opens, whole, in this one."""

import json

import pytest

from otto.sessions.archive import VERSION as EXPORT_VERSION
from tests.support.proof import Proof, bash, believing_judge, criteria, criterion
from tests.support.released_homes import FIXTURES, install, read_everything
from tests.support.undoing import file_texts
from tests.support.vendor import Say

pytestmark = pytest.mark.slow


@pytest.fixture(params=sorted(folder.name for folder in FIXTURES.iterdir()))
def saved(request, world):
    """The folder that holds a release's home, its workspace and its exports."""
    install(request.param, world)
    return world.home.parent


def differences(old, new, path=""):
    """Where `new` lacks something that `old` has. A later Otto may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in differences(old[key], new.get(key), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [found for index, pair in pairs for found in differences(*pair, f"{path}[{index}]")]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def test_every_listing_shows_what_the_release_showed(world, saved):
    printed_by_release = json.loads((saved / "printed.json").read_text("utf-8"))
    printed_by_release["sessions --export last --to -"]["version"] = EXPORT_VERSION
    assert differences(printed_by_release, read_everything(world)) == []


def test_the_session_goes_on_with_its_history_its_settings_and_its_hooks(world, saved):
    world.vendor.script(Say("Yes."))
    done = world.run("run", "--resume", "last", "--json", "Is the shell script fixed?")
    assert done.returncode == 0, done.stderr
    (request,) = world.vendor.requests
    assert request.model == "worker"
    for text in ("Fix the greeting.", "Start a list.", "The home hook ran.", "The workspace hook ran."):
        assert text in request.all_text
    assert json.loads(done.stdout.splitlines()[-1])["cost"] > 0


def test_receipts_without_measurements_are_still_shown(world, saved):
    done = world.run("sessions", "--export", "last", "--to", str(saved / "session.md"))
    assert done.returncode == 0, done.stderr
    assert "The request is met" in (saved / "session.md").read_text("utf-8")
    with world.terminal("chat", "--resume", "last") as terminal:
        terminal.expect("VERIFIED: 2 of 2 met")


async def test_a_new_task_in_the_session_is_measured(world, saved):
    Proof(world, criteria(criterion("fixed", "It says Hi")), believing_judge(2))
    world.vendor.script(bash("echo 'echo Hi' > greet.sh"), bash("grep -q Hi greet.sh"), Say("Done."))
    end = (await world.turn("Say Hi instead.", resume="last")).end
    assert (end["status"], end["criteria"][0]["measured"]) == ("verified", "failed before, passes now")


def test_the_turns_are_redone_and_undone(world, saved):
    def files():
        return {name: text for name, text in file_texts(world.workspace).items() if ".agents" not in name}

    notes = "The greeting is for the lighthouse page."
    assert world.run("undo", "--redo", "--yes").returncode == 0
    assert files() == {"greet.sh": "echo Hello", "docs/notes.txt": notes, "todo.txt": "Paint the door."}
    for _ in range(3):
        assert world.run("undo", "--yes").returncode == 0
    assert files() == {"greet.sh": "echo Helo", "notes.txt": notes}


def test_the_exports_import_into_an_empty_home(world, saved):
    world.env["OTTO_HOME"] = str(saved / "empty-home")
    for command, name in (("sessions", "session"), ("lessons", "lessons"), ("route", "outcomes")):
        old, new = saved / f"exports/{name}.json", saved / f"{name}-again.json"
        assert world.run(command, "--import", str(old)).returncode == 0
        target = ("last", "--to", str(new)) if command == "sessions" else (str(new),)
        assert world.run(command, "--export", *target).returncode == 0
        items = "entries" if command == "sessions" else name
        before, after = (json.loads(file.read_text("utf-8"))[items] for file in (old, new))
        assert before
        assert differences(before, after) == []


def test_the_eval_reports_can_be_compared(world, saved):
    reports = [str(saved / "exports" / name) for name in ("eval-1", "eval-2")]
    done = world.run("eval-compare", "--reports", "--json", *reports)
    assert done.returncode == 0, done.stderr
    comparison = json.loads(done.stdout)
    assert (comparison["paired"]["pairs"], comparison["paired"]["neither"]) == (1, 1)
    assert comparison["arms"]["before"]["subject"]["models"]["reason"] == ["local:worker"]
