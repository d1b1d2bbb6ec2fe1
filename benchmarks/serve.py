"""Many sessions at once through a real `otto serve`: python -m benchmarks.serve [--sessions N] [--turns N]

Each turn calls a tool of the client's and then streams an answer that names its session and turn.
Half of the clients lose their connection in the middle of one. It exits 1 if an event is lost or crossed.
"""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support.serving import otto_serve
from tests.support.vendor import Call, FakeVendor, Say
from tests.support.world import World

DELTAS = 50
_ECHO = {"name": "echo", "effect": "read", "parameters": {"type": "object", "properties": {"mark": {}}}}


def answer_to(mark):
    return "".join(f"{mark}#{piece:03} " for piece in range(DELTAS))


def respond(seen):
    mark = [text for role, text in seen.texts if role == "user" and "mark=" in text][-1]
    mark = mark.rpartition("mark=")[2].split()[0]
    if not seen.results or f"echoed {mark}" not in seen.results[-1]:
        return Say(calls=[Call("echo", {"mark": mark})])
    return Say(answer_to(mark), chunk=len(answer_to(mark)) // DELTAS)


def faults(messages, session, marks, ran):
    """All that is wrong with what one session's client heard."""
    events = [message["event"] for message in messages]
    streamed = "".join(event["text"] for event in events if event["type"] == "text_delta")
    ends = [(e["session"], e["status"], e["text"].strip()) for e in events if e["type"] == "turn_end"]
    checks = {
        "numbers are missing or repeated": [m["seq"] for m in messages] == list(range(1, len(messages) + 1)),
        "an event is another session's": all(message["session"] == session for message in messages),
        "the streamed text is wrong": streamed == "".join(map(answer_to, marks)),
        "a turn ended wrongly": ends == [(session, "answered", answer_to(mark).strip()) for mark in marks],
        "a tool did not run exactly once": ran == Counter(marks),
    }
    return [f"{marks[0]}: {fault}" for fault, holds in checks.items() if not holds]


async def converse(served, number, turns, together, seconds):
    ran, results = Counter(), {}

    def carry_out(event):
        if event["id"] not in results:
            ran[event["arguments"]["mark"]] += 1
            results[event["id"]] = f"echoed {event['arguments']['mark']}"
        return results[event["id"]]

    clients = [client := await served.client()]
    client.on_callback = carry_out
    state = await client.call("open", tools=[_ECHO], profile="minimal")
    session, marks = state["session"], [f"s{number}t{turn}" for turn in range(turns)]
    await together.wait()
    for mark in marks:
        began, start = time.perf_counter(), len(client.messages)
        await client.call("run", session=session, prompt=f"mark={mark}")
        seconds["accepted"].append(time.perf_counter() - began)
        await client.wait_for_event("callback", start=start)
        seconds["tool called"].append(time.perf_counter() - began)
        if number % 2 and mark == marks[0]:
            await client.disconnect()
            if not client.events_of_type("turn_end"):
                after, start = client.numbered_messages(session)[-1]["seq"], 0
                clients.append(client := await served.client())
                client.on_callback = carry_out
                again = await client.call("attach", session=session, stream=state["stream"], after=after)
                for event in again["open"]:
                    await client.call("result", session=session, callback=event["id"], value=carry_out(event))
        await client.wait_for_event("turn_end", start=start)
        seconds["turn ended"].append(time.perf_counter() - began)
    messages = [message for one in clients for message in one.messages if "seq" in message]
    return len(messages), faults(messages, session, marks, ran)


def usage(pid):
    """Megabytes now and at the peak, and processor seconds. Only Linux says."""
    if sys.platform != "linux":
        return {}
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    sizes = {
        name: int(fields[key].split()[0]) // 1024 for name, key in (("mb", "VmRSS"), ("peak_mb", "VmHWM"))
    }
    return sizes | {"cpu_seconds": sum(map(int, ticks)) / 100}


async def wave(served, numbers, turns):
    seconds, together = {"accepted": [], "tool called": [], "turn ended": []}, asyncio.Barrier(len(numbers))
    began = time.perf_counter()
    done = await asyncio.gather(*(converse(served, n, turns, together, seconds) for n in numbers))
    return {
        "seconds": round(time.perf_counter() - began, 2),
        "events": sum(count for count, _ in done),
        "faults": [fault for _, found in done for fault in found],
        "ms": {
            name: {"median": round(statistics.median(took) * 1000, 1), "worst": round(max(took) * 1000, 1)}
            for name, took in seconds.items()
        },
        "server": usage(served.process.pid),
    }


async def measure(world, sessions, turns, pool=None):
    world.connect()
    world.vendor.respond = respond
    limits = ("--max-turns", pool or sessions, "--max-queue", sessions, "--max-sessions", sessions + 2)
    async with otto_serve(world, *map(str, (*limits, "--max-connections", 2 * sessions + 4))) as served:
        return {
            "warm-up": await wave(served, [2 * sessions], 1),
            "alone": await wave(served, [2 * sessions + 2], turns),
            "together": await wave(served, range(sessions), turns),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--pool", type=int, help="turns at once; by default, every session's")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, FakeVendor() as vendor:
        work = measure(
            World(Path(folder), vendor, verify=False, permissions="full"),
            given.sessions,
            given.turns,
            given.pool,
        )
        report = asyncio.run(asyncio.wait_for(work, 600))
    for name, figures in report.items():
        print(f"{name}: {json.dumps(figures)}")
    return int(any(figures["faults"] for figures in report.values()))


if __name__ == "__main__":
    sys.exit(main())
