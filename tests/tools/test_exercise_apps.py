"""`exercise` on web pages, desktop windows and devices, in whole turns in the sandbox."""

import json
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from otto.tools.exercise.tool import Exercise
from tests.automation.desktop.apps import BROKEN, COMMAND, GREETER, need_desktop
from tests.automation.web.pages import need_browser
from tests.support.asking import attended, outcomes
from tests.support.proof import Proof, criteria, mark, verdict, write
from tests.support.vendor import Say
from tests.tools.test_exercise import results, sandbox, walk  # noqa: F401

pytestmark = pytest.mark.timeout(300)

PAGE = """<!doctype html><title>List</title>
<label>Item <input id="item"></label> <button id="add">Add</button> <p id="count">0 things</p>
<script>
let things = 0;
document.getElementById("add").onclick = () => { count.textContent = `${++things} things: ${item.value}`; };
</script>
"""
SERVER = """
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler).serve_forever()
"""
PAGE_STEPS = [
    {"expect": "0 things"},
    {"do": "type", "on": "Item", "text": "milk"},
    {"do": "click", "on": "Add", "expect": "1 things: milk"},
]


@pytest.fixture
def browser(monkeypatch):
    need_browser(monkeypatch)


@pytest.mark.slow
async def test_a_page_that_throws_is_caught_fixed_and_walked_through(world, browser):
    proof = Proof(world.connect(), criteria("Add counts the things"), verdict(mark("yes", 4)))
    walk_page = Say(calls=[walk("page", PAGE_STEPS, "index.html")])
    broken = write("index.html", PAGE.replace('ById("add")', 'ById("plus")'))
    world.vendor.script(broken, walk_page, write("index.html", PAGE), walk_page, Say("Done."))
    events = await world.turn(permissions="auto")
    _, caught, _, walked = events.of("tool_result")
    assert caught["summary"].startswith("0 of 3 steps passed") and "TypeError" in caught["text"]
    assert walked["summary"] == "3 of 3 steps passed", walked["text"]
    assert 'saw "1 things: milk"' in proof.judged[0].all_text
    assert events.end["status"] == "checked" and not events.of("hold")


@pytest.mark.slow
async def test_a_served_app_is_driven_and_fails_when_it_is_broken(world, browser):
    (world.workspace / "index.html").write_text(PAGE)
    (world.workspace / "broken.html").write_text(PAGE.replace("++things", "++thongs"))
    elsewhere = [{"do": "open", "on": "/broken.html"}, *PAGE_STEPS[1:]]
    good, bad = await results(world, walk("served", PAGE_STEPS), walk("served", elsewhere), source=SERVER)
    assert good["summary"] == "3 of 3 steps passed", good["text"]
    assert bad["summary"] == "2 of 3 steps passed" and "thongs is not defined" in bad["text"]


@pytest.mark.slow
@pytest.mark.parametrize("broken", [False, True])
async def test_a_tk_app_is_driven_and_fails_when_it_is_broken(world, monkeypatch, broken):
    need_desktop(monkeypatch)
    steps = [
        {"do": "type", "on": "Name", "text": "Grace"},
        {"do": "click", "on": "Greet", "expect": "Hello, Grace"},
    ]
    [result] = await results(world, walk("linux", steps, COMMAND), source=BROKEN if broken else GREETER)
    assert result["summary"] == f"{1 if broken else 2} of 2 steps passed", result["text"]
    assert ("NameError" in result["text"]) is broken


async def test_an_app_on_a_device_asks_first(world):
    adb = world.workspace.with_name("bin") / "adb"
    adb.parent.mkdir()
    adb.write_text('#!/bin/sh\ntouch "$0.ran"\n')
    adb.chmod(0o755)
    world.env["PATH"] = f"{adb.parent}:{world.env['PATH']}"
    events = await attended(
        world, [walk("android", [{"expect": "Hi"}], "com.example.app")], permissions="auto"
    )
    assert outcomes(events) == ["denied"] and "outside any sandbox" in events.of("approval_request")[0]["why"]
    assert not adb.with_suffix(".ran").exists()


def test_only_kinds_that_can_work_are_offered_in_a_small_spec(monkeypatch):
    monkeypatch.setattr(
        "otto.tools.exercise.tool.missing_browser_advice",
        lambda has: "" if has("chromium") else "Install it.",
    )

    def spec(has, container):
        return Exercise(
            SimpleNamespace(
                has_program=lambda program: has, environment=SimpleNamespace(container_name=container)
            )
        ).spec

    assert spec(False, "box").parameters["properties"]["kind"]["enum"] == ["cli", "api"]
    assert len(json.dumps(asdict(spec(True, None)))) < 1150
