"""Starting, reading and stopping background jobs with `execute_bash`."""

import re
import sys
from shlex import quote

import pytest

from otto.execution.sandbox.backends import find_backend
from tests.execution.processes import eventually, is_running, posix_only
from tests.support import needs
from tests.support.asking import attended, bash
from tests.support.chat import open_chat
from tests.support.vendor import Call, Say

pytestmark = posix_only

UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture(autouse=True)
def job_timing(monkeypatch):
    monkeypatch.setattr("otto.tools.execute_bash.START_SECONDS", 60)
    monkeypatch.setattr("otto.execution.jobs._QUIET_SECONDS", 0.01)


async def tool_results(world, *calls, **options):
    return (await attended(world, calls, **options)).of("tool_result")


@pytest.mark.parametrize("ending", ["", " &"])
async def test_later_output_and_the_exit_can_be_read(world, ending):
    job = bash(f"echo up; {{ {UNTIL_GO}; echo later; exit 3; }}{ending}", background=True)
    results = await tool_results(world, job, bash("read", job=1), bash("touch go"), bash("wait", job=1))
    assert results[0]["text"] == "up\nJob 1 is running."
    assert results[1]["text"] == "Job 1 is running, with no new output."
    assert results[3]["text"].startswith("later\nJob 1 has exited with code 3.") and not results[3]["ok"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "full"])
async def test_the_port_of_a_silent_server_is_reported_and_can_be_browsed(world, mode, monkeypatch):
    if mode == "auto" and find_backend(world.env, "bubblewrap").name != "bubblewrap":
        needs.missing("bubblewrap doesn't work here")
    monkeypatch.setattr("otto.automation.web.chromium.find_on_host", lambda environ: None)
    (world.workspace / "index.html").write_text("Served from here")
    serve = bash(
        f"{quote(sys.executable)} -m http.server --bind 127.0.0.1 0 >/dev/null 2>&1", background=True
    )

    def respond(request):
        if len(request.results) > 1:
            return Say("Done.")
        return Say(calls=[Call("browse", {"url": re.search(r"listening: (\S+)\.", request.results[0])[1]})])

    world.connect().vendor.script(Say(calls=[serve]))
    world.vendor.respond = respond
    await world.turn(permissions=mode)
    assert "Served from here" in world.vendor.requests[-1].results[1]


@pytest.mark.full_permissions
async def test_a_job_can_be_stopped_and_the_rest_end_with_the_session(world):
    job = bash("echo $$; exec sleep 600", background=True)
    results = await tool_results(world, job, job, bash("stop", job=1), bash("read", job=7), bash("ls", job=2))
    assert results[2]["text"] == "Job 1 is stopped."
    assert "There is no job 7" in results[3]["text"] and "Running: 2 (echo" in results[3]["text"]
    assert "must be read, wait or stop" in results[4]["text"]
    await eventually(lambda: not any(is_running(int(result["text"].split()[0])) for result in results[:2]))


@pytest.mark.slow
async def test_job_numbers_are_not_reused_after_a_resume(world):
    job = bash("echo up; sleep 600", background=True)
    await tool_results(world, job)
    results = await tool_results(world, job, bash("stop", job=1), resume="last")
    assert "Job 2 is running" in results[0]["text"] and "jobs end with their session" in results[1]["text"]


async def test_a_job_that_began_before_an_edit_does_not_count_as_a_check(world):
    job = bash(f"echo up; {UNTIL_GO}; sh -c true", background=True)
    edit = Call("write_file", {"path": "go", "content": ""})
    last = (await tool_results(world, job, edit, bash("wait", job=1)))[-1]
    assert "Code has changed since it began" in last["text"]
    assert last["exit_code"] is None and "ran" not in last


async def test_only_the_end_of_a_flood_is_kept(world):
    job = bash(f"echo up; {UNTIL_GO}; seq 1 300000", background=True)
    last = (await tool_results(world, job, bash("touch go"), bash("wait", job=1)))[-1]
    assert "earlier bytes were not kept" in last["text"] and "300000" in last["text"]


@pytest.mark.slow
async def test_jobs_show_on_screen_and_the_user_can_stop_one(world):
    job = bash("echo [b]up; sleep 600", background=True)
    world.connect().vendor.script(Say(calls=[job]), Say("Up."), Say(calls=[bash("true")]), Say("Gone."))
    async with open_chat(world) as chat:
        await chat.say("serve")
        await chat.expect("1 job: echo [b]up; sleep 600")
        await chat.idle()
        await chat.say("/jobs")
        await chat.expect("Choose one to stop it")
        await chat.press("home", "enter")
        await chat.expect_no("1 job:")
        await chat.idle()
        await chat.say("and now?")
        await chat.expect("Gone.")
    assert "was stopped by the person" in world.vendor.requests[-1].results[-1]
