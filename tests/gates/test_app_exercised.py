"""The gates that make the model use an app that it built, and how a walk reaches the judge."""

import sys
from shlex import quote

import pytest

from otto.gates.app_detection import app_kind, command_trials
from otto.presentation import receipts, wording
from otto.tui.transcript.receipt_item import ReceiptItem
from tests.support.proof import Proof, bash, criteria, criterion, mark, verdict, write
from tests.support.vendor import Call, Say

PYTHON = quote(sys.executable)
CLI = "import sys\ndef double(n): return n * 2\nif __name__ == '__main__' and sys.argv[1:2] != ['-h']:\n"
CLI += "    print('Twice is', double(int(sys.argv[1])))\n"
BUILD = write("twice.py", CLI)
TEST = "import twice\nassert twice.double(2) == 4\n"
TESTED = [write("test_twice.py", TEST), bash(f"{PYTHON} test_twice.py")]
LAUNCH = bash(f"{PYTHON} twice.py -h")
USE = bash(f"{PYTHON} twice.py 4")


def walk(**step):
    return Say(calls=[Call("exercise", {"kind": "cli", "target": f"{PYTHON} twice.py", "steps": [step]})])


GOOD, BAD = walk(on="4", expect="Twice is 8"), walk(on="4", expect="Twice is 9")


async def run_judged_turn(world, *steps, marks=None, text="done", **options):
    proof = Proof(world.connect(), criteria(text), verdict(marks or mark("blocked")))
    world.vendor.script(*steps)
    world.vendor.respond = lambda request: Say("Done.")
    return await world.turn(**options), proof


def hold_keys(events):
    return [hold["key"] for hold in events.of("hold")]


@pytest.mark.parametrize(
    ("steps", "held"),
    [
        ([BUILD, *TESTED], ["own_tests"]),
        ([BUILD, LAUNCH], ["launch"]),
        ([BUILD, walk(on="-h", code=0)], ["launch"]),
        ([BUILD, *TESTED, Say("Done."), LAUNCH], ["own_tests", "launch"]),
        ([BUILD, *TESTED, BAD], ["own_tests"]),
        ([BUILD, walk(on="4")], ["evidence"]),
        ([BUILD, GOOD, write("twice.py", f"{CLI}\n# 2"), *TESTED], ["own_tests"]),
        ([BUILD, GOOD, *TESTED], []),
        ([BUILD, *TESTED, USE], []),
        ([BUILD, bash(f"{PYTHON} twice.py bad"), LAUNCH], []),
        ([write("twice.py", "def double(n): return n * 2"), *TESTED], []),
    ],
)
async def test_a_built_program_must_be_used_and_each_gate_holds_once(world, steps, held):
    events, proof = await run_judged_turn(world, *steps)
    assert hold_keys(events) == held
    assert all(wording.status_note(hold) for hold in events.of("hold"))
    assert ("call `exercise`" in proof.worked[-1].all_text) == bool({*held} - {"evidence"})


@pytest.mark.parametrize(("lines", "held"), [(3, []), (30, ["own_tests"])])
async def test_a_small_fix_to_an_existing_program_is_not_building_it(world, lines, held):
    (world.workspace / "twice.py").write_text(CLI)
    grown = CLI + "".join(f"x{n} = {n}\n" for n in range(lines))
    read = Say(calls=[Call("read_file", {"path": "twice.py"})])
    assert hold_keys((await run_judged_turn(world, read, write("twice.py", grown), *TESTED))[0]) == held


async def test_tests_that_were_there_before_are_enough(world):
    (world.workspace / "test_twice.py").write_text(TEST)
    assert (
        hold_keys((await run_judged_turn(world, BUILD, bash(f"{PYTHON} -m unittest test_twice.py; true")))[0])
        == []
    )


@pytest.mark.parametrize("off", [{"verify": False}, {}])
async def test_nothing_is_held_without_checking_or_without_the_tool(world, off):
    Proof(world.connect(), criteria("done"), verdict(mark("blocked")))
    if not off:
        world.connect(context_window=12_000)
    world.vendor.script(BUILD, *TESTED, Say("Done."))
    assert hold_keys(await world.turn(**off)) == []
    assert ("exercise" in world.vendor.requests[-1].tool_names) == bool(off)


