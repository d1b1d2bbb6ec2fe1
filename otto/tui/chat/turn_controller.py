"""Sending the user's queued messages to the session in order, and handling the events that come back.

The session and the runtime, together called the core, run on another thread. See `tui/core_client.py`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

from otto.commands.command import command_argument, command_named, shell_command
from otto.commands.composing import can_go_on, gave_full_answer
from otto.core.errors import NoModel
from otto.core.events import Event
from otto.presentation.receipts import has_receipt, outcome_style
from otto.presentation.wording import port_line
from otto.tui.chat.command_runner import CommandRunner
from otto.tui.chat.layout import ChatLayout
from otto.tui.chat.prompts import PromptPresenter
from otto.tui.event_buffer import EventBuffer

if TYPE_CHECKING:
    from otto.core.event_types import TurnEndEvent
    from otto.core.gates import ApprovalDecision
    from otto.tui.core_client import CoreClient


class TurnQueueController:
    """Decides when each queued message may start, and updates the widgets from the session's events.

    "Work" is anything that Esc stops: a turn, a `!command` or `/compact`. Two turns are open at once when a
    message is sent while the answer before it is still being checked. A message that was queued before that
    answer waits for its receipt instead, and for any rework.
    """

    # `start` creates this buffer, because the buffer needs the screen's event loop.
    events: EventBuffer

    def __init__(self, widgets: ChatLayout, commands: CommandRunner, on_change: Callable[[], None]) -> None:
        self.core: CoreClient | None = None
        self.prompts = PromptPresenter(widgets, self._send_answer)
        # How the last turn ended. None while work runs, and in a session with no turn.
        self.last_end: TurnEndEvent | None = None
        # A dialog about the running turn sets this, to learn that the turn has ended.
        self.on_turn_end: Callable[[], None] | None = None
        self._widgets = widgets
        self._queue = widgets.queue
        self._commands = commands
        self._on_change = on_change
        self._open_turns = 0
        self._has_other_work = False
        # Whether the running turn has answered, and is only being checked.
        self.is_judging = False
        # Whether the first queued message must wait for the receipt, as when it came before that answer.
        self._queue_awaits_receipt = False
        # How many messages were queued when Esc was pressed. None unless it has been pressed.
        self._queued_at_stop: int | None = None
        # The name and argument of a command that was asked for before it could run.
        self._deferred_command: tuple[str, str] | None = None

    def start(self) -> None:
        self.events = EventBuffer(
            self._apply_events, lambda: self._widgets.screen.call_next(self.events.drain)
        )

    @property
    def is_attached(self) -> bool:
        return self.core is not None

    @property
    def is_busy(self) -> bool:
        return self._open_turns > 0 or self._has_other_work

    @property
    def is_stopping(self) -> bool:
        return self._queued_at_stop is not None

    @property
    def can_start_turn(self) -> bool:
        """Whether a message would start at once: nothing runs, or the one turn is only being checked."""
        if not self.is_busy:
            return True
        waits_for_receipt = self._queue_awaits_receipt and not self._queue.is_empty
        return self._open_turns == 1 and self.is_judging and not (self.is_stopping or waits_for_receipt)

    @property
    def can_go_on(self) -> bool:
        """Whether Enter with no text would continue the last turn."""
        return self.last_end is not None and can_go_on(self.last_end)

    @property
    def has_plan_to_approve(self) -> bool:
        return bool(self.last_end and self.last_end.get("plan"))

    # What the user does

    def enqueue(self, text: str) -> None:
        if self._queue.is_empty:
            # Starting the message now would withdraw an open request to approve a check.
            self._queue_awaits_receipt = self.prompts.unanswered is not None
        self._queue.put(text)
        self.send_next()

    def skip_waiting_for_receipt(self) -> None:
        """Let the queued messages start while the answer is still being checked."""
        self._queue_awaits_receipt = False
        self.send_next()

    def send_next(self) -> None:
        """Start whatever comes next and may start now. It is safe to call at any time."""
        if self.core and self._deferred_command and not self._commands.is_running:
            name, argument = self._deferred_command
            self._deferred_command = None
            self.run_command(name, argument)
        if self.core and self.can_start_turn and not self._commands.is_running:
            if self._commands.trust_question_is_due and not self.is_busy:
                self._commands.start_trust_question()
            elif self._queue.messages and self._queue.editing_index != 0:
                self._send_first_queued(self.core)
        self._on_change()

    def run_command(self, name: str, argument: str = "") -> None:
        """Run a command ahead of the queue."""
        command = command_named(name, self._commands.available)
        if command and command.waits_for_turn and self.is_busy:
            self._widgets.status.flash("Wait for the turn to end, or stop it with Esc")
        elif command and self.core and not self._commands.is_running:
            during = self._stoppable_command(command.activity) if command.activity else None
            self._commands.start(command, argument, during)
        elif self._widgets.screen.is_active:
            # Either Otto is still starting, or a dialog has just closed and its command is about to end.
            self._deferred_command = (name, argument)

    def drop_deferred_command(self) -> None:
        self._deferred_command = None

    def prompt_for(self, text: str) -> str:
        """What the model would be sent for this text. Empty for `!` and for a command that Otto runs."""
        if command := self._commands.find(text):
            return command.expand_prompt(command_argument(text)) if command.prompt else ""
        return "" if shell_command(text) else text

    def steer(self, core: CoreClient, text: str) -> None:
        """Give a message to the running turn.

        With no text, give it the queued messages, up to the first command that Otto runs itself.
        """
        if text:
            messages = [text]
        else:
            messages = self._queue.take(len(list(takewhile(self.prompt_for, self._queue.messages))))
        for prompt in map(self.prompt_for, messages):
            self._queue.await_delivery("steering", prompt)
            self._widgets.start_worker(partial(self._watch_steering, prompt, core.steer(prompt)), "steer")

    def stop(self) -> bool:
        """Stop the running work. False if there is none."""
        if not (self.core and self.is_busy):
            return False
        if not self.is_stopping:
            self._queued_at_stop = len(self._queue.messages)
        self.core.cancel()
        return True

    def return_queue(self, count: int | None = None) -> None:
        """Move the first `count` queued messages, or all of them, back to the composer."""
        self._put_back(self._queue.take(len(self._queue.messages) if count is None else count))

    def _put_back(self, messages: list[str]) -> None:
        for text in reversed(messages):
            self._queue.end_edit("")
            self._widgets.composer.put_back(text)

    def _send_answer(self, request_id: str, answer: ApprovalDecision | str | None) -> None:
        if answer is None:
            self.stop()
        elif self.core:
            self.core.answer(request_id, answer)

    # Starting work

    def _send_first_queued(self, core: CoreClient) -> None:
        text = self._queue.messages[0]
        if prompt := self.prompt_for(text):
            self._queue.take(1)
            if self.is_busy:
                self._queue.await_delivery("next", text)
            self._prepare_for_work()
            self._open_turns += 1
            running = core.run_turn(prompt, self.events.put)
            self._widgets.start_worker(partial(self._watch_for_failure, text, running), "turn")
        elif command := self._commands.find(text):
            if not (command.waits_for_turn and self.is_busy):
                self._queue.take(1)
                self.run_command(command.name, command_argument(text))
        elif not self.is_busy:
            self._queue.take(1)
            self._prepare_for_work()
            self._has_other_work = True
            self.events.put({"type": "shell_started", "command": shell_command(text)})
            shell = core.run_shell_command(shell_command(text), self.events.put)
            self._widgets.start_worker(partial(self._watch_shell, text, shell), "turn")

    def _prepare_for_work(self, phase: str = "Starting") -> None:
        if not self.is_busy:
            self._widgets.status.begin(phase)
        self.last_end = None
        self._queued_at_stop = None
        self.is_judging = False

    @contextmanager
    def _stoppable_command(self, activity: str) -> Iterator[None]:
        """Count a command as work for as long as it runs, so that Esc stops it."""
        self._prepare_for_work(activity)
        self._has_other_work = True
        self._on_change()
        try:
            yield
        finally:
            self._end_other_work()

    async def _watch_steering(self, prompt: str, was_taken: asyncio.Future[bool]) -> None:
        try:
            if await was_taken:
                return
            self._queue.put(prompt)
        except Exception as error:
            self._widgets.composer.put_back(prompt)
            self._widgets.report_error(error)
        self._queue.mark_delivered("steering", within=prompt)
        self.send_next()

    # Ending work

    async def _watch_shell(self, typed: str, running: asyncio.Future[object]) -> None:
        try:
            await running
        except Exception as error:
            self.events.put({"type": "shell_ended"})
            self.return_queue()
            self._put_back([typed])
            self._widgets.report_error(error)
        self._end_other_work()
        self.send_next()

    def _end_other_work(self) -> None:
        self.events.drain()
        self.return_queue(self._queued_at_stop or 0)
        self._has_other_work = False
        self._after_work()

    async def _watch_for_failure(self, typed: str, running: asyncio.Future[None]) -> None:
        """Deal with a turn that could not run. Any other turn ends with its `turn_end` event."""
        try:
            await running
        except Exception as error:
            # The end of the turn before this one may still be in the buffer.
            self.events.drain()
            self._queue.mark_delivered("next")
            self.return_queue()
            self._put_back([typed])
            self._open_turns -= 1
            if isinstance(error, NoModel):
                self.run_command("setup")
            else:
                self._widgets.report_error(error)
            self._after_work()
            self.send_next()

    def _end_turn(self, end: TurnEndEvent) -> None:
        self._open_turns -= 1
        self.is_judging = False
        self.last_end = end
        self._queue.mark_delivered("steering")
        self.prompts.withdraw()
        if self.on_turn_end:
            self.on_turn_end()
        if not gave_full_answer(end):
            # The user queued messages expecting a full answer first, so they are given back. Those queued
            # after Esc stay in the queue.
            self.return_queue(self._queued_at_stop)
            if self.is_stopping:
                self._queued_at_stop = 0
        self._put_back(end.get("unsent", []))
        if end.get("plan") and not self.is_busy and not self._queue.messages:
            self._widgets.show_notice("Press Enter to approve the plan and run it.", "▸", "secondary")
        self._after_work()

    def _after_work(self) -> None:
        if not self.is_busy:
            self._widgets.status.finish()
            self._widgets.start_worker(self._check_trust, "trust")

    async def _check_trust(self) -> None:
        """Ask about trust again if the work has changed the workspace's MCP servers or hooks."""
        if self.core:
            self._commands.note_untrusted(await self.core.untrusted_executables())
            if self._commands.trust_question_is_due:
                self.send_next()

    # Following events

    def _apply_events(self, batch: list[Event]) -> None:
        before = (self._open_turns, self.can_start_turn)
        for event in batch:
            # A bug in showing an event must not lose a question or the end of the turn.
            for handle in (self._show_event, self._act_on_event):
                try:
                    handle(event)
                except Exception as error:
                    self._widgets.report_error(error)
        if before != (self._open_turns, self.can_start_turn):
            self.send_next()
        self._widgets.redraw_transcript()

    def _show_event(self, event: Event) -> None:
        widgets = self._widgets
        widgets.conversation.apply(event)
        widgets.status.apply(event)
        if event["type"] == "receipt" and has_receipt(event):
            outcome = outcome_style(event)
            widgets.status.flash(f"Earlier answer: {outcome.symbol} {outcome.word}")
        elif event["type"] == "port_opened":
            widgets.show_notice(port_line(event), "⇢", "muted")

    def _act_on_event(self, event: Event) -> None:
        # A late event belongs to an earlier turn, which is still being checked.
        if event.get("late"):
            return
        match event["type"]:
            case "approval_request" | "question_request" if not self.is_stopping:
                self.prompts.ask(event)
            case "prompt":
                self._turn_began()
            case "steer":
                self._queue.mark_delivered("steering", within=event["text"])
                self._on_change()
            case "judging" if not self.is_judging:
                self.is_judging = True
                self._queue_awaits_receipt = not self._queue.is_empty
            case "call_started" if event.get("job") == "work":
                self.is_judging = False
            case "verdict" if event["rework"]:
                self.is_judging = False
            case "turn_end" if self._open_turns:
                self._end_turn(event)
        for widget in (self._widgets.header, self._widgets.criteria_bar, self._widgets.jobs_line):
            widget.apply(event)

    def _turn_began(self) -> None:
        self.is_judging = False
        if self._queue.mark_delivered("next"):
            self._widgets.status.begin()
            # Esc stopped only the earlier turn, which the new turn was waiting for. Stop the new turn too.
            if self.is_stopping and self.core:
                self.core.cancel()
