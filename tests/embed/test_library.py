"""`otto.embed`, used as a host program would use it."""

import asyncio
import json
import logging
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from otto.embed import ConfigError, Runtime, Tool, ToolError, configuration, configure
from tests.support.asking import bash, outcomes
from tests.support.proof import Proof, criteria, mark, verdict
from tests.support.queueing import HeldTurn
from tests.support.vendor import Call, FakeVendor, Say, Silence
from tests.support.waiting import TIMEOUT_SECONDS, until
from tests.support.world import KEY, Events, World

PROGRAMS = {"execute_bash", "execute_python", "browse", "browse_act", "look", "look_act", "exercise"}
DOCS = Path(__file__).parents[2] / "docs" / "reference" / "library.md"


@pytest.fixture(autouse=True)
def isolated_process_state(world, monkeypatch):
    """Give this process the world's environment, and forget any earlier `configure`."""
    monkeypatch.setattr(os, "environ", world.env)
    monkeypatch.setattr(configuration._ProcessDefaults, "config", configuration.HostConfig())


@pytest.fixture
def runtime(world):
    world.connect()
    with Runtime() as runtime:
        yield runtime


def script_tool_calls(world, *calls):
    """Make the model call each of these tools in turn, and then finish."""
    world.vendor.script(*(Say(calls=[call]) for call in calls), Say("Done."))


def run_turn(runtime, prompt="go", **options):
    events = Events()
    with runtime.open_session(**{"verify": False, "attended": False} | options) as session:
        assert session.run(prompt, events.append) == events.end
    return events


def run_python(world, code):
    done = subprocess.run(
        [sys.executable, "-c", code], env=world.env, cwd=world.workspace, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_it_does_nothing_and_loads_no_ui(world):
    world.home.rmdir()
    code = """
import logging, os, signal, sys, threading
before = dict(os.environ), signal.getsignal(signal.SIGINT)
from otto.embed import API_VERSION, Runtime, configure
assert before == (dict(os.environ), signal.getsignal(signal.SIGINT))
assert threading.active_count() == 1 and not logging.root.handlers
print(API_VERSION, *{"textual", "rich", "prompt_toolkit", "click", "httpx2"} & set(sys.modules))
"""
    assert run_python(world, code) == "1\n" and not world.home.exists()


@pytest.mark.slow
def test_it_works_without_the_optional_native_packages(world, tmp_path):
    (tmp_path / "bin").mkdir()
    (world.workspace / "a.py").write_text("def port():\n    return 81\n")
    calls = [Call("search_files", {"pattern": "81"}), Call("rag", {"query": "port"}), bash("echo fine")]
    script_tool_calls(world.connect(), *calls, Call("recall_memory", {"query": "port"}))
    world.env["PATH"] = str(tmp_path / "bin")
    code = """
import sys
lacking = ["onnxruntime", "numpy", "tokenizers", "tree_sitter", "tree_sitter_bash", "playwright", "psutil"]
sys.modules.update(dict.fromkeys([*lacking, "textual", "prompt_toolkit"]))
from otto.embed import Runtime
with Runtime() as runtime:
    session = runtime.open_session(".", permissions="full", verify=False)
    print(session.run("which port?")["status"], "81" in session.recall("port"))
    print(*(event["outcome"] for event in session.history() if event["type"] == "tool_result"))
"""
    assert run_python(world, code) == "answered True\nok ok ok ok\n"


@pytest.mark.slow
def test_the_examples_in_the_docs_run(world):
    def respond(request):
        if "set_criteria" in request.tool_names:
            return criteria(kind="chat")
        if "set_volume" in request.tool_names and not request.results:
            return Say(calls=[Call("set_volume", {"percent": 30})])
        return Say("Done.")

    world.connect("anthropic").vendor.respond = respond
    examples = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)
    assert len(examples) >= 3
    assert all("answered" in run_python(world, example) for example in examples)


def test_two_homes_share_a_process(world, tmp_path):
    (tmp_path / "other").mkdir()
    with FakeVendor() as vendor:
        worlds = [world.connect(), World(tmp_path / "other", vendor).connect()]
        for number, each in enumerate(worlds):
            each.vendor.script(Say(f"from {number}"))
        configure(worlds[1].home)
        with Runtime(world.home) as first, Runtime() as second, ThreadPoolExecutor() as pool:
            ends = [events.end for events in pool.map(run_turn, (first, second))]
            assert [end["text"] for end in ends] == ["from 0", "from 1"]
            assert [row["id"] for row in second.sessions()] == [ends[1]["session"]]


