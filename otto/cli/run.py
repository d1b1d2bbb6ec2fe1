"""The implementation of `otto run`: one turn with no user interface. Its flags are in root.py."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TextIO

from otto.cli.stdin_reader import read_piped_input
from otto.core.errors import ConfigError
from otto.core.events import Emit, Event
from otto.core.options import Options
from otto.core.text import printable
from otto.presentation import receipts
from otto.presentation.plain_progress import ProgressRenderer
from otto.presentation.reply_assembler import ReplyAssembler
from otto.presentation.wording import port_line
from otto.runtime import event_loop
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import MAX_PROMPT_CHARS, AgentSession

if TYPE_CHECKING:
    from otto.core.event_types import TurnEndEvent

# The exit code for each status that a turn can end with.
EXIT_CODES = {
    "answered": 0,
    "verified": 0,
    "checked": 0,
    "failed": 1,
    "rejected": 3,
    "blocked": 3,
    "unverified": 3,
    "needs_input": 4,
    "over_budget": 5,
    "cancelled": 130,
}


def run_turn(prompt: str, options: Options, *, as_json: bool, use_stdin: bool | None = None) -> int:
    """Run one turn, print it, and return the exit code.

    `use_stdin` is True for --stdin and False for --no-stdin. With neither, piped input is read if it begins
    soon or Otto is part of a pipeline.
    """
    if options.resume == "":
        options = replace(options, resume="last")
    piped_input = ""
    if prompt == "-":
        prompt = _read_prompt_from_stdin()
    elif use_stdin is not False:
        piped_input = read_piped_input(_print_warning, always_wait=bool(use_stdin))
    printer = _TurnPrinter(as_json=as_json)
    end = event_loop.run(_run_in_new_runtime(prompt, piped_input, options, printer.print_event))
    return 1 if printer.lost_output else EXIT_CODES[end["status"]]


class _TurnPrinter:
    """Prints a turn: its events as JSON on stdout, or its progress on stderr and its answer on stdout."""

    def __init__(self, *, as_json: bool) -> None:
        # True if a write to stdout failed, for a reason other than a closed pipe.
        self.lost_output = False
        self._as_json = as_json
        self._has_ended = False
        self._progress = ReplyAssembler(ProgressRenderer(_print_to_stderr))

    def print_event(self, event: Event) -> None:
        # Scripts expect `turn_end` to be the last line, so later events are dropped. They come from the model
        # calls that extract lessons.
        if self._has_ended:
            return
        self._has_ended = event["type"] == "turn_end"
        if self._as_json:
            self._print_to_stdout(json.dumps(event))
        elif event["type"] == "turn_end":
            if event["text"]:
                self._print_to_stdout(printable(event["text"]))
            for line in _closing_lines(event):
                _print_to_stderr(line)
        else:
            self._progress.apply(event)

    def _print_to_stdout(self, line: str) -> None:
        error = _write_line(sys.stdout, line)
        # A broken pipe means that the reader has all it wants, as with `| head`. That is not an error.
        if error and not isinstance(error, BrokenPipeError):
            self.lost_output = True
            _print_warning(f"stdout can't be written ({error.strerror}). The output is saved in the session.")


async def _run_in_new_runtime(prompt: str, piped_input: str, options: Options, emit: Emit) -> TurnEndEvent:
    runtime = AgentRuntime(os.environ, _print_runtime_event)
    try:
        session = runtime.open_session(options)
        _cancel_on_signals(session)
        end = await session.run(prompt, emit, piped=piped_input)
        await session.finish_background()
        return end
    finally:
        await runtime.close()


def _cancel_on_signals(session: AgentSession) -> None:
    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        signal_number = getattr(signal, name, None)
        if signal_number is None:
            continue
        # Under nohup, SIGHUP is ignored, and it must stay that way.
        if name == "SIGHUP" and signal.getsignal(signal_number) == signal.SIG_IGN:
            continue
        signal.signal(signal_number, lambda *_: loop.call_soon_threadsafe(session.cancel))


def _read_prompt_from_stdin() -> str:
    if sys.stdin is None:
        raise ConfigError("There is no stdin to read the prompt from. Pass it as an argument.")
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)  # type: ignore[union-attr]
    try:
        return sys.stdin.read(MAX_PROMPT_CHARS + 1).rstrip()
    except UnicodeDecodeError:
        raise ConfigError("The prompt on stdin is not UTF-8 text. Save it as UTF-8.") from None


def _print_runtime_event(event: Event) -> None:
    """Print an event that belongs to no turn. It can come after `turn_end`, so it never goes to stdout."""
    if event["type"] == "warning":
        _print_warning(event["text"])
    elif event["type"] == "port_opened":
        _print_to_stderr(port_line(event))
    elif event["type"] == "model_progress" and event["done"] == 0:
        _print_to_stderr(f"{event['stage'].capitalize()} the model.")


def _closing_lines(end: TurnEndEvent) -> Iterator[str]:
    """Yield the receipt or the reason for stopping, and then the command that continues the session."""
    status = end["status"]
    if receipts.has_receipt(end):
        hints = receipts.ReceiptHints("otto checks --tests", f"otto sessions --runs {end['session'][:8]}")
        yield from receipts.as_lines(end, hints)
    elif status not in ("answered", "needs_input"):
        yield f"otto: {end.get('error') or end.get('reason') or 'Stopped.'}"
    resume = f"--resume {end['session'][:8]}"
    if status == "needs_input":
        yield f"otto: This needs your answer.\nTo go on: otto run {resume} 'your answer'"
    elif end.get("plan"):
        yield f"To approve the plan and run it: otto run {resume} --permissions auto 'Carry it out'"
    elif EXIT_CODES[status] != 0:
        yield f"To go on: otto {resume}"


def _print_warning(text: str) -> None:
    _print_to_stderr(f"otto: {text}")


def _print_to_stderr(line: str) -> None:
    _write_line(sys.stderr, printable(line))


def _write_line(stream: TextIO | None, line: str) -> OSError | None:
    """Write and flush a line. An error is returned rather than raised, so that it doesn't stop the turn."""
    if stream is None:
        return None
    try:
        stream.write(line + "\n")
        stream.flush()
    except OSError as error:
        # Python flushes the stream again at exit, and would print the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None
