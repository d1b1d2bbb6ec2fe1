"""How long a recall takes in a very long session: `python -m benchmarks.recall`.

Queries go through the real local embedder. The stored vectors are random, as their values don't
change the time.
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
WIDTH = 384
QUERIES = 40

Writer = Callable[[int], str]


def writer(dice: random.Random) -> Writer:
    """Words follow Zipf's law and none is a stop word, so most queries hold a very common one."""
    words = ["".join(dice.choices("bcdfgklmnprtaeiou", k=dice.randint(4, 9))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(10, len(words) + 10)))
    return lambda count: " ".join(dice.choices(words, cum_weights=weights, k=count))


def fill(log: SessionLog, entries: int, write: Writer) -> None:
    while len(log.entries) < entries:
        call = {"id": str(len(log.entries)), "name": "execute_bash", "target": "make"}
        log.append("prompt", {"text": write(15), "workspace": None})
        log.append("tool_started", call | {"arguments": {"command": write(4)}})
        log.append("tool_result", call | {"ok": True, "text": write(80)})
        message = dump_message(Message("assistant", (Text(write(40)),), "model"))
        log.append("reply", {"message": message, "stop": "end", "usage": Usage().to_json()})


def add_vectors(home: Home) -> None:
    dice, model = np.random.default_rng(0), f"{NAME}/{WIDTH}"
    with closing(sqlite3.connect(home.database)) as db, db:
        for (row,) in db.execute("SELECT rowid FROM passages").fetchall():
            vector = (dice.standard_normal(WIDTH) / WIDTH**0.5).astype("<f2").tobytes()
            db.execute("INSERT INTO vectors (passage, model, vector) VALUES (?, ?, ?)", (row, model, vector))


async def measure(environ: dict[str, str], session: str, write: Writer) -> bool:
    def announce(event: dict[str, object]) -> None:
        if event["type"] == "warning":
            warnings.append(event["text"])

    async def timed() -> float:
        query, started = write(6), time.perf_counter()
        await runtime.recall_service.recall(log, query)
        return 1000 * (time.perf_counter() - started)

    warnings: list[object] = []
    runtime = AgentRuntime(environ, announce)
    with closing(runtime.store.open(session)) as log:
        started = time.perf_counter()
        cold = await timed()
        await runtime.recall_service.index(log)
        ready = time.perf_counter() - started
        times = [await timed() for _ in range(QUERIES)]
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
    write = writer(random.Random(0))
    with tempfile.TemporaryDirectory(prefix="otto-benchmark-") as folder:
        environ = {k: v for k, v in os.environ.items() if k.startswith("HF_")} | {"OTTO_HOME": folder}
        runtime = AgentRuntime(environ)
        with closing(runtime.store.create()) as log:
            fill(log, entries, write)
        await runtime.close()
        copy_embedder(Home.locate(os.environ), runtime.home)
        add_vectors(runtime.home)
        print(f"{len(log.entries):,} entries")
        return all([await measure(environ | {"OTTO_EMBEDDER": e}, log.id, write) for e in ("off", "local")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=100_000)
    raise SystemExit(0 if asyncio.run(main(max(1, parser.parse_args().entries))) else 1)
