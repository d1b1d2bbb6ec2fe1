"""A real, tiny model through the installed program. This proves the protocols, not the agent's quality."""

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
    """The worked example's session keeps this date in its system prompt."""
    monkeypatch.setattr(
        system_prompt, "datetime", SimpleNamespace(date=SimpleNamespace(today=lambda: "2026-01-01"))
    )


@pytest.fixture(scope="module")
def server():
    with real_model.serve() as url:
        yield url


def turn_is_over(term):
    """The status line and the hints can be a frame apart."""
    return "Ready" in term.text and "esc stop" not in term.text


async def worked_example(world, server, api):
    """A model this small makes a call reliably only after seeing one."""
    world.connect().vendor.script(
        Say(calls=[Call("execute_bash", {"command": "echo apple"})]), Say("It printed apple.")
    )
    await world.turn("Use execute_bash to run: echo apple", workspace=None, verify=False)
    endpoint = {"base_url": f"{server}/v1", "api": api, "context_window": real_model.CONTEXT}
    world.routes(endpoints={"real": endpoint}, pins={"reason": f"real:{real_model.ALIAS}"})


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")
async def test_it_runs_a_tool_and_answers_in_the_chat_and_the_session_resumes(world, server):
    await worked_example(world, server, "chat")
    with world.terminal("--resume", "last", "--permissions", "full", *FLAGS) as term:
        term.expect("printed apple")
        term.send("Use execute_bash to run: echo banana" + ENTER)
        term.expect("esc stop")
        term.until(lambda: turn_is_over(term), TIMEOUT_SECONDS)
        assert "printed banana" in term.text
        assert term.text.count("✓ execute_bash") == 2
        term.send(QUIT)
        assert term.exit_code() == 0
    with world.terminal("--resume", "last", *FLAGS) as term:
        term.expect("printed banana")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")
def test_an_empty_home_leads_to_an_answer_by_keyboard_alone_and_the_server_is_stopped(world):
    model = real_model.model_file()
    world.env["OTTO_TEMPERATURE"] = "0"
    with world.terminal(*FLAGS, size=(80, 40)) as term:
        term.expect("Run a model on this computer")
        term.send("\x1b[6~\x1b[6~")
        term.expect("Name a GGUF file")
        term.send(model + ENTER)
        term.expect("accept and chat", TIMEOUT_SECONDS)
        term.send(ENTER)
        term.expect("Ask, or describe")
        term.send("What is the capital of France?" + ENTER)
        term.expect("esc stop")
        term.until(lambda: turn_is_over(term), TIMEOUT_SECONDS)
        shown = term.text
        (server,) = [p for p in psutil.Process(term.process.pid).children(True) if "llama" in p.name()]
        term.send(QUIT)
        assert term.exit_code() == 0 and not server.is_running()
    (session,) = json.loads(world.run("sessions", "--json").stdout)
    end = json.loads(world.run("sessions", "--export", session["id"], "--to", "-").stdout)["entries"][-1][
        "body"
    ]
    assert end["status"] == "answered" and end["usage"]["output_tokens"] > 0
    assert re.findall(r"[A-Za-z]+", end["text"])[-1] in shown
    assert json.loads((world.home / "routes.json").read_text())["pins"] == {}


@pytest.mark.slow
@pytest.mark.parametrize("api", ["responses", "anthropic"])
async def test_it_runs_a_tool_through_the_other_wire_formats(world, server, api):
    await worked_example(world, server, api)
    prompt = "Use execute_bash to run: echo banana"
    with world.start("run", "--json", prompt, "-r", "last", "--permissions", "full", *FLAGS) as process:
        events = [json.loads(line) for line in process.stdout]
    assert [event["text"].strip() for event in events if event["type"] == "tool_result"] == ["banana"], (
        events[-1]
    )
    assert events[-1]["status"] == "answered" and "banana" in events[-1]["text"]
    assert events[-1]["usage"]["output_tokens"] > 0
