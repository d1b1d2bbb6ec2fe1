"""Kill trials in the middle of a turn, and in a compaction."""

import json
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.kill.checks import check_files, check_resumes, read_checked_log
from benchmarks.kill.trial import KillableProcess, KillResult
from tests.setup.fake_servers import GGUF, FakeLlama
from tests.support.vendor import APIS, Call, Say
from tests.support.world import MODELS

# Each trial of a turn adds one of these to its usual calls. "edit" aims the kill at a file write.
EXTRAS = ("daemon", "mcp", "hook", "served", "browser", "edit")

_MCP_SERVER = Path(__file__).parents[2] / "tests/extensions/mcp/misbehaving_server.py"
_OLD = "old\n" + "a line of it\n" * 300_000
_NEW = "new\n" + "a line of it\n" * 300_000
_NOTES = "note\n" * 2000
_DAEMON = "setsid sh -c 'trap \"\" TERM; touch up; sleep 600' & until [ -e up ]; do sleep 0.01; done"


def _marked_command(mark, command, **options):
    """A shell call that first appends `mark` to the file "ran", which shows how often it has run."""
    return Call("execute_bash", {"command": f"echo {mark} >> ran; {command}", **options})


def _set_up_extra(world, extra, model):
    """Configure one of `EXTRAS`, and return the tool calls that start it."""
    config = world.home / "config.toml"
    match extra:
        case "daemon":
            return [_marked_command("mark-daemon", _DAEMON)]
        case "mcp":
            # The shell keeps running after the server exits, so closing its input is not enough to end it.
            arguments = ["-c", '"$0" "$1" {}; sleep 600', sys.executable, str(_MCP_SERVER)]
            config.write_text(f'[mcp.odd]\ncommand = "sh"\nargs = {json.dumps(arguments)}\n')
            find_echo_tool = Say(calls=[Call("find_tools", {"query": "echo"})])
            world.vendor.intercept(
                lambda request: "find_tools" in request.tool_names and not request.results and find_echo_tool
            )
            return [Call("mcp__odd__echo", {})]
        case "hook":
            config.write_text('[[hooks]]\non = "after_tool"\ncommand = "sleep 600 & sleep 0.02"\n')
        case "served":
            file = world.home.with_name("tiny.gguf")
            file.write_bytes(GGUF)
            world.env["PATH"] = f"{FakeLlama(file.parent).folder}:{world.env['PATH']}"
            endpoints = {"local": {"base_url": world.vendor.base_url("chat")}, "here": {"serve": str(file)}}
            world.routes(endpoints=endpoints, pins={"reason": [model], "chat_fast": ["here:tiny"]})
            return [Call("delegate", {"mode": "find", "task": "Say hello."})]
        case "browser":
            (world.workspace / "page.html").write_text("<button>Press</button>")
            return [Call("browse", {"url": "page.html"})]
    return [Call("list_files", {})]


