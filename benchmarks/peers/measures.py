"""One run of one measure. Each is the same code for every agent, and returns its figures by name."""

import itertools
import statistics
import time
from dataclasses import replace

from benchmarks.peers import process_tree
from benchmarks.peers.driver import Chat, Failed, run
from benchmarks.peers.mock_model import Shell
from tests.support.vendor import Say

STREAM_SECONDS = 8
STREAM_CAP = 30
FIRST, LAST = "Ψ", "Ω"

_SECTION = (
    "## Part {0}\n\nThe **parser** reads `tokens` one at a time and keeps a stack of open blocks, so that "
    "a long file costs no more for each line than a short one.\n\n- first point about {0}\n- second point, "
    "with *emphasis*\n\n```python\ndef f{0}(x):\n    for i in range(x):\n        yield i * {0}\n```\n\n"
)
_KEYS = [chr(ord("А") + index) for index in range(40)]
_HELLO = Say(f"Hello {LAST}")


class AtLeast(float):
    """What a figure had reached when its run timed out."""


def markdown(size):
    """Whole sections, then a paragraph that ends in the last word."""
    sections = "".join(map(_SECTION.format, range(size // 200)))
    whole = sections[: sections.rfind("## Part", 0, size - 10)]
    return (whole + "and so on " * (size // 10))[: size - 2] + f" {LAST}"


def _stream():
    return Say(markdown(40_000), chunk=10, delay=STREAM_SECONDS / 4000)


def key(agent, mock):
    with Chat(agent) as chat:
        return {"key": chat.first_key()}


def hi(agent, mock):
    mock.script(_HELLO)
    return {"hi": run(agent, [*agent.headless, "hi"], LAST)}


def flags(agent, mock):
    return {flag: run(agent, [agent.chat[0], flag], "otto") for flag in ("--version", "--help")}


def _gaps(agent, mock, steps):
    """A last step, which isn't timed, shows that the agent really runs its commands."""
    echoes = (Shell(f"echo {number}") for number in range(1, steps + 1))
    mock.script(*echoes, Shell("printf it-%s ran"), _HELLO)
    run(agent, [*agent.headless, "count"], LAST, 60 + steps)
    if b"it-ran" not in mock.last_request:
        raise Failed("ran no command")
    return [after.arrived - before.ended for before, after in itertools.pairwise(mock.exchanges[: steps + 1])]


def step(agent, mock):
    return {"step": statistics.median(_gaps(agent, mock, 30))}


def long_turn(agent, mock):
    gaps = _gaps(replace(agent, headless=[*agent.headless, "--max-calls", "1000"]), mock, 510)
    return {f"step {at}": statistics.median(gaps[at - 10 : at + 10]) for at in (30, 500)}


def stream(agent, mock):
    mock.script(_stream())
    with Chat(agent) as chat:
        chat.prepare()
        before = process_tree.cpu()
        chat.enter(LAST)
        drawn = chat.when(LAST, STREAM_CAP)
        used = process_tree.cpu() - before
        if not mock.exchanges:
            raise chat.failure("sent no request")
        said = mock.exchanges[0].said
        if drawn:
            return {"cpu": used, "lag": drawn - said}
        return {"cpu": AtLeast(used), "lag": AtLeast(time.monotonic() - said)}


def echo(agent, mock):
    """Each key is a different letter, typed at a fixed moment of the stream."""
    mock.script(_stream())
    with Chat(agent) as chat:
        chat.prepare()
        pressed = chat.enter()
        while not mock.exchanges:
            if time.monotonic() > pressed + STREAM_CAP:
                raise chat.failure("sent no request")
            chat.pump(0.01)
        began, typed = mock.exchanges[0].arrived, {}
        for index, letter in enumerate(_KEYS):
            chat.rest(began + (index + 0.5) * STREAM_SECONDS / len(_KEYS) - time.monotonic())
            chat.watch(letter)
            typed[letter] = time.monotonic()
            chat.send(letter)
        for letter in _KEYS:
            if not chat.when(letter, began + STREAM_CAP - time.monotonic()):
                return {"echo": AtLeast(time.monotonic() - typed[letter])}
        return {"echo": max(chat.drawn[letter] - typed[letter] for letter in _KEYS)}


def idle(agent, mock, turn=True):
    mock.script(_HELLO)
    with Chat(agent) as chat:
        chat.prepare()
        if turn:
            chat.enter(LAST)
            chat.need(LAST)
        chat.rest(3)
        before, started = process_tree.cpu(), time.monotonic()
        chat.rest(5)
        return {
            "idle": (process_tree.cpu() - before) / (time.monotonic() - started),
            "memory": process_tree.megabytes(),
        }


def first_token(agent, mock):
    mock.script(Shell("echo 1", f"{FIRST} first"), _HELLO)
    end = LAST if "--no-verify" in agent.chat else "Verified"
    with Chat(agent) as chat:
        chat.prepare()
        pressed = chat.enter(FIRST, end)
        chat.need(end)
        return {"token": chat.need(FIRST) - pressed}
