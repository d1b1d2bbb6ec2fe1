"""What every kind of view provides."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from otto.core.errors import OttoError
from otto.core.executor import Process
from otto.execution.environment import ExecutionEnvironment
from otto.snapshots.tracker import ChangeTracker
from otto.verification.evidence.file_tree import FileTree

# What a command in a view can reach:
# - "unconfined": all that a command outside the sandbox can, including the network.
# - "sandboxed": what the worker's sandboxed commands can, including their servers and the host ports.
# - "isolated": the same files as "sandboxed", but no network and no host ports.
Reach = Literal["unconfined", "sandboxed", "isolated"]

# A view is *frozen* if later edits to the workspace don't reach it. With mounts, that takes a copy of the
# whole tree. These limits hold copying to about a second.
MAX_FROZEN_PATHS = 5000
MAX_FROZEN_BYTES = 128 * 1024**2


class ViewUnavailable(OttoError):
    """A view could not be made. The message is a sentence for the receipt."""


def unavailable(error: OSError) -> ViewUnavailable:
    """The error to raise for a failure of the system while a view is made."""
    reason = getattr(error, "reason", None) or error.strerror or error
    return ViewUnavailable(f"Otto could not make a view of the files to run it in ({reason}).")


@dataclass(frozen=True, kw_only=True)
class ViewedWorkspace:
    """The workspace that views are made of, and the means to run commands in it."""

    root: Path
    # The other folders that the worker may change.
    extra_folders: tuple[Path, ...]
    execution: ExecutionEnvironment
    # Undo's record of changes. It is None in a container, and for a session with no workspace.
    tracker: ChangeTracker | None
    # A folder in Otto's home for the views' own files. It may not exist yet.
    storage: Path
    # Compiled files from after this time may be the worker's own, so no run uses them.
    session_began_ns: int


@dataclass(frozen=True, kw_only=True)
class ViewRequest:
    """The view that a run needs."""

    # The files to show.
    tree: FileTree
    # The files that are in the workspace now.
    on_disk: FileTree
    reach: Reach
    # Whether the command may run in the workspace itself, where there are no mounts and the two trees are the
    # same. Only a test runner's may.
    may_run_in_place: bool = False
    # Whether the workspace may be edited while the command runs. See `FileView.is_frozen`.
    expects_edits: bool = False


class FileView(Protocol):
    """An open view, for one command."""

    @property
    def root(self) -> Path:
        """The folder in which the command sees the tree."""
        ...

    @property
    def scratch(self) -> Path:
        """An empty folder that the command and Otto can both use, at this path, until the view closes."""
        ...

    @property
    def variables(self) -> Mapping[str, str]:
        """The environment variables that the command would get."""
        ...

    @property
    def is_frozen(self) -> bool:
        """Whether the command is safe from later edits to the workspace's files."""
        ...

    @property
    def is_copy(self) -> bool:
        """Whether `root` is another folder than the workspace's own."""
        ...

    def with_real_paths(self, text: str) -> str:
        """A command's text, with the workspace's path wherever it names a copy."""
        ...

    async def spawn(self, command: str, folder: str, variables: Mapping[str, str]) -> Process:
        """Start a shell command in `folder`, which is relative to `root`, with these variables."""
        ...

    async def doubt(self) -> str:
        """After the command: a sentence on why the view may have changed its result, or else ""."""
        ...


class FileViews(Protocol):
    """Makes the views of one workspace."""

    @property
    def can_isolate(self) -> bool:
        """Whether the reach "isolated" really cuts off the network and the host ports."""
        ...

    def open(self, request: ViewRequest) -> AbstractAsyncContextManager[FileView]:
        """A view. Leaving the block, even by a cancel, ends its processes and removes every trace of them.

        Raises `ViewUnavailable` or `ContentUnavailable`.
        """
        ...

    async def close(self) -> None:
        """Remove whatever was kept from one view for the next."""
        ...
