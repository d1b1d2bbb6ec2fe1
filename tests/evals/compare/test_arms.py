"""The ways to name an arm of a comparison, and how its code and features are found."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import otto
from otto.core.errors import ConfigError
from otto.evals.tasks.folders import SUITE
from otto.evals.tasks.scripts import available_sandbox
from tests.support import needs
from tests.support.proof import bash
from tests.support.vendor import Fail, Say
from tests.support.world import KEY, MODELS, OTTO

PACKAGE = Path(otto.__file__).parent.resolve()
PYTHON = shlex.quote(sys.executable)
RIGHT = "print('ANSWER: new')"


def git(folder, *words):
    command = [needs.program("git"), "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def checkouts(rig):
    """Two copies of Otto. The second has another sentence in its prompt, and another module."""
    old, new = (rig.folder / name for name in ("old", "new"))
    for folder in (old, new):
        shutil.copytree(PACKAGE, folder / "otto")
    with (new / "otto/turn/prompts/system.md").open("a") as prompt:
        prompt.write("\nBe diligent.\n")
    (new / "otto/novelty.py").touch()
    return old, new


@pytest.mark.slow
async def test_two_checkouts_each_run_their_own_code_on_a_built_in_task(rig, checkouts):
    world, task = rig.world, "01-fix-median"
    (world.home / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\nOTTO_RETRY_SECONDS=0\n")
    count_tasks = f"ls {checkouts[1]}/otto/evals/tasks/suite | wc -l | sed 's/^ */tasks seen: /'"
    solve = bash(f"{count_tasks}\n{(SUITE / task / 'solution.sh').read_text()}")
    world.vendor.respond = lambda request: (
        solve
        if "Be diligent." in request.system and not request.results
        else Say("Fixed, and the tests pass.")
    )
    sandbox = available_sandbox().name
    permissions = "full" if sandbox == "none" else "auto"
    report = await rig.compare(
        arms=checkouts, only=(task,), model=MODELS["anthropic"], permissions=permissions
    )
    assert [rig.outcomes(report, side) for side in ("before", "after")] == [
        ["wrong"],
        ["correct"],
    ]
    assert report["arms"]["after"]["models"] == [MODELS["anthropic"]] and rig.rows(report, "after")[0]["cost"]
    assert all(report["plan"]["clock"] in request.all_text for request in world.vendor.requests)
    assert sandbox != "bubblewrap" or any(
        "tasks seen: 0" in request.all_text for request in world.vendor.requests
    )
    assert [file.name for file in world.home.iterdir()] == [".env"]


@pytest.mark.slow
async def test_an_otto_is_graded_by_its_result_and_skips_tasks_that_need_features_it_lacks(rig, checkouts):
    replies = {"stale": Say("ANSWER: old", usage=(9, 0, 9)), "down": Fail(401), "novel": Say("ANSWER: new")}
    vendor = rig.world.connect().vendor
    vendor.respond = lambda request: next(
        reply for word, reply in replies.items() if f"Do: {word}" in request.all_text
    )
    file = rig.write_questions(
        "stale", "down", {"do": "novel", "requires": ["module:otto.novelty", "--max-calls"]}
    )
    report = await rig.compare(file, arms=(checkouts[0], rig.arms[1]))
    assert rig.outcomes(report, "before") == [
        "stale",
        "operational_failure",
        "revision_unsupported",
    ]
    assert not any("Do: novel" in request.all_text for request in vendor.requests)
    comparison = await rig.plan(file, arms=checkouts, out=rig.folder / "other")
    features = [arm.features for arm in comparison.arms.values()]
    assert features == [("--max-calls",), ("--max-calls", "module:otto.novelty")]


@pytest.mark.slow
async def test_a_console_script_and_a_module_are_known_as_the_same_package(rig):
    arms = (shlex.quote(OTTO), f"{PYTHON} -X utf8 -m otto run")
    with pytest.raises(ConfigError, match="same code in the same way") as refusal:
        await rig.plan(rig.write_questions(RIGHT), arms=arms)
    assert str(PACKAGE) in str(refusal.value)


@pytest.mark.slow
async def test_a_copy_counts_as_the_same_arm_unless_its_arguments_differ(rig):
    shutil.copy(rig.folder / "before.py", rig.folder / "after.py")
    file = rig.write_questions(RIGHT)
    with pytest.raises(ConfigError, match="pass --same"):
        await rig.plan(file)
    report = await rig.compare(file, same=True)
    assert "The arms run the same code, so any difference is noise." in report["cautions"]
    report = await rig.compare(
        file,
        arms=(rig.arms[0], f"{rig.arms[1]} -x"),
        out=rig.folder / "x",
    )
    assert "The arms run the same code with other settings." in report["cautions"]


async def test_an_arm_is_recorded_with_its_commit_and_whether_it_is_dirty(rig):
    git(rig.folder, "init", "-q")
    git(rig.folder, "add", "before.py", "after.py")
    git(rig.folder, "commit", "-qm", "Begin", "--no-gpg-sign")
    with (rig.folder / "after.py").open("a") as script:
        script.write("# Edited.\n")
    arms = (await rig.plan(rig.write_questions(RIGHT))).report()["arms"]
    commit = git(rig.folder, "rev-parse", "HEAD")
    assert [(arm["commit"], arm["dirty"]) for arm in arms.values()] == [(commit, False), (commit, True)]


async def test_a_toml_file_describes_another_agent_and_the_prompt_stays_one_argument(rig):
    (folder := rig.folder / "agent/login").mkdir(parents=True)
    (folder / "name").write_text("me")
    (folder.parent / "cli.py").write_text(
        "import json, os, pathlib, sys\n"
        "seen = [*sys.argv[1:], os.environ['TONE'], (pathlib.Path.home() / 'name').read_text()]\n"
        "print(json.dumps({'text': 'decoy', 'final': {'words': json.dumps(seen)}}))\n"
    )
    (spec := folder.parent / "agent.toml").write_text(
        f"\ufeffcommand = {json.dumps([sys.executable, 'cli.py', '--model={model_name}', '{prompt}'])}\r\n"
        'answer = "final.words"\nhome = "login"\nfeatures = ["Web"]\nenv.TONE = "dry"\n'
        f"probes.sight = {json.dumps(f'{PYTHON} -c exit(0)')}\n"
        f"probes.smell = {json.dumps(f'{PYTHON} -c exit(1)')}\n",
        "utf-8",
    )
    odd = "'a' \"b\" $HOME {model}"
    file = rig.write_questions({"do": odd, "requires": ["web", "sight"]}, {"requires": "smell"})
    with pytest.raises(ConfigError, match="Name one with --model"):
        await rig.plan(file, arms=(rig.arms[0], spec))
    report = await rig.compare(file, arms=(rig.arms[0], spec), model="local:tiny")
    ran, unsupported = rig.rows(report, "after")
    model, prompt, *rest = json.loads(ran["answer"])
    assert (model, odd in prompt, rest) == ("--model=tiny", True, ["dry", "me"])
    assert unsupported["outcome"] == "revision_unsupported" and rig.calls() == []
    assert (report["paired"]["pairs"], report["paired"]["apart"]) == (0, 2)


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ("", "command is empty"),
        ("no-such-agent go", "no program `no-such-agent`"),
        ("agent 'go", "Check its quotes"),
        ("none.toml", "no file none.toml"),
        ("bad.toml", "Did you mean `command`"),
        (".", "neither a checkout"),
        (f"{PYTHON} -m no_such_agent", "has no module"),
    ],
)
async def test_an_arm_that_cannot_run_is_refused_before_any_call(rig, monkeypatch, arm, message):
    monkeypatch.chdir(rig.folder)
    Path("bad.toml").write_text('comand = "x"')
    with pytest.raises(ConfigError, match=message):
        await rig.plan(rig.write_questions(RIGHT), arms=(rig.arms[0], arm))
    assert not rig.out.exists()
