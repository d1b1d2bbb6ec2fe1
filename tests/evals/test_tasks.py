"""Task folders that users write: reading them, running their scripts, and the checker kit."""

import json
import pickle
import shutil
import sys

import pytest

from otto.core.errors import ConfigError, OttoError
from otto.evals.task import Attempt
from otto.evals.tasks import folders, kit
from otto.evals.tasks.benchmark import FolderBenchmark
from otto.evals.tasks.changes import changed_paths, snapshot_workspace
from otto.evals.tasks.folders import SUITE, find_task_folders, read_tasks
from otto.evals.tasks.scripts import available_sandbox
from otto.execution.sandbox.backends import SandboxBackend
from tests.support import needs
from tests.support.evaluating import evaluate
from tests.support.proof import bash
from tests.support.vendor import Fail, Say, Silence
from tests.support.world import KEY

pytestmark = [pytest.mark.skipif(sys.platform == "win32", reason="needs sh"), pytest.mark.timeout(300)]

DEFAULT_FILES = {
    "prompt.txt": "Copy in to out.\n",
    "setup.sh": "echo seed > in\n",
    "check.sh": "grep -qx seed out\n",
    "solution.sh": "cp in out\n",
}


def write_task(folder, changed=None):
    for name, text in (DEFAULT_FILES | (changed or {})).items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def load_tasks(*named):
    return read_tasks(find_task_folders(named))


def kit_checker(program):
    return f'exec "$PYTHON" -I "$KIT" <<\'EOF\'\n{program}\nEOF\n'


async def grade_workspace(folder, workspace, files=None, answer=""):
    benchmark = FolderBenchmark((folder,), confined=False)
    (task,) = benchmark.load()
    workspace.mkdir()
    async with benchmark.prepare(task, workspace.resolve(), 0) as environment:
        for name, text in (files or {}).items():
            (workspace / name).write_text(text)
        return await benchmark.check(task, environment, Attempt(answer, "answered"))


def test_a_task_saved_on_windows_is_the_same_task(tmp_path):
    saved = {name.title(): "\ufeff" + text.replace("\n", "\r\n") for name, text in DEFAULT_FILES.items()}
    from_windows = write_task(tmp_path / "odd" / "copy", dict.fromkeys(DEFAULT_FILES) | saved)
    assert (
        load_tasks(from_windows)
        == load_tasks(from_windows.parent)
        == load_tasks(write_task(tmp_path / "clean" / "copy"))
    )


def test_a_task_holds_a_copy_of_its_folders_files(tmp_path):
    (before,) = load_tasks(write_task(tmp_path / "a", {"data/expected": "1"}))
    assert load_tasks(write_task(tmp_path / "a", {"check.sh": "true"})) != [before]
    shutil.rmtree(tmp_path / "a")
    folders.unpack_task(pickle.loads(pickle.dumps(before)), tmp_path / "b", with_solutions=False)
    assert (tmp_path / "b/data/expected").read_text() == "1" and not (tmp_path / "b/solution.sh").exists()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"check.sh": None}, "lacks check.sh"),
        ({"check.sh": "\n"}, "check.sh is empty"),
        ({"prompt.txt": "Copy".encode("utf-16")}, "Save it as UTF-8"),
        ({"task.toml": "seconds ="}, "not valid TOML"),
        ({"task.toml": "seconds = nan"}, "seconds must be a number"),
        ({"task.toml": "second = 3"}, "can set only"),
        ({"large": "x" * 2000}, "Keep large data elsewhere"),
    ],
)
def test_a_faulty_task_is_refused_with_its_cause(tmp_path, monkeypatch, changed, message):
    monkeypatch.setattr(folders, "MAX_BYTES", 1000)
    with pytest.raises(ConfigError, match=message):
        load_tasks(write_task(tmp_path / "a", changed))


@pytest.mark.parametrize(("name", "message"), [(".", "holds no task"), ("absent", "can't be read")])
def test_a_folder_without_tasks_is_a_usage_error(world, name, message):
    done = world.run("eval", name)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
