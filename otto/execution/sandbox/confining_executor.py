"""The extra methods that tools can use on an executor whose commands run in the sandbox."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from otto.core.executor import Process

if TYPE_CHECKING:
    from otto.execution.sandbox.missed_access import MissedAccess


@runtime_checkable
class ConfiningExecutor(Protocol):
    """An executor that hides files and variables from its commands. Tools test for it with `isinstance`."""

    def folder_to_open(self, name: str, cwd: Path) -> Path | None:
        """The real path of a hidden folder that the model asks to read, or None if it's readable already.

        Raises `ToolError` if the folder doesn't exist, or is one that can never be opened.
        """
        ...

    async def spawn_reading(self, command: str, cwd: Path, folder: Path) -> Process:
        """Start a command that may also read `folder`."""
        ...

    async def missed_access(
        self, text: str, output: str, failed: bool, cwd: Path, folder: Path | None
    ) -> "MissedAccess":
        """The hidden files and variables that a command seems to have wanted, judged by its text and output.

        `folder` is the one that was given to `spawn_reading`, if any.
        """
        ...

    async def denied_files_version(self) -> object:
        """A value that changes whenever a running program might gain access to a file under a deny rule."""
        ...
