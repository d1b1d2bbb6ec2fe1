"""Running slash commands in the chat screen, one at a time."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol

from otto.commands.command import Command, find_command
from otto.tui.chat.layout import ChatLayout

if TYPE_CHECKING:
    from otto.config.trust import WorkspaceExecutables


class CommandHost(Protocol):
    """The object that runs commands. `TuiFrontend` implements it, but is imported after the first frame."""

    async def run_command(self, command: Command, argument: str) -> None: ...

    async def ask_trust(self) -> None:
        """Ask whether the workspace's own MCP servers and hooks may run."""

    async def suggest_arguments(self, command: Command) -> Mapping[str, str]:
        """The values that a command's argument can have, each with a description."""


class CommandRunner:
    """Knows the available commands, and whether one is running. It calls `on_finished` after each command.

    The question whether to trust a workspace counts as a command, though Otto starts it without being asked.
    """

    # The app sets this before the chat shows its first session. No command runs before then.
    host: CommandHost

    def __init__(self, widgets: ChatLayout, on_finished: Callable[[], None]) -> None:
        # This list is empty until the chat shows its first session.
        self.available: Sequence[Command] = ()
        self.is_running = False
        self.trust_question_is_due = False
        self._widgets = widgets
        self._on_finished = on_finished
        self._declined: list[WorkspaceExecutables] = []

    def find(self, message: str) -> Command | None:
        return find_command(message, self.available)

    def start(
        self, command: Command, argument: str, during: AbstractContextManager[None] | None = None
    ) -> None:
        """Run a command in the background, inside the context manager `during`."""

        async def run() -> None:
            with during or nullcontext():
                await self.host.run_command(command, argument)

        self._start(run)

    def start_trust_question(self) -> None:
        self.trust_question_is_due = False
        self._start(self.host.ask_trust)

    def note_untrusted(self, executables: WorkspaceExecutables | None) -> None:
        """Remember to ask about these MCP servers and hooks, unless the user declined them in this run."""
        self.trust_question_is_due = executables is not None and executables not in self._declined

    def note_declined(self, executables: WorkspaceExecutables) -> None:
        self._declined.append(executables)
        self.trust_question_is_due = False

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            except Exception as error:
                self._widgets.report_error(error)
            self.is_running = False
            self._on_finished()

        self.is_running = True
        self._widgets.start_worker(run, "command")
