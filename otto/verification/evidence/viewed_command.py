"""Running one command in an open view, and collecting its output."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from otto.core.executor import Process

MAX_OUTPUT_BYTES = 64 * 1024**2

_PROGRESS_SECONDS = 0.25
# Progress shows the last whole line within this much of the output's end.
_TAIL_BYTES = 8000


class EndedCommand(NamedTuple):
    """What a command printed, and how it ended."""

    # It is None if Otto stopped the command.
    exit_code: int | None
    output: str
    seconds: float
    printed_too_much: bool


async def follow_command(
    process: Process, time_limit: float, on_progress: Callable[[str], None]
) -> EndedCommand:
    """Read a command's output until it ends. `on_progress` gets the latest whole lines from time to time."""
    began = time.monotonic()
    next_progress = began + _PROGRESS_SECONDS
    output = bytearray()
    shown_lines = bytearray()
    exit_code = None
    try:
        async with asyncio.timeout(time_limit):
            while len(output) <= MAX_OUTPUT_BYTES and (piece := await process.read()):
                output += piece
                if time.monotonic() >= next_progress:
                    next_progress = time.monotonic() + _PROGRESS_SECONDS
                    # Only whole lines are passed on, because half of a secret can't be masked.
                    lines = output[-_TAIL_BYTES:].rpartition(b"\n")[0].partition(b"\n")[2]
                    if lines != shown_lines:
                        shown_lines = lines
                        on_progress(lines.decode(errors="replace"))
            if len(output) <= MAX_OUTPUT_BYTES:
                exit_code = await process.wait()
    except TimeoutError:
        pass
    finally:
        # This also ends any program that the command left running.
        process.stop()
    seconds = time.monotonic() - began
    return EndedCommand(exit_code, output.decode(errors="replace"), seconds, len(output) > MAX_OUTPUT_BYTES)
