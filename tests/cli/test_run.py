"""The `otto run` command: its output, exit codes, signals and recovery from a kill."""

import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from otto.agent.journal import DRAFT_SECONDS
from tests.support.vendor import Call, Fail, Say
from tests.support.waiting import saved_draft_text, until

needs_posix_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def read_until(process, is_done):
    events = []
    for line in process.stdout:
        events.append(json.loads(line))
        if is_done(events):
            return events
    raise AssertionError(process.stderr.read())


def test_the_answer_alone_goes_to_stdout(world):
    world.connect().vendor.script(
        Say("Looking.", calls=[Call("execute_bash", {"command": "echo '[/bold]\x1b[2J' > made"})]),
        Say("list[int] [/bold]\x1b]0;title\x07 漢"),
    )
    done = world.run("run", "go", "--permissions", "full", "--no-verify")
    assert (done.returncode, done.stdout) == (0, "list[int] [/bold] 漢\n")
    assert "execute_bash echo '[/bold]" in done.stderr and "\x1b" not in done.stderr


@pytest.mark.no_verify
def test_json_prints_one_event_a_line_ending_in_turn_end(world):
    world.connect().vendor.script(Say("a\u2028b", usage=(10, 4, 2)))
    done = world.run("--max-calls", "1", "run", "--json", "-", input="\ufeffline one\r\nline two\r\n")
    *_, end = map(json.loads, done.stdout.splitlines())
    assert world.vendor.requests[0].texts == [("user", "line one\nline two")]
    assert (end["type"], end["status"], end["text"], end["calls"]) == ("turn_end", "answered", "a\u2028b", 1)
    assert end["usage"] == {
        "input_tokens": 10,
        "cache_read_tokens": 4,
        "cache_write_tokens": 0,
        "output_tokens": 2,
    }
    assert json.loads(world.run("sessions", "--json").stdout)[0]["id"] == end["session"]


def test_with_nothing_configured_it_says_what_to_set(world):
    done = world.run("run", "hi")
    assert (done.returncode, done.stdout) == (2, "")
    assert "ANTHROPIC_API_KEY" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["run", "hi", "-m", "gpt"], "ENDPOINT:MODEL"),
        (["run", "hi", "-w", "missing"], "does not exist"),
        (["run", "hi", "--max-calls", "0"], "--max-calls"),
        (["run", "hi", "-r", "beef"], "No session"),
        (["run", " "], "empty"),
        ([], "otto run"),
    ],
)
def test_bad_usage_is_explained_and_exits_2(world, arguments, complaint):
    done = world.connect().run(*arguments, stdin=subprocess.DEVNULL)
    assert done.returncode == 2 and complaint in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("name", "text"), [("routes.json", '{\n"pins": {'), ("config.toml", '\ntheme = "ot')]
)
def test_a_file_cut_short_is_named_with_its_line_and_left_alone(world, name, text):
    (world.connect("anthropic").home / name).write_text(text)
    done = world.run("run", "hi")
    assert done.returncode == 2 and f"{name}, line 2" in done.stderr
    assert (world.home / name).read_text() == text


@pytest.mark.slow
def test_a_bad_key_exits_1_and_names_the_variable(world):
    world.connect("anthropic").vendor.key = "another"
    done = world.run("run", "hi")
    assert (done.returncode, done.stdout) == (1, "") and "ANTHROPIC_API_KEY" in done.stderr


@pytest.mark.slow
def test_over_budget_exits_5_with_the_best_answer(world):
    world.connect().vendor.script(Say("So far.", calls=[Call("list_files")]), Fail(503))
    done = world.run("--max-calls", "2", "run", "go")
    assert (done.returncode, done.stdout) == (5, "So far.\n")


@pytest.mark.slow
def test_no_workspace_overrides_workspace_and_add_dir_allows_another_folder(world):
    extra = world.workspace.with_name("extra")
    extra.mkdir()
    (extra / "a").write_text("outside\n")
    read = Say(calls=[Call("read_file", {"path": str(extra / "a")})])
    world.connect().vendor.script(Say("One."), read, Say("Two."))
    world.run("run", "go", "--no-workspace", "-w", "missing")
    world.run("run", "go", "--add-dir", str(extra))
    assert world.vendor.requests[0].tool_names[:3] == ["execute_bash", "recall_memory", "ask_user"]
    assert "outside" in world.vendor.requests[2].results[0]


