"""The chat screen: what its keys do, and what becomes of a message."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.timer import Timer

from otto.commands.composing import GO_ON, PLAN_APPROVED
from otto.commands.registry import Command, command_argument, find_command, shell_command
from otto.core.entries import latest
from otto.core.errors import OttoError
from otto.core.events import event_of
from otto.core.options import Options
from otto.tui.chat import hints, permission_mode
from otto.tui.chat.completion import ComposerCompleter
from otto.tui.chat.completion_menu import CompletionMenu
from otto.tui.chat.composer_keys import ComposerKeys
from otto.tui.chat.offers import command_typo_hint
from otto.tui.chat.runs import can_go_on
from otto.tui.chat.turn_controller import TurnQueueController
from otto.tui.chat.welcome import welcome
from otto.tui.composer import Composer
from otto.tui.event_buffer import EventBuffer
from otto.tui.transcript.model import TranscriptModel

if TYPE_CHECKING:
    from otto.tui.core_client import CoreClient, OpenedSession, SessionStatus

_SAVE_SECONDS = 0.2
_COMMAND_KEYS = {
    "f1": "help",
    "f2": "setup",
    "f3": "workspace",
    "f4": "usage",
    "f5": "resume",
    "ctrl+n": "new",
    "ctrl+l": "criteria",
}


class ChatScreen(TurnQueueController):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+d", "quit_if_empty", priority=True),
        Binding("shift+tab", "cycle_permissions", priority=True),
        *(Binding(key, f"command('{name}')") for key, name in _COMMAND_KEYS.items()),
    ]

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.takes_keys = asyncio.Event()
        self.completer = ComposerCompleter(self.composer, self._show_state)
        self.writing = ComposerKeys(self, self.completer)
        self.composer.intercept_key = self.writing.takes
        self.composer.send, self.composer.escape = self._submitted, self._escaped
        self._doubted = ""
        self._save_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        for widget in super().compose():
            if widget is self.composer:
                yield self.completer.menu
            yield widget

    def on_mount(self) -> None:
        self.inbox = EventBuffer(self._apply, lambda: self.call_next(self.inbox.drain))
        self.set_focus(self.composer)
        self.takes_keys.set()
        self._show_state()

    def attach(self, link: "CoreClient", opened: "OpenedSession") -> None:
        """Show a session. A prompt typed while it was opening is sent now."""
        # The last events of the session before belong to its own story.
        self.inbox.drain()
        self._link, self.story, self.visit = link, TranscriptModel(opened.path), None
        self.transcript.show(self.story if opened.path else welcome())
        self.status.clear()
        end = latest(opened.path, "turn_end")
        self._last_end = event_of(end) if end else None
        if self._last_end:
            self.status.apply(self._last_end)
        self.header.set_mode(opened.about.mode)
        self.composer.past_messages[:] = dict.fromkeys([*opened.history, *self.composer.past_messages])
        if opened.abandoned and not opened.path:
            self.composer.past_messages.append(opened.abandoned)
            self.status.flash("↑ brings back the message that you didn't send")
        if opened.unsent:
            self.composer.put_back(opened.unsent)
        self.describe(opened.about)
        self.completer.commands = opened.commands
        # Only now are the person's own commands known.
        if any(self._doubts(text) for text in self.queue.messages):
            self._return_queue(len(self.queue.messages))
        self._note_untrusted(opened.untrusted)
        self.start_extras(link)
        self._send_next()

    @property
    def commands(self) -> Sequence[Command]:
        return self.completer.commands

    def describe(self, about: "SessionStatus") -> None:
        self.header.workspace, self.header.title = about.workspace, about.title
        self.header.permissions, self.header.walls = about.permissions, about.walls
        self.status.model = about.model or self.status.model
        self.status.cost, self.status.partial = about.cost.dollars, about.cost.partial
        self.status.filled = about.filled
        self.header.refresh()
        self.status.refresh()

    def unsent(self) -> str:
        return "\n\n".join(filter(None, [*(text for _, text in self.queue.waiting), self.composer.draft]))

    def _submitted(self, typed: str, steers: bool) -> None:
        self.status.withdraw_offer()
        edited = self.queue.editing is not None
        at_rest = not (self.busy or steers or edited)
        goes_on = self._last_end and can_go_on(self._last_end) and at_rest
        text = typed or (GO_ON if goes_on else "")
        if self._link and self._doubts(text):
            self.composer.put_back(text)
            return
        command, link = find_command(text), self._link
        if not (command and command.name == "receipt"):
            self.action_follow()
        if command and not (command.waits_for_turn or command.prompt) and link and not self._errand:
            self.queue.give_back("")
            self.action_command(command.name, command_argument(text))
        elif steers and (self._prompt_in(text) or not text) and not self.runs.free and link:
            self.queue.give_back("")
            self._steer_with(link, text)
        elif edited:
            self.queue.give_back(text)
            self._send_next()
        elif text:
            self.queue.put(text)
            self._send_next()
        elif link and self._last_end and self._last_end.get("plan") and at_rest:
            self._offer_plan(link)
        self.show_hints()

    def _doubts(self, text: str) -> bool:
        """What looks like a mistyped command is held back once."""
        doubt = command_typo_hint(text, self.commands) if text != self._doubted else ""
        self._doubted = text if doubt else ""
        if doubt:
            self.status.flash(f"{doubt} Enter again sends it as a message")
        return bool(doubt)

    def choose(self, command: Command) -> None:
        """One that is a prompt goes to the composer, to be given its argument."""
        if command.prompt:
            self.composer.put_back(f"/{command.name} ")
        elif command.waits_for_turn and self.busy:
            self.queue.put(f"/{command.name}")
        else:
            self.action_command(command.name)

    def start_extras(self, link: "CoreClient") -> None:
        """For a session or a folder that is new to the screen. It reaches the core before any turn."""
        from otto.runtime.undo import workspace_warnings

        self.completer.reset(self.errands)
        extras = link.session.extensions
        self._show_warnings(link.call(lambda: extras.start_and_mark_shown(asks_trust=True)))
        self._show_warnings(link.submit(workspace_warnings(link.session)))

    @work(group="extras")
    async def _show_warnings(self, starting: asyncio.Future[list[str]]) -> None:
        try:
            warnings = await starting
        except OttoError as error:
            self.tell(str(error))
            return
        for warning in warnings:
            self.warn(warning)

    @on(CompletionMenu.Clicked)
    def _menu_clicked(self) -> None:
        if offer := self.completer.menu.chosen:
            self.completer.accept(offer)

    @on(Composer.Changed)
    @on(Composer.SelectionChanged)
    def _complete(self) -> None:
        self.completer.update_soon()

    @work(group="errand")
    async def _offer_plan(self, link: "CoreClient") -> None:
        if await permission_mode.approve_plan(self, link):
            self.queue.put(PLAN_APPROVED)
            self._send_next()

    def action_cycle_permissions(self) -> None:
        if self._link and self.header.permissions:
            permission_mode.set_permissions(
                self, self._link, permission_mode.after(self.header.permissions, busy=self.busy)
            )

    def _show_state(self) -> None:
        self.show_hints()
        end = self._last_end
        if self.composer.is_searching:
            self.composer.placeholder = hints.SOUGHT
        elif self.busy:
            self.composer.placeholder = hints.GO_AHEAD if self.runs.free else hints.QUEUE
        elif end and end["status"] == "needs_input":
            self.composer.placeholder = hints.ANSWER
        elif end and end.get("plan"):
            self.composer.placeholder = hints.PLAN
        else:
            self.composer.placeholder = hints.GO_ON if end and can_go_on(end) else hints.ASK

    @on(Composer.Changed)
    def show_hints(self) -> None:
        if self.composer.is_searching:
            shown = hints.SEARCH
        elif self.completer.menu.offers:
            shown = hints.MENU
        elif self.queue.editing is not None:
            shown = hints.EDITING
        elif shell_command(self.composer.document[0][:200]):
            shown = hints.SHELL
        elif self.visit:
            shown = hints.AT_PROOF
        elif self.busy and self.queue.messages and not self.composer.text:
            shown = hints.QUEUED
        else:
            shown = (hints.JUDGING if self.runs.free else hints.WORKING) if self.busy else hints.IDLE
        self.hints.show(shown)

    @on(Composer.Changed)
    def _save_soon(self) -> None:
        self._save_timer = self._save_timer or self.set_timer(_SAVE_SECONDS, self._save_unsent)

    def _save_unsent(self) -> None:
        self._save_timer = None
        if self._link:
            self._link.keep_unsent(self.unsent())

    def _escaped(self) -> None:
        if self.back_to_receipt():
            return
        at_rest = not (self.busy or self.queue.messages or self.composer.text or self.status.scrolled)
        self.action_stop()
        if at_rest and self._last_end and self.status.again("Press Esc again to edit an earlier message"):
            self.action_command("rewind")

    def action_proof(self) -> None:
        """Ctrl+G also cancels a search in a shell, and opens the editor in other agents."""
        if self.composer.is_searching:
            self.composer.end_search()
        elif self.composer.text and not self.visit:
            self.writing.open_editor()
        else:
            super().action_proof()

    def action_interrupt(self) -> None:
        if self.composer.selected_text:
            self._copy(self.composer.selected_text)
        elif self.composer.is_searching:
            self.composer.end_search()
        elif self.busy:
            self.action_stop()
        elif self.composer.text:
            self.composer.clear()
        elif self.status.again("Press Ctrl+C again to quit"):
            self.app.exit()

    def action_quit_if_empty(self) -> None:
        if self.composer.text or self.composer.is_searching:
            self.composer.action_delete_right()
        else:
            self.app.exit()
