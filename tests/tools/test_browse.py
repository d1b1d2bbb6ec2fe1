"""`browse` and `browse_act` in whole turns: permissions, holds and the browser's lifetime."""

import asyncio
import json
import socket
import sys
from dataclasses import asdict
from shlex import quote

import psutil
import pytest

from otto.automation.web import chromium
from otto.core.gates import ApprovalDecision
from otto.execution.sandbox.backends import find_backend
from otto.tools.browse import Browse
from otto.tools.browse_act import BrowseAct
from tests.automation.web.pages import COUNTER, need_browser, serving
from tests.support import needs
from tests.support.asking import attended, bash, outcomes
from tests.support.vendor import Call, Say
from tests.support.waiting import until
from tests.support.world import KEY

pytestmark = pytest.mark.timeout(300)


def browse(url):
    return Call("browse", {"url": url})


def click(on):
    return Call("browse_act", {"do": "click", "on": on})


def results(world):
    return world.vendor.requests[-1].results


@pytest.fixture
def no_browser(monkeypatch):
    monkeypatch.setattr(chromium, "find_on_host", lambda environ: None)
    monkeypatch.setattr("otto.automation.web.browser_session.GRACE_SECONDS", 0)


@pytest.fixture
def no_network(no_browser, monkeypatch):
    """The names that were looked up. None resolves."""
    real, names = socket.getaddrinfo, []

    def look_up(host, *more, **named):
        if isinstance(host, str) and host.endswith(".example"):
            names.append(host)
            raise socket.gaierror
        return real(host, *more, **named)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


def test_the_specs_are_small():
    assert len(json.dumps([asdict(tool(None).spec) for tool in (Browse, BrowseAct)])) < 950


@pytest.mark.slow
async def test_a_page_that_throws_is_caught_fixed_and_used_from_the_sandbox(world, monkeypatch):
    need_browser(monkeypatch)
    if find_backend(world.env, "bubblewrap").name != "bubblewrap":
        needs.missing("bubblewrap doesn't work here")
    with serving({"/": "The host's own"}) as host:
        python = quote(sys.executable)
        ready = f"{python} -c \"import socket; socket.create_connection(('127.0.0.1', {host.port}))\""
        serve = f"{python} -m http.server --bind 127.0.0.1 {host.port} >/dev/null 2>&1 &"
        calls = [
            Call("write_file", {"path": "index.html", "content": COUNTER.replace("querySel", "qerySel")}),
            browse("index.html"),
            Call("edit_file", {"path": "index.html", "old": "qerySel", "new": "querySel"}),
            browse("index.html"),
            click("Add"),
            bash(f"{serve} until {ready} 2>/dev/null; do sleep 0.05; done"),
            browse(host.url),
            click("1"),
        ]
        events = await attended(world, calls, permissions="auto")
    assert outcomes(events) == ["ok", "error", *["ok"] * 6] and not events.of("approval_request")
    tool_results = [request.results[-1] for request in world.vendor.requests[1:9]]
    assert "TypeError: document.qerySelector is not a function" in tool_results[1]
    assert (
        "Count: 1" in tool_results[4]
        and "Count: 1" in tool_results[7]
        and host.url in tool_results[7]
        and not host.requested_paths
    )


@pytest.mark.parametrize("mode", ["plan", "ask", "auto"])
async def test_a_host_that_was_not_named_asks_once(world, no_network, mode):
    calls = [browse("https://a.example/1"), browse("www.a.example/2"), browse("https://b.example")]
    events = await attended(world, calls, ApprovalDecision("once"), permissions=mode)
    assert [(ask["scopes"], ask["rules"]) for ask in events.of("approval_request")] == [
        (["visit a.example"], ["browse(a.example)"]),
        (["visit b.example"], ["browse(b.example)"]),
    ]
    assert no_network == ["a.example", "www.a.example", "b.example"]


async def test_naming_a_host_while_refusing_it_does_not_allow_it(world, no_network):
    calls = [browse("https://a.example")] * 2
    events = await attended(world, calls, ApprovalDecision("no", "never a.example"), permissions="auto")
    assert outcomes(events) == ["denied", "denied"] and not no_network


@pytest.mark.slow
@pytest.mark.full_permissions
async def test_an_always_answer_is_saved_and_a_deny_rule_wins_even_in_full_mode(world, no_network):
    await attended(world, [browse("https://a.example")], ApprovalDecision("always"), permissions="auto")
    assert not (await attended(world, [browse("a.example/2")], permissions="auto")).of("approval_request")
    assert world.run("permissions", "--deny", "browse(a.example)").returncode == 0
    events = await attended(world, [browse("HTTPS://x.A.example./"), browse("b.example")])
    assert outcomes(events) == ["denied", "error"] and no_network == ["a.example", "a.example", "b.example"]


@pytest.mark.parametrize(
    ("prompt", "mode", "opened", "outcome"),
    [
        ("go", "auto", False, "denied"),
        ("go", "full", False, "error"),
        ("read 127.0.0.1:{port}", "auto", False, "ok"),
        ("go", "plan", True, "ok"),
    ],
)
async def test_another_programs_port_needs_the_users_permission(
    world, no_browser, prompt, mode, opened, outcome
):
    with serving({"/": "theirs"}) as server:
        world.connect().vendor.script(Say(calls=[browse(server.url)]), Say("Done."))
        ports = (server.port,) * opened
        events = await world.turn(prompt.format(port=server.port), permissions=mode, host_ports=ports)
    assert outcomes(events) == [outcome] and bool(server.requested_paths) == (outcome == "ok")


@pytest.mark.slow
async def test_acting_on_another_site_is_held_once_and_then_asks(world, monkeypatch):
    need_browser(monkeypatch)
    with serving({"/": COUNTER}) as server:
        calls = [browse(server.url), click("Add"), click("Add"), click("1")]
        events = await attended(world, calls, ApprovalDecision("session"), permissions="auto")
    assert outcomes(events) == ["ok", "held", "ok", "ok"] and "Count: 2" in results(world)[-1]
    visit, act = events.of("approval_request")
    assert "didn't start it" in visit["why"] and act["rules"] == [f"browse_act(localhost:{server.port})"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="its command needs a POSIX shell")
async def test_the_browser_gets_no_key_and_dies_with_otto(world, monkeypatch, tmp_path):
    need_browser(monkeypatch)
    spy = tmp_path / "bin" / "chromium"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\nenv > "$0.env"\nexec {quote(needs.program("chromium"))} "$@"\n')
    spy.chmod(0o755)
    world.env["PATH"] = f"{spy.parent}:{world.env['PATH']}"
    (world.workspace / "index.html").write_text(COUNTER)
    world.connect("anthropic").vendor.script(
        Say(calls=[browse("index.html")]), Say(calls=[bash("touch open; sleep 600")])
    )
    with world.start("--permissions", "full", "run", "go") as otto:
        try:
            await until((world.workspace / "open").exists)
            descendants = psutil.Process(otto.pid).children(recursive=True)
        finally:
            otto.kill()
        await asyncio.to_thread(otto.wait)
    await until(lambda: not any(map(is_alive, descendants)), lambda: str(list(filter(is_alive, descendants))))
    variables = spy.with_suffix(".env").read_text()
    assert "OTTO_HOME" in variables and KEY not in variables and len(descendants) > 3


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
