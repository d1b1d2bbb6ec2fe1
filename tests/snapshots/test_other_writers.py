"""When the observer marks a change as unsure. The commands are children of the test, with no sandbox."""

import os
import subprocess
import sys
import time
from subprocess import PIPE
from types import SimpleNamespace

import psutil
import pytest

from otto.snapshots.pending import pending_files, read_pending
from tests.support.needs import program
from tests.support.waiting import until

if sys.platform != "linux":
    pytest.skip("the observer needs Linux", allow_module_level=True)

from otto.execution.sandbox.write_listener import HeldCall
from otto.snapshots.observer import other_writers, write_recorder
from otto.snapshots.observer.processes import SandboxProcesses


class ObservedFolder:
    def __init__(self, folder):
        self.log, self.store = folder / "work" / "log", folder / "store"
        self.log.parent.mkdir()
        self.settings = {"store": str(self.store), "session": "s", "writer": "w", "cap_bytes": 2**30}
        self.settings |= {
            "tracked": [str(self.log.parent)],
            "hook_folders": [],
            "hidden": [],
            "untracked": [],
        }
        self.settings |= {"turn_began": time.time_ns()}
        self.recorder = write_recorder.WriteRecorder(self.settings)
        self.job = None

    def start_job(self):
        assert self.recorder.allows(HeldCall(1, os.getpid(), "write", [str(self.log)]))
        script = f"exec 3>> '{self.log}'; echo 1 >&3; echo; read _"
        self.job = subprocess.Popen([program("sh"), "-c", script], stdin=PIPE, stdout=PIPE)
        self.job.stdout.readline()

    def end_job(self):
        if self.job.returncode is None:
            self.job.communicate()

    def changes(self):
        self.recorder.collect(self.settings)
        results = (read_pending(file).result for file in pending_files(self.store, "s"))
        return [item for result in results if result for item in result["files"]]


@pytest.fixture
def observed(tmp_path, monkeypatch):
    monkeypatch.setattr(other_writers, "SETTLE_SECONDS", 0)
    made = ObservedFolder(tmp_path.resolve())
    made.start_job()
    made.recorder.settle()
    yield made
    made.end_job()
    made.recorder.close()


def test_a_job_that_ends_while_its_files_are_being_listed_is_still_the_only_writer(observed, monkeypatch):
    list_them = SandboxProcesses.inodes_being_written

    def list_and_end(processes):
        found = list_them(processes)
        observed.end_job()
        return found

    monkeypatch.setattr(SandboxProcesses, "inodes_being_written", list_and_end)
    observed.recorder.settle()
    assert [item.get("unsure") for item in observed.changes()] == [None]


def test_another_programs_write_makes_the_change_uncertain(observed):
    with observed.log.open("a") as log:
        log.write("mine")
    assert [item.get("unsure") for item in observed.changes()] == [True]


async def test_a_save_just_after_a_commands_write_makes_the_change_uncertain(tmp_path, monkeypatch):
    monkeypatch.setattr(other_writers, "SETTLE_SECONDS", 100)
    observed = ObservedFolder(tmp_path.resolve())
    script = f"read _; echo 1 > '{observed.log}'; echo; read _"
    with subprocess.Popen([program("sh"), "-c", script], stdin=PIPE, stdout=PIPE, bufsize=0) as shell:
        assert observed.recorder.allows(HeldCall(1, shell.pid, "write", [str(observed.log)]))
        shell.stdin.write(b"\n")
        shell.stdout.readline()
        await until(lambda: observed.recorder.settle() or not observed.recorder.other_writers.unsettled)
        observed.log.write_text("mine")
        assert [item.get("unsure") for item in observed.changes()] == [True]
    observed.recorder.close()


async def test_a_file_is_not_stamped_while_the_call_that_opens_it_is_still_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr(other_writers, "SETTLE_SECONDS", 100)
    observed = ObservedFolder(tmp_path.resolve())
    # Opening a named pipe waits for a reader, as a slow disk might make any open wait.
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen([program("sh"), "-c", f"echo; : > '{pipe}'"], stdout=PIPE) as shell:
        shell.stdout.readline()
        await until(lambda: psutil.Process(shell.pid).status() == "sleeping")
        assert observed.recorder.allows(HeldCall(1, shell.pid, "write", [str(observed.log)]))
        observed.recorder.settle()
        unsettled = list(observed.recorder.other_writers.unsettled)
        pipe.read_bytes()
    observed.recorder.close()
    assert unsettled == [str(observed.log)]


def test_a_call_that_was_held_for_long_still_gets_its_time_to_finish(tmp_path, monkeypatch):
    observed, now = ObservedFolder(tmp_path.resolve()), [0]
    folder, keep = observed.log.parent / "folder", write_recorder.save_version
    folder.mkdir()
    for name in "abc":
        (folder / name).write_text(name)

    def keep_slowly(*arguments, **options):
        now[0] += 10
        return keep(*arguments, **options)

    monkeypatch.setattr(write_recorder, "save_version", keep_slowly)
    monkeypatch.setattr(other_writers, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(other_writers, "may_be_in_held_call", lambda thread: True)
    assert observed.recorder.allows(HeldCall(1, os.getpid(), "rename", [str(folder), f"{folder}2"]))
    observed.recorder.settle()
    folder.rename(f"{folder}2")
    assert [item.get("unsure") for item in observed.changes()] == [None] * 8
    observed.recorder.close()


def test_a_file_that_is_mapped_for_writing_counts_as_open_though_it_was_closed(tmp_path):
    (file := tmp_path / "rows").write_text("1")
    # Python's own `mmap` would keep a descriptor open.
    code = f"""
import ctypes, mmap, os
handle = os.open({str(file)!r}, os.O_RDWR)
access = mmap.PROT_READ | mmap.PROT_WRITE
ctypes.CDLL(None).mmap(None, ctypes.c_long(1), access, mmap.MAP_SHARED, handle, None)
os.close(handle); print(flush=True); input()"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE) as child:
        child.stdout.readline()
        assert file.stat().st_ino in SandboxProcesses().inodes_being_written()
        child.communicate(b"\n")
    assert file.stat().st_ino not in SandboxProcesses().inodes_being_written()