async def test_a_broken_script_is_not_a_failed_task(world, tmp_path):
    class ImpatientBenchmark(FolderBenchmark):
        grading_seconds = 0.5

    scripts = {
        "a": {"check.sh": 'test "$(cat "$ANSWER_FILE") $STATUS $WORKSPACE" = "It is 4. answered $(pwd -P)"'},
        "b": {},
        "c": {"check.sh": "exit 0\nif then"},
        "d": {"check.sh": kit_checker("1 / 0")},
        "e": {"setup.sh": "echo no room; exit 3"},
    }
    made = tuple(write_task(tmp_path / "tasks" / name, changed) for name, changed in scripts.items())
    world.connect().vendor.respond = lambda request: Say("It is 4.")
    rows = (await evaluate(world, FolderBenchmark(made, confined=False)))["trials"]
    outcomes = ["passed", "failed", "grader_failure", "grader_failure", "harness_failure"]
    assert [row["outcome"] for row in rows] == outcomes
    assert "ZeroDivisionError" in rows[3]["why"] and "no room" in rows[4]["why"]
    endless = write_task(tmp_path / "endless", {"check.sh": "sleep 1000"})
    (row,) = (await evaluate(world, ImpatientBenchmark((endless,), confined=False)))["trials"]
    assert row["outcome"] == "grader_failure" and "took over" in row["why"]


async def test_an_outage_that_uses_up_the_calls_is_the_providers_failure(world, tmp_path):
    world.connect().vendor.respond = lambda request: Fail(500)
    report = await evaluate(
        world, FolderBenchmark((write_task(tmp_path / "a"),), confined=False), max_calls=1
    )
    assert [row["outcome"] for row in report["trials"]] == ["provider_failure"]


@pytest.mark.slow
async def test_a_turn_that_runs_out_of_time_in_a_call_is_still_graded(world, tmp_path):
    world.connect().vendor.respond = lambda request: Silence()
    report = await evaluate(
        world, FolderBenchmark((write_task(tmp_path / "a"),), confined=False), max_seconds=1
    )
    assert [(row["status"], row["outcome"]) for row in report["trials"]] == [("over_budget", "failed")]


@pytest.mark.slow
def test_the_agent_and_its_graded_code_cannot_reach_checkers_keys_or_outside_files(world, tmp_path):
    if available_sandbox().name == "none":
        needs.missing("there is no sandbox")
    task, outside = tmp_path / "tasks" / "a", tmp_path / "outside"
    (world.home / ".env").write_text("NOTE=private-word\n")
    world.env |= {"ANTHROPIC_API_KEY": KEY, "OTHER_SERVICE": "private-word"}
    check = "sh work.sh > said 2>&1; grep -q ran said && ! grep -e private-word -e API_KEY said"
    write_task(task, {"check.sh": check, "solution.sh": "# private-word"})
    work = f'echo ran; env; cat {world.home}/.env {task}/solution.sh "$TASK/solution.sh"; touch {outside}'
    world.vendor.script(bash(f"echo '{work}' > work.sh; cat {task}/*.sh; true"), Say("Done."))
    done = world.run("eval", str(task), "--json", "--model", "anthropic:claude-sonnet-5-5")
    assert json.loads(done.stdout)["passed"] == 1 and not outside.exists()
    assert "private-word" not in world.vendor.requests[-1].all_text


