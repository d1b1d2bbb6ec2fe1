"""The `Executor` protocol, which runs commands and uses files on the host, in a sandbox or in a container."""

from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol


class FileInfo(NamedTuple):
    """What `Executor.stat` reports about a path."""

    kind: Literal["file", "folder", "pipe", "socket", "device"]
    size: int
    writable: bool
    # When the file last changed, in seconds since 1970 by this machine's clock. A container has its own
    # clock, so for its files this is 0.
    modified_at: float = 0.0


class Process(Protocol):
    """A running command, with no terminal."""

    async def read(self) -> bytes:
        """The next piece of stdout and stderr, merged.

        The piece is empty once the command has exited, even if the command left programs running in the
        background.
        """
        ...

    async def write(self, data: bytes) -> None:
        """Write to a process that was spawned with `stdin`. Raises `OSError` once it has exited."""
        ...

    async def wait(self) -> int:
        """Wait for the exit code. Call it after the last `read`.

        If a signal ended the command, the code is 128 plus the signal's number.
        """
        ...

    def stop(self) -> None:
        """Begin to end the command and all that it started. Returns at once."""
        ...


class Executor(Protocol):
    """Runs commands, and reads and writes files.

    The caller has checked each path and made it absolute. Every failure is an `OSError`.
    """

    @property
    def shell(self) -> str:
        """The shell's name for the model: "bash", "Git Bash", "PowerShell" or "sh"."""
        ...

    async def spawn(self, command: str | Sequence[str], cwd: Path, *, stdin: bool = False) -> Process:
        """Start a command.

        A string runs in the shell. A sequence is a program and its arguments, and runs directly. Only a
        sequence can be used with `stdin`.
        """
        ...

    async def which(self, program: str) -> str | None:
        """The path of a program on the PATH, or None."""
        ...

    async def stat(self, path: Path) -> FileInfo | None:
        """What is at the path, following symlinks, or None if nothing is there."""
        ...

    async def names(self, folder: Path) -> list[str]:
        """The names of everything in a folder."""
        ...

    def read(self, path: Path) -> AsyncGenerator[bytes, None]:
        """A file's content, in pieces of bounded size."""
        ...

    async def write(self, path: Path, data: bytes) -> None:
        """Replace a file atomically, keeping its mode and any symlink. Makes missing folders."""
        ...

    async def close(self) -> None:
        """End every process still running, and wait until they are gone."""
        ...
