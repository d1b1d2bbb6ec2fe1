"""Restoring recorded changes, and the conflicts that stop a restore from losing work."""

import itertools
import os
import random
import time

import pytest

from otto.snapshots.change_format import net_changes
from otto.snapshots.restore import safe_path
from tests.snapshots.random_scripts import random_script
from tests.support.needs import THOROUGH


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(200 if THOROUGH else 8))
async def test_random_commands_are_undone_and_redone_exactly(project, seed):
    rng = random.Random(seed)
    project.sh(random_script(rng, 20))
    before, changes = project.tree_state(), []
    for _ in range(3):
        changes += (await project.call(random_script(rng, 7))).files
    after = project.tree_state()
    undone = project.restore(changes)
    assert (project.tree_state(), undone.skipped) == (before, [])
    assert net_changes([*changes, *undone.files]) == []
    assert project.restore(changes) == ([], [])
    project.restore(changes, "after")
    assert project.tree_state() == after


async def test_a_new_file_is_not_taken_for_an_old_one_though_the_file_clock_lags(project, monkeypatch):
    ahead = time.time_ns() + 200_000_000
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: ahead)
        project.tracker.begin_turn()
    files = (await project.call("echo 1 > new")).files
    assert project.restore(files).skipped == [] and project.tree_state() == {}


async def test_a_new_folder_that_gets_a_deleted_ones_inode_is_not_taken_for_it(project):
    project.sh("mkdir old")
    files = (await project.call("rmdir old; mkdir new; mkdir new/node_modules")).files
    project.restore(files)
    assert list((project.root / "old").iterdir()) == []


class Killed(BaseException):
    pass


@pytest.mark.slow
async def test_a_restore_killed_at_any_point_can_be_run_again(project, monkeypatch):
    project.sh("mkdir d; echo 1 > d/a; chmod 550 d; echo 2 > f; echo 3 > g")
    before = project.tree_state()
    files = (await project.call("chmod 700 d; rm -r d f; echo 4 > d; mkdir f; ln -s g f/l; echo 5 > g")).files
    for calls_before_kill in itertools.count():
        left = [calls_before_kill]

        def counting_down_to_a_kill(real, left=left):
            def call(*arguments, **options):
                left[0] -= 1
                if left[0] < 0:
                    raise Killed
                return real(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("replace", "unlink", "rmdir", "mkdir", "chmod"):
                patch.setattr(os, name, counting_down_to_a_kill(getattr(os, name)))
            try:
                project.restore(files)
                break
            except Killed:
                pass
        assert project.restore(files).skipped == []
        assert project.tree_state() == before
        project.restore(files, "after")
    assert calls_before_kill > 5


async def test_a_later_edit_is_skipped_unless_forced_and_then_can_come_back(project):
    project.sh("echo 1 > a; echo 1 > b")
    files = (await project.call("echo 2 > a; echo 2 > b")).files
    project.sh("echo mine > a")
    before = project.tree_state()
    assert project.preview(files) == {"a": ("replace", "edited"), "b": ("replace", None)}
    assert project.tree_state() == before
    assert [step.path for step in project.restore(files).skipped] == ["a"]
    forced = project.restore(files, force=True)
    assert (project.root / "a").read_text() == "1\n"
    project.restore(forced.files)
    assert (project.root / "a").read_text() == "mine\n"


async def test_an_edit_between_two_calls_is_a_conflict(project):
    first = await project.call("echo 1 > a")
    project.sh("echo mine >> a")
    second = await project.call("echo 2 >> a")
    assert project.preview(first.files + second.files) == {"a": ("delete", "edited")}


async def test_a_new_folder_is_removed_with_its_caches_but_not_if_it_holds_other_files(project):
    files = (await project.call("mkdir d e; touch d/a e/a")).files
    project.sh("mkdir d/__pycache__; touch d/__pycache__/a.pyc e/mine")
    assert [(s.path, s.conflict) for s in project.restore(files, force=True).skipped] == [("e", "not_empty")]
    assert list(project.tree_state()) == [project.root / "e", project.root / "e/mine"]


async def test_missing_content_is_a_conflict(project, monkeypatch):
    project.sh("echo 12345 > big; echo 1 > small")
    project.blob_store.cap_bytes = 4
    monkeypatch.setattr("otto.snapshots.blob_store.BlobStore.prune", lambda blob_store: None)
    files = (await project.call("rm small; tr 1 2 < big 1<> big")).files
    monkeypatch.undo()
    project.blob_store.prune()
    assert project.preview(files) == {"big": ("replace", "unkept"), "small": ("create", "pruned")}


async def test_a_moved_file_stays_if_it_cannot_be_put_back_where_it_was(project):
    project.sh("echo 1 > a")
    files = (await project.call("mv a b; echo 2 >> b")).files
    project.blob_store.cap_bytes = 0
    project.blob_store.prune()
    assert project.preview(files, force=True) == {"a": ("create", "pruned"), "b": ("delete", "only_copy")}


async def test_nothing_is_overwritten_that_cannot_be_saved_first(project):
    files = (await project.call("echo 1 > a")).files
    project.sh("rm -r ../home; touch ../home")
    assert [step.conflict for step in project.restore(files).skipped] == ["failed"]
    assert (project.root / "a").exists()


async def test_links_are_not_written_through(project):
    project.sh("mkdir d ../outside; echo 1 > d/a; echo 1 > b; echo safe > ../outside/b")
    files = (await project.call("rm d/a b")).files
    project.sh("rmdir d; ln -s ../outside d; ln -s ../outside/b b")
    outside = project.tree_state(project.folder / "outside")
    assert [(s.path, s.conflict) for s in project.restore(files, force=True).skipped] == [("d/a", "blocked")]
    assert project.tree_state(project.folder / "outside") == outside


async def test_records_that_are_damaged_or_out_of_bounds_are_refused(project):
    project.sh("echo 1 > a")
    (item,) = (await project.call("rm a")).files
    paths = ["../x", f"{project.folder}/x", "d/../x", "./x", "", ".", ".git/x", "d/.GIT/x", "x\0", "own/x", 7]
    states = [{"digest": "../x"}, {"mode": "644"}, {"mode": -1}, {"kind": "pipe"}, {"kind": []}]
    bad = [{**item, "path": path} for path in paths] + [None, {"path": "x"}]
    bad += [{**item, "before": {**item["before"], **state}} for state in states]
    for record in bad:
        done = project.restore([record], force=True, hidden=[project.root / "own"])
        assert (done.files, [step.conflict for step in done.skipped]) == ([], ["invalid"]), record


async def test_extra_folders_are_restored_only_when_given(project):
    project.sh("mkdir ../more")
    project.reopen(extra=[project.folder / "more"])
    files = (await project.call("touch ../more/a")).files
    assert project.restore(files).files == []
    assert project.restore(files, extra=[project.folder / "more"]).skipped == []
    assert not (project.folder / "more/a").exists()


async def test_a_rename_of_case_alone_is_undone_where_case_is_ignored(project, monkeypatch):
    project.sh("echo 1 > a")
    files = (await project.call("mv a A")).files
    current_state = safe_path.DirEntryHandle.current_state

    def either_case(entry, blob_store):
        return current_state(entry, blob_store) or current_state(
            entry._replace(name=entry.name.swapcase()), blob_store
        )

    monkeypatch.setattr(safe_path.DirEntryHandle, "current_state", either_case)
    project.restore(files)
    assert [path.name for path in project.tree_state()] == ["a"]
