"""How the tracker behaves when the store fails, a scan is slow, or a call is cancelled."""

import asyncio
import os
import shutil
import threading

import pytest

from otto.files import stamps
from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.scan import listing, scanner
from otto.snapshots.tracker import ChangeTracker


@pytest.fixture
def reads(monkeypatch):
    names, read = [], scanner.read_content
    monkeypatch.setattr(scanner, "read_content", lambda path, *rest: names.append(path) or read(path, *rest))
    return names


@pytest.fixture
def scans_allowed(project, monkeypatch):
    """An event that scans wait for."""
    event, run = threading.Event(), listing.TreeListing.run
    monkeypatch.setattr(listing.TreeListing, "run", lambda self: event.wait() and run(self))
    yield event
    event.set()


async def test_nothing_is_created_until_it_is_used(project):
    assert project.blob_store.read("0" * 64) is None
    project.blob_store.prune()
    await project.tracker.close()
    assert not (project.folder / "home").exists()


async def test_a_new_process_reads_only_what_changed(project, reads, monkeypatch):
    monkeypatch.setattr(stamps, "TICK_NS", 0)
    monkeypatch.setattr(stamps, "_COARSE_TICK_NS", 0)
    project.sh("mkdir d; echo 1 > a; echo 2 > d/b")
    await project.call(":")
    await project.tracker.close()
    project.sh("echo longer > a")
    reads.clear()
    project.blob_store = BlobStore(project.blob_store.folder)
    project.reopen()
    (item,) = (await project.call("rm d/b")).files
    assert reads == [f"{project.root}/a"]
    assert project.blob_store.read(item["before"]["digest"]) == b"2\n"


@pytest.mark.parametrize("loss", ["pruned", "deleted"])
async def test_content_that_the_store_lost_is_kept_again(project, monkeypatch, loss):
    monkeypatch.setattr(stamps, "TICK_NS", 0)
    project.sh("echo 1 > a")
    await project.call(":")
    if loss == "pruned":
        other = BlobStore(project.blob_store.folder, cap_bytes=0)
        other.prune()
        other.close()
    else:
        shutil.rmtree(project.blob_store.folder)
    changes = await project.call("rm a")
    assert (project.blob_store.read(changes.files[0]["before"]["digest"]), changes.gaps) == (b"1\n", [])


async def test_changes_are_seen_when_the_store_is_unwritable(project):
    project.sh("touch ../home; echo 1 > a")
    for paths in (None, ["a"]):
        changes = await project.call("echo 2 >> a", paths)
        assert [item["path"] for item in changes.files] == ["a"]
        assert "can't be saved" in changes.gaps[0]
    project.sh("rm ../home")
    assert project.restore((await project.call("rm a")).files).skipped == []


async def test_a_deleted_workspace_is_reported_and_can_come_back(project):
    project.sh("mkdir d; echo 1 > d/a")
    before = project.tree_state()
    changes = await project.call("cd ..; rm -r work")
    assert "is gone" in changes.gaps[0]
    project.restore(changes.files)
    assert project.tree_state() == before


async def test_an_unreadable_folder_does_not_look_emptied(project, monkeypatch):
    project.sh("mkdir -p d/e; touch d/a d/e/b")
    real = os.open

    def refusing(path, *rest, **options):
        if path == f"{project.root}/d":
            raise PermissionError
        return real(path, *rest, **options)

    async with project.tracker.comparing() as changes:
        monkeypatch.setattr(os, "open", refusing)
    assert changes.files == []
    assert "d/" in changes.gaps[0]


async def test_a_huge_workspace_is_not_read_but_named_paths_work(project, reads, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENTRIES", 2)
    project.sh("touch a b c")
    changes = await project.call("echo 1 > a")
    assert (changes.files, reads) == ([], [])
    assert "over 2 files" in changes.gaps[0]
    assert await project.changed("echo 2 > a", ["a"]) == {"a": "file>file"}


async def test_a_home_folder_is_not_scanned(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root))
    assert "home folder" in (await project.call("touch a")).gaps[0]


async def test_past_half_the_cap_the_smallest_files_are_kept_and_the_rest_are_named(project, monkeypatch):
    project.sh("echo 1234 > large; echo 1 > small")
    project.blob_store.cap_bytes = 10
    monkeypatch.setattr(BlobStore, "prune", lambda blob_store: None)
    changes = await project.call("echo 2 | tee large > small")
    assert [bool(item["before"]["digest"]) for item in changes.files] == [False, True]
    assert changes.gaps == ["Undo can't bring back large: no copy could be kept."]


async def test_a_slow_first_snapshot_holds_up_no_call(project, scans_allowed, monkeypatch):
    project.tracker.start_first_snapshot()
    assert await project.changed("touch a", ["a"]) == {"a": ">file"}
    with monkeypatch.context() as patch:
        patch.setattr(limits, "WAIT_BEFORE_CALL_SECONDS", 0)
        assert "still being read" in (await project.call("touch b")).gaps[0]
    assert "still being read" in (await project.call("touch c")).gaps[0]


@pytest.mark.parametrize("error", [ValueError, asyncio.CancelledError])
async def test_a_call_that_fails_or_is_cancelled_is_recorded(project, error):
    with pytest.raises(error):
        async with project.tracker.comparing() as changes:
            project.sh("touch a")
            raise error
    assert [item["path"] for item in changes.files] == ["a"]


async def test_cancelling_during_the_comparison_keeps_its_result(project):
    with pytest.raises(asyncio.CancelledError):
        async with project.tracker.comparing() as changes:
            project.sh("touch a")
            asyncio.current_task().cancel()
    assert [item["path"] for item in changes.files] == ["a"]


async def test_cancelling_does_not_wait_for_a_slow_scan_whose_changes_come_later(
    project, scans_allowed, monkeypatch
):
    monkeypatch.setattr(limits, "WAIT_AFTER_CANCEL_SECONDS", 0)
    scans_allowed.set()
    with pytest.raises(asyncio.CancelledError):
        async with project.tracker.comparing() as changes:
            scans_allowed.clear()
            project.sh("touch a")
            raise asyncio.CancelledError
    assert changes.files == []
    scans_allowed.set()
    await project.tracker.add_background_changes(changes)
    assert [item["path"] for item in changes.files] == ["a"]


async def test_a_scan_that_runs_out_of_time_lists_the_change_and_the_next_saves_the_content(
    project, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "STOP_READING_AFTER_SECONDS", -1)
        patch.setattr(limits, "MIN_READ_SECONDS", -1)
        assert (await project.call("echo 1 > a")).files[0]["after"]["digest"] is None
    assert (await project.call("rm a")).files[0]["before"]["digest"]


async def test_a_store_inside_the_workspace_is_not_a_change(project):
    project.tracker = ChangeTracker(BlobStore(project.root / "store"), project.root)
    project.trackers.append(project.tracker)
    assert await project.changed("echo 1 > a") == {"a": ">file"}
