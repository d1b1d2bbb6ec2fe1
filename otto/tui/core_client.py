"""The client through which the full-screen chat calls the core.

The core is Otto's runtime and the open session. It runs on a thread of its own, apart from the screen.
"""

import asyncio
import gc
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

from otto.agent import arguments
from otto.commands.command import Command
from otto.commands.composing import MAX_HISTORY, UNSENT_DRAFT
from otto.commands.registry import available_commands, shadowed_command_warnings
from otto.commands.session_info import SessionStatus, new_path_index, session_status
from otto.commands.shell import run_shell_command
from otto.config.trust import WorkspaceExecutables
from otto.core.entries import Entry
from otto.core.errors import ConfigError, StoreError
from otto.core.events import Emit, Event
from otto.core.gates import ApprovalDecision
from otto.core.options import Options, Permissions
from otto.files.path_completion import PathIndex
from otto.runtime.core_thread import CoreThread
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import AgentSession
from otto.sessions.log import SessionLog

T = TypeVar("T")

# The modules that the first answer and the first tool call need, and that start-up doesn't.
_MODULES_TO_WARM_UP = (
    "httpcore2",
    "otto.tui.transcript.markdown",
    "otto.tui.dialogs.approval",
    "otto.tui.dialogs.question",
    "otto.verification.verifier",
)


@dataclass(frozen=True)
class OpenedSession:
    """Everything that the screen needs in order to show a session."""

    status: SessionStatus
    entries: Sequence[Entry]
    # The user's recent messages, from any session.
    history: list[str]
    # What was typed in this session, but not sent.
    unsent: str
    # What was typed in this workspace, in an earlier session that never had a first message.
    abandoned: str
    commands: Sequence[Command]
    untrusted: WorkspaceExecutables | None


