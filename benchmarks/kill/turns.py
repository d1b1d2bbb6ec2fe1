"""Kills in a turn. Each scene returns what it had in it, and whether the kill fell inside its phase."""

import json
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.kill.checks import Victim, check_files, check_resumes, logged
from tests.setup.servers import GGUF, FakeLlama
from tests.support.vendor import APIS, Call, Say
from tests.support.world import MODELS

EXTRAS = ("daemon", "mcp", "hook", "served", "browser", "edit")

_SERVER = Path(__file__).parents[2] / "tests/extensions/mcp/odd_server.py"
_OLD, _NEW, _NOTES = *(f"{word}\n" + "a line of it\n" * 300_000 for word in ("old", "new")), "note\n" * 2000
_DAEMON = "setsid sh -c 'trap \"\" TERM; touch up; sleep 600' & until [ -e up ]; do sleep 0.01; done"


def _bash(mark, command, **more):
    return Call("execute_bash", {"command": f"echo {mark} >> ran; {command}", **more})


def _first_calls(world, extra, model):
    """Those that bring `extra` to life, after any setting up."""
    config = world.home / "config.toml"
    match extra:
        case "daemon":
            return [_bash("mark-daemon", _DAEMON)]
        case "mcp":
            # The shell goes on after the server has seen the end of its input.
            words = ["-c", '"$0" "$1" {}; sleep 600', sys.executable, str(_SERVER)]
            config.write_text(f'[mcp.odd]\ncommand = "sh"\nargs = {json.dumps(words)}\n')
            wait = Say(calls=[Call("find_tools", {"query": "echo"})])
            world.vendor.intercept(lambda seen: "find_tools" in seen.tool_names and not seen.results and wait)
            return [Call("mcp__odd__echo", {})]
        case "hook":
            config.write_text('[[hooks]]\non = "after_tool"\ncommand = "sleep 600 & sleep 0.02"\n')
        case "served":
            (file := world.home.with_name("tiny.gguf")).write_bytes(GGUF)
            world.env["PATH"] = f"{FakeLlama(file.parent).folder}:{world.env['PATH']}"
            endpoints = {"local": {"base_url": world.vendor.base_url("chat")}, "here": {"serve": str(file)}}
            world.routes(endpoints=endpoints, pins={"reason": [model], "chat_fast": ["here:tiny"]})
            return [Call("delegate", {"mode": "find", "task": "Say hello."})]
        case "browser":
            (world.workspace / "page.html").write_text("<button>Press</button>")
            return [Call("browse", {"url": "page.html"})]
    return [Call("list_files", {})]


def turn(world, rng, number):
    extra, sandboxed = EXTRAS[number % len(EXTRAS)], number // len(EXTRAS) % 2 == 1
    if extra == "browser" and not (shutil.which("chromium") and find_spec("playwright")):
        extra = "edit"
    world.connect(api := rng.choice(APIS))
    (world.workspace / "big").write_text(_OLD)
    replies = [
        _first_calls(world, extra, MODELS[api]),
        [
            _bash("mark-job", "echo up; sleep 600", background=True),
            Call("read_file", {"path": "big", "end_line": 3}),
        ],
        [Call("edit_file", {"path": "big", "old": "old", "new": "new"}), _bash("mark-child", "sleep 600 &")],
        [Call("execute_python", {"code": "print('mark-python', file=open('ran', 'a'), flush=True)"})],
        [
            Call("write_file", {"path": "a/notes", "content": _NOTES}),
            Call("search_files", {"pattern": "^new"}),
        ],
        [_bash("mark-slow", "for n in 1 2 3; do echo $n; sleep 0.02; done")],
    ]
    world.vendor.script(*(Say("Working on it.", "Hm.", calls, chunk=400, delay=0.002) for calls in replies))
    world.vendor.respond = lambda seen: Say("All done. " * 20, chunk=10, then="hang")
    permissions = "auto" if sandboxed else "full"
    if sandboxed and extra == "mcp":
        assert world.run("permissions", "--allow", "mcp__odd__echo").returncode == 0
    # The flag would override the served model's pin.
    model = [] if extra == "served" else ["-m", MODELS[api]]
    otto = Victim(world, "run", "Work.", "--json", "--permissions", permissions, *model)

    def stuck():
        return any(event.get("text", "").startswith("All done.") for event in otto.events[-30:])

    if extra == "edit":
        # Chance alone would seldom fall inside a write.
        otto.kill_when(
            lambda: any(world.workspace.glob(".otto-*")) or otto.count("tool_result", name="edit_file")
        )
    else:
        kind = rng.choice(("tool_started", "tool_result"))
        nth = rng.randint(1, sum(map(len, replies)))
        otto.kill_when(lambda: otto.count(kind) >= nth or stuck(), rng.random() ** 2 / 10)
    events = logged(world.home, otto.events)
    failed = [event for event in events if event["type"] == "tool_result" and not event["ok"]]
    # A server or a browser has only so long to start.
    late = [event for event in failed if event["name"].startswith(("mcp", "find_tools", "browse"))]
    assert failed == late, f"the scene went wrong: {[event['text'][:300] for event in failed]}"
    check_files(world, {"big": (_OLD, _NEW), "a/notes": (None, _NOTES)})
    (ran := world.workspace / "ran").touch()
    marks = ran.read_text().split()
    started = json.dumps([event for event in events if event["type"] == "tool_started"])
    assert all(mark in started for mark in marks), "a tool ran before it was logged"
    # The last step may be left over, and is no answer for a resumed turn.
    world.vendor.clear_script()
    check_resumes(world)
    assert ran.read_text().split() == list(dict.fromkeys(marks)), "a tool ran twice"
    variant = extra + ", which was late" * bool(late) + ", sandboxed" * sandboxed
    return variant, not any(event["type"] == "turn_end" for event in events)


def compaction(world, rng, number):
    world.connect(context_window=8000)
    (world.workspace / "big").write_text("a line of the file\n" * 150)

    def respond(seen):
        if seen.tool_names:
            return Say("Some words about it. " * 60, "Hm.", [Call("read_file", {"path": "big"})])
        cited = re.findall(r"^\[#(\d+)", seen.texts[0][1], re.MULTILINE)
        return Say(f"- Read the big file [#{cited[0]}–#{cited[-1]}]", chunk=8, delay=0.005)

    world.vendor.respond = respond
    otto = Victim(world, "run", "Read.", "--json", "-m", MODELS["chat"], "--permissions", "full")
    # Half of them come between the summary's arrival and its entry.
    kind, nth = ("call_started", "call_ended")[number % 2], rng.randint(1, 2)
    otto.kill_when(
        lambda: otto.count(kind, job="compaction") >= nth, rng.random() / 50 * (kind == "call_started")
    )
    events = logged(world.home, otto.events)
    summarised = sum(event["type"] == "compaction" and bool(event["start"]) for event in events)
    check_resumes(world)
    return "", summarised < otto.count("call_started", job="compaction")
