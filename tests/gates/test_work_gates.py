"""The gates for irreversible calls, false claims, being stuck and reminders."""

import sys

import pytest

from otto.core.code_files import can_change_behaviour
from otto.core.gates import CheckedCall
from otto.core.models import ToolSpec
from otto.core.steps import Step
from otto.core.tools import AgentTool
from otto.gates.claimed_action import find_false_claim
from otto.gates.irreversible_call import IrreversibleCallGate
from otto.tools.shell.classify import classify_command
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.vendor import Call, Say

RUN = f'"{sys.executable}" a.py'
PUSH = "git push nowhere main"


async def hold_keys_of_turn(world, *steps, kind="task"):
    Proof(world.connect(), criteria("done", kind=kind), verdict(mark("blocked")))
    world.vendor.script(*steps)
    world.vendor.respond = lambda request: steps[-1]
    return [hold["key"] for hold in (await world.turn()).of("hold")]


@pytest.mark.full_permissions
async def test_an_irreversible_call_is_held_once_for_each_target_across_resume(world):
    twins = Say(calls=[Call("execute_bash", {"command": PUSH})] * 2)
    world.connect().vendor.script(twins, write("a.txt", ""), Say("Held."))
    first = await world.turn()
    world.vendor.script(bash(PUSH), bash(f"{PUSH}2"), Say("Done."))
    second = await world.turn(resume="last")
    outcomes = [result["outcome"] for result in first.of("tool_result") + second.of("tool_result")]
    assert outcomes == ["held", "held", "ok", "error", "held"]
    assert "ask_user" in world.vendor.requests[1].results[0]


def test_a_tool_that_declares_no_effect_is_held():
    class Silent(AgentTool):
        spec = ToolSpec("send", "", {})

        async def run(self, arguments, context):
            raise AssertionError

    assert IrreversibleCallGate().before_tool([], CheckedCall("1", "send", {}, Silent().effect({}), "", ()))


@pytest.mark.no_verify
async def test_no_verify_has_no_finishing_holds(world):
    world.connect().vendor.script(write("a.py", ""), Say("I ran the tests."))
    events = await world.turn()
    assert (events.of("hold"), events.end["status"], events.end["calls"]) == ([], "answered", 2)


@pytest.mark.parametrize(
    ("answer", "kind", "held"),
    [
        ("I ran the tests.", "task", True),
        ("I ran the tests.", "chat", True),
        ("Here is `hello.py`:\n\n```python\nx = 1\nprint(x)\n```", "task", True),
        ("```python\n# hello.py\nx = 1\n```", "task", True),
        ("Here is `hello.py`:\n\n```python\nx = 1\nprint(x)\n```", "chat", False),
        ("Like this:\n```python\nx = 1\nprint(x)\n```", "task", False),
    ],
)
async def test_a_claim_or_a_pasted_file_with_no_call_is_nudged_once(world, answer, kind, held):
    assert await hold_keys_of_turn(world, Say(answer), kind=kind) == ["claimed_action"] * held


def finished_step(name, target, changed=(), exit_code=None):
    result = {"name": name, "target": target, "changed": changed, "exit_code": exit_code}
    return Step(0, 1, None, {}, result | {"outcome": "ok", "ok": True, "seconds": 0, "text": ""})


WROTE = [finished_step("write_file", "src/a.py", ["src/a.py"])]


@pytest.mark.parametrize(
    ("answer", "steps", "false"),
    [
        ("I've created hello.py.", [], True),
        ("- Updated `src/a.py`", [], True),
        ("config.toml has been updated.", [], True),
        ("I wrote the file.", [], True),
        ("All 12 tests pass.", WROTE, True),
        ("I created b.py too.", WROTE, True),
        ("I updated a.py.", [finished_step("read_file", "a.py")], True),
        ("I updated a.py.", WROTE, False),
        ("I fixed the import of b.py.", WROTE, False),
        ("All tests pass.", [finished_step("execute_bash", "pytest", exit_code=0)], False),
        ("I haven't run the tests.", [], False),
        ("Run pytest to confirm that the tests pass.", [], False),
        ("I ran into a problem.", [], False),
        ("I wrote a haiku about Node.js.", [], False),
        ("```\nI ran the tests\n```\n> I ran the tests", [], False),
    ],
)
def test_what_counts_as_a_false_claim(answer, steps, false):
    assert bool(find_false_claim(answer, steps)) == false


async def result_notes_of_turn(world, *steps):
    world.connect().vendor.script(*steps, Say("Done."))
    return [result.get("note", "")[:22] for result in (await world.turn()).of("tool_result")]


async def test_three_writes_with_nothing_run_between_get_a_note(world):
    steps = [write("a.py", "1"), write("a.py", "2"), bash(RUN), *(write("a.py", str(n)) for n in range(3, 6))]
    assert await result_notes_of_turn(world, *steps) == [""] * 5 + ["Stuck: you have writte"]


async def test_an_unchanged_failure_gets_a_note_and_a_new_one_does_not(world):
    steps = [write("a.py", "1 / 0"), bash(RUN), bash(RUN), write("a.py", "x"), bash(RUN)]
    assert await result_notes_of_turn(world, *steps) == ["", "", "Stuck: this call has n", "", ""]


async def test_every_tenth_result_lists_the_unmet_criteria(world):
    proof = Proof(world.connect(), criteria("ALL RENAMED"), verdict(mark("yes")))
    world.vendor.script(write("n.txt", ""), Say(calls=[Call("list_files")] * 19), Say("Done."))
    await world.turn()
    carried = [
        n for n, text in enumerate(proof.worked[-1].results, 1) if "ALL RENAMED" in text and "script" in text
    ]
    assert carried == [10, 20]


@pytest.mark.parametrize(
    ("command", "ran"),
    [
        ("cd src && pytest -q | tail -3", "last"),
        ("sed -i s/a/b/ a.py && make", "last"),
        ("grep -q x a.py", "last"),
        ("pytest; echo x > a.py", "first"),
        ("python - <<E\nprint(1)\nE", "first"),
        ("cat > a.py <<E\npytest\nE", ""),
        ("git diff; ls; echo ok", ""),
    ],
)
def test_what_counts_as_running_something(command, ran):
    assert classify_command(command).ran == ran


def test_what_counts_as_code():
    files = [
        "README.md",
        "docs/A.RST",
        "LICENSE",
        "out.csv",
        "a.py",
        "Makefile",
        "requirements-dev.txt",
        "a.yml",
    ]
    assert [file for file in files if can_change_behaviour(file)] == files[4:]
