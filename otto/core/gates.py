"""The types for gates.

A gate is a rule that the agent loop consults. It has no side effects, and decides from the log.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from otto.core.entries import Entry, this_turn
from otto.core.messages import Json
from otto.core.tools import Effect, PermissionNeeds, ToolOutput


@dataclass(frozen=True)
class CheckedCall:
    """A tool call whose name and arguments are valid, with what the gates need to know about it."""

    id: str
    name: str
    arguments: Json
    effect: Effect
    target: str
    scopes: tuple[str, ...]
    step: int = 0
    needs: PermissionNeeds = field(default_factory=PermissionNeeds)


@dataclass(frozen=True)
class Hold:
    """A gate's decision to send the model back. `text` tells it what to do, and `key` identifies the hold."""

    key: str
    text: str


@dataclass(frozen=True)
class Ask:
    """A gate's decision that the user must approve a call."""

    why: str
    # What "allow for this session" would cover.
    scopes: tuple[str, ...]
    # The rules that "always allow" would save.
    rules: tuple[str, ...] = ()
    # Whether the question is about leaving the sandbox.
    outside: bool = False


@dataclass(frozen=True)
class Deny:
    """A gate's decision that a call must not run. The model reads `text`, and the user sees `summary`."""

    text: str
    summary: str


class ApprovalDecision(NamedTuple):
    """The user's answer to an `Ask`."""

    choice: Literal["once", "session", "always", "no"]
    reason: str = ""


class Gate:
    """A rule that the loop consults.

    A subclass overrides the methods that it needs, and returns None when it has no objection and nothing to
    add.
    """

    def before_tool(self, entries: Sequence[Entry], action: CheckedCall) -> Hold | Ask | Deny | None:
        """Decide whether a call may run."""
        return None

    def after_tool(self, entries: Sequence[Entry], action: CheckedCall, output: ToolOutput) -> str | None:
        """A note for the model, to add to the call's result."""
        return None

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        """Decide whether the model's answer may end the turn."""
        return None


class ToolHooks(Protocol):
    """The user's hooks around tool calls. Unlike gates, they run programs."""

    async def before_tool(self, action: CheckedCall) -> str:
        """Run the hooks before a call. Returns why the call must not run, or an empty string."""
        ...

    def has_after_hook(self, action: CheckedCall) -> bool:
        """Whether any hook runs after the call."""
        ...

    async def after_tool(self, action: CheckedCall, output: ToolOutput) -> str:
        """Run the hooks after a call. Returns the text to add to its result."""
        ...


def was_held_this_turn(entries: Sequence[Entry], key: str) -> bool:
    return any(hold.body["key"] == key for hold in this_turn(entries, "hold"))
