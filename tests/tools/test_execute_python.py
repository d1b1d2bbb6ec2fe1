"""`execute_python`: the interpreter's state, timeouts, and where the code runs."""

import asyncio
import subprocess
import sys

import pytest

from otto.execution.sandbox.backends import find_backend
from tests.execution.processes import is_running, posix_only
from tests.support import needs
from tests.support.asking import attended, outcomes
from tests.support.podman import group
from tests.support.podman import podman as podman
from tests.support.vendor import Call, Say
from tests.support.waiting import until
from tests.support.world import Events


def python(code, **more):
    return Call("execute_python", {"code": code, **more})


async def results(world, *calls, **options):
    calls = [python(call) if isinstance(call, str) else call for call in calls]
    await attended(world, calls, **options)
    return [text.strip() for text in world.vendor.requests[-1].results]


@pytest.fixture(autouse=True)
def long_interrupt_grace(monkeypatch):
    monkeypatch.setattr("otto.execution.python.interpreter.INTERRUPT_GRACE_SECONDS", 60)


@pytest.fixture(params=["full", "auto"])
def mode(request, world):
    if request.param == "auto" and find_backend(world.env, "bubblewrap").name != "bubblewrap":
        needs.missing("bubblewrap doesn't work here")
    return request.param


@pytest.mark.slow
@posix_only
async def test_state_survives_whatever_the_code_does(world, mode):
    (world.workspace / "json.py").write_text("raise SystemExit('shadowed')")
    disruptive_code = {
        "1 / 0": "ZeroDivisionError",
        "def (": "SyntaxError",
        "input('name? ')": "nobody can type here",
        "import sys; sys.stdin.read()": "''",
        "import builtins as b; b.len = b.isinstance = b.BaseException = None; 1 / 0": "ZeroDiv",
        "import os; os.write(1, b'\\xff{\"error\": 1}\\n'); os.system('echo child; cat'); None": "child",
        "sys.stdout.close(); os.close(1)": "",
        "sys.stdout = sys.stderr = None": "",
        "sys.exit(3)": "SystemExit: 3",
        "os.fork() and os.wait(); None": "",
        "class Bad:\n  def __repr__(self): raise KeyError('r')\nBad()": "KeyError",
        "def f(): f()\nf()": "RecursionError",
    }
    found = await results(
        world, "kept = 41", *disruptive_code, "print('漢', len('ab')); kept + 1", permissions=mode
    )
    for expected, text in zip(disruptive_code.values(), found[1:-1], strict=True):
        assert expected in text and "lost" not in text
    assert found[-1] == "漢 2\n42"
    assert found[1].splitlines()[:3] == [
        "Traceback (most recent call last):",
        '  File "<call 2>", line 1, in <module>',
        "    1 / 0",
    ]


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("endless", ["while True: pass", "re.match('(a+)+$', 'a' * 60 + 'b')"])
async def test_a_timeout_interrupts_and_keeps_state(world, mode, endless):
    found = await results(world, "import re; x = 7", python(endless, timeout=0.3), "x", permissions=mode)
    assert "Timed out after 0.3 s. State is kept." in found[1] and found[2] == "7"


@pytest.mark.slow
@posix_only
@pytest.mark.full_permissions
async def test_code_that_ignores_the_interrupt_is_killed(world, monkeypatch):
    monkeypatch.setattr("otto.execution.python.interpreter.INTERRUPT_GRACE_SECONDS", 0.1)
    ignores_interrupt = "import signal, time; signal.signal(signal.SIGIO, signal.SIG_IGN); time.sleep(600)"
    found = await results(world, "import os; x = os.getpid(); x", python(ignores_interrupt, timeout=0.5), "x")
    assert "State was lost" in found[1] and "NameError" in found[2]
    assert not is_running(int(found[0]))


async def test_an_exit_and_a_resume_say_that_state_was_lost(world):
    found = await results(world, "x = 1", "import os; os._exit(5)", "x = 2")
    assert "State was lost: the interpreter exited with code 5" in found[1] and "lost" not in found[2]
    found = await results(world, "x", "1", resume="last")
    assert "NameError" in found[-2] and "State was lost: the session was resumed" in found[-2]
    assert found[-1] == "1"


