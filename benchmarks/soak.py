"""Checks that memory, threads and open files stop growing over many turns: `python -m benchmarks.soak`."""

import argparse
import asyncio
import gc
import random
import sys
import threading
import time
from collections import Counter

import psutil

from benchmarks.monkey import SIZES
from benchmarks.playground import HANGING_TEXT, PlaygroundGuard, playground
from otto.runtime.session import AgentSession
from tests.support.chat import open_chat
from tests.support.waiting import TIMEOUT_SECONDS

# How much each figure may grow in the second half of a run. Pools open threads and connections
# as they need them, up to a limit.
MAX_MEMORY_GROWTH = {"MB": 12, "allocations": 25_000, "objects": 15_000}
MAX_GROWTH = MAX_MEMORY_GROWTH | {
    "sessions": 1,
    "tasks": 3,
    "threads": 6,
    "files": 8,
    "children": 1,
}
# For this many turns the caches of drawn lines are still filling, so memory is not judged.
WARM_UP_TURNS = 100


def count_resources():
    gc.collect()
    process = psutil.Process()
    return {
        "MB": round(process.memory_info().rss / 1e6),
        # Resident memory includes freed space, and the collector doesn't track strings.
        "allocations": sys.getallocatedblocks(),
        "objects": len(gc.get_objects()),
        "tasks": sum(not value.done() for value in gc.get_objects() if type(value) is asyncio.Task),
        "sessions": sum(type(value) is AgentSession for value in gc.get_objects()),
        # The fake vendor's threads are not counted.
        "threads": sum("_serve" not in thread.name for thread in threading.enumerate()),
        "files": process.num_fds(),
        "children": len(process.children(recursive=True)),
    }


async def run_turn(chat, rng, tally):
    """Send a message, do up to two random things while it runs, and wait until the chat is idle."""
    screen = chat.chat
    await chat.say(f"Task {tally['turns']}: write the notes")
    for _ in range(rng.choice((0, 0, 1, 2))):
        action = rng.choice(("stops", "resizes", "queued", "steered", "shell", "dialogs"))
        match action:
            case "stops":
                await chat.press("escape")
            case "resizes":
                await chat.pilot.resize_terminal(*rng.choice(SIZES))
            case _ if chat.app.screen is not screen:
                continue
            case "dialogs":
                await chat.press(rng.choice(("f1", "f4")))
            case _:
                await chat.paste("!ls" if action == "shell" else "And one more thing")
                await chat.press("ctrl+s" if action == "steered" else "enter")
        tally[action] += 1
    await wait_until_idle(chat)


async def wait_until_idle(chat):
    """Wait until nothing runs. This closes any dialog, and stops a reply that would never end."""
    screen = chat.chat
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        chat.raise_any_bug()
        assert time.monotonic() < deadline, f"The chat never became idle:\n{chat.text}"
        is_hung = screen.turns.is_busy and any(
            getattr(item, "text", "") == HANGING_TEXT for item in screen.widgets.conversation.streaming
        )
        # Wait for the start-up worker too: `gc.get_objects` breaks a tuple that its thread is building.
        is_starting = any(
            worker.group == "warnings" and not worker.is_finished for worker in chat.app.workers
        )
        if chat.app.screen is not screen or is_hung:
            await chat.press("escape")
        elif (
            screen.turns.is_busy or screen.commands.is_running or screen.widgets.queue.messages or is_starting
        ):
            await asyncio.sleep(0.03)
        else:
            screen.widgets.composer.clear()
            return


async def soak(world, options):
    """Run the turns. Returns the resources in use after each session was closed."""
    rng = random.Random(options.seed)
    tally = Counter()
    samples = []
    async with open_chat(world, (80, 24)) as chat:
        chat.skips_settling = True
        await wait_until_idle(chat)
        for done in range(0, options.turns, options.session):
            while tally["turns"] < done + options.session:
                await run_turn(chat, rng, tally)
                tally["turns"] = done + chat.app.core.session.log.entries[-1].turn
            entries = chat.app.core.session.log.entries
            tally.update(entry.body["status"] for entry in entries if entry.kind == "turn_end")
            # Don't keep the closed session's log in memory while resources are counted.
            del entries
            megabytes_when_open = count_resources()["MB"]
            await chat.pilot.resize_terminal(80, 24)
            await chat.press("ctrl+n")
            await chat.until(lambda: not chat.app.core.session.log.entries)
            await wait_until_idle(chat)
            samples.append(count_resources())
            figures = ", ".join(f"{count:,} {name}" for name, count in samples[-1].items())
            print(
                f"{done + options.session:>5} turns: {figures} ({megabytes_when_open} MB before closing it)",
                flush=True,
            )
    print(", ".join(f"{count:,} {name}" for name, count in tally.most_common()))
    return samples


def excess_growth(samples, turns):
    """The figures that grew by more than they may in the second half, each with its growth."""
    judged = [name for name in MAX_GROWTH if turns > WARM_UP_TURNS or name not in MAX_MEMORY_GROWTH]
    middle = samples[(len(samples) - 1) // 2]
    last = samples[-1]
    return {
        name: last[name] - middle[name] for name in judged if last[name] - middle[name] > MAX_GROWTH[name]
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--session", type=int, default=100, help="turns in each session")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.turns < 2 * options.session:
        parser.error("--turns must be at least twice --session, to have two points to compare")
    started = time.monotonic()
    with playground(PlaygroundGuard(), options.seed, slow_replies=True) as world:
        world.verify = True
        grown = excess_growth(asyncio.run(soak(world, options)), options.turns)
    print(f"Grew in the second half: {grown}" if grown else "Level.", f"{time.monotonic() - started:.0f} s")
    return bool(grown)


if __name__ == "__main__":
    sys.exit(main())
