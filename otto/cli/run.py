"""`otto run`: the same turn as the chat's, with no UI."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TextIO

from otto.cli.stdin_reader import read_piped_input
from otto.core.errors import ConfigError
from otto.core.events import Emit, Event
from otto.core.options import Options
from otto.core.text import printable
from otto.presentation import receipts
from otto.presentation.plain_progress import progress_lines
from otto.presentation.wording import port_line
from otto.runtime import event_loop
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import MAX_PROMPT_CHARS

EXIT_CODES = {
    "answered": 0,
    "verified": 0,
    "failed": 1,
    "rejected": 3,
    "blocked": 3,
    "unverified": 3,
    "needs_input": 4,
    "over_budget": 5,
    "cancelled": 130,
}


def run_turn(prompt: str, options: Options, *, as_json: bool, use_stdin: bool | None = None) -> int:
    """With `stdin` None, piped input is taken if it begins soon or Otto is in a pipeline."""
    if options.resume == "":
        options = replace(options, resume="last")
    written: set[bool] = set()
    show = _print_json if as_json else _print_progress
    ended = False

    def emit(event: Event) -> None:
        # Scripts read `turn_end` as the last line, and the calls that distil lessons come after it.
        nonlocal ended
        if not ended:
            written.add(show(event))
        ended = ended or event["type"] == "turn_end"

    piped = ""
    if prompt == "-":
        prompt = _read_stdin()
    elif use_stdin is not False:
        piped = read_piped_input(
            lambda text: _write(sys.stderr, f"otto: {text}"), always_wait=bool(use_stdin)
        )
    end = event_loop.run(_run(prompt, piped, options, emit))
    return 1 if False in written else EXIT_CODES[end["status"]]


async def _run(prompt: str, piped: str, options: Options, emit: Emit) -> Event:
    runtime = AgentRuntime(os.environ, _print_aside)
    try:
        session = runtime.open_session(options)
        loop = asyncio.get_running_loop()
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            # Under nohup a hang-up is meant to change nothing.
            if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(session.cancel))
        end = await session.run(prompt, emit, piped=piped)
        await session.finish_background()
        return end
    finally:
        await runtime.close()


def _read_stdin() -> str:
    if sys.stdin is None:
        raise ConfigError("There is no stdin to read the prompt from. Pass it as an argument.")
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)  # type: ignore[union-attr]
    try:
        return sys.stdin.read(MAX_PROMPT_CHARS + 1).rstrip()
    except UnicodeDecodeError:
        raise ConfigError("The prompt on stdin is not UTF-8 text. Save it as UTF-8.") from None


def _print_aside(event: Event) -> None:
    """These can come after `turn_end`, so they stay off stdout."""
    if event["type"] == "warning":
        _write(sys.stderr, f"otto: {printable(event['text'])}")
    elif event["type"] == "port_opened":
        _write(sys.stderr, port_line(event))
    elif event["type"] == "model_progress" and event["done"] == 0:
        _write(sys.stderr, f"{event['stage'].capitalize()} the model.")


def _print_json(event: Event) -> bool:
    return _write(sys.stdout, json.dumps(event))


def _print_progress(event: Event) -> bool:
    answer = event["text"] if event["type"] == "turn_end" else ""
    written = not answer or _write(sys.stdout, printable(answer))
    for line in _ending(event) if event["type"] == "turn_end" else progress_lines(event):
        _write(sys.stderr, printable(line))
    return written


def _ending(end: Event) -> Iterator[str]:
    status, session = end["status"], end["session"][:8]
    if receipts.has_receipt(end):
        yield from receipts.as_lines(end)
    elif status not in ("answered", "needs_input"):
        yield f"otto: {end.get('error') or end.get('reason') or 'Stopped.'}"
    if status == "needs_input":
        yield f"otto: This needs your answer.\nTo go on: otto run --resume {session} 'your answer'"
    elif end.get("plan"):
        yield f"To approve the plan and run it: otto run --resume {session} --permissions auto 'Carry it out'"
    elif EXIT_CODES[status]:
        yield f"To go on: otto --resume {session}"


def _write(stream: TextIO | None, line: str) -> bool:
    """False if output was lost. A reader that has gone away loses nothing, and doesn't stop the turn."""
    if stream is None:
        return True
    try:
        stream.write(line + "\n")
        stream.flush()
    except OSError as error:
        # Python flushes again at exit, and would print the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            _write(sys.stderr, f"otto: stdout can't be written ({error.strerror}). The session has it all.")
            return False
    return True