@pytest.mark.parametrize(
    ("path", "text", "kind"),
    [
        ("app.py", "app = Flask(__name__)", "server"),
        ("main.go", 'http.ListenAndServe(":80", nil)', "server"),
        ("server.js", "const app = express()", "server"),
        ("ui.py", "import os\r\nimport tkinter as tk", "app"),
        ("game.py", "import curses", "terminal"),
        ("game.py", "import os, time as t, curses", "terminal"),
        ("index.html", "<BUTTON>Add</BUTTON>", "page"),
        ("App.tsx", "<div onClick={add}>", "page"),
        ("tool.py", "parser = argparse.ArgumentParser()", "cli"),
        ("quiz.py", "name = input('Name? ')", "cli"),
        ("main.rs", "let args = env::args();", "cli"),
        ("about.html", "<h1>About</h1><p>Text</p>", ""),
        ("forms.py", "return '<input name=x>'", ""),
        ("maths.py", "def read_input(x): ...\nif __name__ == '__main__':\n    print(1)", ""),
        ("client.py", "import httpx\n# curses! import curses", ""),
    ],
)
def test_the_kind_of_an_app_is_detected_from_its_source(path, text, kind):
    assert app_kind(path, text) == kind


@pytest.mark.parametrize(
    ("kind", "command", "trials"),
    [
        ("cli", "pytest -q 2>&1 | tail -5", "own tests"),
        ("cli", "cd . && uv run python -m pytest tests/test_app.py::test_one", "own tests"),
        ("cli", "python tests/test_app.py", "own tests"),
        ("cli", "python -c 'import app; assert app.f(1)'", "own tests"),
        ("cli", "python3 - <<'EOF'\nimport app\nprint(app.f(1))\nEOF", "own tests"),
        ("cli", "pytest tests/test_older.py", "tests"),
        ("cli", "python app.py", "launch"),
        ("cli", "python -m app --help > /dev/null", "launch"),
        ("cli", "python app.py 2>/dev/null", "launch"),
        ("cli", "python app.py add 'a; b' && python app.py list", "use"),
        ("cli", "PYTHONPATH=. ./app.py add", "use"),
        ("cli", "echo 3 | python app.py", "use"),
        ("cli", "python app.py <<EOF\n3\nEOF", "use"),
        ("cli", "cargo run -- add milk", "use"),
        ("cli", "make demo", "use"),
        ("cli", "python -m py_compile app.py && ruff check .\nls # it's there", ""),
        ("server", "python app.py --port 80 > log 2>&1 & sleep 1; cat log", "launch"),
        ("server", "npm start &", "launch"),
        ("server", "uvicorn app:app & curl -s localhost:8000/health", "launch"),
        ("server", "curl -s -o /dev/null -w '%{http_code}' http://localhost:8000/", "launch"),
        ("server", "curl -s localhost:8000/notes -d '{}' | jq .", "use"),
        ("server", "python -c 'from urllib.request import urlopen; urlopen(u)'", "use"),
        ("page", "python -m http.server & curl localhost:8000/index.html", "launch"),
        ("app", "xvfb-run -a timeout 3 python app.py", "launch"),
        ("app", "xdotool key Return", "use"),
    ],
)
def test_a_command_is_classified_as_a_test_a_launch_or_use(kind, command, trials):
    assert {*command_trials(command, {"app.py": kind}, ["tests/test_app.py"])} == {trials} - {""}


async def test_the_judge_gets_the_report_and_the_receipt_its_count(world):
    steps = [{"on": str(n), "expect": f"Twice is {2 * n}"} for n in range(3)]
    call = Call("exercise", {"kind": "cli", "target": f"{PYTHON} twice.py", "steps": steps})
    events, proof = await run_judged_turn(
        world, BUILD, Say(calls=[call]), marks=mark("yes", 2), text="It exits 0"
    )
    shown = proof.judged[0].all_text
    assert "(3 of 3 steps passed; the report is computed by Otto" in shown
    assert all(line in shown for line in events.of("tool_result")[1]["text"].splitlines())
    assert events.end["status"] == "checked" and len(proof.worked) == 3
    for text in ("\n".join(receipts.as_lines(events.end)), receipts.as_markdown(events.end)):
        assert text.count("3 of 3 steps passed") == 1


@pytest.mark.parametrize(
    ("steps", "cited", "why", "shown"),
    [
        ([BUILD, BAD, USE], [1, 2], "did not pass", "(0 of 1 step passed)"),
        ([BUILD, walk(on="4"), USE], [2], "did not pass", "but nothing was shown)"),
        ([BUILD, GOOD, write("twice.py", f"{CLI}\n"), USE], [2], "", "passed · stale)"),
        ([BUILD, BAD, USE], [3], "", "(0 of 1 step passed)"),
        ([BUILD, GOOD, write("twice.py", f"{CLI}\n"), USE], [4], "", "passed · stale)"),
    ],
)
async def test_a_failed_walk_supports_no_mark_and_a_stale_one_is_labelled(world, steps, cited, why, shown):
    wanted = criterion("passes", "It runs with no error")
    events, _ = await run_judged_turn(world, *steps, marks=mark("yes", *cited), text=wanted)
    [found] = events.end["criteria"]
    assert found["met"] == ("no" if why else "yes") and why in found["why"]
    assert shown in "\n".join(receipts.as_lines(events.end))
    assert shown.strip("()") in str(list(ReceiptItem(events.end).build_parts()))
