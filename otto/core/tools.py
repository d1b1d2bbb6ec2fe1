"""The `AgentTool` base class, and the types of what a tool is given and what it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from otto.core.messages import Json
from otto.core.models import ModelClient, ToolSpec

if TYPE_CHECKING:
    from otto.core.json_types import FileChange


class Effect(StrEnum):
    """The most that a call can do: only read, change the workspace, or something irreversible."""

    READ = "read"
    WORKSPACE = "workspace"
    IRREVERSIBLE = "irreversible"


class Access(StrEnum):
    """Where a command runs: in the sandbox with the workspace read-only, in the sandbox, or outside it."""

    READ = "read"
    INSIDE = "inside"
    OUTSIDE = "outside"


class Confinement(NamedTuple):
    """What a sandbox or a container keeps commands from doing. The defaults mean no confinement."""

    name: str = "none"
    # Whether commands are confined at all.
    confine: bool = False
    # Whether the workspace can be made read-only for a command.
    read_only: bool = False
    # Sentences for the user about the protection that is missing.
    gaps: tuple[str, ...] = ()
    # Whether Otto learns of each write before it happens.
    reports_writes: bool = False


@dataclass(frozen=True)
class PermissionNeeds:
    """What the permission rules need to know about a call, beyond its effect."""

    # Whether the call runs code. If so, only a sandbox can limit what it does.
    runs_code: bool = False
    # Why it must run outside the sandbox. It is empty if it needn't.
    outside_reason: str = ""
    # Whether Otto could parse the whole command.
    is_parsed: bool = True
    # Whether `spellings` has everything that the call will run. It may not, if a command is built at run
    # time.
    has_all_spellings: bool = True
    # The ways of writing the call's target or its commands. Deny rules are matched against each.
    spellings: tuple[str, ...] = ()
    # The parts of the call, such as each command in a command line. Rules must cover every part for the call
    # to run outside the sandbox without asking.
    outside_parts: tuple[str, ...] = ()
    # The parts that rules must cover for the call to run inside the sandbox without asking.
    inside_parts: tuple[str, ...] = ()
    # A folder that the sandbox hides, and that the call asks to read.
    hidden_folder: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class ToolOutput:
    """A call's result: text for the model, and facts for the gates and the screen."""

    text: str
    ok: bool = True
    # The outcome in a few words.
    summary: str = ""
    exit_code: int | None = None
    diff: str | None = None
    # The paths that the call changed, relative to the workspace.
    changed: tuple[str, ...] = ()
    # What the model now knows of each file, by absolute path. `otto.core.seen_versions` has the format.
    seen: Mapping[str, str] = field(default_factory=dict)
    # Any of the user's own words that are in `text`. Compaction keeps them.
    user_words: str = ""
    # This is set if a program ran that does more than look at files or move them. It is "last" if the call
    # wrote nothing after that, and otherwise "first".
    ran: Literal["", "first", "last"] = ""
    # The full record of the changes. The tool runner fills it in.
    files: Sequence[FileChange] = ()


class TurnControl(Protocol):
    """What a tool can ask of the turn that it runs in. Each method raises `ToolError` to refuse."""

    async def ask(self, question: str, choices: Sequence[str]) -> ToolOutput:
        """Ask the user a question, and wait for the answer."""
        ...

    def switch(self, mode: str, note: str) -> ToolOutput:
        """Move to another mode before the next model call."""
        ...

    async def delegate(self, call_id: str, mode: str, job: str) -> ToolOutput:
        """Have a subagent do the work that `job` describes, and wait for its report."""
        ...


@dataclass(frozen=True)
class ToolContext:
    """What a running call may use."""

    # Takes live output. The text is shown at once, and comes before `ToolOutput.text` in the result.
    stream: Callable[[str], None]
    # Takes an absolute path, and returns the version of that file that the model last saw, if any.
    seen: Callable[[str], str | None]
    # A result of more bytes than this is cut.
    limit: int
    call_id: str = ""
    control: TurnControl | None = None
    access: Access = Access.OUTSIDE
    caller: ModelClient | None = None
    # The delegate, judge or check that makes the call. It is empty for the main conversation.
    job: str = ""
    # The secret values, which the model sees only as `[secret]`.
    secrets: Collection[str] = field(default=(), repr=False)
    # Takes a file's name, its masked text and the time when it changed. Returns whether one of the model's
    # commands has shown or written all of that text.
    shown_by_command: Callable[[str, str, float], bool] = lambda name, text, modified_at: False


class Preview(NamedTuple):
    """Exactly what a call would do. `language` is a lexer name, such as "bash" or "diff"."""

    text: str
    language: str


class AgentTool(ABC):
    """Something that the model can call.

    Arguments have been checked against `spec.parameters`, a JSON Schema, before any method sees them.
    """

    spec: ToolSpec
    # Whether the tool may wait for the user. That time doesn't count against the turn's limit.
    waits_for_user = False
    # If this names a seat, the tool is offered only while that seat has a model.
    seat = ""
    # The original schema, if `spec` has a simplified form of another program's. Arguments are then checked
    # against the original.
    validation_schema: Json | None = None
    # Whether the tool is offered however small the model's window is.
    essential = False
    # What the system prompt says while the tool is offered.
    guidance = ""

    def resolve_name(self, name: str) -> AgentTool | None:
        """The tool that a call to `name` means. Every tool is asked when the model calls an unknown name."""
        return None

    def forwarded_call(self, arguments: Json) -> tuple[AgentTool, Json] | None:
        """Another tool and its arguments, to be checked, gated, shown and run in this call's place."""
        return None

    def effect(self, arguments: Json) -> Effect:
        return Effect.IRREVERSIBLE

    def runs_alone(self, arguments: Json) -> bool:
        """Whether the call must not run at the same time as any other call."""
        return self.effect(arguments) is not Effect.READ

    def target(self, arguments: Json) -> str:
        """What the call acts on, as the user would name it."""
        return ""

    def writes(self, arguments: Json) -> Sequence[Path] | None:
        """The files that the call may change, or None if only comparing the workspace can tell."""
        return () if self.effect(arguments) is Effect.READ else None

    def shell_command(self, arguments: Json) -> str:
        """The command line that the call runs, if it runs one."""
        return ""

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        """What the permission rules are matched against. By default it is the call's target."""
        target = self.target(arguments)
        return PermissionNeeds(spellings=(target,), outside_parts=(target,), inside_parts=(target,))

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        """The names of what the user allows by choosing "allow for this session" for this call.

        A later call runs without asking if all of its scopes have been allowed.

        `needs` is this call's `permission_needs`. It is passed in because it can be slow to work out.
        """
        return (f"use {self.spec.name}",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview | None:
        """What the call would do. It changes nothing, and raises `ToolError` if the call would fail."""
        return None

    async def release(self, job: str) -> None:  # noqa: B027
        """Free whatever the tool kept for the delegate `job`, which has ended."""

    @abstractmethod
    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        """Carry out the call, or raise `ToolError`. It must stop promptly when it is cancelled."""
