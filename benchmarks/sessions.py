"""Times the session browser and its search on 10,000 sessions: `python -m benchmarks.sessions`."""

import argparse
import asyncio
import gc
import itertools
import random
import statistics
import string
import tempfile
import time
from contextlib import closing
from pathlib import Path

from otto.core.entries import make_entry, stored_form
from otto.core.messages import Message, Text, dump_message
from otto.core.models import Usage
from otto.core.text import byte_size
from otto.sessions.archive import SessionArchive
from otto.sessions.session_rows import SessionSummary
from otto.sessions.store import SessionStore
from otto.tui.session_browser.screen import MIN_BATCH_SIZE, SessionBrowserScreen
from tests.support.chat import open_chat
from tests.support.vendor import FakeVendor
from tests.support.world import World

TARGET_SECONDS = 0.1
COMMON_WORDS = [
    "the",
    "to",
    "and",
    "test",
    "file",
    "in",
    "error",
    "running",
    "is",
    "function",
    "return",
    "of",
]
SEARCHES = {
    "rare word": "zeppelin",
    "common word": "the",
    "common long word": "function",
    "one-letter prefix": "t",
    "half-typed word": "runni",
    "common and rare": "the zeppelin",
    "no match": "qqqqzz",
}


class TurnGenerator:
    """Makes up turns, from 50,000 words that follow Zipf's law."""

    def __init__(self):
        self.random = rng = random.Random(1)
        made_up = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(50_000)]
        weights = list(itertools.accumulate(1 / rank for rank in range(2, 50_002 + len(COMMON_WORDS))))
        self._words = rng.choices(COMMON_WORDS + made_up, cum_weights=weights, k=3_000_000)

    def text(self, words):
        start = self.random.randrange(len(self._words) - words)
        return " ".join(self._words[start : start + words])

    def turn(self, workspace, prompt_suffix):
        """Yield the kind and the body of each entry of one turn."""
        usage = Usage(4000, output=200).to_json()
        answer = self.text(60)
        yield "prompt", {"text": self.text(20) + prompt_suffix, "workspace": workspace}
        for number in range(self.random.randint(0, 3)):
            call = {"id": f"c{number}", "name": "execute_bash", "target": self.text(4)}
            yield "tool_started", call | {"arguments": {"command": call["target"]}}
            text = self.text(self.random.choice([10, 40, 250]))
            facts = {"seconds": 0.2, "exit_code": 0, "diff": None, "changed": [], "seen": {}}
            yield (
                "tool_result",
                call | facts | {"ok": True, "outcome": "ok", "summary": "exit 0", "text": text},
            )
        message = dump_message(Message("assistant", (Text(answer),), "model"))
        yield "reply", {"message": message, "stop": "end", "usage": usage}
        figures = {"calls": 2, "usage": usage, "cost": 0.02, "cost_partial": False, "seconds": 4.0}
        yield "turn_end", {"status": "answered", "text": answer} | figures


def fill_store(store, count, current_workspace):
    """Add `count` sessions, of which one in twenty is in the current workspace. Returns the entry count."""
    generator = TurnGenerator()
    entry_count = 0
    for number in range(count):
        workspace = str(current_workspace) if number % 20 == 0 else f"/projects/{number % 37}"
        saved_at = time.time() - (count - number) * 3000
        turns = generator.random.choice([1, 2, 3, 4, 10])
        rare_word = " zeppelin" if number % 2000 == 7 else ""
        bodies = list(generator.turn(workspace, rare_word))
        for _ in range(turns - 1):
            bodies += generator.turn(workspace, "")
        entries = [make_entry(0, 0, kind, stored_form(body), saved_at) for kind, body in bodies]
        summary = SessionSummary("", generator.text(7), workspace, turns, saved_at, saved_at)
        store.add(SessionArchive(summary, entries))
        entry_count += len(entries)
    return entry_count


def timed(job, *arguments):
    started = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - started


def report(name, times):
    median = statistics.median(times)
    print(f"{name:<40}{median * 1000:>6.1f} ms  {'met' if median <= TARGET_SECONDS else 'MISSED'}")


async def time_until_drawn(app, act, ready):
    """Call `act`, and return the seconds until the first frame that is painted with `ready()` true."""
    painted = asyncio.get_running_loop().create_future()
    paint = app._display

    def paint_and_check(screen, frame):
        paint(screen, frame)
        if frame is not None and screen is app.screen and not painted.done() and ready():
            painted.set_result(time.perf_counter())

    app._display = paint_and_check
    started = time.perf_counter()
    act()
    try:
        return await asyncio.wait_for(painted, 30) - started
    finally:
        app._display = paint


async def time_browser(chat, workspace):
    """Open the session browser and run each of `SEARCHES`. Returns the seconds for each, by name."""
    app = chat.app
    browser = SessionBrowserScreen(chat.app.core, workspace, None)
    times = {
        "opens": await time_until_drawn(app, lambda: app.push_screen(browser), lambda: browser._list.results)
    }
    for name, text in SEARCHES.items():
        await asyncio.sleep(0.3)
        times[name] = await time_until_drawn(
            app,
            lambda text=text: setattr(browser._search_field, "value", text),
            lambda text=text: browser._listed_query == text,
        )
    await asyncio.sleep(0.3)
    await app.pop_screen()
    return times


async def report_browser(world, runs):
    async with open_chat(world, size=(120, 40)) as chat:
        await asyncio.sleep(2)
        rounds = [await time_browser(chat, world.workspace) for _ in range(runs)]
    report("Browser: first opening", [rounds[0]["opens"]])
    for name in rounds[0]:
        report(f"Browser: {name}", [times[name] for times in rounds])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    # The `otto` command sets the same thresholds.
    gc.set_threshold(100_000, 20, 100)
    with tempfile.TemporaryDirectory() as folder, FakeVendor() as vendor:
        world = World(Path(folder), vendor, verify=False, permissions="full").connect()
        file = world.home / "otto.db"
        runs = range(arguments.runs)
        with closing(SessionStore(file, world.home / "locks")) as store:
            entries = fill_store(store, arguments.sessions, world.workspace)
            print(f"{store.count():,} sessions, {entries:,} entries, {byte_size(file.stat().st_size)}")
            report("Store: first page", [timed(store.recent, world.workspace, MIN_BATCH_SIZE) for _ in runs])
            for name, text in SEARCHES.items():
                report(
                    f"Store: {name}",
                    [timed(store.search, text, world.workspace, MIN_BATCH_SIZE) for _ in runs],
                )
            asyncio.run(report_browser(world, arguments.runs))
            print(f"Deleting one session: {timed(store.delete, store.recent(None, 1)[0].id):.1f} s")


if __name__ == "__main__":
    main()
