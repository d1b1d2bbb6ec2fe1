"""Otto against a tiny real model. These tests check the wire formats, not the quality of the agent's work."""

import json
import re
import sys
from types import SimpleNamespace

import psutil
import pytest

from otto.turn import system_prompt
from tests.support import real_model
from tests.support.terminal import ENTER, QUIT
from tests.support.vendor import Call, Say

pytestmark = [pytest.mark.real_model, pytest.mark.xdist_group("real_model"), pytest.mark.timeout(300)]

TIMEOUT_SECONDS = 240
FLAGS = ("--no-workspace", "--no-verify", "--max-calls", "4")


@pytest.fixture(autouse=True)
def same_prompt_every_day(monkeypatch):
    """Fix the date in the example session's system prompt, so that the model always replies the same."""
    monkeypatch.setattr(
        system_prompt, "datetime", SimpleNamespace(date=SimpleNamespace(today=lambda: "2026-01-01"))
    )


@pytest.fixture(scope="module")
def server():
    with real_model.serve() as url:
        yield url


def turn_is_over(terminal):
    """Check both the status line and the key hints, because they can be drawn a frame apart."""
    return "Ready" in terminal.text and "esc stop" not in terminal.text


async def save_example_session(world, server, api):
    """Save a session with one scripted tool call, then pin the real model.

    A model this small calls a tool reliably only after it has seen a call.
    """
    world.connect().vendor.script(
        Say(calls=[Call("execute_bash", {"command": "echo apple"})]), Say("It printed apple.")
    )
    await world.turn("Use execute_bash to run: echo apple", workspace=None, verify=False)
    endpoint = {"base_url": f"{server}/v1", "api": api, "context_window": real_model.CONTEXT}
    world.routes(endpoints={"real": endpoint}, pins={"reason": f"real:{real_model.ALIAS}"})


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")
async def test_a_real_model_runs_a_tool_in_the_chat_and_the_session_resumes(world, server):
    await save_example_session(world, server, "chat")
    with world.terminal("--resume", "last", "--permissions", "full", *FLAGS) as terminal:
        terminal.expect("printed apple")
        terminal.send("Use execute_bash to run: echo banana" + ENTER)
        terminal.expect("esc stop")
        terminal.until(lambda: turn_is_over(terminal), TIMEOUT_SECONDS)
        assert "printed banana" in terminal.text
        assert terminal.text.count("✓ execute_bash") == 2
        terminal.send(QUIT)
        assert terminal.exit_code() == 0
    with world.terminal("--resume", "last", *FLAGS) as terminal:
        terminal.expect("printed banana")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")
def test_setup_by_keyboard_leads_to_an_answer_and_quitting_stops_the_server(world):
    model = real_model.model_file()
    world.env["OTTO_TEMPERATURE"] = "0"
    with world.terminal(*FLAGS, size=(80, 40)) as terminal:
        terminal.expect("Run a model on this computer")
        terminal.send("\x1b[6~\x1b[6~")
        terminal.expect("Name a GGUF file")
        terminal.send(model + ENTER)
        terminal.expect("accept and chat", TIMEOUT_SECONDS)
        terminal.send(ENTER)
        terminal.expect("Ask, or describe")
        terminal.send("What is the capital of France?" + ENTER)
        terminal.expect("esc stop")
        terminal.until(lambda: turn_is_over(terminal), TIMEOUT_SECONDS)
        shown = terminal.text
        (server,) = [p for p in psutil.Process(terminal.process.pid).children(True) if "llama" in p.name()]
        terminal.send(QUIT)
        assert terminal.exit_code() == 0 and not server.is_running()
    (session,) = json.loads(world.run("sessions", "--json").stdout)
    export = json.loads(world.run("sessions", "--export", session["id"], "--to", "-").stdout)
    end = export["entries"][-1]["body"]
    assert end["status"] == "answered" and end["usage"]["output_tokens"] > 0
    assert re.findall(r"[A-Za-z]+", end["text"])[-1] in shown
    assert json.loads((world.home / "routes.json").read_text())["pins"] == {}


@pytest.mark.slow
@pytest.mark.parametrize("api", ["responses", "anthropic"])
async def test_a_real_model_runs_a_tool_through_the_other_wire_formats(world, server, api):
    await save_example_session(world, server, api)
    prompt = "Use execute_bash to run: echo banana"
    with world.start("run", "--json", prompt, "-r", "last", "--permissions", "full", *FLAGS) as process:
        events = [json.loads(line) for line in process.stdout]
    assert [event["text"].strip() for event in events if event["type"] == "tool_result"] == ["banana"], (
        events[-1]
    )
    assert events[-1]["status"] == "answered" and "banana" in events[-1]["text"]
    assert events[-1]["usage"]["output_tokens"] > 0