def kill_in_turn(world, rng, number):
    """Kill Otto during a turn of many tool calls. On resuming, no call may run a second time."""
    extra = EXTRAS[number % len(EXTRAS)]
    sandboxed = number // len(EXTRAS) % 2 == 1
    if extra == "browser" and not (shutil.which("chromium") and find_spec("playwright")):
        extra = "edit"
    api = rng.choice(APIS)
    world.connect(api)
    (world.workspace / "big").write_text(_OLD)
    replies = [
        _set_up_extra(world, extra, MODELS[api]),
        [
            _marked_command("mark-job", "echo up; sleep 600", background=True),
            Call("read_file", {"path": "big", "end_line": 3}),
        ],
        [
            Call("edit_file", {"path": "big", "old": "old", "new": "new"}),
            _marked_command("mark-child", "sleep 600 &"),
        ],
        [Call("execute_python", {"code": "print('mark-python', file=open('ran', 'a'), flush=True)"})],
        [
            Call("write_file", {"path": "a/notes", "content": _NOTES}),
            Call("search_files", {"pattern": "^new"}),
        ],
        [_marked_command("mark-slow", "for n in 1 2 3; do echo $n; sleep 0.02; done")],
    ]
    world.vendor.script(*(Say("Working on it.", "Hm.", calls, chunk=400, delay=0.002) for calls in replies))
    world.vendor.respond = lambda request: Say("All done. " * 20, chunk=10, then="hang")
    permissions = "auto" if sandboxed else "full"
    if sandboxed and extra == "mcp":
        assert world.run("permissions", "--allow", "mcp__odd__echo").returncode == 0
    # The flag would override the served model's pin.
    model = [] if extra == "served" else ["-m", MODELS[api]]
    otto = KillableProcess(world.start("run", "Work.", "--json", "--permissions", permissions, *model))

    def reached_last_reply():
        return any(event.get("text", "").startswith("All done.") for event in otto.events[-30:])

    if extra == "edit":
        # A kill at a random moment would seldom land inside a write.
        otto.kill_when(
            lambda: any(world.workspace.glob(".otto-*")) or otto.count_events("tool_result", name="edit_file")
        )
    else:
        kind = rng.choice(("tool_started", "tool_result"))
        nth = rng.randint(1, sum(map(len, replies)))
        otto.kill_when(lambda: otto.count_events(kind) >= nth or reached_last_reply(), rng.random() ** 2 / 10)
    events = read_checked_log(world.home, otto.events)
    failed = [event for event in events if event["type"] == "tool_result" and not event["ok"]]
    # On a busy machine, an MCP server or the browser may time out while it starts. That is not a fault.
    late = [event for event in failed if event["name"].startswith(("mcp", "find_tools", "browse"))]
    assert failed == late, f"a scripted call failed: {[event['text'][:300] for event in failed]}"
    check_files(world, {"big": (_OLD, _NEW), "a/notes": (None, _NOTES)})
    ran = world.workspace / "ran"
    ran.touch()
    marks = ran.read_text().split()
    started = json.dumps([event for event in events if event["type"] == "tool_started"])
    assert all(mark in started for mark in marks), "a tool ran before it was logged"
    # Steps that the killed turn didn't use must not answer the resumed turn.
    world.vendor.clear_script()
    check_resumes(world)
    assert ran.read_text().split() == list(dict.fromkeys(marks)), "a tool ran twice"
    variant = extra
    if late:
        variant += ", which was late"
    if sandboxed:
        variant += ", sandboxed"
    has_ended = any(event["type"] == "turn_end" for event in events)
    return KillResult(inside_phase=not has_ended, variant=variant)


def kill_in_compaction(world, rng, number):
    """Kill Otto while it summarises the conversation."""
    world.connect(context_window=8000)
    (world.workspace / "big").write_text("a line of the file\n" * 150)

    def respond(request):
        if request.tool_names:
            return Say("Some words about it. " * 60, "Hm.", [Call("read_file", {"path": "big"})])
        cited = re.findall(r"^\[#(\d+)", request.texts[0][1], re.MULTILINE)
        return Say(f"- Read the big file [#{cited[0]}–#{cited[-1]}]", chunk=8, delay=0.005)

    world.vendor.respond = respond
    otto = KillableProcess(
        world.start("run", "Read.", "--json", "-m", MODELS["chat"], "--permissions", "full")
    )
    # Half of the kills land while the summary streams, and half between its arrival and its entry.
    kind = "call_started" if number % 2 == 0 else "call_ended"
    nth = rng.randint(1, 2)
    delay = rng.random() / 50 if kind == "call_started" else 0
    otto.kill_when(lambda: otto.count_events(kind, job="compaction") >= nth, delay)
    events = read_checked_log(world.home, otto.events)
    summarised = sum(event["type"] == "compaction" and bool(event["start"]) for event in events)
    check_resumes(world)
    return KillResult(inside_phase=summarised < otto.count_events("call_started", job="compaction"))
