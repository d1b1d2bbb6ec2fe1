"""An Otto process to kill, and what must hold afterwards."""

import asyncio
import ctypes
import json
import os
import shutil
import threading
import time
from contextlib import contextmanager, suppress

import psutil

from otto.core.events import event_of
from otto.core.messages import ModelRef
from tests.sessions.helpers import open_store, query
from tests.support.vendor import APIS, Say
from tests.support.waiting import TIMEOUT_SECONDS
from tests.support.world import MODELS

_SET_CHILD_SUBREAPER = 36


class Victim:
    """`events` has what it has announced so far."""

    def __init__(self, world, *arguments, process=None):
        self.events = []
        self.process = process or world.start(*arguments)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            # The kill can cut a line.
            with suppress(ValueError):
                self.events.append(json.loads(line))

    def count(self, kind, **fields):
        return sum(e["type"] == kind and fields.items() <= e.items() for e in list(self.events))

    def kill_when(self, condition, delay=0.0):
        deadline = time.monotonic() + 3 * TIMEOUT_SECONDS
        try:
            while not condition() and self.process.poll() is None:
                assert time.monotonic() < deadline, f"it hung after {self.events[-1:]}"
                time.sleep(0.0005)
            time.sleep(delay)
        finally:
            self.process.kill()
        code = self.process.wait()
        assert code in (0, -9), f"it ended by itself with {code}: {self.process.stderr.read()}"
        self._reader.join(TIMEOUT_SECONDS)
        assert not (left := _survivors()), f"outlived Otto: {left}"
        self.process.stdout.close()
        self.process.stderr.close()


@contextmanager
def adopting_orphans():
    """Whatever Otto starts stays below this process, even a daemon, so none can go unseen."""
    assert ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    try:
        yield
    finally:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()


def _survivors():
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return []
        if time.monotonic() > deadline:
            return [process.as_dict(["cmdline"]) for process in psutil.Process().children(recursive=True)]
        time.sleep(0.01)


def logged(home, announced=()):
    """Every event of every session, which must include the `announced` ones."""
    with open_store(home) as store:
        paths = [store.archive(session.id).entries for session in store.recent(None)]
    events = [json.loads(json.dumps(event_of(entry))) for path in paths for entry in path]
    lost = [event for event in announced if "entry" in event and event not in events]
    assert not lost, f"announced, but not in the log: {str(lost[0])[:300]}"
    assert query(home, "PRAGMA integrity_check") == [("ok",)]
    return events


def check_files(world, allowed):
    """`allowed` has each file's whole versions, where None is its absence."""
    assert not (drafts := list(world.workspace.rglob(".otto-*"))), f"a draft was left: {drafts}"
    for name, versions in allowed.items():
        file = world.workspace / name
        assert (file.read_text() if file.exists() else None) in versions, f"{name} is half written"


def check_resumes(world, session="last"):
    """Each vendor gets the very next request, from its own copy of the home."""
    left = world.home.with_name("as-left")
    (world.home / "config.toml").unlink(missing_ok=True)
    shutil.copytree(world.home, left)
    world.vendor.respond = lambda seen: Say("Resumed.")
    world.vendor.models = [model.partition(":")[2] for model in MODELS.values()]
    for api in APIS:
        shutil.rmtree(world.home)
        shutil.copytree(left, world.home)
        model = ModelRef.parse(MODELS[api])
        end = asyncio.run(world.connect(api).turn("Go on.", resume=session, model=model)).end
        assert not world.vendor.rejections, f"{api} refused the request: {world.vendor.rejections[0]}"
        assert (end["text"], world.vendor.requests[-1].api) == ("Resumed.", api), end
