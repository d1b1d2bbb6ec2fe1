"""An open session: it runs one turn at a time, and takes the user's input while a turn runs.

Every front end sends its prompts to `AgentSession.run`, so this is where a turn begins.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from otto.agent.journal import Journal
from otto.agent.loop_factory import new_context_window
from otto.agent.tool_environment import ToolEnvironment, select_tools
from otto.agent.turn_context import TurnContext
from otto.config.config import Config
from otto.config.home import Home
from otto.config.project_secrets import ProjectSecrets
from otto.config.workspaces import saved_checks, saved_test_commands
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
from otto.routing.seats import WORKER_SEAT
from otto.runtime.extensions import SessionExtensions
from otto.runtime.permissions import SessionPermissions
from otto.runtime.recall import RecallService
from otto.runtime.session_resources import SessionResources
from otto.runtime.tool_profiles import apply_profile
from otto.runtime.user_prompts import InteractiveUser, PendingQuestion
from otto.sessions.log import SessionLog
from otto.sessions.store import SessionStore
from otto.turn.control import PendingUserInput, record_mode
from otto.turn.preparation import TurnInputs
from otto.turn.recovery import recover_from_crash
from otto.turn.session_model import restore_session_models
from otto.turn.system_prompt import record_context
from otto.turn.turn import Turn
from otto.turn.turn_log import TurnLog
from otto.verification.user_commands import UserCommands

if TYPE_CHECKING:
    from otto.core.event_types import TurnEndEvent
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
    """One conversation with Otto: its log, its options, and the tools and extensions that it uses."""

    def __init__(self, log: SessionLog, options: Options, runtime: SessionDependencies) -> None:
        self.log = log
        self.options = options
        self.runtime = runtime
        self.permissions = SessionPermissions(
            runtime.home, lambda: self.options, lambda: runtime.config.settings.permissions
        )
        self.extensions = SessionExtensions(
            home=runtime.home,
            environ=runtime.environ,
            options=lambda: self.options,
            config=lambda: runtime.config,
            log=log,
            announce=runtime.announce,
        )
        self._resources = SessionResources(
            home=runtime.home,
            log=log,
            environ=runtime.environ,
            recall_tool=runtime.recall_service.tool(log),
            announce=runtime.announce,
            embedder=runtime.recall_service.embedder,
            rules=self.permissions.rules,
        )
        # Held by a turn, and by anything else that writes to the log.
        self._turn_lock = asyncio.Lock()
        self._turn: Turn | None = None
        # The task or future that `cancel` stops, if there is one.
        self._cancellable: asyncio.Future[Any] | None = None
        self._question = PendingQuestion()
        self._user_input = PendingUserInput()
        self._waiting_prompts = 0
        # A task for each turn that has ended. It finishes checking the answer if that was still under way,
        # runs the user's hooks, and saves lessons.
        self._follow_ups: set[asyncio.Task[None]] = set()
        self._is_closed = False
        if log.entries or options.container:
            recover_from_crash(Journal(log, lambda event: None), self.tool_environment())

    async def run(
        self, prompt: str, emit: Emit, *, piped: str = "", attachments: Sequence[SuppliedAttachment] = ()
    ) -> TurnEndEvent:
        """Run a turn, sending its events to `emit`, and return its `turn_end` event.

        An `OttoError` means that the turn never began. A prompt that comes before the running turn's answer
        waits for its receipt and any rework. One that comes while that answer is checked overtakes the turn.
        """
        prompt = _validate_message(prompt)
        self.overtake()
        self._waiting_prompts += 1
        try:
            await self._turn_lock.acquire()
        finally:
            self._waiting_prompts -= 1
        with self._holding_turn(emit) as turn:
            self.runtime.project_secrets.search_before(prompt)
            options = self.options
            user_commands = self._user_commands(turn.context)
            warnings = self.extensions.start()
            inputs = TurnInputs(
                prompt=prompt,
                piped=piped,
                attachments=attachments,
                verify=options.verify,
                user_commands=user_commands,
                hook_outputs=await self._run_prompt_hooks(prompt, turn.context),
                warnings=warnings,
                load_extension_tools=self.extensions.tools,
            )
            end = await turn.run(inputs)
            follow_up = asyncio.create_task(turn.follow_up(end))
            self._follow_ups.add(follow_up)
            follow_up.add_done_callback(self._follow_ups.discard)
            return end

    def overtake(self) -> bool:
        """If the running turn is only being checked, end it now. Its `receipt` event comes later.

        Return whether it was. Prompts keep their order, so no turn is overtaken while an earlier prompt waits
        for its receipt.
        """
        return bool(self._turn and not self._waiting_prompts and self._turn.overtake())

    async def finish_background(self) -> None:
        """Wait for the receipts and lessons of turns that have ended. `cancel` stops that work."""
        follow_ups = asyncio.gather(*self._follow_ups, return_exceptions=True)
        self._cancellable = follow_ups
        with suppress(asyncio.CancelledError):
            await follow_ups

    def cancel(self) -> None:
        """Stop the running turn, or whatever else the user is waiting for."""
        # The reference is cleared first, because a second cancellation would interrupt the clean-up of the
        # first.
        cancellable = self._cancellable
        self._cancellable = None
        if cancellable:
            cancellable.cancel()

    def steer(self, text: str) -> bool:
        """Pass a message to the worker at its next step. Return False if it must wait for a new turn."""
        if not self._turn or not self._turn.accepts_steering:
            return False
        # A `prompt` hook must see every message, and it runs only at the start of a turn.
        hooks = self._turn.context.hooks
        if hooks and hooks.has_hook_for("prompt"):
            return False
        self.runtime.project_secrets.search_before(text)
        self._user_input.messages.append(_validate_message(text))
        return True

    def answer(self, question: str, answer: ApprovalDecision | str | NeedsInput) -> None:
        """Answer the `approval_request` or `question_request` event whose id is `question`."""
        self._question.answer(question, answer)

    def edit_criteria(self, criteria: Sequence[str]) -> None:
        if not self._turn or not self._turn.criteria:
            raise ConfigError("No turn is running, so there are no criteria to edit. Send them as a message.")
        self._turn.criteria.edit(criteria)

    @property
    def mode(self) -> str:
        """The name of the mode, such as "solve" or "plan". A change that is still waiting counts."""
        if self._user_input.mode:
            return self._user_input.mode.name
        if self._turn and self._turn.worker:
            return self._turn.worker.controller.mode.name
        return current_mode(self.log.entries).name

    def set_mode(self, name: str, emit: Emit) -> None:
        """Change the mode from the worker's next step, until the user changes it again."""
        if name not in MODES:
            raise ConfigError(
                f"There is no mode named '{one_line(name, 40)}'. Use one of: {', '.join(MODES)}."
            )
        self._user_input.mode = MODES[name]
        if self.log.entries and not self._turn:
            record_mode(Journal(self.log, emit), MODES[name], "person")
            self._user_input.mode = None

    @property
    def permission_mode(self) -> Permissions:
        return self.permissions.mode

    def set_permission_mode(self, mode: Permissions) -> None:
        """Change the permission mode from the next tool call, until this session closes."""
        self.options = replace(self.options, permissions=mode)

    def tool_environment(self) -> ToolEnvironment:
        """The session's tools and folders, without its skills and before its tool profile is applied."""
        return self._resources.tool_environment(self.options, self.runtime.config)

    def confinement(self) -> Confinement:
        return self.tool_environment().execution.confinement

    def served_ports(self) -> dict[int, int]:
        """For each port that a sandboxed command listens on, the port that reaches it from this machine."""
        return self._resources.served_ports()

    async def stop_job(self, number: int) -> None:
        if job := self._resources.jobs.by_number.get(number):
            await job.stop()

    def replay(self) -> list[Event]:
        """The events of everything in the log, for a front end that shows a resumed session."""
        return [event_of(entry) for entry in self.log.entries]

    async def compact(self, emit: Emit) -> bool:
        """Compact the conversation now. Return False if there was nothing to gain, or if it was cancelled."""
        await self._turn_lock.acquire()
        with self._holding_turn(emit) as turn, suppress(asyncio.CancelledError):
            if self.log.entries and self.log.entries[-1].turn:
                return await _compact(turn.context)
        return False

    async def rewind(self, index: int) -> str:
        """Go back to just before the prompt at `index`.

        The session as it was is kept as a new session, whose id is returned.
        """
        async with self._turn_lock:
            await self._cancel_follow_ups()
            return self.log.rewind(index)

    @asynccontextmanager
    async def between_turns(
        self, emit: Emit, *, stoppable: bool = False
    ) -> AsyncIterator[tuple[Journal, ToolEnvironment]]:
        """Wait until no turn is running, and let none start during the block.

        If the block is `stoppable`, `cancel` cancels the calling task.
        """
        async with self._turn_lock:
            self._cancellable = asyncio.current_task() if stoppable else None
            try:
                yield Journal(self.log, emit), self.tool_environment()
            finally:
                self._cancellable = None

    async def move_to(self, workspace: Path, emit: Emit) -> None:
        """Change the workspace, once no turn is running."""
        async with self._turn_lock:
            self.options = replace(self.options, workspace=workspace)
            self.extensions.start()
            if not self.log.entries:
                return
            router = self.runtime.new_router(self.options)
            restore_session_models(self.log.entries, router)
            environment = self._turn_environment(router.config)
            environment = select_tools(environment, router, self.log.entries, await self.extensions.tools())
            record_context(Journal(self.log, emit), environment, self.runtime.home.path, self.permission_mode)

    async def close(self) -> None:
        """Stop any turn, and end the session's servers and processes."""
        self._is_closed = True
        self.cancel()
        async with self._turn_lock:
            await self._cancel_follow_ups()
            await self.extensions.close()
            await self._resources.close()
            self.log.close()

    @contextmanager
    def _holding_turn(self, emit: Emit) -> Iterator[Turn]:
        """Make a new turn the current one. The caller has acquired the turn lock, and this releases it."""
        try:
            if self._is_closed:
                raise ConfigError("The session was closed before this turn began.")
            self._turn = self._new_turn(emit)
            self._cancellable = asyncio.current_task()
            yield self._turn
        finally:
            self._turn = None
            self._cancellable = None
            self._turn_lock.release()

    def _new_turn(self, emit: Emit) -> Turn:
        """Build a turn from the current configuration. Raise `OttoError` if no turn can run with it."""

        def emit_and_observe(event: Event) -> None:
            emit(event)
            self.runtime.observe(self.log, event)

        options = self.options
        router = self.runtime.new_router(options)
        router.require_endpoint(WORKER_SEAT)
        if options.workspace and not options.workspace.is_dir():
            raise WorkspaceGone(str(options.workspace))
        # Reading the rules now makes a mistake in them stop the turn before it starts, not at its first call.
        self.permissions.rules()
        settings = router.config.settings
        budget = Budget(
            max_calls=options.max_calls or settings.max_model_calls,
            max_seconds=settings.max_turn_seconds,
            max_cost=options.max_cost or settings.max_cost,
        )
        user = None
        if options.attended:
            user = InteractiveUser(self._question, self.permissions, emit_and_observe, budget)
        turn_log = TurnLog(self.log, emit_and_observe)
        context = TurnContext(
            journal=Journal(turn_log, turn_log.emit),
            home=self.runtime.home,
            environment=self._turn_environment(router.config),
            router=router,
            budget=budget,
            permissions=self.permissions,
            user=user,
            hooks=self.extensions.hooks(),
        )
        return Turn(context, turn_log, self._user_input)

    def _turn_environment(self, config: Config) -> ToolEnvironment:
        environment = self._resources.tool_environment(self.options, config, self.extensions.skills())
        return apply_profile(environment, self.options)

    def _user_commands(self, context: TurnContext) -> UserCommands:
        """The user's check commands. The saved ones count only if this session can run commands."""
        workspace = self.options.workspace
        if not workspace or "execute_bash" not in context.tools:
            return UserCommands(self.options.checks)
        home = self.runtime.home
        return UserCommands(
            self.options.checks, saved_checks(home, workspace), saved_test_commands(home, workspace)
        )

    async def _run_prompt_hooks(self, prompt: str, context: TurnContext) -> list[str]:
        """Return what the hooks printed for the model, or raise `OttoError` if one blocks the prompt.

        The hooks run before the prompt is logged. Otherwise the next turn would send a blocked prompt to the
        model.
        """
        try:
            outputs = [await self.extensions.session_start_output()]
            if context.hooks:
                outputs.append(await context.hooks.run_hooks("prompt", {"prompt": prompt}))
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            raise OttoError("Stopped while a hook ran. The message was not sent.") from None
        for output in outputs:
            if output.block_reason:
                raise OttoError(f"A hook blocked this message: {output.block_reason}")
        return [result.output for result in outputs if result.output]

    async def _cancel_follow_ups(self) -> None:
        # This lets a task that has not begun take its first step. Otherwise it would never clean up.
        await asyncio.sleep(0)
        for task in self._follow_ups:
            task.cancel()
        await asyncio.gather(*self._follow_ups, return_exceptions=True)


async def _compact(context: TurnContext) -> bool:
    """Compact the conversation for the worker's model. Return False if there was nothing to gain."""
    router = context.router
    restore_session_models(context.journal.entries, router)
    model = (await router.fill_seat(WORKER_SEAT)).models[0]
    return await new_context_window(context, context.journal).compact_now(model, router.window(model))


def _validate_message(message: str) -> str:
    """Return the message as valid Unicode, or raise `ConfigError` if it is empty or too long."""
    if not message.strip():
        raise ConfigError("The prompt is empty. Say what you want done.")
    if len(message) > MAX_PROMPT_CHARS:
        raise ConfigError(
            f"The prompt is over {byte_size(MAX_PROMPT_CHARS)}. Put it in a file for Otto to read."
        )
    return well_formed(message)
