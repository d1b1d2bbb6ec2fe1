"""What tools can ask of an executor that runs commands in the sandbox."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from otto.core.executor import Process

if TYPE_CHECKING:
    from otto.execution.sandbox.missed_access import MissedAccess


@runtime_checkable
class ConfiningExecutor(Protocol):
    def folder_to_open(self, name: str, cwd: Path) -> Path | None:
        """Its real path, or None if commands can read it already. `ToolError` if it can't be opened."""
        ...

    async def spawn_reading(self, command: str, cwd: Path, folder: Path) -> Process:
        """Starts a command that may also read `folder`."""
        ...

    async def missed_access(
        self, text: str, output: str, failed: bool, cwd: Path, folder: Path | None
    ) -> "MissedAccess":
        """What a command that could also read `folder` wanted and didn't get."""
        ...

    async def denied_files_version(self) -> object:
        """A value that changes when a program that is already running could come to see a denied file."""
        ...
