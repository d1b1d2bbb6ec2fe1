"""Times a recall in a very long session: `python -m benchmarks.recall`.

Queries go through the real local embedder. The stored vectors are random, because their values don't change
the time.
"""

import argparse
import asyncio
import itertools
import os
import random
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from otto.config.home import Home
from otto.core.messages import Message, Text, dump_message
from otto.core.models import Usage
from otto.runtime.runtime import AgentRuntime
from otto.search.local_embedder import NAME
from otto.sessions.log import SessionLog
from tests.support.embedder import copy_embedder

TARGET_MS = 150
VECTOR_WIDTH = 384
QUERIES = 40

TextMaker = Callable[[int], str]


def text_maker(rng: random.Random) -> TextMaker:
    """A function that makes text of a given number of made-up words.

    The words follow Zipf's law and none is a stop word, so most queries have a very common one.
    """
    words = ["".join(rng.choices("bcdfgklmnprtaeiou", k=rng.randint(4, 9))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(10, len(words) + 10)))
    return lambda count: " ".join(rng.choices(words, cum_weights=weights, k=count))


def fill_log(log: SessionLog, entries: int, make_text: TextMaker) -> None:
    while len(log.entries) < entries:
        call = {"id": str(len(log.entries)), "name": "execute_bash", "target": "make"}
        log.append("prompt", {"text": make_text(15), "workspace": None})
        log.append("tool_started", call | {"arguments": {"command": make_text(4)}})
        log.append("tool_result", call | {"ok": True, "text": make_text(80)})
        message = dump_message(Message("assistant", (Text(make_text(40)),), "model"))
        log.append("reply", {"message": message, "stop": "end", "usage": Usage().to_json()})


def add_random_vectors(home: Home) -> None:
    rng = np.random.default_rng(0)
    model = f"{NAME}/{VECTOR_WIDTH}"
    with closing(sqlite3.connect(home.database)) as db, db:
        for (row,) in db.execute("SELECT rowid FROM passages").fetchall():
            vector = (rng.standard_normal(VECTOR_WIDTH) / VECTOR_WIDTH**0.5).astype("<f2").tobytes()
            db.execute("INSERT INTO vectors (passage, model, vector) VALUES (?, ?, ?)", (row, model, vector))


async def measure(environ: dict[str, str], session: str, make_text: TextMaker) -> bool:
    """Time recalls in the session, print the figures, and return whether the target was met."""

    def keep_warning(event: dict[str, object]) -> None:
        if event["type"] == "warning":
            warnings.append(event["text"])

    async def time_one_recall() -> float:
        query = make_text(6)
        started = time.perf_counter()
        await runtime.recall_service.recall(log, query)
        return 1000 * (time.perf_counter() - started)

    warnings: list[object] = []
    runtime = AgentRuntime(environ, keep_warning)
    with closing(runtime.store.open(session)) as log:
        started = time.perf_counter()
        cold = await time_one_recall()
        await runtime.recall_service.index(log)
        ready = time.perf_counter() - started
        times = [await time_one_recall() for _ in range(QUERIES)]
    await runtime.close()
    if warnings:
        raise SystemExit(warnings[0])
    print(
        f"embedder {environ['OTTO_EMBEDDER']:<5}  median {statistics.median(times):.0f} ms, "
        f"slowest of {QUERIES} {max(times):.0f} ms (target {TARGET_MS}); "
        f"the first, cold query {cold:.0f} ms; all loaded after {ready:.1f} s"
    )
    return statistics.median(times) <= TARGET_MS


async def main(entries: int) -> bool:
    make_text = text_maker(random.Random(0))
    with tempfile.TemporaryDirectory(prefix="otto-benchmark-") as folder:
        environ = {k: v for k, v in os.environ.items() if k.startswith("HF_")} | {"OTTO_HOME": folder}
        runtime = AgentRuntime(environ)
        with closing(runtime.store.create()) as log:
            fill_log(log, entries, make_text)
        await runtime.close()
        copy_embedder(Home.locate(os.environ), runtime.home)
        add_random_vectors(runtime.home)
        print(f"{len(log.entries):,} entries")
        targets_met = [
            await measure(environ | {"OTTO_EMBEDDER": embedder}, log.id, make_text)
            for embedder in ("off", "local")
        ]
        return all(targets_met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=100_000)
    raise SystemExit(0 if asyncio.run(main(max(1, parser.parse_args().entries))) else 1)
