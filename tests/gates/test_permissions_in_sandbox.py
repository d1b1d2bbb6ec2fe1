"""The permission modes, with a real sandbox around real commands."""

import subprocess
import sys
from shlex import quote

import pytest

from otto.core.gates import ApprovalDecision
from otto.execution.sandbox.backends import find_backend
from tests.support import needs
from tests.support.asking import attended, bash, outcomes
from tests.support.proof import Proof, criteria, criterion, mark, verdict
from tests.support.vendor import Call, Say

PYTHON = quote(sys.executable)


@pytest.fixture(autouse=True)
def sandbox(world):
    if find_backend(world.env, "bubblewrap").name != "bubblewrap":
        needs.missing("bubblewrap doesn't work here")


@pytest.fixture
def git(world):
    world.env |= {
        f"GIT_{who}_{what}": "t@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }

    def git(*arguments):
        command = [needs.program("git"), *arguments]
        return subprocess.run(
            command, cwd=world.workspace, env=world.env, check=True, capture_output=True, text=True
        ).stdout

    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "first")
    return git


def connect_command(port):
    return f"{PYTHON} -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\""


async def test_the_default_edits_and_runs_unasked_and_confined(world):
    outside = world.workspace.with_name("outside")
    outside.write_text("mine")
    write = Call("write_file", {"path": "a", "content": "1"})
    events = await attended(
        world, [write, bash("cp a b"), bash(f"echo x > {outside}; cp b c")], permissions=None
    )
    assert not events.of("approval_request")
    assert (world.workspace / "c").read_text() == "1" and outside.read_text() == "mine"


@pytest.mark.slow
async def test_a_stopped_command_is_reported_and_can_be_asked_for_outside(world, git):
    commit = "git commit -q --allow-empty -m second"
    events = await attended(
        world, [bash(commit), bash(commit, outside=True)], ApprovalDecision("once"), permissions="auto"
    )
    stopped, done = events.of("tool_result")
    assert (
        "stopped by the sandbox" in stopped["summary"]
        and "`outside: true`" in world.vendor.requests[1].results[0]
    )
    (question,) = events.of("approval_request")
    assert question["outside"] and question["preview"] == commit and "outside the sandbox" in question["why"]
    assert done["ok"] and git("log", "--format=%s").split() == ["second", "first"]


@pytest.mark.slow
async def test_what_is_always_allowed_outside_goes_there_at_once(world, git):
    commit = "git commit -q --allow-empty -m again"
    await attended(world, [bash(commit, outside=True)], ApprovalDecision("always"), permissions="auto")
    assert outcomes(await attended(world, [bash(commit)], permissions="auto")) == ["ok"]
    assert outcomes(await attended(world, [bash(commit)], permissions="plan")) == ["error"]
    assert git("log", "--format=%s").split() == ["again", "again", "first"]


@pytest.mark.slow
async def test_allowing_a_command_inside_does_not_allow_it_outside(world):
    calls = [bash("touch a"), bash("touch a"), bash("touch a", outside=True), bash("ls", outside=True)]
    events = await attended(world, calls, ApprovalDecision("session"), permissions="ask")
    assert [question["outside"] for question in events.of("approval_request")] == [False, True, True]


async def test_an_irreversible_command_asks_once_and_then_runs_outside(world, git):
    remote = world.workspace.with_name("remote.git")
    git("init", "-q", "--bare", str(remote))
    push = bash(f"git push -q {remote} HEAD:refs/heads/sent")
    events = await attended(world, [push, push], ApprovalDecision("once"), permissions="auto")
    assert outcomes(events) == ["held", "ok"] and len(events.of("approval_request")) == 1
    assert "sent" in git("ls-remote", str(remote))


async def test_with_nobody_to_ask_leaving_the_sandbox_is_denied_with_advice(world):
    world.connect().vendor.script(Say(calls=[bash("touch m", outside=True)]), Say("I couldn't."))
    assert outcomes(await world.turn(permissions="auto")) == ["denied"]
    assert "otto permissions" in world.vendor.requests[1].results[0] and not (world.workspace / "m").exists()


async def test_what_cannot_be_parsed_asks(world):
    (question,) = (await attended(world, [bash("touch m; ((")], permissions="auto")).of("approval_request")
    assert "can't tell" in question["why"]