async def test_stopping_a_turn_keeps_state(world):
    endless = python("x = 5; print('begun')\nwhile True: pass")
    world.connect().vendor.script(Say(calls=[endless]), Say(calls=[python("x")]), Say("Done."))
    events = Events()
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", events.append))
        await until(lambda: events.of("tool_output"))
        session.cancel()
        assert (await turn)["status"] == "cancelled"
        await session.run("again", events.append)
    assert events.of("tool_result")[-1]["text"] == "5\n"


async def test_an_edited_module_is_reimported_and_old_code_does_not_count_as_a_check(world):
    (world.workspace / "shop.py").write_text("PRICE = 1\n")
    edit = Call("edit_file", {"path": "shop.py", "old": "1", "new": "2"})
    again = python("import shop; shop.PRICE")
    events = await attended(world, [again, edit, python("shop.PRICE"), again])
    _, _, old, new = events.of("tool_result")
    assert "Changed on disk since it was imported: shop" in old["text"] and "ran" not in old
    assert new["text"] == "2\n" and new["ran"]


async def test_the_workspaces_environment_is_used(world, mode):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.workspace / ".venv"], check=True)
    found = await results(world, "import sys; print(sys.prefix)", permissions=mode)
    assert found == [str(world.workspace / ".venv")]


@pytest.mark.slow
async def test_a_delegate_has_its_own_interpreter_which_ends_with_it(world):
    job = Call("delegate", {"mode": "find", "task": "look"})
    own = python("import os; print('x' in globals(), os.getpid())")
    steps = (Say(calls=[python("x = 1")]), Say(calls=[job]), Say(calls=[own]), Say("Seen."))
    world.connect().vendor.script(*steps, Say(calls=[python("x")]), Say("Done."))
    events = Events()
    if find_backend(world.env, "auto").name == "none":
        needs.missing("there is no sandbox")
    async with world.session() as session:
        await session.run("go", events.append)
        assert (
            session._resources._session_objects.peek(("execute_python", events.of("tool_result")[1]["id"]))
            is None
        )
    assert world.vendor.requests[3].results[-1].startswith("False ")
    assert events.of("tool_result")[-1]["text"] == "1\n"


async def test_the_interpreter_can_be_one_shot(world):
    world.env["OTTO_PYTHON_SESSION"] = "0"
    found = await results(world, "x = 1", "x")
    assert "one-shot" in found[0] and "NameError" in found[1]


@pytest.mark.slow
@pytest.mark.no_verify
async def test_the_interpreter_is_sandboxed_and_cannot_write_in_plan_mode(world):
    if find_backend(world.env, "bubblewrap").name != "bubblewrap":
        needs.missing("bubblewrap doesn't work here")
    (world.home / ".env").write_text("NOTE=private")
    calls = [python(f"open({str(world.home / '.env')!r}).read()"), python("open('a', 'w').close()")]
    world.connect().vendor.script(
        *(Say(calls=[call]) for call in calls),
        Say("Done."),
        Say(calls=[python("open('b', 'w')")]),
        Say("No."),
    )
    events = Events()
    async with world.session(permissions="auto") as session:
        await session.run("go", events.append)
        session.set_permission_mode("plan")
        await session.run("go", events.append)
    assert outcomes(events) == ["error", "ok", "error"]
    assert events.of("tool_result")[1]["changed"] == ["a"]
    assert "State was lost" in events.of("tool_result")[2]["text"] and not (world.workspace / "b").exists()


@pytest.mark.slow
@group
async def test_in_a_container_each_call_is_one_shot_and_says_so(world, podman):
    needs.program("/usr/bin/python3")
    podman.shared("debian")
    world.env |= {name: value for name, value in podman.env.items() if name != "HOME"}
    calls = "import os; kept = 1; os.getcwd()", "kept", python("while True: pass", timeout=0.2)
    first, second, third = await results(world, *calls, container="debian", permissions="auto")
    assert first.startswith("'/app'") and "one-shot" in first
    assert "NameError" in second and "Timed out" in third
