"""Stopping, resuming and searching in the chat: `python -m benchmarks.responsiveness`. Needs a pty."""

import argparse
import compileall
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import otto
from otto.core.entries import Entry, stored_form
from otto.core.messages import Message, ModelRef, Text, dump_message
from otto.core.models import Usage
from otto.sessions.archive import SessionArchive
from otto.sessions.session_rows import SessionSummary
from otto.sessions.store import SessionStore
from tests.support.terminal import ENTER, ESC
from tests.support.vendor import FakeVendor, Say
from tests.support.world import World

SIZE = (120, 40)
READY = b"auto: "
ANSWER = (
    "Changed **parser.py**:\n\n- split `read`\n- kept the tests\n\n```python\nprint({0})\n```\n\nStep{0}done"
)


def wait_for(terminal, wanted):
    """Watches raw bytes: emulating the screen would take CPU from what is being measured."""
    deadline = time.monotonic() + 30
    while wanted not in terminal.output:
        assert time.monotonic() < deadline, f"{wanted} was never drawn"
        terminal.read(0.01, emulate=False)


def opening(world, wanted, *arguments):
    started = time.monotonic()
    with world.terminal(*arguments, size=SIZE) as terminal:
        wait_for(terminal, wanted)
        return time.monotonic() - started


def escape_to_close(world):
    world.vendor.script(Say("Streaming words.\n\n" * 40 + "Halfway " + "word " * 9000, chunk=10, delay=0.005))
    with world.terminal(size=SIZE) as terminal:
        wait_for(terminal, READY)
        terminal.send("go" + ENTER)
        wait_for(terminal, b"Halfway")
        request, pressed = world.vendor.requests[-1], time.monotonic()
        terminal.send(ESC)
        wait_for(terminal, b"Stopped")
        assert request.closed.wait(5)
        return request.closed_at - pressed


def long_session(home, workspace, turns):
    """Three entries a turn. Returns the session, and its last word."""
    usage = Usage(1000, output=40).to_json()
    bodies, now = [], time.time()
    for number in range(turns):
        text = ANSWER.format(number)
        reply = dump_message(Message("assistant", (Text(text),), "model", ModelRef("local", "fake-model")))
        bodies += [
            ("prompt", {"text": f"Please do step {number}.", "workspace": str(workspace)}),
            ("reply", {"message": reply, "stop": "end", "usage": usage}),
            ("turn_end", {"status": "answered", "text": text, "calls": 1, "seconds": 1.0, "usage": usage}),
        ]
    path = [Entry(0, 0, kind, stored_form(body), now) for kind, body in bodies]
    with closing(SessionStore(home / "otto.db", home / "locks")) as store:
        session = store.add(
            SessionArchive(SessionSummary("", "Steps", str(workspace), turns, now, now), path)
        )
    return session, f"Step{number}done".encode()


def search(world, session, last):
    """Seconds until the oldest message is found, and then until another query is."""
    with world.terminal("-r", session, size=SIZE) as terminal:
        wait_for(terminal, last)
        times = []
        for keys, wanted in (("\x06step 0.", b"Step0done"), ("\x7f\x7f2500.", b"Step2500done")):
            started = time.monotonic()
            terminal.send(keys)
            wait_for(terminal, wanted)
            times.append(time.monotonic() - started)
        return times


def medians(runs, *measures):
    """Interleaved, after a warm-up, so that a busy moment falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(runs + 1)][1:]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def report(name, figures, value, target):
    print(f"{name:<28}{figures:<44}{'met' if value <= target else 'MISSED'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11)
    runs = parser.parse_args().runs
    compileall.compile_dir(Path(otto.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder, FakeVendor() as vendor:
        world = World(Path(folder), vendor, verify=False, permissions="full").connect()

        (closed,) = medians(runs, lambda: escape_to_close(world))
        report("Esc to closed connection", f"{closed * 1000:.0f} ms (100 ms)", closed, 0.1)

        session, last = long_session(world.home, world.workspace, 5000)
        empty, full = medians(
            runs, lambda: opening(world, READY), lambda: opening(world, last, "-r", session)
        )
        report(
            "10,000 messages opened",
            f"{full:.3f} s / {empty:.3f} s = {full / empty:.2f}x (1.5x)",
            full / empty,
            1.5,
        )

        first, later = search(world, session, last)
        print(f"{'Search in those':<28}{first:.2f} s at first, then {later:.2f} s for seven keys")


if __name__ == "__main__":
    main()