@needs_posix_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_the_turn_as_cancelled(world, name):
    world.connect().vendor.script(Say("Once upon", then="hang"))
    with world.start("run", "--json", "go") as process:
        read_until(process, lambda events: events[-1]["type"] == "text_delta")
        process.send_signal(getattr(signal, name))
        end = read_until(process, lambda events: events[-1]["type"] == "turn_end")[-1]
        assert (process.wait(), end["status"], end["text"], process.stderr.read()) == (
            130,
            "cancelled",
            "Once upon",
            "",
        )


@pytest.mark.slow
@pytest.mark.no_verify
def test_a_closed_stdout_neither_stops_the_work_nor_prints_a_traceback(world):
    world.connect().vendor.script(
        Say(calls=[Call("write_file", {"path": "made", "content": ""})]), Say("Done.")
    )
    with world.start("run", "--json", "go", "--permissions", "full") as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert (world.workspace / "made").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_an_answer_that_cannot_be_written_is_a_failure(world):
    world.connect().vendor.script(Say("Hello."))
    with Path("/dev/full").open("w") as full:
        done = world.run("run", "hi", capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.slow
def test_a_session_open_elsewhere_can_be_forked(world):
    world.connect().vendor.script(Say("Once upon", then="hang"), Say("Forked."))
    with world.start("run", "--json", "first") as process:
        read_until(process, lambda events: events[-1]["type"] == "text_delta")
        refused = world.run("run", "second", "-r", "last")
        command = refused.stderr.split("copy in a terminal: otto ")[1].split()
        fork = world.run(*command).stdout.strip()
        assert (refused.returncode, world.run("run", "second", "-r", fork).stdout) == (2, "Forked.\n")
        process.kill()


async def test_after_a_kill_a_running_command_is_reported_and_never_run_again(world):
    commands = ("echo x >> count; echo begun; sleep 400", "touch later")
    calls = [Call("execute_bash", {"command": command}) for command in commands]
    world.connect("anthropic").vendor.script(Say(thinking="Hm.", calls=calls), Say("Hello."))
    with world.start("run", "--json", "go", "--permissions", "full") as process:
        read_until(process, lambda events: events[-1]["type"] == "tool_output")
        # Otto promises to keep a killed command's output, except for its last quarter second.
        assert DRAFT_SECONDS < 0.25
        await until(lambda: "begun" in saved_draft_text(world))
        process.kill()
    await world.turn("hi", resume="last")
    running, waiting = world.vendor.requests[1].results
    assert running.startswith("begun\n[interrupted, outcome unknown") and "interrupted" in waiting
    assert (world.workspace / "count").read_text() == "x\n" and not (world.workspace / "later").exists()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
async def test_after_a_kill_at_any_moment_every_printed_event_is_in_the_log(world, seed):
    def respond(request):
        if request.texts[-1][1].endswith("hi"):
            return Say("Hello.")
        call = Call("execute_bash", {"command": f"echo {len(request.results)} >> steps"})
        return Say("Next step.", thinking="Hm.", calls=[call], chunk=3, delay=0.001)

    api = ("anthropic", "responses", "gemini")[seed % 3]
    world.connect(api).vendor.respond = respond
    count = random.Random(seed).randint(1, 80)
    with world.start("run", "--json", "go", "--permissions", "full") as process:
        shown = read_until(process, lambda events: len(events) == count)
        process.kill()
        shown += [json.loads(line) for line in process.stdout if line.endswith("\n")]
    async with world.session(resume="last") as session:
        durable = [event for event in shown if "entry" in event]
        assert session.replay()[: len(durable)] == durable
        assert (await session.run("hi", lambda event: None))["text"] == "Hello."
    steps = world.workspace / "steps"
    ran = steps.read_text().split() if steps.exists() else []
    assert len(ran) == len(set(ran))


@pytest.mark.slow
def test_several_processes_can_start_on_one_new_home(world):
    world.connect().vendor.respond = lambda request: Say("Hello.")
    processes = [world.start("run", f"prompt {number}") for number in range(4)]
    assert [process.communicate() for process in processes] == [("Hello.\n", "")] * 4
    assert len(json.loads(world.run("sessions", "--json").stdout)) == 4
