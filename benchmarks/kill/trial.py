"""The process that a kill trial kills, and the trial's result."""

import ctypes
import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from tests.support.waiting import TIMEOUT_SECONDS

_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class KillResult:
    """How one trial went."""

    # Whether the kill landed inside the work that it was aimed at. That depends on the scheduler.
    inside_phase: bool = False
    # What set this trial apart from the others of its phase.
    variant: str = ""
    # Why the trial failed, if it did.
    failure: str = ""


class KillableProcess:
    """A running process that the trial will kill. `events` holds the JSON lines it has printed so far."""

    def __init__(self, process):
        self.events = []
        self.process = process
        self._reader = threading.Thread(target=self._read_events, daemon=True)
        self._reader.start()

    def _read_events(self):
        for line in self.process.stdout:
            # The kill can cut a line short.
            with suppress(ValueError):
                self.events.append(json.loads(line))

    def count_events(self, kind, **fields):
        return sum(event["type"] == kind and fields.items() <= event.items() for event in list(self.events))

    def kill_when(self, condition, delay=0.0):
        """Kill the process `delay` seconds after `condition()` is true. No child of it may survive."""
        deadline = time.monotonic() + 3 * TIMEOUT_SECONDS
        try:
            while not condition() and self.process.poll() is None:
                assert time.monotonic() < deadline, f"Otto hung after {self.events[-1:]}"
                time.sleep(0.0005)
            time.sleep(delay)
        finally:
            self.process.kill()
        code = self.process.wait()
        assert code in (0, -9), f"Otto exited with {code} before the kill: {self.process.stderr.read()}"
        self._reader.join(TIMEOUT_SECONDS)
        survivors = _surviving_children()
        assert not survivors, f"these processes outlived Otto: {survivors}"
        self.process.stdout.close()
        self.process.stderr.close()


@contextmanager
def adopting_orphans():
    """Make this process the parent of every orphan below it, so that even a daemon can be found.

    At the end of the block, all of this process's descendants are killed.
    """
    assert ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    try:
        yield
    finally:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()


def _surviving_children():
    """Wait for every child to exit. Returns the command lines of those still running at the timeout."""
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
