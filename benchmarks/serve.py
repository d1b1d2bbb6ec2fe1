"""Runs many sessions at once through a real `otto serve`: `python -m benchmarks.serve`.

Each turn calls one of the client's tools, then streams an answer that carries a mark: the numbers of its
session and turn. Half of the clients lose their connection during a turn. The exit code is 1 if an event is
lost or reaches the wrong session.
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


def respond(request):
    mark = [text for role, text in request.texts if role == "user" and "mark=" in text][-1]
    mark = mark.rpartition("mark=")[2].split()[0]
    if not request.results or f"echoed {mark}" not in request.results[-1]:
        return Say(calls=[Call("echo", {"mark": mark})])
    return Say(answer_to(mark), chunk=len(answer_to(mark)) // DELTAS)


def find_faults(messages, session, marks, tool_runs):
    """Describe everything that is wrong with the messages that one session's client received."""
    events = [message["event"] for message in messages]
    streamed = "".join(event["text"] for event in events if event["type"] == "text_delta")
    ends = [(e["session"], e["status"], e["text"].strip()) for e in events if e["type"] == "turn_end"]
    checks = {
        "numbers are missing or repeated": [m["seq"] for m in messages] == list(range(1, len(messages) + 1)),
        "an event is another session's": all(message["session"] == session for message in messages),
        "the streamed text is wrong": streamed == "".join(map(answer_to, marks)),
        "a turn ended wrongly": ends == [(session, "answered", answer_to(mark).strip()) for mark in marks],
        "a tool did not run exactly once": tool_runs == Counter(marks),
    }
    return [f"{marks[0]}: {fault}" for fault, passed in checks.items() if not passed]


async def run_client(served, number, turns, start_barrier, seconds):
    """Run one session's turns, and add their times to `seconds`. Returns its event count and its faults."""
    tool_runs = Counter()
    results = {}

    def run_tool(event):
        if event["id"] not in results:
            tool_runs[event["arguments"]["mark"]] += 1
            results[event["id"]] = f"echoed {event['arguments']['mark']}"
        return results[event["id"]]

    client = await served.client()
    clients = [client]
    client.on_callback = run_tool
    state = await client.call("open", tools=[_ECHO], profile="minimal")
    session = state["session"]
    marks = [f"s{number}t{turn}" for turn in range(turns)]
    await start_barrier.wait()
    for mark in marks:
        began = time.perf_counter()
        start = len(client.messages)
        await client.call("run", session=session, prompt=f"mark={mark}")
        seconds["accepted"].append(time.perf_counter() - began)
        await client.wait_for_event("callback", start=start)
        seconds["tool called"].append(time.perf_counter() - began)
        if number % 2 == 1 and mark == marks[0]:
            await client.disconnect()
            if not client.events_of_type("turn_end"):
                after = client.numbered_messages(session)[-1]["seq"]
                start = 0
                client = await served.client()
                clients.append(client)
                client.on_callback = run_tool
                attached = await client.call("attach", session=session, stream=state["stream"], after=after)
                for event in attached["open"]:
                    await client.call("result", session=session, callback=event["id"], value=run_tool(event))
        await client.wait_for_event("turn_end", start=start)
        seconds["turn ended"].append(time.perf_counter() - began)
    messages = [message for client in clients for message in client.messages if "seq" in message]
    return len(messages), find_faults(messages, session, marks, tool_runs)


def resource_usage(pid):
    """A process's present and peak megabytes, and its CPU seconds. The result is empty except on Linux."""
    if sys.platform != "linux":
        return {}
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    # These two fields are the user and system times, in hundredths of a second.
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    sizes = {
        name: int(fields[key].split()[0]) // 1024 for name, key in (("mb", "VmRSS"), ("peak_mb", "VmHWM"))
    }
    return sizes | {"cpu_seconds": sum(map(int, ticks)) / 100}


async def run_clients(served, numbers, turns):
    """Run one client for each number, all at once, and return their figures."""
    seconds = {"accepted": [], "tool called": [], "turn ended": []}
    start_barrier = asyncio.Barrier(len(numbers))
    began = time.perf_counter()
    done = await asyncio.gather(*(run_client(served, n, turns, start_barrier, seconds) for n in numbers))
    return {
        "seconds": round(time.perf_counter() - began, 2),
        "events": sum(count for count, _ in done),
        "faults": [fault for _, found in done for fault in found],
        "ms": {
            name: {"median": round(statistics.median(times) * 1000, 1), "worst": round(max(times) * 1000, 1)}
            for name, times in seconds.items()
        },
        "server": resource_usage(served.process.pid),
    }


async def measure(world, sessions, turns, pool=None):
    """Start a server, and return the figures for a warm-up, for one session alone, and for all together."""
    world.connect()
    world.vendor.respond = respond
    limits = ("--max-turns", pool or sessions, "--max-queue", sessions, "--max-sessions", sessions + 2)
    async with otto_serve(world, *map(str, (*limits, "--max-connections", 2 * sessions + 4))) as served:
        return {
            "warm-up": await run_clients(served, [2 * sessions], 1),
            "alone": await run_clients(served, [2 * sessions + 2], turns),
            "together": await run_clients(served, range(sessions), turns),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--pool", type=int, help="turns at once; by default, every session's")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, FakeVendor() as vendor:
        world = World(Path(folder), vendor, verify=False, permissions="full")
        work = measure(world, arguments.sessions, arguments.turns, arguments.pool)
        report = asyncio.run(asyncio.wait_for(work, 600))
    for name, figures in report.items():
        print(f"{name}: {json.dumps(figures)}")
    return int(any(figures["faults"] for figures in report.values()))


if __name__ == "__main__":
    sys.exit(main())