class CoreClient:
    """Owns the core's thread, the runtime and the open session.

    Call its methods on the screen's thread. They start on the core's thread in the order of the calls.
    """

    def __init__(self, environ: Mapping[str, str], announce: Emit) -> None:
        self._thread = CoreThread()
        self._session: AgentSession | None = None
        self._last_saved_session_id: str | None = None
        self._has_workspace_draft = False
        self.runtime = self._thread.call(lambda: AgentRuntime(environ, announce)).result()

    @property
    def session(self) -> AgentSession:
        """The open session. Call its methods only through `call` or `submit`."""
        assert self._session, "a session is open before the screen attaches"
        return self._session

    def submit(self, job: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        """Run a coroutine on the core's thread."""
        return asyncio.wrap_future(self._thread.submit(job))

    def call(self, function: Callable[[], T]) -> asyncio.Future[T]:
        """Run a function on the core's thread."""
        return asyncio.wrap_future(self._thread.call(function))

    def warm_up(self) -> None:
        """Import what the first turn needs, while the user is still typing."""
        from otto.tui.transcript import highlight

        for module in _MODULES_TO_WARM_UP:
            import_module(module)
        arguments.preload_jsonschema()
        highlight.warm_up()
        # During start-up, garbage is collected rarely and all at once. Such a collection would now delay a
        # key press by 0.1 s. Freezing and unfreezing avoids it, by moving every existing object to the oldest
        # generation without examining it.
        gc.freeze()
        gc.unfreeze()
        gc.set_threshold(5000, 1, 100)

    # Sessions

    def open_session(self, options: Options) -> asyncio.Future[OpenedSession]:
        """Open a session, and then close the one that was open."""

        async def switch() -> OpenedSession:
            previous = self._session
            self._session = self.runtime.open_session(options)
            if previous:
                if previous.log.entries:
                    self._last_saved_session_id = previous.log.id
                await self.runtime.close_session(previous)
            return self._read_session()

        return self.submit(switch())

    def read_session(self) -> asyncio.Future[OpenedSession]:
        return self.call(self._read_session)

    def read_status(self) -> asyncio.Future[SessionStatus]:
        return self.call(lambda: session_status(self.session))

    def list_commands(self) -> asyncio.Future[tuple[Command, ...]]:
        return self.call(lambda: available_commands(self.session))

    def untrusted_executables(self) -> asyncio.Future[WorkspaceExecutables | None]:
        return self.call(self._untrusted_executables)

    def start_extensions(self) -> asyncio.Future[list[str]]:
        """Start the session's MCP servers and hooks, and return the warnings about its extensions."""

        def start() -> list[str]:
            warnings = self.session.extensions.start_and_mark_shown(asks_trust=True)
            return [*warnings, *shadowed_command_warnings(self.session)]

        return self.call(start)

    def workspace_warnings(self) -> asyncio.Future[list[str]]:
        from otto.runtime.undo import workspace_warnings

        return self.submit(workspace_warnings(self.session))

    async def refresh_paths(self, index: PathIndex | None) -> PathIndex | None:
        """Bring an index of the workspace's paths up to date, making one if there is none yet."""
        index = index or await self.call(lambda: new_path_index(self.session))
        if index:
            await self.submit(index.refresh())
        return index

    def close(self, unsent: str, *, draft_was_restored: bool) -> str | None:
        """Save the unsent text and stop everything. Returns the id of a session to resume, if any.

        If the saved draft never reached the composer, `unsent` is added to it, and doesn't replace it.
        """
        if self._session and (unsent or draft_was_restored):
            text = unsent if draft_was_restored else f"\n\n{unsent}"
            with suppress(StoreError):
                self._thread.call(lambda: self._save_unsent(text, extend=not draft_was_restored)).result()
        self._thread.submit(self.runtime.close()).result()
        self._thread.stop()
        if self._session and self._session.log.entries:
            return self._session.log.id
        return self._last_saved_session_id

    # Turns

    def run_turn(self, prompt: str, emit: Emit) -> asyncio.Future[None]:
        """Run a turn.

        Either the last event emitted is a single `turn_end`, or the future raises, but never both.
        """
        session = self.session

        def emit_except_end(event: Event) -> None:
            if event["type"] != "turn_end":
                emit(event)

        async def run() -> None:
            # The end is announced only once `session.run` has returned, as the session is not free before
            # that.
            emit(await session.run(prompt, emit_except_end))

        return self.submit(run())

    def run_shell_command(self, command: str, emit: Emit) -> asyncio.Future[object]:
        return self.submit(run_shell_command(self.session, command, emit))

    def steer(self, text: str) -> asyncio.Future[bool]:
        return self.call(lambda: self.session.steer(text))

    def edit_criteria(self, criteria: list[str]) -> asyncio.Future[None]:
        return self.call(lambda: self.session.edit_criteria(criteria))

    def set_permissions(self, mode: Permissions) -> None:
        self._thread.call(lambda: self.session.set_permission_mode(mode))

    def cancel(self) -> None:
        self._thread.call(self.session.cancel)

    def answer(self, request_id: str, answer: ApprovalDecision | str) -> None:
        self._thread.call(lambda: self.session.answer(request_id, answer))

    def save_unsent(self, text: str) -> None:
        """Save what the user has typed or queued, unless another process is writing to the store."""
        self._thread.call(lambda: self._save_unsent(text, wait_for_lock=False))

    # These run on the core's thread.

    def _read_session(self) -> OpenedSession:
        session = self.session
        return OpenedSession(
            status=session_status(session),
            entries=tuple(session.log.entries),
            history=self.runtime.store.recent_prompts(MAX_HISTORY),
            unsent=session.log.drafts().get(UNSENT_DRAFT, "").lstrip("\n"),
            abandoned=self._workspace_drafts().drafts().get(UNSENT_DRAFT, "").strip(),
            commands=available_commands(session),
            untrusted=self._untrusted_executables(),
        )

    def _untrusted_executables(self) -> WorkspaceExecutables | None:
        # An error in the saved record of what the user trusts is reported later, when the extensions start.
        with suppress(ConfigError):
            return self.session.extensions.untrusted_executables()
        return None

    def _workspace_drafts(self) -> SessionLog:
        """Where a draft is kept before the session's first message, when the session isn't stored yet."""
        return self.runtime.store.pending_drafts(self.session.options.workspace)

    def _save_unsent(self, text: str, *, extend: bool = False, wait_for_lock: bool = True) -> None:
        log = self.session.log
        if log.entries:
            log.save_draft(UNSENT_DRAFT, text, extend=extend, wait_for_lock=wait_for_lock)
        workspace_draft = "" if log.entries else text
        # Until the user types something here, the workspace keeps the draft that an earlier run left.
        if workspace_draft or self._has_workspace_draft:
            self._has_workspace_draft = bool(workspace_draft)
            self._workspace_drafts().save_draft(UNSENT_DRAFT, workspace_draft, wait_for_lock=wait_for_lock)
