"""A project folder with a real blob store and tracker, whose commands run with no sandbox."""

import os
import stat
import subprocess

import pytest

from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.restore.apply import restore_files
from otto.snapshots.restore.plan import preview_restore
from otto.snapshots.tracker import ChangeTracker
from tests.support.needs import program


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "work"
        self.root.mkdir()
        self.blob_store = BlobStore(folder / "home" / "history")
        self.trackers = []
        self.reopen()

    def reopen(self, **options):
        self.tracker = ChangeTracker(self.blob_store, self.root, **options)
        self.trackers.append(self.tracker)

    def sh(self, script):
        subprocess.run([program("sh"), "-ec", script], cwd=self.root, check=True)

    async def call(self, script, paths=None):
        async with self.tracker.comparing(paths and [self.root / path for path in paths]) as changes:
            self.sh(script)
        return changes

    async def changed(self, script, paths=None):
        """Run a script as a call, and return its changes as {path: "kind before>kind after"}."""
        changes = await self.call(script, paths)
        assert changes.gaps == []
        return {
            item["path"]: ">".join(item[side]["kind"] if item[side] else "" for side in ("before", "after"))
            for item in changes.files
        }

    def preview(self, changes, **options):
        steps = preview_restore(self.blob_store, self.root, changes, "before", **options)
        return {step.path: (step.action, step.conflict) for step in steps}

    def restore(self, changes, side="before", **options):
        return restore_files(self.blob_store, self.root, changes, side, **options)

    def tree_state(self, top=None):
        found = {}
        for folder, folders, files in os.walk(top or self.root):
            for path in (self.root / folder / name for name in folders + files):
                mode = path.lstat().st_mode
                content = path.read_bytes() if stat.S_ISREG(mode) else None
                found[path] = (mode, os.readlink(path) if stat.S_ISLNK(mode) else content)  # noqa: PTH115
        return found


@pytest.fixture
async def project(tmp_path, monkeypatch):
    # No test may depend on the machine's speed.
    for name, seconds in (
        ("WAIT_BEFORE_CALL", 100),
        ("MAX_LISTING", 100),
        ("STOP_READING_AFTER", 100),
        ("WAIT_AFTER_CALL", 100),
        ("WAIT_AFTER_CANCEL", 100),
    ):
        monkeypatch.setattr(limits, f"{name}_SECONDS", seconds)
    made = Project(tmp_path.resolve())
    yield made
    for tracker in made.trackers:
        await tracker.close()
