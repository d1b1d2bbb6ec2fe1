"""The base class of the optional tools, and the dependencies that they are given.

A tool is optional if it needs something that may be missing, such as a browser or a model for its seat.
"""

from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from otto.automation.required_programs import BROWSERS
from otto.config.permission_rules import PermissionRules
from otto.config.settings import Settings
from otto.core.entries import Log
from otto.core.events import Emit
from otto.core.tools import AgentTool
from otto.execution.environment import ExecutionEnvironment
from otto.execution.shells import find_program
from otto.files.workspace import Workspace

if TYPE_CHECKING:
    from otto.search.embedding import Embedder


class Closable(Protocol):
    """An object that holds a resource, such as a process, until it is closed."""

    async def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class SessionObjects:
    """Objects that last as long as the session, such as a browser or an interpreter.

    Tools are built again for each turn, so they keep these here.
    """

    def __init__(self) -> None:
        self._objects: dict[Hashable, Closable] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """The object under `key`. If there is none, `make` creates it."""
        if key not in self._objects:
            self._objects[key] = make()
        return cast(T, self._objects[key])

    def peek(self, key: Hashable) -> Closable | None:
        """The object under `key`, or None. Nothing is created."""
        return self._objects.get(key)

    async def drop(self, key: Hashable) -> None:
        """Close and forget the object under `key`, if there is one."""
        if closable := self._objects.pop(key, None):
            await closable.close()

    async def close(self) -> None:
        while self._objects:
            _, closable = self._objects.popitem()
            await closable.close()


@dataclass(frozen=True)
class ToolDependencies:
    """Everything that an optional tool may use."""

    workspace: Workspace
    # False if the session has no files to work on. `workspace` is then a scratch folder.
    has_files: bool
    environment: ExecutionEnvironment
    settings: Settings
    # The process's environment variables, without Otto's own keys.
    environ: Mapping[str, str]
    # A folder in Otto's home for data that can be computed again. It may not exist yet.
    cache: Path
    log: Log
    session_objects: SessionObjects
    # Emits events that belong to no turn.
    announce: Emit
    # Returns the embedder that the settings name.
    embedder: "Callable[[], Awaitable[Embedder | None]] | None" = None
    # Returns the current permission rules, which can change during a turn.
    rules: Callable[[], PermissionRules] = PermissionRules

    def has_program(self, program: str) -> bool:
        """Whether a program is on the PATH where commands run.

        For a container, a browser on this machine counts too, because it can open the container's pages.
        """
        container_programs = self.environment.container_programs
        if container_programs is not None and (program in container_programs or program not in BROWSERS):
            return program in container_programs
        return find_program(program, self.environ) is not None


class OptionalTool(AgentTool):
    """Base class for a tool that is offered only where it can work.

    Every turn builds these tools, so their modules must be cheap to import.
    """

    needs_files = False

    def __init__(self, dependencies: ToolDependencies) -> None:
        self.dependencies = dependencies

    @staticmethod
    def missing_requirement(has_program: Callable[[str], bool]) -> str:
        """What the user must install for this tool to work, or "" if nothing is missing."""
        return ""