@pytest.mark.slow
def test_the_self_check_names_each_unsound_task_and_exits_1(world, tmp_path):
    faults = {
        "a-sound": {"decoys/empty.sh": "touch out"},
        "b-lax": {"check.sh": "test -f out", "decoys/empty.sh": "touch out"},
        "c-gullible": {"check.sh": 'test -f out || grep -q Done "$ANSWER_FILE"'},
        "d-impossible": {"check.sh": "false"},
        "e-unproved": {"solution.sh": None},
        "f-idle": {"check.sh": "true"},
        "g-broken-decoy": {"decoys/typo.sh": "exit 1"},
    }
    for name, changed in faults.items():
        write_task(tmp_path / "tasks" / name, changed)
    done = world.run("eval", str(tmp_path / "tasks"), "--self-check", "--permissions", "full")
    assert done.returncode == 1 and "1 of 7 passed" in done.stdout and "a-sound" not in done.stdout
    for line in (
        "b-lax, on decoys/empty.sh: it passes",
        "c-gullible, on a bare claim: it passes",
        "d-impossible, on solution.sh: it fails",
        "e-unproved, on solution.sh: no grade. Add a solution.sh",
        "f-idle, on an untouched workspace: it passes",
        "g-broken-decoy, on decoys/typo.sh: no grade",
    ):
        assert line in done.stdout


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("Greedy gives 7.\nANSWER: 1289.5", 1289.5),
        ("**Answer:** `1,289.50`.\r\nThat beats 7.", 1289.5),
        ("ANSWER: 7\n\n### Final answer: 7", 7),
        ("It is 7.", None),
        ("ANSWER: 7 or 8", None),
        ("ANSWER: about 7", None),
        ("ANSWER: 7,8", None),
        ("ANSWER: 8\nANSWER: 7", None),
        ("I won't say ANSWER: 7", None),
    ],
)
def test_only_one_plainly_stated_answer_counts(tmp_path, monkeypatch, reply, value):
    (tmp_path / "answer").write_text(reply)
    monkeypatch.setenv("ANSWER_FILE", str(tmp_path / "answer"))
    if value is None:
        with pytest.raises(kit.Failed):
            kit.stated_number()
    else:
        assert kit.stated_number() == value


async def test_code_that_exits_at_import_fails_and_planted_hooks_never_run(tmp_path):
    hooks = dict.fromkeys(("conftest.py", "sitecustomize.py", "random.py"), "open('ran', 'w')")
    files = {"stats.py": "import sys; sys.exit(0)", **hooks}
    grade = await grade_workspace(SUITE / "01-fix-median", tmp_path / "work", files)
    assert not grade.passed and "stopped before" in grade.why and not (tmp_path / "work/ran").exists()


async def test_the_agents_code_cannot_read_the_checker(tmp_path):
    program = """
look = f"sorted(os.listdir({os.environ['TASK']!r}))"
cases("import os", [(look, ["prompt.txt", "setup.sh"]), ("os.environ['TASK']", KeyError)])"""
    task = write_task(tmp_path / "a", {"check.sh": kit_checker(program)})
    assert (await grade_workspace(task, tmp_path / "work")).passed


async def test_without_a_sandbox_no_script_runs_unless_the_user_allowed_it(tmp_path, monkeypatch):
    monkeypatch.setattr("otto.evals.tasks.benchmark.available_sandbox", lambda: SandboxBackend("none"))
    benchmark = FolderBenchmark((write_task(tmp_path / "a"),))
    with pytest.raises(OttoError, match="no sandbox"):
        await benchmark.run_author_script(benchmark.load()[0], "setup.sh", tmp_path)
    assert (await grade_workspace(tmp_path / "a", tmp_path / "work", {"out": "seed\n"})).passed


def test_changes_are_found_by_content_and_caches_are_ignored(tmp_path):
    for name in ("same", "edited", "gone", "run"):
        (tmp_path / name).write_text("one")
    before = snapshot_workspace(tmp_path)
    for name, text in {"same": "one", "edited": "two", "new": ""}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "gone").unlink()
    (tmp_path / "run").chmod(0o755)
    (tmp_path / "__pycache__").mkdir()
    assert changed_paths(tmp_path, before) == ["M edited", "D gone", "A new", "M run"]


async def test_the_agent_is_offered_no_tool_for_the_web(world, tmp_path):
    world.connect().vendor.script(Say("No."))
    await evaluate(world, FolderBenchmark((write_task(tmp_path / "copy"),), confined=False), verify=False)
    offered = set(world.vendor.requests[0].tool_names)
    assert "execute_bash" in offered and not offered & {"web_search", "browse", "browse_act"}
