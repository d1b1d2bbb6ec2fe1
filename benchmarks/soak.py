"""Whether memory, threads and open files level off over many turns: `python -m benchmarks.soak`."""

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
from benchmarks.playground import Fence, playground
from otto.runtime.session import AgentSession
from tests.support.chat import open_chat
from tests.support.waiting import TIMEOUT_SECONDS

# What the second half may add. Pools open threads and connections as they need them, up to a limit.
MEMORY_SLACK = {"MB": 12, "allocations": 25_000, "objects": 15_000}
SLACK = MEMORY_SLACK | {"sessions": 1, "tasks": 3, "threads": 6, "files": 8, "children": 1}
# Until then the caches of drawn lines are filling, so memory says nothing.
WARM_TURNS = 100


def measure():
    gc.collect()
    process = psutil.Process()
    return {
        "MB": round(process.memory_info().rss / 1e6),
        # Resident memory includes freed space, and the collector doesn't track strings.
        "allocations": sys.getallocatedblocks(),
        "objects": len(gc.get_objects()),
        "tasks": sum(not one.done() for one in gc.get_objects() if type(one) is asyncio.Task),
        "sessions": sum(type(one) is AgentSession for one in gc.get_objects()),
        "threads": sum("_serve" not in thread.name for thread in threading.enumerate()),
        "files": process.num_fds(),
        "children": len(process.children(recursive=True)),
    }


async def exchange(chat, dice, tally):
    """A message, whatever the person does meanwhile, and all that follows until the chat is at rest."""
    screen = chat.chat
    await chat.say(f"Task {tally['turns']}: write the notes")
    for _ in range(dice.choice((0, 0, 1, 2))):
        match deed := dice.choice(("stops", "resizes", "queued", "steered", "shell", "dialogs")):
            case "stops":
                await chat.press("escape")
            case "resizes":
                await chat.pilot.resize_terminal(*dice.choice(SIZES))
            case _ if chat.app.screen is not screen:
                continue
            case "dialogs":
                await chat.press(dice.choice(("f1", "f4")))
            case _:
                await chat.paste("!ls" if deed == "shell" else "And one more thing")
                await chat.press("ctrl+s" if deed == "steered" else "enter")
        tally[deed] += 1
    await rest(chat)


async def rest(chat):
    screen, deadline = chat.chat, time.monotonic() + TIMEOUT_SECONDS
    while True:
        chat.raise_any_bug()
        assert time.monotonic() < deadline, f"The chat never came to rest:\n{chat.text}"
        hung = screen.turns.is_busy and any(
            getattr(i, "text", "") == "Thinking it over" for i in screen.widgets.conversation.streaming
        )
        # Listing all objects breaks a tuple that another thread is still building.
        opening = any(worker.group == "warnings" and not worker.is_finished for worker in chat.app.workers)
        if chat.app.screen is not screen or hung:
            await chat.press("escape")
        elif screen.turns.is_busy or screen.commands.is_running or screen.widgets.queue.messages or opening:
            await asyncio.sleep(0.03)
        else:
            screen.widgets.composer.clear()
            return


async def soak(world, options):
    dice, tally, samples = random.Random(options.seed), Counter(), []
    async with open_chat(world, (80, 24)) as chat:
        chat.skips_settling = True
        await rest(chat)
        for done in range(0, options.turns, options.session):
            while tally["turns"] < done + options.session:
                await exchange(chat, dice, tally)
                tally["turns"] = done + chat.app.core.session.log.entries[-1].turn
            tally.update(e.body["status"] for e in chat.app.core.session.log.entries if e.kind == "turn_end")
            full = measure()["MB"]
            await chat.pilot.resize_terminal(80, 24)
            await chat.press("ctrl+n")
            await chat.until(lambda: not chat.app.core.session.log.entries)
            await rest(chat)
            samples.append(measure())
            figures = ", ".join(f"{count:,} {name}" for name, count in samples[-1].items())
            print(f"{done + options.session:>5} turns: {figures} ({full} MB before closing it)", flush=True)
    print(", ".join(f"{count:,} {name}" for name, count in tally.most_common()))
    return samples


def growing(samples, turns):
    judged = [name for name in SLACK if turns > WARM_TURNS or name not in MEMORY_SLACK]
    middle, last = samples[(len(samples) - 1) // 2], samples[-1]
    return {name: last[name] - middle[name] for name in judged if last[name] - middle[name] > SLACK[name]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--session", type=int, default=100, help="turns in each; a session is held in memory")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.turns < 2 * options.session:
        parser.error("--turns must be at least twice --session, to have two points to compare")
    started = time.monotonic()
    with playground(Fence(), options.seed, lively=True) as world:
        world.verify = True
        grown = growing(asyncio.run(soak(world, options)), options.turns)
    print(f"Grew in the second half: {grown}" if grown else "Level.", f"{time.monotonic() - started:.0f} s")
    return bool(grown)


if __name__ == "__main__":
    sys.exit(main())