def test_keys_given_by_the_host_stay_in_memory_and_no_program_is_offered(world):
    world.env["ANTHROPIC_API_KEY"] = "sk-of-the-process-123"
    (world.home / ".env").write_text("GEMINI_API_KEY=saved-0123456789\n")
    world.vendor.key = KEY
    configure(environ={"OPENAI_API_KEY": "sk-wrong-0123456789"})
    with Runtime() as runtime:
        assert runtime.probe("openai").status == "bad_key"
        runtime.set_key("OpenAI", f" {KEY}\n")
        [key] = runtime.keys()
        assert (key.endpoint, key.masked) == ("openai", "…cdef")
        world.vendor.respond = lambda request: Say("Hello.")
        assert runtime.probe("openai").ok
        assert run_turn(runtime, f"mine is {KEY}", workspace=world.workspace).end["status"] == "answered"
        offered = set(world.vendor.requests[-1].tool_names)
        assert "edit_file" in offered and not offered & PROGRAMS
        run_turn(runtime, profile="full")
        assert "execute_bash" in world.vendor.requests[-1].tool_names
        runtime.set_key("openai", None)
        assert runtime.keys() == []
    assert "OPENAI_API_KEY" not in os.environ
    assert not any(KEY.encode() in file.read_bytes() for file in world.home.rglob("*") if file.is_file())


def test_without_environ_a_key_is_saved(world, runtime):
    runtime.set_key("local", KEY)
    assert f"LOCAL_API_KEY={KEY}" in (world.home / ".env").read_text()
    with pytest.raises(ConfigError, match="nowhere"):
        runtime.set_key("nowhere", KEY)


def test_strict_configure_refuses_a_change_while_a_runtime_is_open(world, tmp_path):
    configure(world.home, strict=True)
    with Runtime() as runtime:
        configure(world.home, strict=True)
        with pytest.raises(ConfigError, match="too late"):
            configure(tmp_path / "other", strict=True)
        configure(tmp_path / "other")
        assert runtime.home == world.home
    configure(environ={}, strict=True)


@dataclass
class Item:
    name: str
    size: Literal["small", "large"] = "small"


def test_a_typed_function_is_checked_like_any_tool(world, runtime):
    def add(item: Item, count: int = 1):
        """Put it in the basket."""
        return {"basket": [item] * count}

    script_tool_calls(
        world,
        Call("add", {"item": {"name": "milk", "size": "huge"}}),
        Call("add", {"item": {"name": "milk"}}),
    )
    events = run_turn(
        runtime, tools=[Tool(add, effect="workspace", guidance="Never buy twice.")], profile="minimal"
    )
    sent = world.vendor.requests[-1]
    assert outcomes(events) == ["error", "ok"] and "Never buy twice." in sent.system
    assert sorted(sent.tool_names) == ["add", "ask_user", "recall_memory"]
    assert json.loads(sent.results[1]) == {"basket": [{"name": "milk", "size": "small"}]}


def test_a_tool_with_the_default_effect_is_held_and_can_be_approved_from_another_thread(world, runtime):
    sent, call = [], Call("send", {"to": "ops"})
    schema = {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]}
    script_tool_calls(world, call, call, call, Call("ask_user", {"question": "More?"}))
    session = runtime.open_session(
        tools=[Tool(lambda to: sent.append(to), name="send", parameters=schema)], verify=False
    )
    answers, events = iter([(False, "not yet"), (True, ""), ("no", "")]), Events()

    def on_event(event):
        events.append(event)
        if event["type"].endswith("_request"):
            answer, reason = next(answers)
            threading.Thread(target=session.answer, args=(event["id"], answer, reason)).start()

    session.run("go", on_event)
    results = world.vendor.requests[-1].results
    assert outcomes(events) == ["held", "denied", "ok", "ok"] and sent == ["ops"]
    assert "not yet" in results[1] and results[3].endswith("answered: no")
    assert not session.answer("late") and events == json.loads(json.dumps(events))


def test_with_nobody_listening_a_question_ends_the_turn(world, runtime):
    script_tool_calls(world, Call("ask_user", {"question": "Which?"}))
    assert runtime.open_session(verify=False).run("go")["status"] == "needs_input"


@pytest.mark.parametrize(
    "failure", [ValueError("bad"), SystemExit("bad"), StopIteration("bad"), ToolError("bad")]
)
def test_exceptions_in_a_hosts_tool_or_listener_do_not_break_the_session(world, runtime, failure, caplog):
    def broken():
        raise failure

    def on_event(event):
        kind = event["type"]
        event.get("arguments", {})["spoiled"] = True
        raise RuntimeError(kind)

    script_tool_calls(world, Call("broken"), Call("ask_user", {"question": "Well?"}))
    session = runtime.open_session(tools=[Tool(broken, effect="read")], verify=False)
    with caplog.at_level(logging.ERROR, "otto"):
        assert session.run("go", on_event)["status"] == "answered"
    first, second = world.vendor.requests[-1].results
    assert "bad" in first and "no answer" in second and "on_event raised" in caplog.text
    assert "spoiled" not in json.dumps(session.history())


