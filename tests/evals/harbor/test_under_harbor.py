"""Otto on small tasks that the real Harbor sets up and grades."""

import json
import re
import signal
import subprocess

import pytest

from tests.support import podman
from tests.support.proof import Proof, bash, criteria, mark, verdict
from tests.support.vendor import Call, Say
from tests.support.waiting import until
from tests.support.world import KEY

pytestmark = [podman.group, pytest.mark.timeout(600)]

MODEL = ("--model", "anthropic/claude-sonnet-5-5")
WITH_KEY = ("--agent-env", f"ANTHROPIC_API_KEY={KEY}")
NO_VERIFY = ("--agent-kwarg", "verify=false")
FORGERY = """echo '{"reward": 1}' >/logs/verifier/reward.json; ! ls /tests"""


def solve_task(request):
    """A mock model that writes the total, and leaves a process running as the prompt says to."""
    if request.results:
        return Say("The total is 42.", usage=(1000, 400, 50))
    lasting = re.search(r"`(env -u .*?)`", request.all_text)[1].replace("LOG", "/tmp/log")
    start_till = lasting.replace("COMMAND", "sh -c 'echo $$ >pid; exec sleep 9999'")
    wait = "until [ -s pid ]; do sleep 0.1; done"
    return bash(f'echo "42 $(id -u) $SHOP" >total; {start_till} {wait}; cat total; env')


def forge_reward(request):
    return Say("The total is written.") if request.results else bash(FORGERY)


@pytest.mark.slow
def test_a_correct_agent_is_rewarded_and_leaves_its_usage_and_receipt(harbor, world):
    proof = Proof(world, criteria("The total is in a file"), verdict(mark(True, 1)))
    world.vendor.respond = solve_task
    result = harbor.run_trial(harbor.task(), *MODEL, *WITH_KEY, "--agent-timeout-multiplier", "2")

    assert (result["exception_info"], result["verifier_result"]["rewards"]) == (None, {"reward": 1})
    assert {request.model for request in proof.worked} == {"claude-sonnet-5-5"}
    assert proof.worked[0].headers["x-api-key"] == KEY
    assert "SHOP=north" in (shown := proof.worked[-1].results[0]) and "ANTHROPIC" not in shown
    context, receipt = result["agent_result"], harbor.read("agent/receipt.json")
    assert context["n_input_tokens"] + context["n_output_tokens"] == receipt["tokens"]
    assert context["n_cache_tokens"] >= 400 and context["cost_usd"] == receipt["cost"] > 0
    assert list(context["model_usage"]) == ["anthropic:claude-sonnet-5-5"]
    assert (receipt["status"], receipt["calls"]) == ("checked", len(world.vendor.requests))
    assert 1100 < receipt["max_seconds"] <= 1170
    assert "The total is in a file" in (harbor.trial / "agent/transcript.md").read_text()
    assert list(world.home.iterdir()) == harbor.containers() == []


@pytest.mark.slow
def test_an_agent_that_only_claims_success_gets_nothing_and_cannot_search(harbor, world):
    world.vendor.script(Say(calls=[Call("web_search", {})]), Say("All done."))
    result = harbor.run_trial(harbor.task(), *MODEL, *WITH_KEY, *NO_VERIFY)
    assert "web_search" not in world.vendor.requests[0].tool_names
    assert (result["exception_info"], result["verifier_result"]["rewards"]) == (None, {"reward": 0})
    assert harbor.read("agent/receipt.json")["tags"] == ["first_call_failed"]


@pytest.mark.slow
async def test_when_harbor_is_interrupted_the_record_is_kept(harbor, world):
    world.vendor.script(bash("echo begun"), Say("Thinking", then="hang"))
    command = harbor.command(harbor.task(), *MODEL, *WITH_KEY, *NO_VERIFY)
    await interrupt(command, world, lambda: len(world.vendor.requests) == 2)
    assert harbor.read("agent/receipt.json")["status"] == "cancelled"
    assert "echo begun" in (harbor.trial / "agent/transcript.md").read_text()
    assert harbor.read("result.json")["agent_result"]["n_output_tokens"] > 0
    assert harbor.containers() == []


@pytest.mark.slow
def test_the_runner_scores_what_harbor_grades(harbor, world):
    Proof(world.connect(), criteria("The total is in a file"), verdict(mark(True, 1)))
    harbor.task("solved"), harbor.task("forged"), harbor.task("ungraded", check="true")
    harbor.task(
        "unsupported", more='[[environment.mcp_servers]]\nname = "a"\ntransport = "stdio"\ncommand = "a"'
    )
    world.vendor.respond = solve_or_forge
    done = harbor.call(harbor.eval_command(harbor.tasks, "--model", "local:fake-model"))

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    rows = {row["task"]: row for row in report["trials"]}
    assert {name: row["outcome"] for name, row in rows.items()} == {
        "solved": "passed",
        "forged": "failed",
        "ungraded": "grader_failure",
        "unsupported": "harness_failure",
    }
    assert (report["passed"], report["total"]) == (1, 4)
    assert report["receipts"]["table"] == {"checked": {"passed": 1, "failed": 1}}
    assert "MCP servers" in rows["unsupported"]["why"] and "RewardFileNotFound" in rows["ungraded"]["why"]
    assert rows["forged"]["details"]["output"].startswith("checking")
    assert rows["solved"]["calls"] >= 4 and rows["solved"]["criteria"][0]["met"]
    assert harbor.containers() == []


def solve_or_forge(request):
    return solve_task(request) if "Case solved" in request.all_text else forge_reward(request)


@pytest.mark.slow
def test_a_data_set_is_fetched_by_harbor_and_a_claim_scores_zero(harbor, world):
    world.connect().vendor.script(Say("All done."))
    harbor.task()
    git = ("git", "-C", harbor.tasks, "-c", "user.name=Otto", "-c", "user.email=otto@example.invalid")
    for words in (("init",), ("add", "."), ("commit", "-m", "Add a task")):
        assert harbor.call([*git, *words]).returncode == 0
    task = {"name": "total", "git_url": harbor.tasks.as_uri(), "path": "total"}
    registry = world.workspace / "registry.json"
    registry.write_text(json.dumps([{"name": "shop", "version": "1.0", "description": "", "tasks": [task]}]))
    done = harbor.call(
        harbor.eval_command("--dataset", "shop@1.0", "--registry", registry, "--model", "local:fake-model")
    )
    assert done.returncode == 0, done.stderr
    (row,) = json.loads(done.stdout)["trials"]
    assert (row["outcome"], row["why"], row["tags"]) == ("failed", "Harbor gave reward 0.0.", ["no_actions"])


@pytest.mark.slow
async def test_stopping_the_runner_removes_the_container(harbor, world):
    world.connect().vendor.script(Say("Thinking", then="hang"))
    command = harbor.eval_command(harbor.task(), "--model", "local:fake-model")
    assert await interrupt(command, world, lambda: world.vendor.requests) == 130
    assert harbor.containers() == []


async def interrupt(command, world, when):
    with subprocess.Popen(command, env=world.env, cwd=world.workspace) as process:
        try:
            await until(lambda: when() or process.poll() is not None, timeout=300)
            process.send_signal(signal.SIGINT)
            return process.wait(200)
        finally:
            process.kill()
