"""The conversation in `otto chat`: what the user types is run in order, and its events are printed."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from otto.commands.command import Command, command_argument, find_command, shell_command
from otto.commands.composing import (
    GO_ON,
    PLAN_APPROVED,
    PLAN_CHOICES,
    PLAN_QUESTION,
    can_go_on,
    gave_full_answer,
    join_messages,
)
from otto.commands.registry import available_commands
from otto.commands.shell import run_shell_command
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.repl.completer import PromptCompleter
from otto.repl.editor import LineEditor
from otto.repl.input import InputReader
from otto.repl.plain_input import PlainInput
from otto.repl.printer import Printer
from otto.repl.prompts import InlinePrompter
from otto.repl.toolbar import Toolbar
from otto.repl.transcript import ScrollbackTranscript
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import AgentSession
from otto.storage import crash_log

if TYPE_CHECKING:
    from otto.core.event_types import RequestEvent

Task = asyncio.Task[None]
Job = Coroutine[Any, Any, None]


class ReplChat:
    """Holds the parts of `otto chat`, and decides when each typed message may start.

    Its input reader calls it when the user does something (see `InputListener` in input.py). The session runs
    on the same event loop.
    """

    # `launch` sets this, to run a slash command with the front end.
    run_command: Callable[[Command, str], Awaitable[None]]

    def __init__(self, environ: Mapping[str, str], plain: bool) -> None:
        """A `plain` chat reads whole lines, and writes no control codes."""
        self.loop = asyncio.get_running_loop()
        self.toolbar = Toolbar()
        self.completer = PromptCompleter()
        self.printer = Printer(lambda text: self.input.write(text), environ, plain)
        self.transcript = ScrollbackTranscript(self.printer)
        self.input: InputReader
        if plain:
            self.input = PlainInput(self._is_idle)
        else:
            self.input = LineEditor(
                self.completer, self.transcript.live_lines, self._toolbar_lines, self._refresh_paths
            )
        self.input.listener = self
        self.prompter = InlinePrompter(self.printer, self.input)
        self.queue: list[str] = []
        self.quitting = asyncio.Event()
        self._session: AgentSession | None = None
        # The work that `session.cancel` stops: turns, `!commands` and `/compact`.
        self._work_tasks: set[Task] = set()
        # These tasks run slash commands, and questions of Otto's own such as the offer to run a plan. Nothing
        # starts from the queue while one of them runs.
        self._command_tasks: set[Task] = set()
        self._background_tasks: set[Task] = set()
        # The task that asks the user a running turn's question, or asks for an approval.
        self._request_task: Task | None = None
        self._is_judging = False
        # Whether the first queued message must wait for the receipt, as when it came before the answer.
        self._queue_awaits_receipt = False
        # Whether the last turn was cut short, so that Enter with no text continues it.
        self._can_go_on = False
        self._has_plan_to_offer = False
        # How many messages were queued when Ctrl+C was pressed. None unless it has been pressed.
        self._queued_at_stop: int | None = None
        self.runtime = AgentRuntime(environ, self._announce)

    @property
    def has_session(self) -> bool:
        return self._session is not None

    @property
    def session(self) -> AgentSession:
        assert self._session, "nothing runs until the first session has opened"
        return self._session

    @session.setter
    def session(self, session: AgentSession) -> None:
        self._session = session

    @property
    def is_busy(self) -> bool:
        return bool(self._work_tasks)

    # What the user does

    def submit(self, text: str, *, steers: bool = False) -> None:
        """Run or queue what the user typed. With `steers`, a message goes into the running turn.

        If that turn is only being checked, `steers` starts the queue without waiting for the receipt.
        """
        command = self._find_command(text)
        if command and not (command.waits_for_turn or command.prompt or self._command_tasks):
            self._start_command(command, text)
        elif steers and self.is_busy and not self._is_judging and self._is_plain_message(text):
            self._steer(text)
        else:
            if steers or not self.queue:
                # Starting the message now would withdraw an open request to approve a check.
                self._queue_awaits_receipt = self._request_task in self._background_tasks
            if text or (self._can_go_on and not self.is_busy):
                self.queue.append(text or GO_ON)
                if self.printer.plain and self.is_busy and not self._turn_makes_way():
                    self.printer.print_text("Queued.")
        self._start_next()

    def interrupt(self) -> bool:
        """Stop a slash command if one is running, and otherwise the turn. False if nothing runs."""
        for task in self._command_tasks:
            task.cancel()
        if self.is_busy and not self._command_tasks:
            if self._queued_at_stop is None:
                self._queued_at_stop = len(self.queue)
            self.session.cancel()
        return self.is_busy or bool(self._command_tasks)

    def take_last_queued(self) -> str:
        return self.queue.pop() if self.queue else ""

    def quit(self) -> None:
        self.quitting.set()

    def unsent_text(self) -> str:
        return join_messages(*self.queue, self.input.draft())

    def _steer(self, text: str) -> None:
        """Send a message into the running turn. If `text` is empty, send all the queued messages.

        Commands stay in the queue, and so does any message that the turn doesn't accept.
        """
        if text:
            self.queue.append(text)
        for message in [text] if text else list(self.queue):
            with suppress(OttoError):
                if self._is_plain_message(message) and self.session.steer(message):
                    self.queue.remove(message)
                    self.printer.print_text("The model gets that at its next step.", "dim")

    def _find_command(self, text: str) -> Command | None:
        return find_command(text, self.completer.commands)

    def _is_plain_message(self, text: str) -> bool:
        return not (self._find_command(text) or shell_command(text))

    # Starting what is queued

    def _start_next(self) -> None:
        while self.queue and not self._command_tasks and not self.quitting.is_set():
            if self.is_busy and not self._can_start_during_work(self.queue[0]):
                break
            self._start(self.queue.pop(0))
        if self._has_plan_to_offer and self._is_idle():
            self._has_plan_to_offer = False
            self.start_command_task(self._offer_plan())
        self.input.refresh()

    def _can_start_during_work(self, text: str) -> bool:
        command = self._find_command(text)
        if command and not command.prompt:
            return not command.waits_for_turn
        return self._turn_makes_way() and not shell_command(text)

    def _turn_makes_way(self) -> bool:
        """Whether the next message may start now, because it was typed while the answer is being checked."""
        is_only_checking = self._is_judging and len(self._work_tasks) == 1 and self._queued_at_stop is None
        return is_only_checking and not self._queue_awaits_receipt

    def _start(self, text: str) -> None:
        command = self._find_command(text)
        if command and command.prompt:
            self._start_work(self._run_turn(command.expand_prompt(command_argument(text)), typed=text))
        elif command:
            self._start_command(command, text)
        elif shell_command(text):
            self._start_work(self._run_shell(shell_command(text)), "Running")
        else:
            self._start_work(self._run_turn(text, typed=text))

    def _start_command(self, command: Command, typed: str) -> None:
        async def run() -> None:
            # A plain chat's terminal has already echoed the line.
            if not self.printer.plain:
                self.printer.print_text(f"> {typed}", "dim")
            await self.run_command(command, command_argument(typed))

        if command.activity:
            self._start_work(run(), command.activity)
        else:
            self.start_command_task(run())

    def start_command_task(self, job: Job) -> None:
        self._start_task(job, self._command_tasks)

    def _start_work(self, job: Job, phase: str = "Working") -> None:
        self._is_judging = self._can_go_on = self._has_plan_to_offer = False
        self._queued_at_stop = None
        self.toolbar.begin(phase)
        self._start_task(job, self._work_tasks)

    def _start_task(self, job: Job, group: set[Task]) -> Task:
        def on_done(task: Task) -> None:
            group.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.report_error(error)
            if not self.is_busy:
                self.toolbar.phase = ""
            if group is not self._background_tasks and self.has_session:
                with suppress(OttoError):
                    self.refresh_modes_and_commands()
            self._start_next()

        task = asyncio.create_task(job)
        group.add(task)
        task.add_done_callback(on_done)
        return task

    async def stop(self) -> None:
        """Stop everything that runs, and wait for it to end."""
        self.quitting.set()
        # A task that has not begun can't be stopped, so let each begin.
        await asyncio.sleep(0)
        if self.is_busy:
            self.session.cancel()
        for task in (*self._command_tasks, *self._background_tasks):
            task.cancel()
        while running := {*self._work_tasks, *self._command_tasks, *self._background_tasks}:
            await asyncio.wait(running, timeout=0.1)
            # A turn that was waiting for the one before it begins only now, so it must be cancelled too.
            if self.is_busy:
                self.session.cancel()

    # Turns

    async def _run_shell(self, command: str) -> None:
        await run_shell_command(self.session, command, self.apply)

    async def _run_turn(self, prompt: str, *, typed: str) -> None:
        try:
            end = await self.session.run(prompt, self.apply)
        except OttoError:
            self._put_back([typed, *self._take_queued()])
            raise
        # If the turn gave no full answer, the messages that were queued behind it may no longer make sense,
        # so they go back to the user. Messages that were typed after Ctrl+C stay in the queue.
        stale = [] if gave_full_answer(end) else self._take_queued(self._queued_at_stop)
        self._put_back([*end.get("unsent", []), *stale])
        self._has_plan_to_offer = bool(end.get("plan")) and len(self._work_tasks) == 1
        self._can_go_on = can_go_on(end)
        if self._can_go_on:
            self.printer.print_text("Press Enter to go on.", "dim")

    async def _offer_plan(self) -> None:
        if chosen := await self.prompter.choose(PLAN_QUESTION, PLAN_CHOICES, guarded=True):
            self.session.set_permission_mode("auto" if chosen == "auto" else "ask")
            self.queue.insert(0, PLAN_APPROVED)

    def _take_queued(self, count: int | None = None) -> list[str]:
        """Remove the first `count` queued messages, or all of them, and return them."""
        taken = self.queue[:count]
        del self.queue[:count]
        return taken

    def _put_back(self, messages: list[str]) -> None:
        if messages:
            self.input.put_back(join_messages(*messages))

    # Events

    def apply(self, event: Event) -> None:
        self.toolbar.apply(event)
        # A `late` event belongs to an earlier turn that is still being checked. Only its receipt is shown.
        if not event.get("late") or event["type"] == "receipt":
            self.transcript.apply(event)
            self._act_on_event(event)
        self.input.refresh()

    def _announce(self, event: Event) -> None:
        """Take an event from outside any turn.

        The event can come from any thread, even after the event loop has closed.
        """
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self.apply, event)

    def _act_on_event(self, event: Event) -> None:
        match event["type"]:
            case "approval_request" | "question_request":
                self.transcript.mark_previewed(
                    event["preview"] if event["type"] == "approval_request" else ""
                )
                self._request_task = self._start_task(self._answer(event), self._background_tasks)
            case "judging" if not self._is_judging:
                self._is_judging = True
                self._queue_awaits_receipt = bool(self.queue)
            case "call_started" if event.get("job") == "work":
                self._is_judging = False
            case "verdict":
                self._is_judging = False
            case "prompt":
                self._is_judging = False
                # Ctrl+C came before this turn had begun, when it couldn't be stopped yet.
                if self._queued_at_stop is not None:
                    self.session.cancel()
            case "turn_end":
                self._is_judging = False
                if self._request_task:
                    self._request_task.cancel()

    async def _answer(self, request: RequestEvent) -> None:
        self.session.answer(request["id"], await self.prompter.ask_request(request))

    # What the prompt shows

    def refresh_modes_and_commands(self) -> None:
        self.toolbar.permissions = self.session.permission_mode
        self.toolbar.mode = self.session.mode
        self.completer.set_commands(available_commands(self.session))

    def report_error(self, error: BaseException) -> None:
        """Tell the user about an error, which may be a bug, and go on."""
        if isinstance(error, OttoError):
            message = str(error)
        else:
            message = crash_log.report(error, self.runtime.home.logs)
        self.printer.print_text(f"! {message}", "red")

    def _refresh_paths(self) -> None:
        async def refresh() -> None:
            if self.completer.paths and isinstance(self.input, LineEditor):
                await self.completer.paths.refresh()
                self.input.reopen_path_menu()

        self._start_task(refresh(), self._background_tasks)

    def _is_idle(self) -> bool:
        return not (self._work_tasks or self._command_tasks or self.quitting.is_set())

    def _toolbar_lines(self, width: int) -> list[str]:
        return self.toolbar.lines(width, self.queue, is_asking=self.prompter.lock.locked())
