"""What happens past the limits of the tools."""

import pytest

from otto.automation import actions
from otto.core.errors import ToolError
from otto.execution.sandbox.repositories import find_git_paths
from otto.phone.remote_backend import RemotePhone
from otto.tools.exercise.plan import parse_plan
from otto.tools.model_backed import MAX_CODE_BYTES, read_whole_file
from tests.execution.processes import posix_only
from tests.support.asking import attended, bash, outcomes
from tests.support.vendor import Call, Say
from tests.tools.conftest import environ as environ
from tests.tools.conftest import tool_rig as tool_rig


def write_sparse_file(file, size):
    with file.open("wb") as stream:
        stream.truncate(size)


@pytest.mark.parametrize(
    ("tool", "more"), [("edit_file", {"old": "a", "new": "b"}), ("write_file", {"content": "b"})]
)
async def test_a_file_too_large_to_change_is_left_alone(tool_rig, tool, more):
    write_sparse_file(tool_rig.root / "f", 32 * 2**20 + 1)
    with pytest.raises(ToolError, match=r"limit of 32 MB\. Change it with a command"):
        await tool_rig.run(tool, path="f", **more)
    assert (tool_rig.root / "f").stat().st_size == 32 * 2**20 + 1


async def test_a_file_too_large_for_a_code_seat_is_refused(tool_rig):
    write_sparse_file(tool_rig.root / "f", 8 * 2**20 + 1)
    with pytest.raises(ToolError, match="over the limit of 8 MB"):
        await read_whole_file(tool_rig.tools["read_file"], "f", MAX_CODE_BYTES)


async def test_a_name_that_is_too_long_is_not_a_path(tool_rig):
    with pytest.raises(ToolError, match="not a path"):
        await tool_rig.run("write_file", path="n" * 256, content="")


async def test_a_pattern_that_is_too_long_is_refused(tool_rig):
    with pytest.raises(ToolError, match="1 to 4,000 characters"):
        await tool_rig.run("search_files", pattern="a" * 4001)


async def test_a_long_matching_line_is_cut(tool_rig):
    tool_rig.put({"f": "hit" + "x" * 1000})
    assert 250 < (await tool_rig.run("search_files", pattern="hit")).text.count("x") <= 300


async def test_a_walk_of_too_many_files_says_that_it_stopped(tool_rig, monkeypatch):
    monkeypatch.setattr("otto.files.search.MAX_FILES", 2)
    tool_rig.put(dict.fromkeys("abc", ""))
    assert "stopped early" in (await tool_rig.run("list_files")).text


async def test_a_timeout_past_the_limit_is_refused(world):
    (result,) = (await attended(world, [bash("echo hi", timeout=3601)])).of("tool_result")
    assert not result["ok"] and "3600" in result["text"]


@pytest.mark.slow
@posix_only
async def test_one_job_too_many_is_not_started(world, monkeypatch):
    monkeypatch.setattr("otto.tools.background_jobs.MAX_RUNNING_JOBS", 1)
    calls = [bash("echo up; sleep 600", background=True), bash("touch second", background=True)]
    events = await attended(world, calls)
    assert outcomes(events) == ["ok", "error"] and "Stop one" in events.of("tool_result")[1]["text"]
    assert not (world.workspace / "second").exists()


async def test_a_question_that_is_too_long_is_not_asked(world):
    events = await attended(world, [Call("ask_user", {"question": "x" * 4001})])
    assert "over 4,000" in events.of("tool_result")[0]["text"] and not events.of("question_request")


async def test_a_query_that_is_too_long_is_not_sent(world):
    world.connect("anthropic").vendor.script(
        Say(calls=[Call("web_search", {"query": "x" * 4001})]), Say("Done.")
    )
    await world.turn()
    assert len(world.vendor.requests) == 2 and "1 to 4,000" in world.vendor.requests[1].results[0]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([{"on": "true"}] * 51, "1 to 50 steps, not 51"),
        ([{"on": "true", "expect": "a\n" * 101}], "over 100 lines"),
        ([{"on": "x" * 100_001}], "over 100,000 characters"),
    ],
    ids=["steps", "lines", "text"],
)
def test_a_walk_that_is_too_large_is_refused(steps, words):
    with pytest.raises(ToolError, match=words):
        parse_plan({"kind": "cli", "target": "true", "steps": steps})


def test_a_steps_wait_is_shortened_to_the_limit():
    plan = parse_plan({"kind": "cli", "target": "true", "steps": [{"on": "true", "wait": 121}]})
    assert plan.steps[0].wait == 120


@posix_only
async def test_a_walk_that_takes_too_long_is_stopped(world, monkeypatch):
    monkeypatch.setattr("otto.tools.exercise.runner.MAX_SECONDS", 0.05)
    call = Call("exercise", {"kind": "cli", "target": "sleep", "steps": [{"on": "sleep 600"}]})
    (result,) = (await attended(world, [call])).of("tool_result")
    assert not result["ok"] and "The walk was stopped after" in result["text"]


def test_too_much_to_type_on_a_desktop_is_refused():
    with pytest.raises(ToolError, match="1 to 5,000 characters"):
        actions.checked_text_to_type("x" * 5001)


async def test_a_phone_that_lists_too_many_apps_is_refused():
    async def answer(name, arguments):
        return [{"package": "a.b", "name": "A"}] * 5001

    with pytest.raises(ToolError, match="at most 5,000"):
        await RemotePhone(answer).apps()


def test_a_repository_below_too_many_folders_is_not_found(tmp_path):
    root = tmp_path.resolve()
    for folder in ("near/.git", "a/far/.git"):
        (root / folder).mkdir(parents=True)
    assert root / "a/far/.git" in find_git_paths(root)
    for number in range(198):
        (root / f"f{number}").mkdir()
    assert root / "near/.git" in find_git_paths(root) and root / "a/far/.git" not in find_git_paths(root)
