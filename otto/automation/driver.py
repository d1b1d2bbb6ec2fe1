"""The `Driver` protocol, by which the `exercise` tool starts, operates and observes any kind of program."""

from dataclasses import dataclass
from typing import Literal, Protocol

Verb = Literal["open", "click", "type", "key", "run", "request"]


@dataclass(frozen=True)
class UiAction:
    """One thing that a user could do to a program. The fields are named after the tools' arguments."""

    do: Verb
    # What it acts on: a control's label or number, "X,Y", a URL, command-line arguments, or "METHOD /path".
    on: str = ""
    # What is typed or sent. For `key` it is the keys, such as "Enter" or "ctrl+a Down".
    text: str = ""


@dataclass(frozen=True)
class UiObservation:
    """What a program shows at one moment."""

    text: str
    # Problems that fail a step whatever it expected, such as an uncaught exception. Each is reported once.
    faults: tuple[str, ...] = ()
    # An exit code or an HTTP status.
    code: int | None = None
    # Whether nothing can change until the next action, so that there is no point in observing again.
    is_final: bool = False


class Driver(Protocol):
    """Operates one kind of program. Its methods raise `ToolError` with a cause that a model can act on."""

    # The actions that this driver supports.
    verbs: tuple[Verb, ...]

    async def start(self, target: str) -> None: ...

    async def act(self, action: UiAction) -> None: ...

    async def observe(self) -> UiObservation: ...

    async def close(self) -> None:
        """Stop everything that the driver started. This is called even if `start` failed or was cancelled."""
        ...