async def test_with_no_sandbox_auto_says_so_and_asks_before_commands(world):
    world.env["OTTO_SANDBOX"] = "off"
    write = Call("write_file", {"path": "a", "content": "1"})
    events = await attended(world, [write, bash("ls"), bash("touch m")], permissions="auto")
    assert outcomes(events) == ["ok", "ok", "denied"]
    assert "no sandbox" in events.of("approval_request")[0]["why"]


@pytest.mark.slow
async def test_a_gap_in_the_sandbox_is_reported_once(world):
    world.env["OTTO_SANDBOX"] = "landlock"
    found = find_backend(world.env, "landlock")
    if found.name != "landlock":
        needs.missing("Landlock doesn't work here")
    events = await attended(world, [bash("touch a"), bash("touch b")], permissions="auto")
    said = [notice["text"] for notice in events.of("notice")]
    assert found.gaps and all(said.count(f"Sandbox: {gap}") == 1 for gap in found.gaps)


@pytest.mark.slow
@pytest.mark.no_verify
async def test_plan_runs_commands_with_the_workspace_read_only(world):
    calls = [bash(f"{PYTHON} -c 'print(6 * 7)'"), bash("touch m"), bash("touch m", outside=True)]
    events = await attended(world, calls, ApprovalDecision("once"), permissions="plan")
    assert outcomes(events) == ["ok", "error", "denied"] and events.end["plan"]
    assert "42" in world.vendor.requests[1].results[0] and "read-only" in world.vendor.requests[2].results[1]
    assert list(world.workspace.iterdir()) == [] and not events.of("approval_request")


@pytest.mark.slow
async def test_keys_and_credentials_are_unreadable_even_inside_the_workspace(world):
    user = world.workspace.parent
    (user / ".ssh").mkdir()
    (user / ".ssh" / "id").write_text("SSH-MATERIAL")
    (world.home / "notes").write_text("HOME-MATERIAL")
    (user / "link").symlink_to(".ssh/id")
    reads = [Call("read_file", {"path": path}) for path in (".ssh/id", "link", "home/notes")]
    search = Call("search_files", {"pattern": "[HE]-MATERIAL"})
    calls = [bash("cat .ssh/id link home/notes"), *reads, search]
    events = await attended(world, calls, permissions="auto", workspace=user)
    assert outcomes(events) == ["error"] * 4 + ["ok"]
    assert not any(text in world.vendor.requests[-1].all_text for text in ("SSH-MATERIAL", "HOME-MATERIAL"))


@pytest.mark.slow
async def test_saved_output_and_added_folders_can_be_used(world):
    added = world.workspace.with_name("added")
    added.mkdir()
    calls = [bash("seq 100000"), bash(f"wc -l {world.home}/*/*/*.txt > {added}/count")]
    assert outcomes(await attended(world, calls, permissions="auto", extra_folders=(added,))) == ["ok", "ok"]
    assert "100000" in (added / "count").read_text()


@pytest.mark.slow
async def test_a_host_port_is_closed_until_it_is_allowed(world):
    port = int(world.vendor.url.rpartition(":")[2])
    assert outcomes(await attended(world, [bash(connect_command(port))], permissions="auto")) == ["error"]
    assert outcomes(
        await attended(world, [bash(connect_command(port))], permissions="auto", host_ports=(port,))
    ) == ["ok"]
    world.env["OTTO_HOST_PORTS"] = f"{port},"
    assert outcomes(await attended(world, [bash(connect_command(port))], permissions="auto")) == ["ok"]


@pytest.mark.parametrize("mode", ["ask", "auto", "full"])
async def test_the_judge_can_run_its_own_test_but_cannot_edit(world, mode):
    (world.workspace / "a.txt").write_text("kept")
    look = Say(calls=[bash(f"{PYTHON} -c 'print(6 * 7)'"), bash("echo changed > a.txt")])
    proof = Proof(
        world, criteria(criterion("answer", "The answer is right")), [look, verdict(mark("yes", 1))]
    )
    events = await attended(world, [], permissions=mode)
    assert events.end["status"] == "checked" and not events.of("approval_request")
    assert "42" in proof.judged[1].results[0] and (world.workspace / "a.txt").read_text() == "kept"


async def test_a_check_runs_inside_the_sandbox(world):
    outside = world.workspace.with_name("outside")
    outside.write_text("mine")
    events = await attended(world, [], permissions="ask", checks=(f"echo x > {outside}; touch ran",))
    assert not events.of("approval_request")
    assert (world.workspace / "ran").exists() and outside.read_text() == "mine"
