"""What a slash command may ask of the chat that it runs in.

`Frontend` is implemented three times: in `tui/frontend.py`, `repl/frontend.py` and `servers/acp/frontend.py`.
"""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, Protocol, TypeVar

if TYPE_CHECKING:
    from rich.console import RenderableType

    from otto.core.events import Event
    from otto.runtime.session import AgentSession

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

# How a message is shown. The full-screen chat keeps a "note", a "warning" and a "rewind" in the transcript,
# and shows a "status" for a moment. A "progress" message is shown only while the work that follows is slow.
Tone = Literal["note", "warning", "rewind", "status", "progress"]


@dataclass(frozen=True)
class ListOutput:
    """Lines of plain text, one for each thing listed."""

    rows: Sequence[str]


@dataclass(frozen=True)
class CodeOutput:
    """Text to show exactly as it is, highlighted as `language`."""

    text: str
    language: str


@dataclass(frozen=True)
class MarkdownOutput:
    """Text to show in the same way as a model's answer."""

    text: str


@dataclass(frozen=True)
class DrawnOutput:
    """A table or chart. `draw` makes it for a width in columns."""

    draw: Callable[[int], RenderableType]

    def as_text(self, width: int) -> str:
        from rich.console import Console

        output = io.StringIO()
        Console(file=output, width=width, color_system=None).print(self.draw(width))
        return output.getvalue()


Output = str | ListOutput | CodeOutput | MarkdownOutput | DrawnOutput


class View(ABC, Generic[T_co]):
    """Content that a command shows, and that each front end may draw in its own way, such as in a dialog.

    Its type parameter is what the user can pick in it. A front end that has no special code for the view
    calls `show_plain`, so a new view works everywhere at once.
    """

    @abstractmethod
    async def show_plain(self, session: AgentSession, ui: Frontend) -> T_co:
        """Show the view with nothing but `say`, `choose` and `confirm`."""


class Frontend(Protocol):
    """The chat that a command runs in. No text that it is given is read as markup."""

    async def say(self, output: Output, tone: Tone = "note") -> None:
        """Tell the user something."""

    async def choose(
        self, title: str, options: Mapping[str, str], *, details: str = "", is_risky: bool = False
    ) -> str | None:
        """Ask the user to pick an option, and return its key. None if they cancel.

        `options` maps each key to its label. With `is_risky`, the chat makes sure that text which the user
        was typing as a message is not taken as the answer.
        """

    async def confirm(self, question: str, *, details: str = "") -> bool:
        """Ask a yes-or-no question. Anything but a clear yes is a no."""

    async def show(self, view: View[T]) -> T:
        """Show a view, and return what the user picked in it."""

    def emit(self, event: Event) -> None:
        """Show an event of the session. Pass this method to session calls that take an `emit`."""


class TerminalFrontend(Frontend, Protocol):
    """One of Otto's own two chats. Unlike an editor, it has a message box, a theme and a list of sessions."""

    @property
    def running_jobs(self) -> Mapping[int, str]:
        """The background commands, by job number."""

    @property
    def themes(self) -> Mapping[str, str]:
        """The names of the themes, each with a description."""

    @property
    def current_theme(self) -> str: ...

    async def use_theme(self, name: str) -> None:
        """Apply one of `themes`, and save it for the next run."""

    async def put_back(self, text: str) -> None:
        """Put text in the message box, for the user to edit and send."""

    async def copy_last_answer(self) -> None: ...

    async def edit_criteria(self) -> Sequence[str] | None:
        """Let the user edit the running turn's criteria.

        Returns None if no turn is running. If the turn ends before the edits are saved, returns the edited
        criteria. Otherwise the result is empty.
        """

    async def set_up(self) -> None:
        """Let the user connect a model."""

    async def choose_session(self) -> str | None:
        """Let the user pick a saved session, and return its id."""

    async def open_session(self, session_id: str | None) -> bool:
        """Leave this session for a saved one, or for a new one if there is no id. False if it didn't open."""

    async def reload_session(self) -> None:
        """Draw the conversation again from the session's log."""

    async def enter_workspace(self) -> None:
        """Load a new workspace's commands, show its warnings and ask the user whether to trust it."""

    async def quit(self) -> None: ...
