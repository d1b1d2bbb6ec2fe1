"""Helpers that wait on a condition or move the clock, so that no test depends on the machine's speed."""

import asyncio
import sqlite3
import time
from contextlib import closing

# Only a failing test waits this long.
TIMEOUT_SECONDS = 60


async def until(condition, describe=lambda: "", timeout=TIMEOUT_SECONDS):
    """Wait until `condition()` is true. On a timeout, `describe()` is added to the failure's message."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"Timed out. {describe()}"
        await asyncio.sleep(0.005)


class Clock:
    """A clock for the event loop that a test can move forward, to reach a long time limit at once."""

    def __init__(self):
        self._ahead = 0.0

    def __call__(self):
        return time.monotonic() + self._ahead

    def skip(self, seconds):
        self._ahead += seconds

    async def fast_forward(self, work, when):
        """Await `work`, with time passing two hundred times as fast whenever `when()` holds."""
        task = asyncio.ensure_future(work)
        while not task.done():
            if when():
                self.skip(1)
            await asyncio.wait([task], timeout=0.005)
        return task.result()


def saved_draft_text(world):
    """The text of every draft that has reached the disk."""
    with closing(sqlite3.connect(world.home / "otto.db")) as db:
        return "".join(text for (text,) in db.execute("SELECT text FROM drafts ORDER BY slot, id"))


def run_at_startup(world, code):
    """Run `code` first in every Otto process of this world, such as to pause it or to raise a limit."""
    folder = world.home.with_name("start-up")
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(code)
    world.env["PYTHONPATH"] = str(folder)
