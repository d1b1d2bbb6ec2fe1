"""Running what is queued, one thing at a time, and following the events that come back."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from textual import work

from otto.commands.registry import COMMANDS, Command, command_argument, find_command, shell_command
from otto.core.errors import NoModel
from otto.core.events import Event
from otto.core.options import Options
from otto.presentation.receipts import has_receipt, outcome_style
from otto.presentation.wording import port_line
from otto.tui.chat.layout import ChatLayout
from otto.tui.chat.prompts import PromptPresenter
from otto.tui.chat.runs import OpenTurns, finished
from otto.tui.event_buffer import EventBuffer

if TYPE_CHECKING:
    from otto.config.trust import WorkspaceExecutables
    from otto.core.gates import ApprovalDecision
    from otto.tui.core_client import CoreClient
    from otto.tui.errands import Errands

_NEXT, _STEERING = "next", "steering"
_ASK_TRUST = Command("ask_trust", "")


class TurnQueueController(ChatLayout):
    """`declined` holds what a workspace supplied and the person has said no to, in this run."""

    inbox: EventBuffer

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.runs = OpenTurns()
        self.asker = PromptPresenter(self, self._answered)
        self.when_turn_ends: Callable[[], None] | None = None
        self.errands: Errands | None = None
        self.declined: list[WorkspaceExecutables] = []
        self._errand: Command | None = None
        self._deferred: tuple[str, str] | None = None
        self._link: CoreClient | None = None
        self._last_end: Event | None = None
        self._trust_due = False

    @property
    def commands(self) -> Sequence[Command]:
        raise NotImplementedError

    def _show_state(self) -> None:
        raise NotImplementedError

    def _save_soon(self) -> None:
        raise NotImplementedError

    @property
    def attached(self) -> bool:
        return self._link is not None

    @property
    def busy(self) -> bool:
        return self.runs.open > 0

    def _prompt_in(self, text: str) -> str:
        """What the model is to be sent for it. Empty for `!` and for a command that the chat carries out."""
        if command := find_command(text, self.commands):
            return command.prompt and command.expand_prompt(command_argument(text))
        return "" if shell_command(text) else text

    def _steer_with(self, link: "CoreClient", text: str) -> None:
        """With no text, whatever is queued ahead of the first command."""
        queued = self.queue.messages
        count = next((at for at, one in enumerate(queued) if not self._prompt_in(one)), len(queued))
        for said in map(self._prompt_in, [text] if text else self.queue.take(count)):
            self.queue.await_delivery(_STEERING, said)
            self._steer(said, link.steer(said))

    @work(group="steer")
    async def _steer(self, text: str, taken: asyncio.Future[bool]) -> None:
        try:
            if await taken:
                return
            self.queue.put(text)
        except Exception as error:
            self.composer.put_back(text)
            self.fail(error)
        self.queue.delivered(_STEERING, text)
        self._send_next()

    def action_command(self, name: str, argument: str = "") -> None:
        command = next(command for command in COMMANDS if command.name == name)
        if command.waits_for_turn and self.busy:
            self.status.flash("Wait for the turn to end, or stop it with Esc")
        elif self._link and not self._errand:
            self._errand = command
            self._run_errand(command, argument)
        elif self.is_active:
            # A dialog closes a moment before its command ends.
            self._deferred = (name, argument)

    def on_screen_suspend(self) -> None:
        self._deferred = None

    @work(group="errand")
    async def _run_errand(self, command: Command, argument: str) -> None:
        try:
            await getattr(self.errands, command.name)(*[argument] * bool(command.argument_hint))
        except Exception as error:
            self.fail(error)
        self._errand = None
        self._send_next()

    def _note_untrusted(self, supplied: "WorkspaceExecutables | None") -> None:
        self._trust_due = supplied is not None and supplied not in self.declined

    @work(group="trust")
    async def check_trust(self) -> None:
        if self._link:
            self._note_untrusted(await self._link.untrusted())
            if self._trust_due:
                self._send_next()

    @contextmanager
    def working(self) -> Iterator[None]:
        """For work outside a turn that Esc can stop."""
        self._begin()
        self._show_state()
        try:
            yield
        finally:
            self.inbox.drain()
            self._return_queue(self.runs.before_stop or 0)
            self._finish()

    def _begin(self) -> None:
        if not self.busy:
            self.status.begin()
        self.runs.begin()
        self._last_end = None

    def _finish(self) -> None:
        self.runs.end()
        if not self.busy:
            self.status.finish()
            self.check_trust()

    def _send_next(self) -> None:
        if self._link and not self._errand and (deferred := self._deferred):
            self._deferred = None
            self.action_command(*deferred)
        if self._link and self.runs.free and not self._errand:
            if self._trust_due and not self.busy:
                self._trust_due, self._errand = False, _ASK_TRUST
                self._run_errand(_ASK_TRUST, "")
            elif self.queue.messages and self.queue.editing != 0:
                self._send(self._link, self.queue.messages[0])
        self._show_state()
        self._save_soon()

    def _send(self, link: "CoreClient", text: str) -> None:
        if prompt := self._prompt_in(text):
            self.queue.take(1)
            if self.busy:
                self.queue.await_delivery(_NEXT, text)
            self._begin()
            self._turn(text, link.run(prompt, self.inbox.put))
        elif command := find_command(text):
            if not (command.waits_for_turn and self.busy):
                self.queue.take(1)
                self.action_command(command.name, command_argument(text))
        elif not self.busy:
            self.queue.take(1)
            self._begin()
            self.inbox.put({"type": "shell_started", "command": shell_command(text)})
            self._shell(text, link.shell(shell_command(text), self.inbox.put))

    @work(group="turn")
    async def _shell(self, text: str, running: asyncio.Future[Event]) -> None:
        try:
            await running
        except Exception as error:
            self.inbox.put({"type": "shell_ended"})
            self._return_queue(len(self.queue.messages), text)
            self.fail(error)
        self.inbox.drain()
        self._return_queue(self.runs.before_stop or 0)
        self._finish()
        self._send_next()

    @work(group="turn")
    async def _turn(self, prompt: str, running: asyncio.Future[Event]) -> None:
        try:
            end = await running
        except Exception as error:
            self.queue.delivered(_NEXT)
            self._return_queue(len(self.queue.messages), prompt)
            if isinstance(error, NoModel):
                self.action_command("setup")
            else:
                self.fail(error)
        else:
            self.inbox.drain()
            self._last_end = end
            # What was queued assumed that the turn would finish; what came after Esc didn't.
            if not finished(end):
                before = self.runs.before_stop
                self._return_queue(len(self.queue.messages) if before is None else before)
                self.runs.before_stop = before and 0
            self._return_queue(0, *end.get("unsent", ()))
            if end.get("plan") and self.runs.open == 1 and not self.queue.messages:
                self.tell("Press Enter to approve the plan and run it.", "▸", "secondary")
        self._finish()
        self._send_next()

    def _return_queue(self, count: int, *first: str) -> None:
        for text in reversed([*first, *self.queue.take(count)]):
            self.queue.give_back("")
            self.composer.put_back(text)

    def _apply(self, batch: list[Event]) -> None:
        was_free = self.runs.free
        for event in batch:
            # An event that can't be shown may still be a question, or the end of the turn.
            try:
                self.story.apply(event)
                self.status.apply(event)
            except Exception as error:
                self.fail(error)
            if event["type"] == "receipt" and has_receipt(event):
                mark, word, _ = outcome_style(event)
                self.status.flash(f"Earlier answer: {mark} {word}")
            elif not event.get("late"):
                self._follow(event)
        self._redraw()
        if self.runs.free != was_free:
            self._send_next()

    def _follow(self, event: Event) -> None:
        for follower in (self.runs, self.header, self.goal, self.jobs):
            follower.apply(event)
        match event["type"]:
            case "approval_request" | "question_request" if not self.runs.stopped:
                self.asker.ask(event)
            case "prompt" if self.queue.delivered(_NEXT):
                self.status.begin()
                # Esc reached only the turn that this one was waiting for.
                if self.runs.stopped and self._link:
                    self._link.cancel()
            case "port_opened":
                self.tell(port_line(event), "⇢", "muted")
            case "steer":
                self.queue.delivered(_STEERING, event["text"])
                self._save_soon()
            case "turn_end":
                self.queue.delivered(_STEERING)
                self.asker.withdraw()
                if self.when_turn_ends:
                    self.when_turn_ends()

    def _answered(self, request: str, answer: "ApprovalDecision | str | None") -> None:
        if answer is None:
            self.action_stop()
        elif self._link:
            self._link.answer(request, answer)

    def action_stop(self) -> None:
        if self.busy and self._link:
            if not self.runs.stopped:
                self.runs.before_stop = len(self.queue.messages)
            self._link.cancel()
        else:
            self._return_queue(len(self.queue.messages))
            self.clear_selection()
            self.action_follow()
