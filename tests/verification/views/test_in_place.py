"""Without mounts, a test runner's command runs in the workspace, and what it changes is put back."""

import asyncio
import shlex
from dataclasses import replace

import pytest

from otto.core.tools import Access
from otto.snapshots.call_changes import CallChanges
from otto.verification.evidence.views.base import ViewRequest
from otto.verification.evidence.views.choose import views_for
from otto.verification.evidence.views.without_mounts import in_place
from tests.execution.processes import eventually, posix_only
from tests.support import needs
from tests.support.undoing import file_texts
from tests.verification.views.view_rig import probed_python

pytestmark = [pytest.mark.slow, posix_only]

FILES = {"edited": "old", "removed": "old", "moved/file": "old", "notes": "old"}
MESS = {
    "sh": "echo new > edited; rm removed; mv moved there; mkdir -p new/deep; touch new/deep/file",
    "python": probed_python(
        "import os, sqlite3; open('edited', 'w').write('new'); os.remove('removed'); "
        "os.rename('moved', 'there'); os.makedirs('new/deep'); "
        "sqlite3.connect('new/deep/data').execute('create table t (a)')"
    ),
    "node": "node -e "
    + shlex.quote(
        "const fs = require('fs'); fs.writeFileSync('edited', 'new'); fs.unlinkSync('removed'); "
        "fs.renameSync('moved', 'there'); fs.mkdirSync('new/deep', {recursive: true})"
    ),
}


@pytest.fixture
def rig(rig_without_mounts):
    rig_without_mounts.write(FILES)
    rig_without_mounts.tracker.begin_turn()
    return rig_without_mounts


def names_in(rig):
    return sorted(path.name for path in rig.work.iterdir())


async def unlogged_paths(rig):
    changes = CallChanges()
    await rig.tracker.add_background_changes(changes)
    return [change["path"] for change in changes.files]


@pytest.mark.parametrize("reach", ["sandboxed", "unconfined"])
@pytest.mark.parametrize("program", MESS)
async def test_the_commands_changes_are_put_back_and_someone_elses_stay(rig, reach, program):
    if program == "node":
        needs.program("node")
    async with rig.open(reach=reach, may_run_in_place=True) as view:
        assert (view.root, view.is_copy) == (rig.work, False)
        assert await rig.run_in(view, MESS[program]) == ("", 0)
        assert (rig.work / "edited").read_text().strip() == "new"
        rig.write({"notes": "the user's", "draft": "the user's"})
    assert file_texts(rig.work) == FILES | {"notes": "the user's", "draft": "the user's"}
    assert names_in(rig) == ["draft", "edited", "moved", "notes", "removed"]
    assert await unlogged_paths(rig) == []


@pytest.mark.parametrize("program", ["sh", "python"])
async def test_a_cancelled_commands_changes_are_put_back(rig, program):
    run = asyncio.create_task(rig.run(f"{MESS[program]}; sleep 600", may_run_in_place=True))
    await eventually((rig.work / "new/deep").exists)
    run.cancel()
    await asyncio.wait([run])
    assert (file_texts(rig.work), names_in(rig)) == (FILES, ["edited", "moved", "notes", "removed"])
    assert await unlogged_paths(rig) == []


async def test_after_a_long_run_a_change_that_nothing_saw_stays(rig, monkeypatch):
    monkeypatch.setattr(in_place, "MAX_TRIAL_SECONDS", 0)
    await rig.ok(f"{MESS['python']}; touch unseen", reach="unconfined", may_run_in_place=True)
    assert file_texts(rig.work) == FILES | {"unseen": ""}


async def test_new_caches_are_removed_and_older_ones_stay(rig):
    rig.write({".mypy_cache/old": ""})
    command = "mkdir -p .pytest_cache moved/__pycache__ node_modules/.vite; touch .coverage .pytest_cache/x"
    await rig.ok(command, may_run_in_place=True)
    assert names_in(rig) == [".mypy_cache", "edited", "moved", "notes", "removed"]
    assert not (rig.work / "moved/__pycache__").exists()


async def test_a_commands_writes_are_never_taken_for_a_background_jobs(rig):
    # This tells the sandbox's observer which folders to follow.
    assert await unlogged_paths(rig) == []
    await rig.as_worker("touch by-worker")
    async with rig.open(may_run_in_place=True) as view:
        await rig.run_in(view, "touch by-run")
        during = await unlogged_paths(rig)
    assert during + await unlogged_paths(rig) == (["by-worker"] if rig.has_sandbox else [])
    assert (rig.work / "by-worker").exists() and not (rig.work / "by-run").exists()


async def test_other_files_expected_edits_or_a_background_job_lead_to_a_copy(rig):
    async def is_copy(tree=None, **options):
        async with rig.open(tree, may_run_in_place=True, **options) as view:
            return view.is_copy

    old = rig.remember()
    rig.write({"edited": "new"})
    assert (await is_copy(), await is_copy(old), await is_copy(expects_edits=True)) == (False, True, True)
    await rig.execution.executor(Access.INSIDE).spawn("sleep 600", rig.work)
    assert await is_copy()


async def test_with_no_record_of_changes_a_command_simply_runs_in_the_folder(rig):
    views = await views_for(replace(rig.workspace, tracker=None))
    tree = rig.remember()
    async with views.open(ViewRequest(tree=tree, on_disk=tree, reach="sandboxed")) as view:
        assert await rig.run_in(view, "cat notes; touch made") == ("old", 0)
    await views.close()
    assert (rig.work / "made").exists()
