"""The screen's handle on the core. Every call hops to the core's thread, in order."""

import asyncio
import gc
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from otto.agent import arguments
from otto.commands import session_actions as commands
from otto.commands.composing import MAX_HISTORY, UNSENT_DRAFT
from otto.commands.registry import Command
from otto.config.trust import WorkspaceExecutables
from otto.core.entries import Entry
from otto.core.errors import ConfigError, StoreError
from otto.core.events import Emit, Event
from otto.core.gates import ApprovalDecision
from otto.core.options import Options, Permissions
from otto.core.tools import Confinement
from otto.presentation.context import ContextReport, context_report, tokens_in_use
from otto.routing.prices import Cost
from otto.routing.router import ASSUMED_WINDOW, Router
from otto.runtime.core_thread import CoreThread
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import AgentSession
from otto.sessions.log import SessionLog

T = TypeVar("T")


@dataclass(frozen=True)
class SessionStatus:
    """`model` is empty until an endpoint has been asked. `problem` says why none is usable."""

    workspace: Path | None
    title: str
    permissions: Permissions
    walls: Confinement
    mode: str
    model: str
    problem: ConfigError | None
    cost: Cost
    filled: float | None


@dataclass(frozen=True)
class OpenedSession:
    """`unsent` was typed in this session, and `abandoned` in one here that never had a first prompt."""

    about: SessionStatus
    path: Sequence[Entry]
    history: list[str]
    unsent: str
    abandoned: str
    commands: Sequence[Command]
    untrusted: WorkspaceExecutables | None


class CoreClient:
    def __init__(self, environ: Mapping[str, str], announce: Emit) -> None:
        self._thread = CoreThread()
        self._session: AgentSession | None = None
        self._left: str | None = None
        self._on_desk = False
        self.runtime = self._thread.call(lambda: AgentRuntime(environ, announce)).result()

    def submit(self, job: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(job))

    def call(self, function: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.call(function))

    def open(self, options: Options) -> asyncio.Future[OpenedSession]:
        return self.submit(self._open(options))

    def warm_up(self) -> None:
        """Import what the first answer and the first call need while the person is still typing."""
        from otto.tui.transcript import highlight

        for module in (
            "httpcore2",
            "otto.tui.transcript.markdown",
            "otto.tui.dialogs.approval",
            "otto.tui.dialogs.question",
            "otto.verification.verifier",
        ):
            import_module(module)
        arguments.preload_jsonschema()
        highlight.warm_up()
        # Start-up's rare, large collections would now hold a key back for 0.1 s. Freezing and thawing
        # makes all that exists old, without looking at it.
        gc.freeze()
        gc.unfreeze()
        gc.set_threshold(5000, 1, 100)

    def about(self) -> asyncio.Future[SessionStatus]:
        return self.call(self._about)

    def reopened(self) -> asyncio.Future[OpenedSession]:
        return self.call(self._opened)

    def context(self) -> asyncio.Future[ContextReport]:
        return self.call(lambda: self._context(self._router()))

    def run(self, prompt: str, emit: Emit) -> asyncio.Future[Event]:
        return self.submit(self.session.run(prompt, emit))

    def shell(self, command: str, emit: Emit) -> asyncio.Future[Event]:
        return self.submit(commands.run_shell_command(self.session, command, emit))

    def untrusted(self) -> asyncio.Future[WorkspaceExecutables | None]:
        return self.call(self._untrusted)

    def steer(self, text: str) -> asyncio.Future[bool]:
        return self.call(lambda: self.session.steer(text))

    def edit_criteria(self, criteria: list[str]) -> asyncio.Future[None]:
        return self.call(lambda: self.session.edit_criteria(criteria))

    def set_permissions(self, mode: Permissions) -> None:
        self._thread.call(lambda: self.session.set_permission_mode(mode))

    def cancel(self) -> None:
        self._thread.call(self.session.cancel)

    def answer(self, question: str, answer: ApprovalDecision | str) -> None:
        self._thread.call(lambda: self.session.answer(question, answer))

    def keep_unsent(self, text: str) -> None:
        """Save what the person has typed or queued."""
        self._thread.call(lambda: self._save_unsent(text, patient=False))

    def close(self, unsent: str, *, restored: bool) -> str | None:
        """Stop everything. Returns a session to resume, if any. Saved text that wasn't `restored` is kept."""
        if self._session and (unsent or restored):
            text = unsent if restored else f"\n\n{unsent}"
            with suppress(StoreError):
                self._thread.call(lambda: self._save_unsent(text, extend=not restored)).result()
        self._thread.submit(self.runtime.close()).result()
        self._thread.stop()
        return self._session.log.id if self._session and self._session.log.entries else self._left

    @property
    def session(self) -> AgentSession:
        assert self._session, "a session is open before the screen attaches"
        return self._session

    async def _open(self, options: Options) -> OpenedSession:
        previous, self._session = self._session, self.runtime.open_session(options)
        if previous:
            self._left = previous.log.id if previous.log.entries else self._left
            await self.runtime.close_session(previous)
        return self._opened()

    def _opened(self) -> OpenedSession:
        store, log = self.runtime.store, self.session.log
        history = store.recent_prompts(MAX_HISTORY)
        abandoned = self._desk().drafts().get(UNSENT_DRAFT, "").strip()
        unsent, known = log.drafts().get(UNSENT_DRAFT, "").lstrip("\n"), self.session.extensions.commands()
        return OpenedSession(
            self._about(), tuple(log.entries), history, unsent, abandoned, known, self._untrusted()
        )

    def _untrusted(self) -> WorkspaceExecutables | None:
        """A mistake in the saved trust is reported when the extras start."""
        with suppress(ConfigError):
            return self.session.extensions.untrusted_executables()
        return None

    def _desk(self) -> SessionLog:
        return self.runtime.store.pending_drafts(self.session.options.workspace)

    def _save_unsent(self, text: str, *, extend: bool = False, patient: bool = True) -> None:
        log, desk = self.session.log, self._desk()
        if log.entries:
            log.save_draft(UNSENT_DRAFT, text, extend=extend, wait_for_lock=patient)
        # Until the person types here, the desk keeps what an earlier run left on it.
        if self._on_desk or (text and not log.entries):
            self._on_desk = bool(text) and not log.entries
            desk.save_draft(UNSENT_DRAFT, text if self._on_desk else "", wait_for_lock=patient)

    def _router(self) -> Router:
        return commands.session_router(self.session)

    def _context(self, router: Router) -> ContextReport:
        model = next(iter(router.require_endpoint("reason").models), None)
        return context_report(
            self.session.log.entries, str(model or ""), router.window(model) if model else ASSUMED_WINDOW
        )

    def _about(self) -> SessionStatus:
        session, model, problem, filled = self.session, "", None, None
        log = session.log
        try:
            router = self._router()
            for first in router.require_endpoint("reason").models[:1]:
                model, used = str(first), tokens_in_use(log.entries)
                filled = used / router.window(first) if used else None
        except ConfigError as error:
            problem = error
        cost = self.runtime.gateway.ledger.total(log.id).cost
        workspace = session.options.workspace
        return SessionStatus(
            workspace,
            log.title,
            session.permission_mode,
            session.confinement(),
            session.mode,
            model,
            problem,
            cost,
            filled,
        )
