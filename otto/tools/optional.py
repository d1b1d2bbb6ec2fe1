"""What the optional tools are built from, and what they keep for a session."""

from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from otto.automation.web import BROWSERS
from otto.config.permission_rules import PermissionRules
from otto.config.settings import Settings
from otto.core.entries import Log
from otto.core.events import Emit
from otto.core.tools import Tool
from otto.execution.environment import ExecutionEnvironment
from otto.execution.shells import find_program
from otto.files.workspace import Workspace

if TYPE_CHECKING:
    from otto.search.recall.indexer import Embedder


class Closable(Protocol):
    async def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class SessionObjects:
    """Tools are made anew for each turn. What must outlive one is kept here until the session ends."""

    def __init__(self) -> None:
        self._objects: dict[Hashable, Closable] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._objects:
            self._objects[key] = make()
        return cast(T, self._objects[key])

    def peek(self, key: Hashable) -> Closable | None:
        return self._objects.get(key)

    async def drop(self, key: Hashable) -> None:
        if closable := self._objects.pop(key, None):
            await closable.close()

    async def close(self) -> None:
        while self._objects:
            await self._objects.popitem()[1].close()


@dataclass(frozen=True)
class ToolDependencies:
    """Without `files`, `workspace` is a scratch folder. `environ` holds no key.

    `cache` is a folder of Otto's home, perhaps not made yet, for what can be computed again.
    `announce` takes events that belong to no turn. `embedder` gives the one that the settings name.
    `rules` gives the permission rules as they now stand.
    """

    workspace: Workspace
    has_files: bool
    environment: ExecutionEnvironment
    settings: Settings
    environ: Mapping[str, str]
    cache: Path
    log: Log
    session_objects: SessionObjects
    announce: Emit
    embedder: "Callable[[], Awaitable[Embedder | None]] | None" = None
    rules: Callable[[], PermissionRules] = PermissionRules

    def has_program(self, program: str) -> bool:
        """Whether it is on the PATH where commands run. This machine's browser also serves a container."""
        container_programs = self.environment.container_programs
        if container_programs is not None and (program in container_programs or program not in BROWSERS):
            return program in container_programs
        return find_program(program, self.environ) is not None


class OptionalTool(Tool):
    """A tool that is offered only where it can work. Its module must be cheap to import."""

    needs_files = False

    def __init__(self, dependencies: ToolDependencies) -> None:
        self.dependencies = dependencies

    @staticmethod
    def missing_requirement(has_program: Callable[[str], bool]) -> str:
        """How a person gets what is missing, or nothing if it can work."""
        return ""
