"""Running the programs that start SWE-bench's containers, so that the containers are always removed."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import IO

from otto.core.uninterrupted import uninterrupted
from otto.evals.program_output import last_line
from otto.execution.child_process import ChildProcess

# How long a program gets to clean up after its stdin closes, before it is killed.
_GRACE_SECONDS = 60


@asynccontextmanager
async def start_until_stdin_closes(
    argv: Sequence[str], stderr: IO[bytes], environ: Mapping[str, str] | None = None
) -> AsyncIterator[ChildProcess]:
    """Start a program that cleans up and exits when its stdin closes.

    Its stdin closes when this context ends, and also if Otto is killed.
    """
    process = ChildProcess(argv, environ=environ, stderr=stderr)
    try:
        yield process
    finally:
        await uninterrupted(process.end(_GRACE_SECONDS))


def failure_reason(output: str | bytes) -> str:
    return last_line(output) or "no reason was given"
