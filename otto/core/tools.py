"""What a tool is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from otto.core.messages import Json
from otto.core.models import ModelClient, ToolSpec

if TYPE_CHECKING:
    from otto.core.json_types import FileChange


class Effect(StrEnum):
    READ = "read"
    WORKSPACE = "workspace"
    IRREVERSIBLE = "irreversible"


class Access(StrEnum):
    """Where a command runs: in the sandbox with the workspace read-only, in the sandbox, or outside it."""

    READ = "read"
    INSIDE = "inside"
    OUTSIDE = "outside"


@dataclass(frozen=True)
class Confinement:
    """What bounds a command. Without `read_only`, nothing can keep it from changing the workspace.

    `gaps` says, for people, what these walls don't give. With `reports_writes`, Otto learns of each write
    before it happens.
    """

    name: str = "none"
    confine: bool = False
    read_only: bool = False
    gaps: tuple[str, ...] = ()
    reports_writes: bool = False


@dataclass(frozen=True)
class PermissionNeeds:
    """What permissions need to know of a call, beyond its effect.

    `runs_code` says that only a sandbox can bound it, and `leaves` why it needs to be outside that.
    A deny rule is tried against each of `spellings`, which may not all be `known`. Rules must cover each of
    `parts` for it to go outside, and each of `needs` for it to run inside. It wants to read the hidden
    folder `reads`, from inside.
    """

    runs_code: bool = False
    outside_reason: str = ""
    is_parsed: bool = True
    has_all_spellings: bool = True
    spellings: tuple[str, ...] = ()
    outside_parts: tuple[str, ...] = ()
    inside_parts: tuple[str, ...] = ()
    hidden_folder: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class ToolOutput:
    """A result: text for the model, and facts for gates and the screen.

    `summary` is the outcome in a few words. `changed` holds workspace-relative paths. `seen`
    maps each absolute path whose content the model now knows to that content's SHA-256.
    `said` holds any words of the person's own that are in `text`, which compaction then keeps.
    `ran` says that a program ran, beyond looking at files or moving them: "last" if the call wrote
    nothing after that. `files` is the record of what changed, which the runner fills in.
    """

    text: str
    ok: bool = True
    summary: str = ""
    exit_code: int | None = None
    diff: str | None = None
    changed: tuple[str, ...] = ()
    seen: Mapping[str, str] = field(default_factory=dict)
    user_words: str = ""
    ran: Literal["", "first", "last"] = ""
    files: Sequence[FileChange] = ()


class TurnControl(Protocol):
    """What a tool can ask of the turn that it runs in. Each raises `ToolError` to refuse."""

    async def ask(self, question: str, choices: Sequence[str]) -> ToolOutput: ...

    def switch(self, mode: str, note: str) -> ToolOutput: ...

    async def delegate(self, call_id: str, mode: str, job: str) -> ToolOutput: ...


@dataclass(frozen=True)
class ToolContext:
    """What a running call may use.

    Text given to `stream` shows at once and comes before `ToolOutput.text` in the result.
    `seen` gives the digest that the log last recorded for a path. A result longer than `limit`
    bytes is clamped. `job` names the delegate, judge or check that calls, and is empty for the worker.
    """

    stream: Callable[[str], None]
    seen: Callable[[str], str | None]
    limit: int
    call_id: str = ""
    control: TurnControl | None = None
    access: Access = Access.OUTSIDE
    caller: ModelClient | None = None
    job: str = ""
    # The keys that the model sees masked.
    secrets: Collection[str] = field(default=(), repr=False)
    # Given a file's name, masked text and time of change: whether a command showed or wrote it as it is.
    shown_by_command: Callable[[str, str, float], bool] = lambda name, text, modified_at: False


@dataclass(frozen=True)
class Preview:
    """Exactly what a call would do. `language` is a lexer name, such as "bash" or "diff"."""

    text: str
    language: str


class Tool(ABC):
    """Arguments have passed `spec.parameters`, a JSON Schema, before any method sees them."""

    spec: ToolSpec
    # It may wait for the person, which costs the turn no time.
    waits_for_user = False
    # It is offered only while this seat has a model.
    seat = ""
    # Where `spec` is only a legal form of someone else's schema, arguments are checked against this.
    validation_schema: Json | None = None
    # It is offered however small the window is.
    essential = False
    # What the system prompt says while it is on offer.
    guidance = ""

    def resolve_name(self, name: str) -> Tool | None:
        """The tool that a call to `name` really means. All are asked about a name that isn't offered."""
        return None

    def forwarded_call(self, arguments: Json) -> tuple[Tool, Json] | None:
        """Another tool and its arguments, to be checked, gated, shown and run in this call's place."""
        return None

    def effect(self, arguments: Json) -> Effect:
        return Effect.IRREVERSIBLE

    def runs_alone(self, arguments: Json) -> bool:
        """Whether the call must come after those before it, and before those after it."""
        return self.effect(arguments) is not Effect.READ

    def target(self, arguments: Json) -> str:
        """What the call acts on, as a person would name it."""
        return ""

    def writes(self, arguments: Json) -> Sequence[Path] | None:
        """The files that the call may change, or None if only comparing the workspace can tell."""
        return () if self.effect(arguments) is Effect.READ else None

    def shell_command(self, arguments: Json) -> str:
        """The command line that the call runs, if it runs one."""
        return ""

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        target = self.target(arguments)
        return PermissionNeeds(spellings=(target,), outside_parts=(target,), inside_parts=(target,))

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        """What "allow for this session" covers. A later call passes if all of its scopes do.

        `reach` is this call's, which can take a search of the workspace to work out.
        """
        return (f"use {self.spec.name}",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview | None:
        """Change nothing. Raise `ToolError` if the call would fail, so that nobody is asked."""
        return None

    async def release(self, job: str) -> None:  # noqa: B027
        """A delegate has ended, so end what was kept for it."""

    @abstractmethod
    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        """Do it, or raise `ToolError`. Must stop promptly when cancelled."""
