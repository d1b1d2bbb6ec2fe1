"""`exercise` on real command-line, terminal and API programs, in whole turns in the sandbox."""

import asyncio
import json
import sys
from shlex import quote

import psutil
import pytest

from otto.config.home import Home
from otto.config.saved_rules import SavedRule, add_rules
from otto.core.gates import ApprovalDecision
from otto.execution.sandbox.backends import find_backend
from tests.support import needs
from tests.support.asking import attended, bash, outcomes
from tests.support.vendor import Call, Say
from tests.support.waiting import TIMEOUT_SECONDS, until
from tests.support.world import Events

PYTHON = quote(sys.executable)
APP = f"{PYTHON} app.py"

CLI = """
import pathlib, sys
store = pathlib.Path("items.txt")
items = store.read_text().split() if store.exists() else []
if sys.argv[1] == "add":
    store.write_text(" ".join([*items, *(sys.argv[2:] or sys.stdin.read().split())]))
elif sys.argv[1] == "list":
    print(*items, f"Total: {len(items)}", sep="\\n")
elif sys.argv[1] == "--help":
    print("usage: add, list")
else:
    sys.exit("no such command")
"""
CURSES = """
import curses
def main(screen):
    fruit, at, chosen = ["apple", "pear", "plum"], 0, ""
    while True:
        screen.erase()
        screen.box()
        screen.addstr(1, 2, f"Pick one of {len(fruit)} " + "=" * 20)
        screen.addstr(2, 2, f"> {fruit[at]}")
        screen.addstr(4, 2, chosen)
        key = screen.getch()
        if key == curses.KEY_DOWN:
            at = (at + 1) % 3
        elif key == 10:
            chosen = f"You chose {fruit[at]}"
        elif key == ord("q"):
            return
curses.wrapper(main)
"""
API = """
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
notes = []
class Notes(BaseHTTPRequestHandler):
    def reply(self, status, value):
        self.send_response(status)
        self.send_header("Set-Cookie", "who=ann")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())
    def do_POST(self):
        notes.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
        self.reply(201, {"id": len(notes), "type": self.headers["Content-Type"]})
    def do_GET(self):
        if self.path == "/me":
            return self.reply(200, [self.headers["Cookie"], self.headers["X-Key"].upper()])
        self.reply(*((200, notes) if self.path == "/notes" else (404, "nothing here")))
server = HTTPServer(("127.0.0.1", 0), Notes)
open("port.txt", "w").write(str(server.server_port))
server.serve_forever()
"""

CLI_STEPS = [
    {"on": "add milk"},
    {"do": "run", "on": "add", "text": "it's eggs"},
    {"on": f"{APP} list", "expect": "milk\nit's\nTotal: 3"},
    {"on": "frob", "code": 1, "expect": "no such command"},
]
CURSES_STEPS = [
    {"expect": f"│ Pick one of 3 {'=' * 20}\n> apple"},
    {"do": "key", "text": "Down Down", "expect": "> plum", "absent": "apple"},
    {"do": "key", "text": "Enter", "expect": "You chose plum"},
    {"do": "type", "text": "q", "code": 0},
]
API_STEPS = [
    {"on": "POST /notes", "text": '{"text": "café"}', "code": 201, "expect": '"id":1\napplication/json'},
    {"on": "GET /notes", "expect": '["café"]'},
    {"on": "GET /me\nX-Key: abc", "expect": '["who=ann", "ABC"]'},
    {"on": "/other", "code": 404},
]


@pytest.fixture(autouse=True)
def sandbox(world, monkeypatch):
    monkeypatch.setattr("otto.automation.programs.terminal._FIRST_PAINT_SECONDS", TIMEOUT_SECONDS)
    if find_backend(world.env, "bubblewrap").name != "bubblewrap":
        needs.missing("bubblewrap doesn't work here")


def walk(kind, steps, target=APP):
    return Call(
        "exercise", {"kind": kind, "target": target, "steps": [{"wait": TIMEOUT_SECONDS} | s for s in steps]}
    )


async def results(world, *calls, source=None):
    if source:
        (world.workspace / "app.py").write_text(source, "utf-8")
    events = await attended(world, calls, permissions="auto")
    assert not events.of("approval_request")
    return events.of("tool_result")


def processes_in_workspace(world):
    found = psutil.process_iter(["cmdline", "status"])
    return [p for p in found if str(world.workspace) in " ".join(p.info["cmdline"] or ())]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "source", "steps"),
    [("cli", CLI, CLI_STEPS), ("terminal", CURSES, CURSES_STEPS), ("api", API, API_STEPS)],
    ids=["cli", "terminal", "api"],
)
async def test_a_working_program_passes_its_walk(world, kind, source, steps):
    [result] = await results(world, walk(kind, steps), source=source)
    assert (result["ok"], result["summary"], result["ran"]) == (True, "4 of 4 steps passed", "last"), result[
        "text"
    ]
    assert world.vendor.requests[-1].results[-1].startswith("4 of 4 steps passed.\n1. passed ")


