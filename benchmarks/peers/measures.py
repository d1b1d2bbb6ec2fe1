"""The measures. Each runs the same code once for any agent, and returns its figures by name."""

import itertools
import statistics
import time
from dataclasses import replace

from benchmarks.peers import process_tree
from benchmarks.peers.driver import AgentFailed, TimedChat, time_command
from benchmarks.peers.mock_model import ShellCall
from tests.support.vendor import Say

STREAM_SECONDS = 8
STREAM_TIMEOUT_SECONDS = 30
# No agent draws these by itself, so they show when the start and the end of a reply reach the screen.
FIRST_MARK = "Ψ"
LAST_MARK = "Ω"

_SECTION = (
    "## Part {0}\n\nThe **parser** reads `tokens` one at a time and keeps a stack of open blocks, so that "
    "a long file costs no more for each line than a short one.\n\n- first point about {0}\n- second point, "
    "with *emphasis*\n\n```python\ndef f{0}(x):\n    for i in range(x):\n        yield i * {0}\n```\n\n"
)
# Forty Cyrillic letters, which no agent draws by itself either.
_KEYS = [chr(ord("А") + index) for index in range(40)]
_HELLO = Say(f"Hello {LAST_MARK}")


class AtLeast(float):
    """A lower bound: the value that a figure had reached when its run timed out."""


def markdown_text(size):
    """Markdown of `size` characters: whole sections, then a paragraph that ends with `LAST_MARK`."""
    sections = "".join(map(_SECTION.format, range(size // 200)))
    whole = sections[: sections.rfind("## Part", 0, size - 10)]
    return (whole + "and so on " * (size // 10))[: size - 2] + f" {LAST_MARK}"


def _long_streamed_reply():
    return Say(markdown_text(40_000), chunk=10, delay=STREAM_SECONDS / 4000)


def first_key(agent, mock):
    """The seconds from exec until the chat draws a typed key."""
    with TimedChat(agent) as chat:
        return {"key": chat.time_first_key()}


def one_shot_run(agent, mock):
    """The seconds that a headless run of the prompt "hi" takes."""
    mock.script(_HELLO)
    return {"hi": time_command(agent, [*agent.headless, "hi"], LAST_MARK)}


def version_and_help(agent, mock):
    return {flag: time_command(agent, [agent.chat[0], flag], "otto") for flag in ("--version", "--help")}


def _step_overheads(agent, mock, steps):
    """For each of `steps` shell calls, the seconds from the model's reply to the agent's next request.

    One more call, which isn't timed, checks that the agent really runs its commands.
    """
    echoes = (ShellCall(f"echo {number}") for number in range(1, steps + 1))
    mock.script(*echoes, ShellCall("printf it-%s ran"), _HELLO)
    time_command(agent, [*agent.headless, "count"], LAST_MARK, 60 + steps)
    if b"it-ran" not in mock.last_request:
        raise AgentFailed("ran no command")
    return [
        after.arrived_at - before.ended_at
        for before, after in itertools.pairwise(mock.exchanges[: steps + 1])
    ]


def step_overhead(agent, mock):
    return {"step": statistics.median(_step_overheads(agent, mock, 30))}


def long_turn(agent, mock):
    """The overhead of a step early and late in one long turn."""
    gaps = _step_overheads(replace(agent, headless=[*agent.headless, "--max-calls", "1000"]), mock, 510)
    return {
        f"step {step_number}": statistics.median(gaps[step_number - 10 : step_number + 10])
        for step_number in (30, 500)
    }


def streaming_cost(agent, mock):
    """The CPU time spent drawing a 40 KB stream, and how long its last word takes to appear."""
    mock.script(_long_streamed_reply())
    with TimedChat(agent) as chat:
        chat.type_prompt()
        before = process_tree.cpu_seconds()
        chat.press_enter(LAST_MARK)
        drawn_at = chat.wait_for(LAST_MARK, STREAM_TIMEOUT_SECONDS)
        used = process_tree.cpu_seconds() - before
        if not mock.exchanges:
            raise chat.failure("sent no request")
        last_delta_at = mock.exchanges[0].last_delta_at
        if drawn_at:
            return {"cpu": used, "lag": drawn_at - last_delta_at}
        return {"cpu": AtLeast(used), "lag": AtLeast(time.monotonic() - last_delta_at)}


def key_echo_delay(agent, mock):
    """The longest wait for a key to be drawn during a stream. Each key is typed at a fixed moment."""
    mock.script(_long_streamed_reply())
    with TimedChat(agent) as chat:
        chat.type_prompt()
        pressed = chat.press_enter()
        while not mock.exchanges:
            if time.monotonic() > pressed + STREAM_TIMEOUT_SECONDS:
                raise chat.failure("sent no request")
            chat.read_output(0.01)
        began = mock.exchanges[0].arrived_at
        typed = {}
        for index, letter in enumerate(_KEYS):
            chat.read_for(began + (index + 0.5) * STREAM_SECONDS / len(_KEYS) - time.monotonic())
            chat.watch(letter)
            typed[letter] = time.monotonic()
            chat.send(letter)
        for letter in _KEYS:
            if not chat.wait_for(letter, began + STREAM_TIMEOUT_SECONDS - time.monotonic()):
                return {"echo": AtLeast(time.monotonic() - typed[letter])}
        return {"echo": max(chat.drawn_at[letter] - typed[letter] for letter in _KEYS)}


def idle_cost(agent, mock, after_turn=True):
    """The share of one core, and the memory, that an open chat uses while nothing happens."""
    mock.script(_HELLO)
    with TimedChat(agent) as chat:
        chat.type_prompt()
        if after_turn:
            chat.press_enter(LAST_MARK)
            chat.require(LAST_MARK)
        chat.read_for(3)
        before = process_tree.cpu_seconds()
        started = time.monotonic()
        chat.read_for(5)
        return {
            "idle": (process_tree.cpu_seconds() - before) / (time.monotonic() - started),
            "memory": process_tree.resident_megabytes(),
        }


def first_token(agent, mock):
    """The seconds from Enter until the first text of a task's reply is drawn."""
    mock.script(ShellCall("echo 1", f"{FIRST_MARK} first"), _HELLO)
    end = LAST_MARK if "--no-verify" in agent.chat else "○ Checked"
    with TimedChat(agent) as chat:
        chat.type_prompt()
        pressed = chat.press_enter(FIRST_MARK, end)
        chat.require(end)
        return {"token": chat.require(FIRST_MARK) - pressed}
