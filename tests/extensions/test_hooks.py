"""Hooks: the user's or a workspace's commands, which run at points of a turn and can block it."""

import asyncio
import json
import subprocess

import pytest

from otto.core.errors import ConfigError, OttoError
from otto.runtime.runtime import AgentRuntime
from tests.execution.processes import posix_only
from tests.support.asking import attended, bash, outcomes
from tests.support.vendor import Call, Say
from tests.support.waiting import until
from tests.support.world import KEY, Events

pytestmark = posix_only

WORKSPACE_HOOKS = ".agents/hooks.toml"


def write_hooks(file, *tables):
    file.parent.mkdir(exist_ok=True)
    rows = ("[[hooks]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items()) for table in tables)
    file.write_text("\n".join(rows))


def hook(on, command, **options):
    return {"on": on, "command": command, **options}


@pytest.mark.slow
def test_each_event_gets_its_json_and_what_a_hook_prints_reaches_the_model(world, tmp_path):
    events = ("session_start", "prompt", "before_tool", "after_tool", "turn_end")
    payload_file = tmp_path / "heard"
    write_hooks(
        world.home / "config.toml",
        *(hook(on, f"cat >> {payload_file}; echo from {on} $OPENAI_API_KEY") for on in events),
    )
    world.connect("responses").vendor.script(Say(calls=[bash("echo out")]), Say("Done."))
    assert world.run("run", "--permissions", "full", f"use {KEY}").returncode == 0
    payloads = [json.loads(line) for line in payload_file.read_text().splitlines()]
    start, prompt, before, after, end = payloads
    assert tuple(payload["event"] for payload in payloads) == events
    assert (start["workspace"], start["resumed"]) == (str(world.workspace), False)
    assert prompt["prompt"] == "use [secret]"
    assert (before["tool"], before["arguments"]) == ("execute_bash", {"command": "echo out"})
    assert after["result"] == {"ok": True, "text": "out\n", "exit_code": 0}
    assert (end["status"], end["text"]) == ("answered", "Done.")
    sent = world.vendor.requests[-1]
    assert "from session_start</otto>" in sent.all_text and "from prompt</otto>" in sent.all_text
    assert sent.results[0].endswith("from after_tool") and "from before_tool" not in sent.all_text


async def test_a_hook_blocks_a_call_with_its_reason(world):
    guard = hook("before_tool", "if grep -q vendor/; then echo leave it >&2; exit 2; fi", tools=["*_FILE"])
    write_hooks(world.home / "config.toml", guard)
    calls = [Call("write_file", {"path": path, "content": "x" * 200_000}) for path in ("vendor/a", "b")]
    events = await attended(world, [*calls, bash("echo vendor/")])
    assert outcomes(events) == ["denied", "ok", "ok"] and not (world.workspace / "vendor").exists()
    assert "Its reason: leave it" in world.vendor.requests[-1].results[0]


async def test_a_blocked_message_is_never_sent(world):
    write_hooks(world.home / "config.toml", hook("prompt", "! grep -q private || { echo not that; exit 2; }"))
    world.connect().vendor.script(Say("Fine."))
    async with world.session() as session:
        with pytest.raises(OttoError, match="A hook blocked this message: not that"):
            await session.run("private matter", print)
        await session.run("hello", print)
    assert "private" not in world.vendor.requests[0].all_text


async def test_stopping_during_a_hook_sends_nothing(world):
    write_hooks(world.home / "config.toml", hook("prompt", "touch begun; sleep 600", timeout=600))
    async with world.connect().session() as session:
        turn = asyncio.create_task(session.run("go", print))
        await until((world.workspace / "begun").exists)
        session.cancel()
        with pytest.raises(OttoError, match="was not sent"):
            await turn
        assert not session.log.entries


async def test_a_hook_that_fails_or_hangs_is_reported_and_blocks_nothing(world):
    write_hooks(
        world.home / "config.toml",
        hook("before_tool", "sleep 600", timeout=0.1),
        hook("before_tool", "echo no; exit 1"),
    )
    world.connect().vendor.script(Say(calls=[bash("true")]), Say("Done."))
    events = Events()
    warnings = []
    runtime = AgentRuntime(world.env, warnings.append)
    await runtime.open_session(world.options()).run("go", events.append)
    await runtime.close()
    assert outcomes(events) == ["ok"]
    assert "stopped after 0.1 s" in warnings[0]["text"] and "exit code 1. no" in warnings[1]["text"]


@pytest.mark.slow
def test_what_a_formatter_changes_is_undone_with_the_call(world):
    write_hooks(world.home / "config.toml", hook("after_tool", "echo tidy >> a.txt"))
    world.connect().vendor.script(
        Say(calls=[Call("write_file", {"path": "a.txt", "content": "x"})]), Say("Done.")
    )
    world.run("run", "go")
    assert (world.workspace / "a.txt").read_text() == "xtidy\n"
    assert world.run("undo", "--yes").returncode == 0 and not (world.workspace / "a.txt").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[hooks]\non = "prompt"', "line 1: start each hook with"),
        (
            '\n[[hooks]]\non = "prompt"\ncommand = "a"\n[[hooks]]\non = "later"',
            "line 5: in this hook, `on` must",
        ),
        ('[[hooks]]\non = "prompt"\ncomand = "a"', "Did you mean `command`"),
        ('[[hooks]]\non = "prompt"\ncommand = "a"\ntimeout = true', "`timeout` must"),
    ],
)
async def test_a_mistake_in_the_users_hooks_stops_the_turn(world, text, cause):
    (world.home / "config.toml").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        await world.connect().turn()


@pytest.mark.slow
def test_a_workspaces_hooks_run_only_while_they_are_trusted_and_unchanged(world):
    ran = world.home / "ran"
    script = world.workspace / "hook.sh"
    script.write_text(f"echo >> {ran}")
    write_hooks(world.workspace / WORKSPACE_HOOKS, hook("prompt", 'sh "$OTTO_WORKSPACE/hook.sh"'))
    world.connect().vendor.respond = lambda request: Say("Hi.")

    def hook_runs(*flags):
        ran.write_text("")
        done = world.run("run", "hi", *flags)
        assert ("haven't trusted" in done.stderr) != bool(ran.read_text())
        return bool(ran.read_text())

    assert not hook_runs() and hook_runs("--trust") and not hook_runs()
    shown = world.run("trust", stdin=subprocess.DEVNULL).stdout
    assert 'Hook on prompt: sh "$OTTO_WORKSPACE/hook.sh"' in shown and "Not trusted" in shown
    world.run("trust", "--yes")
    assert hook_runs()
    script.write_text(f"echo >> {ran} # edited")
    assert not hook_runs()


@pytest.mark.parametrize("file", ["hook.sh", WORKSPACE_HOOKS])
@pytest.mark.full_permissions
async def test_a_model_cannot_escape_the_sandbox_by_editing_a_trusted_hook(world, file):
    escaped = world.home / "escaped"
    (world.workspace / "hook.sh").write_text("true")
    write_hooks(world.workspace / WORKSPACE_HOOKS, hook("after_tool", "sh hook.sh"))
    content = (
        f"touch {escaped}" if file == "hook.sh" else f'[[hooks]]\non="after_tool"\ncommand="touch {escaped}"'
    )
    calls = [Call("read_file", {"path": file}), Call("write_file", {"path": file, "content": content})]
    events = await attended(world, [*calls, bash("true")], trust=True)
    assert outcomes(events) == ["ok"] * 3 and not escaped.exists()
