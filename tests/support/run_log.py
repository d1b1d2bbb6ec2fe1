"""A project whose tests keep a log of their own runs."""

from tests.support.projects import PYTHON_PROJECT

# The result of `add(2, 3)` before and after the fix.
OLD, NEW = "-1", "5"

LOGGING_TEST = """\
import fcntl
import os
import time

from calc import add


def test_logs():
    with open("{folder}/runs", "a", buffering=1) as log:
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            print("overlap", file=log)
        print(add(2, 3), file=log)
        while os.path.exists("{folder}/hold"):
            time.sleep(0.02)
"""


class RunLog:
    """A project in which each run logs the code that it saw, and then waits for as long as `hold` exists."""

    def __init__(self, folder):
        self.hold = folder / "hold"
        self.file = folder / "runs"
        self.file.touch()
        self.project = PYTHON_PROJECT | {"tests/test_logs.py": LOGGING_TEST.format(folder=folder)}

    def runs(self):
        return self.file.read_text().split()
