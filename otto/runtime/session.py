"""An open session: one turn at a time, and what the person can do to it meanwhile."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from otto.agent.journal import Journal
from otto.agent.tool_environment import ToolEnvironment, select_tools
from otto.agent.turn_context import TurnContext
from otto.config.config import Config
from otto.config.home import Home
from otto.config.project_secrets import ProjectSecrets
from otto.config.workspaces import saved_checks
from otto.core.errors import ConfigError, NeedsInput, OttoError, WorkspaceGone
from otto.core.events import Emit, Event, event_of
from otto.core.gates import ApprovalDecision
from otto.core.modes import MODES, current_mode
from otto.core.options import Options, Permissions
from otto.core.text import byte_size, one_line, well_formed
from otto.core.tools import Confinement
from otto.routing.budget import Budget
from otto.routing.gateway import ModelGateway
from otto.routing.router import Router
from otto.runtime.extensions import SessionExtensions
from otto.runtime.permissions import SessionPermissions
from otto.runtime.recall import RecallService
from otto.runtime.session_resources import SessionResources
from otto.runtime.tool_profiles import apply_profile
from otto.runtime.user_prompts import InteractiveUser, PendingQuestion
from otto.sessions.log import SessionLog
from otto.sessions.store import SessionStore
from otto.turn.control import PendingUserInput, record_mode
from otto.turn.recovery import recover
from otto.turn.session_model import restore_session_models
from otto.turn.system_prompt import record_context
from otto.turn.turn import Turn, TurnInputs

if TYPE_CHECKING:
    from otto.turn.attachments import SuppliedAttachment

MAX_PROMPT_CHARS = 8 * 1024 * 1024


class SessionDependencies(Protocol):
    """What a session needs from its runtime."""

    home: Home
    environ: dict[str, str]
    config: Config
    gateway: ModelGateway
    project_secrets: ProjectSecrets
    recall_service: RecallService
    store: SessionStore

    def new_router(self, options: Options) -> Router: ...

    def announce(self, event: Event) -> None: ...

    def observe(self, log: SessionLog, event: Event) -> None: ...


class AgentSession:
    def __init__(self, log: SessionLog, options: Options, runtime: SessionDependencies) -> None:
        self.log = log
        self.options = options
        self.runtime = runtime
        self.permissions = SessionPermissions(
            runtime.home, lambda: self.options, lambda: runtime.config.settings.permissions
        )
        always, embedder = [runtime.recall_service.tool(log)], runtime.recall_service.embedder
        self._resources = SessionResources(
            runtime.home, log, runtime.environ, always, runtime.announce, embedder, self.permissions.rules
        )
        self.extensions = SessionExtensions(
            runtime.home, runtime.environ, lambda: self.options, lambda: runtime.config, log, runtime.announce
        )
        self._one_turn = asyncio.Lock()
        self._running: asyncio.Future[Any] | None = None
        self._turn_now: Turn | None = None
        self._questions = PendingQuestion()
        self._steering = PendingUserInput()
        self._waiting = 0
        self._closed = False
        self._next_waiting = asyncio.Event()
        self._background: set[asyncio.Task[None]] = set()
        if log.entries or options.container:
            recover(
                Journal(log, lambda event: None), self._resources.tool_environment(options, runtime.config)
            )

    @property
    def permission_mode(self) -> Permissions:
        return self.permissions.mode

    def set_permission_mode(self, mode: Permissions) -> None:
        """It holds from the next call, until this session closes."""
        self.options = replace(self.options, permissions=mode)

    def tool_environment(self) -> ToolEnvironment:
        return self._resources.tool_environment(self.options, self.runtime.config)

    def confinement(self) -> Confinement:
        return self.tool_environment().execution.confinement

    def served_ports(self) -> dict[int, int]:
        """Each port served in the sandbox, and where it is on this machine."""
        return self._resources.served_ports()

    async def stop_job(self, number: int) -> None:
        if job := self._resources.jobs.by_number.get(number):
            await job.stop()

    @property
    def mode(self) -> str:
        working = self._turn_now and self._turn_now.worker and self._turn_now.worker.controller.mode
        return (self._steering.mode or working or current_mode(self.log.entries)).name

    def replay(self) -> list[Event]:
        return [event_of(entry) for entry in self.log.entries]

    async def run(
        self, prompt: str, emit: Emit, *, piped: str = "", attachments: "Sequence[SuppliedAttachment]" = ()
    ) -> Event:
        """Return the `turn_end` event. An `OttoError` means that the turn never began.

        A turn that is only being checked makes way at once, and its `receipt` comes later.
        """
        prompt = _checked(prompt)
        async with self._turn(emit, overtakes=True) as turn:
            self.runtime.project_secrets.search_before(prompt)
            options = self.options
            runs = "execute_bash" in turn.turn_context.environment.tools
            saved = saved_checks(self.runtime.home, options.workspace) if options.workspace and runs else ()
            opening = replace(await self._opening(prompt, turn.turn_context), piped=piped, given=attachments)
            end = await turn.run(prompt, opening, verify=options.verify, checks=options.checks, saved=saved)
            task = asyncio.create_task(turn.afterwards())
            self._background.add(task)
            task.add_done_callback(self._background.discard)
            return end

    async def finish_background(self) -> None:
        """Wait for late receipts and lessons. `cancel` gives them up."""
        self._running = waiting = asyncio.gather(*self._background, return_exceptions=True)
        with suppress(asyncio.CancelledError):
            await waiting

    def steer(self, text: str) -> bool:
        """Say something to the worker at its next step. False if it is not at work."""
        # A prompt hook must see it first, so it waits to be a turn of its own.
        hooks = self._turn_now and self._turn_now.turn_context.hooks
        if self._turn_now and self._turn_now.working and not (hooks and hooks.has_hook_for("prompt")):
            self.runtime.project_secrets.search_before(text)
            self._steering.messages.append(_checked(text))
            return True
        return False

    def edit_criteria(self, criteria: Sequence[str]) -> None:
        if not self._turn_now or not self._turn_now.criteria:
            raise ConfigError("No turn is running, so there are no criteria to edit. Send them as a message.")
        self._turn_now.criteria.edit(criteria)

    def set_mode(self, name: str, emit: Emit) -> None:
        """It takes effect with the next step, and lasts until it is set again."""
        if name not in MODES:
            raise ConfigError(
                f"There is no mode named '{one_line(name, 40)}'. Use one of: {', '.join(MODES)}."
            )
        self._steering.mode = MODES[name]
        if self.log.entries and not self._turn_now:
            record_mode(Journal(self.log, emit), MODES[name], "person")
            self._steering.mode = None

    async def compact(self, emit: Emit) -> bool:
        """False if there was nothing to gain, or if it was cancelled."""
        async with self._turn(emit) as turn:
            with suppress(asyncio.CancelledError):
                return bool(self.log.entries and self.log.entries[-1].turn) and await turn.compact()
        return False

    async def rewind(self, index: int) -> str:
        """Go back to just before the prompt at `place`. Returns the session that keeps the old branch."""
        async with self._one_turn:
            await self._drop_background()
            return self.log.rewind(index)

    @asynccontextmanager
    async def between_turns(
        self, emit: Emit, *, stoppable: bool = False
    ) -> AsyncIterator[tuple[Journal, ToolEnvironment]]:
        """No turn runs, or starts, inside this. If it is `stoppable`, `cancel` cancels the calling task."""
        async with self._one_turn:
            self._running = asyncio.current_task() if stoppable else None
            try:
                yield (
                    Journal(self.log, emit),
                    self._resources.tool_environment(self.options, self.runtime.config),
                )
            finally:
                self._running = None

    def cancel(self) -> None:
        # A second cancellation would interrupt the clean-up of the first.
        running, self._running = self._running, None
        if running:
            running.cancel()

    def answer(self, question: str, answer: ApprovalDecision | str | NeedsInput) -> None:
        self._questions.answer(question, answer)

    async def move_to(self, workspace: Path, emit: Emit) -> None:
        """Change the workspace once no turn is running."""
        async with self._one_turn:
            self.options = replace(self.options, workspace=workspace)
            self.extensions.start()
            if self.log.entries:
                router = self.runtime.new_router(self.options)
                restore_session_models(self.log.entries, router)
                tool_environment = select_tools(
                    self._bench(router.config), router, self.log.entries, await self.extensions.tools()
                )
                record_context(
                    Journal(self.log, emit), tool_environment, self.runtime.home.path, self.permission_mode
                )

    async def close(self) -> None:
        self._closed = True
        self.cancel()
        async with self._one_turn:
            await self._drop_background()
            await self.extensions.close()
            await self._resources.close()
            self.log.close()

    async def _drop_background(self) -> None:
        # A task that has not begun would be cancelled without cleaning up.
        await asyncio.sleep(0)
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    @asynccontextmanager
    async def _turn(self, emit: Emit, *, overtakes: bool = False) -> AsyncIterator[Turn]:
        def watched(event: Event) -> None:
            emit(event)
            self.runtime.observe(self.log, event)

        self._count_waiting(overtakes)
        try:
            await self._one_turn.acquire()
        finally:
            self._count_waiting(-overtakes)
        try:
            if self._closed:
                raise ConfigError("The session was closed before this turn began.")
            self._turn_now = self._prepare(watched)
            self._running = asyncio.current_task()
            yield self._turn_now
        finally:
            self._running = self._turn_now = None
            self._one_turn.release()

    async def _opening(self, prompt: str, turn_context: TurnContext) -> TurnInputs:
        """A message that a hook blocks is never logged, or the next turn would send it."""
        notices = self.extensions.start()
        try:
            heard = [await self.extensions.session_start_output()]
            if turn_context.hooks:
                heard.append(await turn_context.hooks.run_hooks("prompt", {"prompt": prompt}))
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            raise OttoError("Stopped while a hook ran. The message was not sent.") from None
        if reason := next((one.block_reason for one in heard if one.block_reason), ""):
            raise OttoError(f"A hook blocked this message: {reason}")
        return TurnInputs([one.output for one in heard if one.output], notices, self.extensions.tools)

    def _count_waiting(self, change: int) -> None:
        self._waiting += change
        if self._waiting:
            self._next_waiting.set()
        else:
            self._next_waiting.clear()

    def _bench(self, config: Config) -> ToolEnvironment:
        return apply_profile(
            self._resources.tool_environment(self.options, config, self.extensions.skills()), self.options
        )

    def _prepare(self, emit: Emit) -> Turn:
        options = self.options
        router = self.runtime.new_router(options)
        router.require_endpoint("reason")
        if options.workspace and not options.workspace.is_dir():
            raise WorkspaceGone(str(options.workspace))
        # A mistake in the rules stops the turn before it starts, not at its first call.
        self.permissions.rules()
        config = router.config
        settings = config.settings
        calls, cost = options.max_calls or settings.max_model_calls, options.max_cost or settings.max_cost
        budget = Budget(calls, settings.max_turn_seconds, cost)
        person = (
            InteractiveUser(self._questions, self.permissions, emit, budget) if options.attended else None
        )
        tool_environment, hooks = self._bench(config), self.extensions.hooks()
        turn_context = TurnContext(
            journal=Journal(self.log, emit),
            home=self.runtime.home,
            environment=tool_environment,
            router=router,
            budget=budget,
            permissions=self.permissions,
            user=person,
            hooks=hooks,
        )
        return Turn(turn_context, self._steering, self._next_waiting)


def _checked(message: str) -> str:
    if not message.strip():
        raise ConfigError("The prompt is empty. Say what you want done.")
    if len(message) > MAX_PROMPT_CHARS:
        raise ConfigError(
            f"The prompt is over {byte_size(MAX_PROMPT_CHARS)}. Put it in a file for Otto to read."
        )
    return well_formed(message)
