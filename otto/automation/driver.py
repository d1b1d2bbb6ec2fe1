"""Operating a built thing as a person would, whatever kind of thing it is."""

from dataclasses import dataclass
from typing import Literal, Protocol

Verb = Literal["open", "click", "type", "key", "run", "request"]


@dataclass(frozen=True)
class UiAction:
    """`on` is what it acts on: a control's label or number, "X,Y", a URL, arguments, or "METHOD /path".

    `text` is what is typed or sent. For `key` it is the keys, such as "Enter" or "ctrl+a Down".
    """

    do: Verb
    on: str = ""
    text: str = ""


@dataclass(frozen=True)
class Observation:
    """What the machine sees now. `code` is an exit code or an HTTP status.

    `faults` fail the step whatever was expected, such as an uncaught exception. Each is reported once.
    Unless it is `final`, looking again may show something else.
    """

    text: str
    faults: tuple[str, ...] = ()
    code: int | None = None
    is_final: bool = False


class Driver(Protocol):
    """Each method raises `ToolError` with a cause that a model can act on."""

    verbs: tuple[Verb, ...]

    async def start(self, target: str) -> None: ...

    async def act(self, action: UiAction) -> None: ...

    async def observe(self) -> Observation: ...

    async def close(self) -> None:
        """End all that it started. It is called even if `start` failed or was cancelled."""
        ...
