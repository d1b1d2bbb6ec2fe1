"""Measures how fast the chat stops a reply, opens a long session and searches it. It needs a pty.

Run it as `python -m benchmarks.responsiveness`.
"""

import argparse
import compileall
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import otto
from otto.core.entries import make_entry, stored_form
from otto.core.messages import Message, ModelRef, Text, dump_message
from otto.core.models import Usage
from otto.sessions.archive import SessionArchive
from otto.sessions.session_rows import SessionSummary
from otto.sessions.store import SessionStore
from tests.support.terminal import ENTER, ESC
from tests.support.vendor import FakeVendor, Say
from tests.support.world import World

SIZE = (120, 40)
CTRL_F = "\x06"
BACKSPACE = "\x7f"
TURNS = 5000
# The header shows this once the chat is ready.
READY = b"auto: "
ANSWER = (
    "Changed **parser.py**:\n\n- split `read`\n- kept the tests\n\n```python\nprint({0})\n```\n\nStep{0}done"
)


def wait_for(terminal, wanted):
    """Wait until the bytes are drawn. The screen is not emulated, as that would take CPU time from Otto."""
    deadline = time.monotonic() + 30
    while wanted not in terminal.output:
        assert time.monotonic() < deadline, f"{wanted} was never drawn"
        terminal.read(0.01, emulate=False)


def time_opening(world, wanted, *arguments):
    """The seconds from starting Otto with these arguments until it draws `wanted`."""
    started = time.monotonic()
    with world.terminal(*arguments, size=SIZE) as terminal:
        wait_for(terminal, wanted)
        return time.monotonic() - started


def time_escape(world):
    """The seconds from pressing Esc during a reply until the vendor's connection closes."""
    world.vendor.script(Say("Streaming words.\n\n" * 40 + "Halfway " + "word " * 9000, chunk=10, delay=0.005))
    with world.terminal(size=SIZE) as terminal:
        wait_for(terminal, READY)
        terminal.send("go" + ENTER)
        wait_for(terminal, b"Halfway")
        request = world.vendor.requests[-1]
        pressed = time.monotonic()
        terminal.send(ESC)
        wait_for(terminal, b"Stopped")
        assert request.closed.wait(5)
        return request.closed_at - pressed


def save_long_session(home, workspace, turns):
    """Store a session with three entries for each turn, and return its id."""
    usage = Usage(1000, output=40).to_json()
    bodies = []
    now = time.time()
    for number in range(turns):
        text = ANSWER.format(number)
        reply = dump_message(Message("assistant", (Text(text),), "model", ModelRef("local", "fake-model")))
        bodies += [
            ("prompt", {"text": f"Please do step {number}.", "workspace": str(workspace)}),
            ("reply", {"message": reply, "stop": "end", "usage": usage}),
            ("turn_end", {"status": "answered", "text": text, "calls": 1, "seconds": 1.0, "usage": usage}),
        ]
    entries = [make_entry(0, 0, kind, stored_form(body), now) for kind, body in bodies]
    with closing(SessionStore(home / "otto.db", home / "locks")) as store:
        return store.add(
            SessionArchive(SessionSummary("", "Steps", str(workspace), turns, now, now), entries)
        )


def time_searches(world, session, last_word):
    """The seconds that it takes to find the oldest message, and then to find a second one."""
    with world.terminal("-r", session, size=SIZE) as terminal:
        wait_for(terminal, last_word)
        times = []
        queries = ((CTRL_F + "step 0.", b"Step0done"), (BACKSPACE * 2 + "2500.", b"Step2500done"))
        for keys, wanted in queries:
            started = time.monotonic()
            terminal.send(keys)
            wait_for(terminal, wanted)
            times.append(time.monotonic() - started)
        return times


def interleaved_medians(runs, *measures):
    """The median of each measure. After a warm-up they take turns, so that all meet the same load."""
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

        (closed,) = interleaved_medians(runs, lambda: time_escape(world))
        report("Esc to closed connection", f"{closed * 1000:.0f} ms (100 ms)", closed, 0.1)

        session = save_long_session(world.home, world.workspace, TURNS)
        last_word = f"Step{TURNS - 1}done".encode()
        empty, full = interleaved_medians(
            runs, lambda: time_opening(world, READY), lambda: time_opening(world, last_word, "-r", session)
        )
        report(
            "10,000 messages opened",
            f"{full:.3f} s / {empty:.3f} s = {full / empty:.2f}x (1.5x)",
            full / empty,
            1.5,
        )

        first, later = time_searches(world, session, last_word)
        print(f"{'Search in those':<28}{first:.2f} s at first, then {later:.2f} s for seven keys")


if __name__ == "__main__":
    main()