def test_a_turn_stuck_in_a_hosts_tool_can_be_cancelled_and_the_next_is_valid(world, runtime):
    entered, release = threading.Event(), threading.Event()

    def stuck():
        entered.set()
        release.wait()

    script_tool_calls(world, Call("stuck"))
    session = runtime.open_session(tools=[Tool(stuck, effect="read")], verify=False)
    threading.Thread(target=lambda: entered.wait(TIMEOUT_SECONDS) and session.cancel()).start()
    assert session.run("go")["status"] == "cancelled"
    assert session.run("again")["text"] == "Done."
    release.set()


def test_an_interrupt_in_the_callback_stops_the_turn(world, runtime):
    def on_event(event):
        if event["type"] == "call_started":
            raise KeyboardInterrupt

    world.vendor.respond = lambda request: Silence()
    session = runtime.open_session(verify=False)
    with pytest.raises(KeyboardInterrupt):
        session.run("go", on_event)
    assert session.history()[-1]["status"] == "cancelled"


async def test_a_prompt_sent_during_checking_starts_at_once_and_the_runtime_gets_the_receipt(world):
    announced = Events()
    with HeldTurn(world) as held:
        held.answer.set()
        async with Runtime(on_event=announced.append) as runtime:
            session = runtime.open_session()
            first = asyncio.create_task(session.run_async("make it so"))
            await until(lambda: held.proof.judged)
            assert (await session.run_async("thanks"))["text"] == "Welcome."
            assert (await first)["pending"]
            held.verdict.set()
            await until(lambda: announced.of("receipt"))
    assert announced.of("receipt")[0]["status"] == "rejected"


async def test_the_async_form_runs_a_hosts_coroutines_on_its_loop(world):
    loop = asyncio.get_running_loop()

    async def where() -> bool:
        return asyncio.get_running_loop() is loop

    script_tool_calls(world.connect(), Call("where"))
    proof = Proof(world, criteria("It is found"), verdict(mark("yes", 1)))
    async with Runtime() as runtime:
        session = runtime.open_session(tools=[Tool(where, effect="read")])
        events = Events([event async for event in session.stream("go")])
        assert events.end["status"] == "checked" and proof.worked[-1].results == ["true"]

        world.vendor.script(Silence())
        turn = asyncio.create_task(session.run_async("more"))
        await until(lambda: len(proof.worked) == 3)
        turn.cancel()
        await asyncio.wait([turn])
        assert turn.cancelled() and session.history()[-1]["status"] == "cancelled"


def test_closing_ends_a_turn_and_the_session_can_be_resumed_exported_and_imported(world, tmp_path):
    world.connect().vendor.script(Say("The port is 8123."), Silence())
    with ThreadPoolExecutor() as pool:
        with Runtime() as runtime:
            session, begun = runtime.open_session(world.workspace, verify=False), threading.Event()
            session.run("which port?")
            turn = pool.submit(
                session.run, "more", lambda event: event["type"] == "call_started" and begun.set()
            )
            assert begun.wait(TIMEOUT_SECONDS)
        assert turn.result()["status"] == "cancelled"
    with pytest.raises(ConfigError, match="closed"):
        session.run("again")
    with Runtime(environ={"OTTO_EMBEDDER": "off"}) as runtime:
        runtime.open_session(resume=session.id).export(tmp_path / "a.json")
        copy = runtime.open_session(resume=runtime.import_session(tmp_path / "a.json"))
        assert copy.id != session.id and "8123" in copy.recall("port")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"workspace": "/no/such/folder"}, "not a folder"),
        ({"model": "plain"}, "ENDPOINT:MODEL"),
        ({"permissions": "all"}, "must be one of"),
        ({"profile": "big"}, "no profile"),
        ({"resume": "zzz"}, "zzz"),
        ({"profile": "files", "checks": "true"}, "need profile"),
        ({"tools": [lambda: None]}, "can't name a tool"),
        ({"tools": [Tool(len, name="read_file", parameters={"type": "object"})]}, "already a tool"),
        ({"tools": [Tool(len, parameters={"type": "wrong"})]}, "not a usable JSON Schema"),
        ({"tools": [Tool(len, parameters={"type": "object"}, effect="mild")]}, "must be one of"),
        ({"tools": ["len"]}, "must be a function"),
    ],
)
def test_a_bad_option_raises_an_error_that_names_it(runtime, options, cause):
    with pytest.raises(ConfigError, match=cause):
        runtime.open_session(**options)
