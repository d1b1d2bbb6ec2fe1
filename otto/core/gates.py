"""Gates: rules that the loop consults. Each is a pure function of the log."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from otto.core.entries import Entry, this_turn
from otto.core.messages import Json
from otto.core.tools import Effect, PermissionNeeds, ToolOutput


@dataclass(frozen=True)
class CheckedCall:
    """A call whose tool and arguments have been checked."""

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
    """Send the model back. `text` offers a way forward; `key` lets the gate find this hold again."""

    key: str
    text: str


@dataclass(frozen=True)
class Ask:
    """`rules` are what "always" would save: for leaving the sandbox if `outside`."""

    why: str
    scopes: tuple[str, ...]
    rules: tuple[str, ...] = ()
    outside: bool = False


@dataclass(frozen=True)
class Deny:
    text: str
    summary: str


@dataclass(frozen=True)
class ApprovalDecision:
    """What a person said to an `Ask`."""

    choice: Literal["once", "session", "always", "no"]
    reason: str = ""


class Gate:
    """Override the hooks that the rule needs. None passes."""

    def before_tool(self, entries: Sequence[Entry], action: CheckedCall) -> Hold | Ask | Deny | None:
        return None

    def after_tool(self, entries: Sequence[Entry], action: CheckedCall, output: ToolOutput) -> str | None:
        return None

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        return None


class ToolHooks(Protocol):
    """The person's hooks. Unlike gates, they run programs."""

    async def before_tool(self, action: CheckedCall) -> str:
        """Why the call must not run, if it mustn't."""
        ...

    def has_after_hook(self, action: CheckedCall) -> bool:
        """Whether any hook runs after the call."""
        ...

    async def after_tool(self, action: CheckedCall, output: ToolOutput) -> str:
        """What to add to its result."""
        ...


def was_held_this_turn(entries: Sequence[Entry], key: str) -> bool:
    return any(hold.body["key"] == key for hold in this_turn(entries, "hold"))