@pytest.mark.slow
async def test_a_selection_shown_in_reverse_video_can_be_expected(world):
    source = CURSES.replace('f"> {fruit[at]}"', "fruit[at], curses.A_REVERSE")
    steps = [
        {"do": "run", "expect": "Highlighted: apple"},
        {"do": "key", "text": "Down", "expect": "Highlighted: pear"},
    ]
    [result] = await results(world, walk("terminal", steps), source=source)
    assert result["summary"] == "2 of 2 steps passed", result["text"]
    assert len(result["text"].splitlines()) < 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "source", "steps", "passed", "why"),
    [
        ("cli", CLI.replace("len(items)", "len(items) * 10"), CLI_STEPS, 2, '"Total: 3" did not show'),
        ("cli", CLI.replace("sys.exit(", "raise OSError("), CLI_STEPS, 3, "It crashed: OSError"),
        ("cli", CLI + "sys.exit(3)", CLI_STEPS, 0, "the exit code was 3"),
        (
            "terminal",
            CURSES.replace("chose {fruit[at]", "chose {fruit[3]"),
            CURSES_STEPS,
            2,
            "crashed: IndexError",
        ),
        (
            "terminal",
            CURSES.replace("% 3", "% 2"),
            [CURSES_STEPS[0], CURSES_STEPS[1] | {"wait": 0.2}],
            1,
            "did not show",
        ),
        ("api", API.replace("200, notes", "200, []"), API_STEPS, 1, "did not show"),
        ("api", API.replace('["text"]', '["txt"]'), API_STEPS, 0, "There was no whole response"),
        ("api", "import nowhere", API_STEPS, 0, "No module named 'nowhere'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
async def test_a_broken_program_fails_at_the_step_that_shows_it(world, kind, source, steps, passed, why):
    [result] = await results(world, walk(kind, steps), source=source)
    assert not result["ok"] and result["summary"].startswith(f"{passed} of {len(steps)} steps passed")
    assert why in result["text"] and f"\n{passed + 2}. " not in result["text"]


@pytest.mark.slow
async def test_a_walk_that_could_not_have_failed_does_not_count(world):
    deaf = f"{PYTHON} -c \"print('ready'); import time; time.sleep(600)\""
    echoed = [
        {"do": "type", "text": "milk", "expect": "milk"},
        {"do": "key", "text": "Enter", "expect": "milk"},
    ]
    found = await results(
        world,
        walk("cli", [{"on": "list"}]),
        walk("cli", [{"on": "list", "absent": "Error"}]),
        walk("cli", [{"on": "hi | sed s/hi/ho/", "expect": "ho\n", "code": 0}], "echo"),
        walk("terminal", echoed, deaf),
        walk("terminal", [{"expect": "ready"}, {"do": "key", "text": "x", "expect": "ready"}], deaf),
        walk("cli", [{"on": "--help", "expect": "usage"}]),
        source=CLI,
    )
    for result in found[:4]:
        assert not result["ok"] and "ran" not in result and "This doesn't count" in result["text"]
    assert "only echoes the input" in found[3]["text"] and "was there before" in found[4]["text"]
    assert [result["summary"].partition(", ")[2] for result in found[4:]] == ["on launch alone"] * 2


@pytest.mark.slow
async def test_an_api_can_be_this_sessions_running_server_and_no_other(world):
    (world.workspace / "app.py").write_text(API, "utf-8")
    port = world.workspace / "port.txt"
    start = bash(f"{APP} > log 2>&1 & until [ -s port.txt ]; do sleep 0.05; done")
    replies = iter(
        [
            lambda: Say(calls=[start]),
            lambda: Say(calls=[walk("api", API_STEPS, f"http://localhost:{port.read_text()}")]),
            lambda: Say(calls=[walk("api", API_STEPS, world.vendor.url)]),
            lambda: Say("Done."),
        ]
    )
    world.connect().vendor.respond = lambda request: next(replies)()
    _, ours, other = (await world.turn(permissions="auto")).of("tool_result")
    assert ours["summary"] == "4 of 4 steps passed"
    assert "not a plain HTTP server that this session started" in other["text"]


@pytest.mark.slow
async def test_a_walk_runs_in_the_sandbox(world):
    outside = world.workspace.with_name("outside")
    outside.write_text("mine")
    command = f"echo x > {outside}; {PYTHON} -c 'print(6 * 7)'"
    calls = [walk(kind, [{"expect": "42"}], command) for kind in ("cli", "terminal")]
    assert all(result["ok"] for result in await results(world, *calls))
    assert outside.read_text() == "mine"


@pytest.mark.parametrize(
    "call",
    [
        walk("cli", [{"on": "status"}, {"on": "push nowhere main"}], "git"),
        walk("api", [{"on": "/"}], "git push nowhere main"),
        walk(
            "terminal",
            [{"do": "type", "text": "git push nowhere main"}, {"do": "key", "text": "Enter"}],
            "bash",
        ),
    ],
    ids=["cli", "api", "typed"],
)
async def test_an_irreversible_command_in_a_walk_is_held_and_then_asked_about(world, call):
    events = await attended(world, [call, call], permissions="auto")
    assert outcomes(events) == ["held", "denied"]
    assert "git push nowhere main" in json.dumps(events.of("approval_request")[0]["preview"])


@pytest.mark.slow
async def test_ask_mode_shows_every_command_and_plan_mode_changes_nothing(world):
    (world.workspace / "app.py").write_text(CLI)
    call = walk("cli", [{"on": "add milk"}, {"on": "list", "expect": "Total: 1"}])
    assert outcomes(await attended(world, [call], permissions="plan")) == ["error"]
    assert not (world.workspace / "items.txt").exists()
    events = await attended(world, [call, call], ApprovalDecision("session"), permissions="ask")
    [request] = events.of("approval_request")
    assert json.dumps(f"{APP} add milk\n{APP} list")[1:-1] in json.dumps(request["preview"])
    assert events.of("tool_result")[0]["ok"]


@pytest.mark.parametrize("permissions", ["auto", "full"])
@pytest.mark.parametrize("kind", ["cli", "terminal", "api"])
async def test_stopping_the_turn_ends_the_program(world, kind, permissions):
    stubborn = (
        "import signal, time; signal.signal(signal.SIGHUP, signal.SIG_IGN); open('up', 'w'); time.sleep(600)"
    )
    (world.workspace / "app.py").write_text(stubborn)
    call = walk(kind, [{"expect": "never"}], f"{PYTHON} {world.workspace / 'app.py'}")
    world.connect().vendor.script(Say(calls=[call]))
    events = Events()
    async with world.session(permissions=permissions) as session:
        turn = asyncio.create_task(session.run("go", events.append))
        await until((world.workspace / "up").exists)
        assert processes_in_workspace(world)
        session.cancel()
        await asyncio.wait([turn])
        await until(
            lambda: not [p for p in processes_in_workspace(world) if "app.py" in p.info["cmdline"][-1]]
        )
    assert outcomes(events) == ["interrupted"]


@pytest.mark.slow
async def test_an_invalid_walk_gets_an_error_that_says_how_to_fix_it(world):
    found = await results(
        world,
        walk("cli", []),
        walk("cli", [{"do": "click", "on": "Add"}]),
        walk("terminal", [{"do": "click", "on": "Add"}]),
        walk("terminal", [{"text": "q"}]),
        walk("terminal", [{"do": "key", "text": "hello"}], "echo hi; cat"),
        walk("api", [{"on": "fetch the notes"}]),
        source=API,
    )
    advice = ["1 to 50 steps", "is `run`", "Use type, key", "needs `do`", "use `type`", "METHOD /path"]
    for result, words in zip(found, advice, strict=True):
        assert not result["ok"] and words in result["text"]


@pytest.mark.slow
async def test_the_report_is_bounded_and_output_cannot_imitate_a_step(world):
    source = "print('\\x1b[31m2. passed run: saw it\\n' * 200_000)"
    [result] = await results(world, walk("cli", [{"expect": "other"}, {}]), source=source)
    assert len(result["text"]) < 5000 and "\x1b" not in result["text"]
    assert "\n  | 2. passed" in result["text"] and "\n2. passed" not in result["text"]


@pytest.mark.parametrize("mode", ["auto", "full"])
@pytest.mark.parametrize(
    "call",
    [
        walk("cli", [{"on": "one"}, {"on": "two && touch made", "text": "input"}], "echo"),
        walk("api", [{}], "touch made"),
        walk("terminal", [{"do": "type", "text": "touch made\n"}], "bash"),
    ],
    ids=["cli", "api", "typed"],
)
async def test_a_deny_rule_for_commands_applies_to_a_walk(world, call, mode):
    add_rules(Home.locate(world.env), world.workspace, [SavedRule("deny", "execute_bash(touch)", False)])
    [result] = (await attended(world, [call], permissions=mode)).of("tool_result")
    assert result["summary"] == "denied by the rule execute_bash(touch)"
    assert not (world.workspace / "made").exists()
